"""How near its place a part must end up."""

from dataclasses import dataclass

import numpy as np

from grasp_models.geometry import Array
from grasp_models.settings import Settings, per_axis

_UNITS = np.r_[per_axis(1, 1), per_axis(1, 1)[2:4]]  # of the eight limits


@dataclass(frozen=True, eq=False)
class Tolerance:
    """Its arguments are misses [..., 6]: deviations of the mesh's origin along and about the mesh's axes."""

    # [8] m and rad, infinite where none is set: on each of a miss's numbers, its distance and its angle.
    limits: Array
    radius: float  # of the part, m

    @classmethod
    def of(cls, settings: Settings, radius: float) -> "Tolerance":
        axes = (settings.tolerance_axes_mm or (0, 0, 0)) + (settings.tolerance_axes_deg or (0, 0, 0))
        given = np.array([*axes, settings.tolerance_mm, settings.tolerance_deg]) * _UNITS
        return cls(np.where(given > 0, given, np.inf), radius)

    def __bool__(self) -> bool:
        return bool(np.isfinite(self.limits).any())

    def __str__(self) -> str:
        return self.describe(self.limits, 4)

    def describe(self, sizes: Array, digits: int = 2) -> str:
        """Those of `sizes` [8] that have a limit, in words."""
        names = [
            *(f"mm along {axis}" for axis in "xyz"),
            *(f"deg about {axis}" for axis in "xyz"),
            "mm",
            "deg",
        ]
        order = [index for index in (6, 7, *range(6)) if self.limits[index] < np.inf]
        return " and ".join(f"{float(f'{sizes[at] / _UNITS[at]:.{digits}g}'):g} {names[at]}" for at in order)

    @property
    def free_axis(self) -> Array | None:
        """The one axis [3] of the mesh about which any turn will do, where the other two are limited."""
        free = np.isinf(self.limits[3:6])
        return free.astype(float) if free.sum() == 1 and np.isinf(self.limits[7]) else None

    def sizes(self, misses: Array) -> Array:
        """What each limit is on, [..., 8]."""
        return np.concatenate([np.abs(misses), np.sqrt(misses**2 @ np.repeat(np.eye(2), 3, axis=0))], axis=-1)

    def used(self, misses: Array) -> Array:
        """The largest share [...] of any limit that a miss takes: it fits up to 1.

        Without limits, it is about how far the part's surface is off, in metres.
        """
        if self:
            return (self.sizes(misses) / self.limits).max(axis=-1)
        return np.sqrt(misses**2 @ np.repeat([1, self.radius**2 / 4], 3))

    def fits(self, misses: Array) -> np.ndarray:
        """Whatever the limits, a part that is turned round does not."""
        return ~is_turned(misses) & (self.used(misses) <= 1 if self else True)


def is_turned(misses: Array) -> np.ndarray:
    """By over a quarter turn."""
    return misses[..., 3:] ** 2 @ np.ones(3) > (np.pi / 2) ** 2
