# Copy this file, and start both nodes with
#   ros2 launch grasp_models robot.launch.py params_file:=my_robot.yaml driver:=barrett_robotnik
# Values here override the driver's preset. Every parameter is listed in docs/ros.md.
/**:
  ros__parameters:
    model: barrett_mug1         # or the path of a model from `grasp-models build`
    fixed_frame: world          # an untouched object stays still in it
    palm_frame: palm            # the tf frame of the link that the hand file calls `palm`
    # joint_names: [finger_1_joint, finger_2_joint, finger_3_joint]
    # calibration: /path/to/hand_calibration.yaml
    # object_frame: tag_3       # take the object from tf, not from object_pose

/**/pose_filter:
  ros__parameters:
    prior_mm: 8.0               # the camera's error, one standard deviation per axis
    prior_deg: 5.0
    # nudge_mm: 0.0             # how far each grasp pushes the object; 0 in a fixture
    # nudge_deg: 0.0
    # object_mass: 0.06         # kg and N: with both, the margin for `lift` is derived
    # grip_force: 60.0
    # support_plane: [0.0, 0.0, 1.0, 0.0]   # next grasps stay clear of the table z = 0
    # broadcast_frame: object
