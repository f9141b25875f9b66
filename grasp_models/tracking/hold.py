"""The palm's travel while the hand holds something."""

from collections import deque
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.errors import GraspModelsError
from grasp_models.geometry import Array
from grasp_models.settings import Settings
from grasp_models.tracking.frames import Frames

_PERIOD = 0.1  # s between looks at tf, and between reports
_STILL_MM, _STILL_DEG = 0.5, 0.3  # an arm at rest reports this much
_JUST_BEFORE = 1e-5  # s


class Carry(NamedTuple):
    stamp: float
    palm: Array  # [7]
    motion: Array  # [7] in the fixed frame, since the last one


class Hold:
    """The palm is looked at only for times at which the fingers are known to have been closed."""

    def __init__(self, stamp: float, palm: Array | None, frames: Frames, settings: Settings) -> None:
        self.carried = palm is None  # nobody knows where a grasp with an unknown palm leaves the object
        self._frames, self._settings = frames, settings
        self._start = self._reported = palm
        self._since = self._looked = stamp
        self._due: deque[float] = deque(maxlen=256)

    def note_palm(self, stamp: float) -> None:
        if stamp > self._since and not self.carried:
            self._due.append(stamp)

    def follow(self, stamp: float) -> Carry | None:
        """The fingers are closed at `stamp`. Returns how the object has moved on, if it has."""
        if stamp < self._looked + _PERIOD:
            return None
        earlier, self._looked = self._looked, stamp
        self._look_back(stamp)
        for at in (stamp, earlier, stamp - self._settings.transform_timeout):  # tf lags
            with suppress(GraspModelsError):
                return self._report(max(at, self._since))
        return None

    def release(self, stamp: float) -> Carry | None:
        """The same for fingers first seen open at `stamp`. Raises `FrameError` while the palm is unknown."""
        self._look_back(stamp)
        return self._report(max(stamp - _JUST_BEFORE, self._since))

    def _look_back(self, stamp: float) -> None:
        while self._due and self._due[0] < stamp:
            with suppress(GraspModelsError):
                self._look(self._due.popleft())

    def _look(self, stamp: float) -> Array:
        palm = self._frames.palm_in_fixed(stamp)
        self.carried = self.carried or _apart(
            palm, self._start, self._settings.carry_mm, self._settings.carry_deg
        )
        return palm

    def _report(self, stamp: float) -> Carry | None:
        palm = self._look(stamp)
        last, in_fixture = self._reported, self._settings.fixtured and not self.carried
        if last is None or in_fixture or not _apart(palm, last, _STILL_MM, _STILL_DEG):
            return None
        self._reported = palm
        return Carry(stamp, palm, geometry.compose(palm, geometry.invert(last)))


def _apart(first: Array, second: Array | None, mm: float, deg: float) -> bool:
    if second is None or np.array_equal(first, second):
        return False
    metres, radians = geometry.distance(first, second)
    return bool(metres > mm / 1000 or radians > np.radians(deg))
