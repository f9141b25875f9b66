# Robotiq Hand-E with the ROS 2 driver robotiq_hande_driver: 10 Hz. It spreads the counts 0 to 255 over 0.025
# to 0 m, but a real hand moves only from 3 to 250, which the sign and the offset undo. If your joints have a
# prefix, set joint_names in your own file.
/**:
  ros__parameters:
    joint_names: [robotiq_hande_left_finger_joint]
    joint_signs: [-0.96863]
    joint_offsets: [0.024706]
    joint_resolution: 0.0001
    joint_noise: 0.000017
    settle_time: 0.4
