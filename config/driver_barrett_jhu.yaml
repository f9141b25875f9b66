# BarrettHand with Johns Hopkins' ROS 1 driver: 50 Hz. If your prefix is not wam/bhand, set joint_names and
# spread_joints in your own file.
/**:
  ros__parameters:
    joint_names: [wam/bhand/finger_1/med_joint, wam/bhand/finger_2/med_joint, wam/bhand/finger_3/med_joint]
    joint_signs: [1.0, 1.0, 1.0]
    joint_offsets: [0.0, 0.0, 0.0]
    joint_resolution: 0.0
    spread_joints: [wam/bhand/finger_1/prox_joint]
