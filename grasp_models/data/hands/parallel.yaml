urdf: parallel.urdf.xacro
palm: palm
closed_angle: 0.05    # m, the travel of one jaw
friction: 0.75
closing_speed: 0.05   # m/s
stall_effort: 80.0    # N, which the two jaws share
open_positions: {left_jaw_joint: 0.05}
fingers:              # one motor and one reading; the right jaw mimics the left
  finger_1: {left_jaw_joint: -1.0}
