# Schunk SDH with its ROS 1 driver: 5 Hz, -pi/2 to pi/2. The offsets suit a model whose open fingers are at
# -pi/2. The thumb is the third finger.
/**:
  ros__parameters:
    joint_names: [sdh_finger_12_joint, sdh_finger_22_joint, sdh_thumb_2_joint]
    joint_signs: [1.0, 1.0, 1.0]
    joint_offsets: [-1.5708, -1.5708, -1.5708]
    joint_resolution: 0.0
    spread_joints: [sdh_knuckle_joint]
    settle_time: 0.6
