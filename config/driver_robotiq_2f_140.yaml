# Robotiq 2F-140 with the ROS 2 driver ros2_robotiq_gripper: 500 Hz, 0 to 0.695 rad in 227 steps. The knuckle
# really turns by 0.77 rad, from the URDF's -0.075 (140 mm) to its 0.695, which the sign and the offset undo.
# If your joints have a prefix, set joint_names in your own file.
/**:
  ros__parameters:
    joint_names: [finger_joint]
    joint_signs: [0.9026]
    joint_offsets: [0.0677]
    joint_resolution: 0.0034
    joint_noise: 0.0006
