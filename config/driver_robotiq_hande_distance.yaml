# Robotiq Hand-E with Robotiq's own ROS 2 driver, which gives the travel of both jaws together: from 0 when
# open to 0.05 m, in 247 steps. The model must measure one jaw, with closed_angle: 0.025. If your joints have
# a prefix, set joint_names in your own file.
/**:
  ros__parameters:
    joint_names: [hande_finger_distance]
    joint_signs: [2.0]
    joint_offsets: [0.0]
    joint_resolution: 0.0001
    joint_noise: 0.000017
