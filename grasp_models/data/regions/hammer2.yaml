position: [-0.04, 0.0, 0.17]
orientation: [0.707107, 0.0, 0.707107, 0.0]
half_extents: [0.04, 0.04, 0.035]
half_angles_deg: [28.0, 28.0, 28.0]
