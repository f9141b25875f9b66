# Kinova Gen3 lite with the ROS 2 driver ros2_kortex: 1,000 Hz, with the arm's joints. It reports its share of
# the travel times 0.81 rad, whatever the URDF's limit, so build with closed_angle: 0.81. If your joints have
# a prefix, set joint_names in your own file.
/**:
  ros__parameters:
    joint_names: [right_finger_bottom_joint]
    joint_signs: [1.0]
    joint_offsets: [0.0]
    joint_resolution: 0.0
    joint_noise: 0.0017
