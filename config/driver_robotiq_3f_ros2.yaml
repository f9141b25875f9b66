# Robotiq 3-Finger gripper with the ROS 2 driver ros2_robotiq_3f_gripper: 100 Hz, 0 to 1.2218 rad in 140
# steps. The model's fingers must be in the order A, B, C. Fingertip grasps only: see docs/guides/hands.md.
/**:
  ros__parameters:
    joint_names: [finger_a_joint_1, finger_b_joint_1, finger_c_joint_1]
    joint_signs: [1.0, 1.0, 1.0]
    joint_offsets: [0.0, 0.0, 0.0]
    joint_resolution: 0.0087
    joint_noise: 0.0014
