"""The closed hand, from a grasp until its release: what it holds, and where the palm has taken that."""

from dataclasses import dataclass

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.settings import Settings

_STILL_MM, _STILL_DEG = 0.5, 0.3  # an arm at rest reports this much


@dataclass
class Hold:
    """Palm poses are [7] in the fixed frame; None is one that was not known."""

    start: Array | None  # the palm at the grasp
    palm: Array | None  # to which the belief has been carried
    since: float  # the stamp of the fingers' last rest
    looked: float  # and of the palm's last pose
    empty: bool = False
    measured: bool = False  # the episode has that rest's reading
    steady: bool = True  # and it still describes the fingers
    slipped: bool = False  # the part may have moved in the hand
    carried: bool = False  # the part has left the place where it was grasped, or may have
    pose_withdrawn: bool = False  # the palm is stale, or has moved on while the fingers were silent

    @property
    def trusted(self) -> bool:
        """Whether the episode's verdict on it stands."""
        return self.measured and self.steady and not self.pose_withdrawn

    def in_fixture(self, settings: Settings) -> bool:
        """The part stays put, whatever small moves the palm reports."""
        return settings.fixtured and not self.carried

    def note(self, palm: Array, settings: Settings) -> None:
        """The palm has been here."""
        self.carried = self.carried or _apart(palm, self.start, settings.carry_mm, settings.carry_deg)

    def left_behind(self, palm: Array) -> bool:
        """Whether the palm is noticeably away from where the belief has it."""
        return _apart(palm, self.palm, _STILL_MM, _STILL_DEG)

    def motion_to(self, palm: Array) -> Array:
        """The part's motion [7] in the fixed frame, from where the belief has the palm to this pose."""
        return geometry.IDENTITY if self.palm is None else geometry.compose(palm, geometry.invert(self.palm))


def _apart(first: Array, second: Array | None, mm: float, deg: float) -> bool:
    if second is None or np.array_equal(first, second):
        return False
    metres, radians = geometry.distance(first, second)
    return bool(metres > mm / 1000 or radians > np.radians(deg))
