# Robotiq 3-Finger gripper with its ROS 1 driver: 20 Hz, in steps of 0.0083 rad. Fingertip grasps only: see
# docs/guides/hands.md.
/**:
  ros__parameters:
    joint_names: [finger_1_joint_1, finger_2_joint_1, finger_middle_joint_1]
    joint_signs: [1.0, 1.0, 1.0]
    joint_offsets: [0.0, 0.0, 0.0]
    joint_resolution: 0.0083
    joint_noise: 0.0014
    settle_time: 0.3
