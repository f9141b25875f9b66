# Franka Hand with the ROS 2 driver franka_gripper: 15 Hz, on franka_gripper/joint_states. Each joint is half
# the width, from 0.04 m when open to 0. If your robot is not an fr3, set joint_names in your own file.
/**:
  ros__parameters:
    joint_names: [fr3_finger_joint1]
    joint_signs: [-1.0]
    joint_offsets: [0.04]
    joint_resolution: 0.0
    settle_time: 0.3
