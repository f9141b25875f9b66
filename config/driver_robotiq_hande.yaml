# Robotiq Hand-E with the ROS 2 driver robotiq_hande_driver: 10 Hz, from 0.025 m when open to 0, in 255 steps.
# If your joints have a prefix, set joint_names in your own file.
/**:
  ros__parameters:
    joint_names: [robotiq_hande_left_finger_joint]
    joint_signs: [-1.0]
    joint_offsets: [0.025]
    joint_resolution: 0.0001
    settle_time: 0.4
