# Robotiq 2F-85 with the ROS 2 driver ros2_robotiq_gripper: 500 Hz, 0 to 0.7929 rad in 227 steps. If your
# joints have a prefix, set joint_names in your own file.
/**:
  ros__parameters:
    joint_names: [robotiq_85_left_knuckle_joint]
    joint_signs: [1.0]
    joint_offsets: [0.0]
    joint_resolution: 0.0035
    joint_noise: 0.0006
