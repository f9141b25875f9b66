# Kinova's three-finger gripper with its ROS 1 driver: 10 Hz, on /<robot>_driver/out/joint_state. It is fully
# closed at 1.396 rad, though the URDF's limit is 1.51, so build with closed_angle: 1.396. If your prefix is
# not j2n6s300_, set joint_names in your own file.
/**:
  ros__parameters:
    joint_names: [j2n6s300_joint_finger_1, j2n6s300_joint_finger_2, j2n6s300_joint_finger_3]
    joint_signs: [1.0, 1.0, 1.0]
    joint_offsets: [0.0, 0.0, 0.0]
    joint_resolution: 0.0002
    joint_noise: 0.0029
    settle_time: 0.4
