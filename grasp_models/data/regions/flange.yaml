position: [0.0, 0.0, 0.134]
orientation: [1.0, 0.0, 0.0, 0.0]
half_extents: [0.025, 0.025, 0.015]
half_angles_deg: [20.0, 20.0, 20.0]
