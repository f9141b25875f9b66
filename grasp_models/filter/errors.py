"""Errors that stay the same from grasp to grasp.

They are part of the state, so no grasp averages them away.
"""

from dataclasses import dataclass

import numpy as np

from grasp_models.calibration.errors import CalibratedErrors
from grasp_models.geometry import Array
from grasp_models.settings import Settings, per_axis

# Rows of an array of errors [7 + F, N].
MOUNT = slice(0, 6)  # the hand's true pose in the reported palm's frame, as a deviation: m and rad
SIZE = 6  # how much larger the part is than its mesh, as a share
BIAS = slice(7, None)  # what each of the F readings shows above its true angle


@dataclass(frozen=True, eq=False)
class ConstantErrors:
    """Their prior: the errors are `mean + factor @ u` for a standard normal u. Known ones take no u."""

    mean: Array  # [7 + F, 1]
    factor: Array  # [7 + F, U]

    @classmethod
    def of(
        cls, settings: Settings, readings: int, calibrated: CalibratedErrors | None = None
    ) -> "ConstantErrors":
        """From the settings, or from a calibration for whatever that has measured."""
        bias = calibrated.joint_std if calibrated else np.full(readings, settings.joint_bias)
        stds = np.r_[per_axis(settings.mount_mm, settings.mount_deg), settings.size_error, bias]
        mean, factor = np.zeros((len(stds), 1)), np.diag(stds)
        if calibrated and calibrated.mount is not None and calibrated.covariance is not None:
            variances, axes = np.linalg.eigh(calibrated.covariance)
            rows = np.r_[np.arange(len(stds))[BIAS], MOUNT]
            mean[MOUNT, 0], factor[rows[:, None], rows] = calibrated.mount, axes * np.sqrt(variances.clip(0))
        return cls(mean, factor[:, factor.any(axis=0)])

    @property
    def size(self) -> int:
        """U."""
        return self.factor.shape[1]

    def at(self, u: Array) -> Array:
        """The errors [7 + F, N] at u [U, N]."""
        return self.mean + self.factor @ u
