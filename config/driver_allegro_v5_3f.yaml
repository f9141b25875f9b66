# Three-finger Allegro Hand V5 with Wonik's ROS 2 driver: up to 1,000 Hz, on allegroHand_0/joint_states, in
# steps of 0.088 degrees. Each finger's second joint is read, and the first must hold the model's preshape.
# The signs and the open positions are the model's.
/**:
  ros__parameters:
    joint_names: [joint_1_0, joint_4_0, joint_7_0]
    joint_resolution: 0.0015
    spread_joints: [joint_0_0, joint_3_0, joint_6_0]
