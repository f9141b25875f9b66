# BarrettHand with Robotnik's ROS 1 driver: 250 Hz, 0 to 2.44 rad in steps of 0.01.
/**:
  ros__parameters:
    joint_names: [bh_j12_joint, bh_j22_joint, bh_j32_joint]
    joint_signs: [1.0, 1.0, 1.0]
    joint_offsets: [0.0, 0.0, 0.0]
    joint_resolution: 0.01
    spread_joints: [bh_j11_joint]
