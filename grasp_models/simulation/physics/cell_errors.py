"""The cell that a model is built for."""

from dataclasses import dataclass

import numpy as np

from grasp_models.geometry import Array
from grasp_models.metadata import ModelInfo
from grasp_models.settings import Settings, per_axis

# m: 3.5 standard deviations of the mounting and the table together, at their default errors.
_USUAL_CLEARANCE = round(3.5 * float(np.hypot(Settings.mount_mm, Settings.support_mm))) / 1000
_GRIPPED = 0.6  # the least share of a low part's height that the fingers reach
_REGION_SIGMAS = 4.5
_REGION_ROOM = per_axis(4, 5.5)  # for the robot's errors, and for where a grasp pushes the part


@dataclass(frozen=True)
class CellErrors:
    """The camera's error on each axis, and the least gap between hand and table: None suits the part."""

    camera_mm: float = ModelInfo.camera_mm
    camera_deg: float = ModelInfo.camera_deg
    clearance_mm: float | None = None

    @property
    def camera(self) -> Array:
        """Standard deviations [6], m and rad."""
        return per_axis(self.camera_mm, self.camera_deg)

    @property
    def half_widths(self) -> Array:
        """[6] of a region about a grasp."""
        return np.minimum(_REGION_SIGMAS * self.camera + _REGION_ROOM, per_axis(100, 60))

    def clearance(self, height: float) -> float:
        """In metres, for a part that stands so high."""
        if self.clearance_mm is not None:
            return self.clearance_mm / 1000
        return round(min(_USUAL_CLEARANCE, (1 - _GRIPPED) * height), 4)
