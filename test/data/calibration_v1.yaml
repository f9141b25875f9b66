# A grasp_models hand calibration. gaps: measured minus predicted rad, from open to closed.
format_version: 1
hand: barrett
joint_names: [finger_1_joint, finger_2_joint, finger_3_joint]
closed_angle: 2.44
finger_1:
  gaps: [0.03, 0.0422, 0.0544, 0.0666, 0.0788, 0.091, 0.1032]
  grasps: 30
  evidence: [0.0, 0.0, 67991.596, 241839.149, 223792.067, 12070.009, 0.0]
  overlap: [0.0, 0.0, 55854.268, 60795.372, 27170.616, 0.0]
finger_2:
  gaps: [-0.02, -0.02, -0.02, -0.02, -0.02, -0.02, -0.02]
  grasps: 30
  evidence: [0.0, 0.0, 67991.596, 241839.149, 223792.067, 12070.009, 0.0]
  overlap: [0.0, 0.0, 55854.268, 60795.372, 27170.616, 0.0]
finger_3:
  gaps: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
  grasps: 30
  evidence: [0.0, 0.0, 67991.596, 241839.149, 223792.067, 12070.009, 0.0]
  overlap: [0.0, 0.0, 55854.268, 60795.372, 27170.616, 0.0]
