urdf: barrett.urdf.xacro
palm: palm
closed_angle: 2.44   # rad, where a finger that touches nothing stops
friction: 0.4
closing_speed: 2.0   # rad/s
stall_effort: 2.0    # N m, about 15 N at the fingertip
breakaway: true      # the tip goes on closing once the inner link is blocked
fingers:             # joint position = ratio * closing angle; the first joint is the measured one
  finger_1: {finger_1_joint: 1.0}   # each tip joint mimics its finger's
  finger_2: {finger_2_joint: 1.0}
  finger_3: {finger_3_joint: 1.0}
preshape:
  spread_joint: 0.0
