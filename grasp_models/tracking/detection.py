"""When a grasp counts, judged from finger positions alone.

Drivers send no velocity, or a wrong one. A grasp is a rest of all three fingers that follows a closing
motion, at a mean angle that the object allows. It counts once, until the fingers open.
"""

from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from operator import sub
from statistics import fmean, median
from typing import Literal, NamedTuple

import numpy as np

from grasp_models.model import GraspModel
from grasp_models.settings import Settings
from grasp_models.tracking.joints import Angles

_OPENING = 0.08  # rad of mean angle that is a release; half of it in the other direction is a closing
_SLIP = 0.15  # rad of further closing that the counted reading no longer describes
_MAX_SAMPLES = 4096
_STALL_TIME = 2.0  # s


class FingerEvent(NamedTuple):
    """`closed`: a grasp. `opened`: its release. `slipped`: the closed fingers went on closing, and
    `revised`: they rest again, with a reading that replaces the grasp's first one.
    """

    kind: Literal["closed", "opened", "slipped", "revised"]
    stamp: float
    angles: Angles


def closing_threshold(models: Sequence[GraspModel]) -> float:
    """A mean finger angle a little below that of any grasp that the models know."""
    return min(map(_least_closing, models))


@lru_cache(maxsize=8)
def _least_closing(model: GraspModel) -> float:
    unit = np.random.default_rng(0).uniform(-1, 1, (1000, 6))
    seen = model.predict(np.concatenate([region.from_unit(unit) for region in model.info.regions]))
    free = seen.collision_probability <= max(0.5, seen.collision_probability.min())
    means, travel = np.sort(seen.joint_angles[free].mean(axis=1)), model.info.hand.closed_angle
    return float(max(means[len(means) // 500] - 0.02 * travel, 0.05 * travel))


def _mean(angles: Angles) -> float:
    """Of magnitudes: a hand with a wrong sign still closes, and is then told that it is out of range."""
    return sum(map(abs, angles)) / 3


class GraspDetector:
    """Feed it every reading. `closed_above` is the mean angle below which a rest is only a pause."""

    def __init__(self, settings: Settings, closed_above: float) -> None:
        self.configure(settings, closed_above)
        self.restart()

    def configure(self, settings: Settings, closed_above: float) -> None:
        """New limits. A grasp that has counted stays counted."""
        self.closed_above = settings.closed_above or closed_above
        self._settle_time, self._noise = settings.settle_time, settings.reading_std
        self._resolution = settings.joint_resolution
        self._band = settings.joint_resolution + 5 * settings.joint_noise
        self._opening = max(_OPENING, 2 * self._band)

    def restart(self) -> None:
        self.closed = False  # a grasp has counted, and the fingers have not opened since
        self.closing_since: float | None = None  # when the fingers came within reach of the object
        self.angles: Angles | None = None  # the latest
        self._level = -np.inf  # mean angle: of the grasp while closed, else the most open since
        self._slipped = False
        self._rest: deque[tuple[float, Angles]] = deque(maxlen=_MAX_SAMPLES)

    def feed(self, stamp: float, angles: Angles) -> FingerEvent | None:
        self.angles, mean = angles, _mean(angles)
        if self.closed:
            if mean < self._level - self._opening:
                self.closed, self.closing_since, self._level, self._slipped = False, None, mean, False
                self._rest.clear()
                return FingerEvent("opened", stamp, angles)
            if not self._slipped:
                self._slipped = mean > self._level + max(_SLIP, self._opening)
                return FingerEvent("slipped", stamp, angles) if self._slipped else None
        else:
            self._level = min(self._level, mean)
            if mean < max(self.closed_above, self._level + self._opening / 2):
                self.closing_since = None
                self._rest.clear()
                return None
            if self.closing_since is None:
                self.closing_since = stamp
        if (reading := self._settled(stamp, angles)) is None:
            return None
        event = FingerEvent("revised" if self.closed else "closed", stamp, reading)
        self.closed, self._slipped, self._level = True, False, _mean(reading)
        self._rest.clear()
        return event

    def interrupt(self) -> bool:
        """Doubt the counted reading, so that the next rest revises it. False if there is none to doubt."""
        if not self.closed or self._slipped:
            return False
        self._slipped = True
        return True

    def why_not(self) -> str:
        """Why no grasp has counted."""
        if self.closed and not self._slipped:
            return "this one was counted before the object was forgotten; open the hand and close it again"
        if self.closed or self.closing_since is not None:
            return "the fingers have not been seen at rest"
        mean = _mean(self.angles or (0.0, 0.0, 0.0))
        if mean < self.closed_above:
            return (
                f"the fingers are at a mean of {mean:.2f} rad, short of closed_above, {self.closed_above:.2f}"
            )
        return "the fingers have not closed since they last opened"

    def _settled(self, stamp: float, angles: Angles) -> Angles | None:
        """The median reading, once it has stayed within the noise and without a trend for long enough."""
        rest = self._rest
        while rest and any(abs(a - b) > self._band for a, b in zip(angles, rest[0][1], strict=True)):
            rest.popleft()
        if not rest or stamp > rest[-1][0] + self._settle_time / (_MAX_SAMPLES / 2):
            rest.append((stamp, angles))
        if len(rest) < 3 or stamp - rest[0][0] < self._settle_time:
            return None
        fingers, half = list(zip(*(sample for _, sample in rest), strict=True)), len(rest) // 2
        allowed = self._resolution / 4 + 3 * self._noise / half**0.5
        if any(abs(fmean(finger[-half:]) - fmean(finger[:half])) > allowed for finger in fingers):
            for _ in range(1 + half // 4):
                rest.popleft()
            return None
        first, second, third = map(median, fingers)
        return first, second, third


class StallDetector:
    """Notices fingers that an object much larger than the model's has stopped short of a grasp.

    A pre-grasp opening is commanded, and leaves the fingers alike. An object stops each at its own angle.
    """

    def __init__(self) -> None:
        self.stalled = False
        self._rest: Angles | None = None
        self._due = np.inf  # when that rest becomes a stall

    def feed(self, stamp: float, angles: Angles) -> bool:
        """Whether `stalled` has changed."""
        rest, was = self._rest or angles, self.stalled
        if self._rest is None or max(map(abs, map(sub, angles, rest))) > _OPENING / 2:
            stopped = _mean(angles) > _mean(rest) and max(angles) - min(angles) > _OPENING
            self._rest, self._due = angles, stamp + _STALL_TIME if stopped else np.inf
        self.stalled = stamp >= self._due
        return self.stalled != was

    def postpone(self, stamp: float) -> None:
        """Give the fingers the full time again, from `stamp`."""
        self.stalled, self._due = False, max(self._due, stamp + _STALL_TIME)
