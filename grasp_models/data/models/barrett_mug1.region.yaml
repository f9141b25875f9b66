# A side grasp that draws the mug onto the palm. The region also holds all of ../regions/mug1.yaml.
position: [-0.022, 0.0, 0.15]
orientation: [0.707107, 0.0, 0.707107, 0.0]
half_extents: [0.052, 0.04, 0.06]
half_angles_deg: [28.0, 28.0, 28.0]
