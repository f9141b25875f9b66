"""What a calibration leaves unknown about a robot."""

from typing import NamedTuple

from grasp_models.geometry import Array


class CalibratedErrors(NamedTuple):
    """They take the place of `joint_bias`, `mount_mm` and `mount_deg`.

    The hand's true pose is `compose(palm, perturb(IDENTITY, mount))`, where `palm` is the reported one. A
    corrected reading is the model's angle plus its zero. A fixture fixes some sums of zeros and mounting far
    better than either alone, and only `covariance` says so.
    """

    joint_std: Array  # [F] of each reading's zero, after the calibration's curves
    mount: Array | None = None  # [6] in the palm's frame, m and rad; None where it was not learned
    mount_covariance: Array | None = None  # [6, 6]
    covariance: Array | None = None  # [F + 6, F + 6] of the zeros and the mounting, where that was learned
