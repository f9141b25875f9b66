# For demo.launch.py.
/**:
  ros__parameters:
    model: barrett_mug1
    broadcast_frame: mug
