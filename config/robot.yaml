# Copy this file, and start both nodes with
#   ros2 launch grasp_models robot.launch.py params_file:=my_robot.yaml driver:=barrett_robotnik
# Values here override the driver's preset. Every parameter is listed in docs/reference/ros.md.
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
    # support_plane: [0.0, 0.0, 1.0, 0.0] # the table's upward normal and height: a loose part needs it
    # place_file: /path/to/nest.yaml      # keeps the taught place
    touch: false                # true if the arm can move until the held part touches the table
    # prior_mm: 8.0             # the camera's error on each axis, if it is not what the model was built for
    # prior_deg: 5.0
    # motion: fixed             # for a part in a fixture
    # object_mass: 0.06         # kg and N: `lift` needs both, from here or from the model
    # grip_force: 60.0
    # tolerance_mm: 2.0         # `lift` then also needs the pose this well
    # palm_timeout: 0.0         # if the palm is published only when it moves
    # broadcast_frame: object
