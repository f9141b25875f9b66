# For demo.launch.py and examples/pick_client.py.
/**:
  ros__parameters:
    model: barrett_mug1
    broadcast_frame: mug
    support_plane: [0.0, 0.0, 1.0, 0.0]
    on_table: true
    tolerance_mm: 4.0
    place_file: demo_nest.yaml
