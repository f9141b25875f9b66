# Tesollo DG-3F with the ROS 2 driver tesollo_ros2: 100 Hz, on dg3f_m/joint_states for the DG-3F-M. Each
# finger's third joint is read, and the first two must hold the model's preshape. The signs and the open
# positions are the model's.
/**:
  ros__parameters:
    joint_names: [j_dg_1_3, j_dg_2_3, j_dg_3_3]
    joint_resolution: 0.0017
    spread_joints: [j_dg_1_1, j_dg_1_2, j_dg_2_1, j_dg_2_2, j_dg_3_1, j_dg_3_2]
