"""Errors that stay the same from grasp to grasp.

They are part of the state, so no grasp averages them away.
"""

from dataclasses import dataclass

import numpy as np

from grasp_models.calibration.errors import CalibratedErrors
from grasp_models.geometry import Array
from grasp_models.settings import MAX_PLANES, Settings, per_axis

# Rows of an array of errors [E, N].
MOUNT = slice(0, 6)  # the hand's true pose in the reported palm's frame, as a deviation: m and rad
PLANES = slice(6, 6 + MAX_PLANES)  # how far each of `Settings.planes` lies beyond where it is said to, m
TABLE = PLANES.start
OVERSHOOT = PLANES.stop  # of the arm at a touch, m
SIZE = OVERSHOOT + 1  # how much larger the part is than its mesh, as a share. It is new with each part
BIAS = slice(SIZE + 1, None)  # what each of the F readings shows above its true angle: its zero and its give


@dataclass(frozen=True, eq=False)
class ConstantErrors:
    """A Gaussian: the errors are `mean + factor @ u` for a standard normal u. Known ones take no u."""

    mean: Array  # [E, 1]
    factor: Array  # [E, U]

    @classmethod
    def of(
        cls,
        settings: Settings,
        readings: int,
        calibrated: CalibratedErrors | None = None,
        give: Array | float = 0.0,
    ) -> "ConstantErrors":
        """From the settings, or from a calibration for whatever that has measured.

        `give` [F] is how much further each loaded finger is expected to read. One factor, as uncertain as it
        is large, scales all of them. A calibration is made under load, and so has taken it out.
        """
        mean, stds = np.zeros((2, BIAS.start + readings))
        stds[MOUNT], stds[SIZE] = per_axis(settings.mount_mm, settings.mount_deg), settings.size_error
        planes = len(settings.planes) if settings.touch else bool(settings.support_plane)
        stds[PLANES][:planes] = settings.support_mm / 1000
        mean[OVERSHOOT] = stds[OVERSHOOT] = settings.touch * settings.overshoot_mm / 1000
        stds[BIAS], mean[BIAS] = (calibrated.joint_std, 0) if calibrated else (settings.joint_bias, give)
        covariance = np.diag(stds**2)
        covariance[BIAS, BIAS] += np.outer(mean[BIAS], mean[BIAS])
        if calibrated and calibrated.mount is not None and calibrated.covariance is not None:
            rows = np.r_[np.arange(len(stds))[BIAS], MOUNT]
            mean[MOUNT], covariance[rows[:, None], rows] = calibrated.mount, calibrated.covariance
        return cls.gaussian(mean, covariance)

    @classmethod
    def gaussian(cls, mean: Array, covariance: Array) -> "ConstantErrors":
        """From a mean [E] and a covariance [E, E]."""
        rows = np.flatnonzero(np.diag(covariance) > 0)
        block, factor = covariance[rows[:, None], rows], np.zeros((len(mean), len(rows)))
        factor[rows] = np.linalg.cholesky(block + 1e-9 * np.diag(np.diag(block)))
        return cls(mean[:, None], factor)

    @property
    def size(self) -> int:
        """U."""
        return self.factor.shape[1]

    @property
    def covariance(self) -> Array:
        return self.factor @ self.factor.T

    def at(self, u: Array) -> Array:
        """The errors [E, N] at u [U, N]."""
        return self.mean + self.factor @ u
