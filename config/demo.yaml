# For demo.launch.py.
/**:
  ros__parameters:
    model: barrett_mug1
    # broadcast_frame: mug   # needs tf2_ros
    support_plane: [0.0, 0.0, 1.0, 0.0]
    on_table: true
