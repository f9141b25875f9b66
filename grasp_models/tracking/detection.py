"""When a grasp counts, judged from finger positions alone.

Drivers send no velocity, or a wrong one. A grasp is a rest of every finger that follows a closing that was
seen, at a mean angle that the object allows. It counts once, and its reading stands until a finger moves.
"""

import math
from collections import deque
from statistics import fmean, median
from typing import Literal, NamedTuple

from grasp_models.settings import Settings
from grasp_models.tracking.constants import PATIENCE, STREAM_KEPT
from grasp_models.tracking.scatter import FEWEST
from grasp_models.tracking.travel import Angles, Thresholds, mean_angle

_TREND_SIGMAS = 3  # between the two halves of a rest: a false alarm only delays the grasp


class FingerEvent(NamedTuple):
    """`closed`: a grasp. `opened`: its release. `slipped`: a closed finger moved beyond its noise, and
    `revised`: they all rest again, with a reading that replaces the grasp's last one.
    """

    kind: Literal["closed", "opened", "slipped", "revised"]
    stamp: float
    angles: Angles


class GraspDetector:
    """Feed it every reading.

    Args:
        settings: The driver's noise and step, `settle_time`, and the user's `closed_above`.
        closed_above: The mean angle below which a rest is only a pause, unless the settings give one.
        travel: The hand's closed angle.
        unit: That of all angles: "rad", or "m" for sliding jaws.
    """

    def __init__(self, settings: Settings, closed_above: float, travel: float, unit: str = "rad") -> None:
        self.configure(settings, closed_above, travel, unit)
        self.restart()

    def configure(self, settings: Settings, closed_above: float, travel: float, unit: str) -> None:
        """New limits. A grasp that has counted stays counted."""
        self.closed_above = settings.closed_above or closed_above
        self.thresholds, self._settings, self._unit = Thresholds.of(settings, travel), settings, unit

    def restart(self, angles: Angles | None = None) -> None:
        """Forget any grasp. The next must close from `angles`, or from the next reading."""
        self.angles = angles  # the latest
        self.reading: Angles | None = None  # of the grasp that has counted, until the fingers open
        self.steady = False  # that reading still describes the fingers
        self.closing_since: float | None = None  # when the fingers came within reach of the object
        self._widest = mean_angle(angles) if angles else math.inf  # mean angle before this closing
        self._tightest = -math.inf  # and at its most closed rest
        self._rest: deque[tuple[float, Angles]] = deque(maxlen=STREAM_KEPT)

    @property
    def closed(self) -> bool:
        """A grasp has counted, and the fingers have not opened since."""
        return self.reading is not None

    def feed(self, stamp: float, angles: Angles) -> FingerEvent | None:
        previous, self.angles, mean = self.angles or angles, angles, mean_angle(angles)
        if self.reading is None:
            self._widest = min(self._widest, mean)
            if mean < max(self.closed_above, self._widest + self.thresholds.release / 2):
                self.closing_since = None
                self._rest.clear()
                return None
            if self.closing_since is None:
                self.closing_since = stamp
        elif self._lets_go(angles, self.reading):
            self.restart(angles)
            return FingerEvent("opened", stamp, angles)
        elif self.steady:
            # The mean of two readings: a jump shows at once, and one noisy reading in hours does not.
            moves = (abs((a + b) / 2 - c) for a, b, c in zip(angles, previous, self.reading, strict=True))
            self.steady = max(moves) <= self.thresholds.noise
            return None if self.steady else FingerEvent("slipped", stamp, angles)
        if (reading := self._settled(stamp, angles)) is None:
            return None
        event = FingerEvent("revised" if self.closed else "closed", stamp, reading)
        self.reading, self.steady, self._tightest = reading, True, max(self._tightest, mean_angle(reading))
        self._rest.clear()
        return event

    def interrupt(self) -> None:
        """Doubt what has been read: a whole new rest is needed, and it revises a grasp that has counted."""
        self.steady = False
        self._rest.clear()

    def why_not(self) -> str:
        """Why no grasp has counted."""
        if self.steady:
            return "this one was counted before the object was forgotten; open the hand and close it again"
        if self.closing_since is not None:
            return "the fingers have not been seen at rest"
        if (mean := mean_angle(self.angles or (0.0,))) < self.closed_above:
            digits = 2 if self._unit == "rad" else 4
            return (
                f"the fingers are at a mean of {mean:.{digits}f} {self._unit},"
                f" short of closed_above, {self.closed_above:.{digits}f}"
            )
        return "the fingers have not been seen to close, or only to a planned opening"

    def _lets_go(self, angles: Angles, reading: Angles) -> bool:
        """One finger that a shifting object pushes back is a slip, however far it goes."""
        reopened = self._widest + self.thresholds.noise / 2  # back where this closing began
        if (mean := mean_angle(angles)) >= max(self._tightest - self.thresholds.release, reopened):
            return False
        gaps = (abs(before) - abs(now) for before, now in zip(reading, angles, strict=True))
        return mean < self.closed_above or min(gaps) > self.thresholds.noise

    def _settled(self, stamp: float, angles: Angles) -> Angles | None:
        """The median reading, once it has stayed within the noise and without a trend for long enough."""
        rest, settings, noise = self._rest, self._settings, self.thresholds.noise
        while rest and any(abs(a - b) > noise for a, b in zip(angles, rest[0][1], strict=True)):
            rest.popleft()
        if not rest or stamp > rest[-1][0] + settings.settle_time / (STREAM_KEPT / 2):
            rest.append((stamp, angles))
        if len(rest) < FEWEST or stamp - rest[0][0] < settings.settle_time:
            return None
        fingers, half = list(zip(*(sample for _, sample in rest), strict=True)), len(rest) // 2
        allowed = settings.joint_resolution / 4 + _TREND_SIGMAS * settings.reading_std / half**0.5
        if any(abs(fmean(finger[-half:]) - fmean(finger[:half])) > allowed for finger in fingers):
            for _ in range(1 + half // 4):
                rest.popleft()
            return None
        return tuple(map(median, fingers))


class StallDetector:
    """Notices fingers that an object much larger than the model's has stopped short of a grasp.

    A pre-grasp opening is commanded, and leaves the fingers alike. An object stops each at its own angle, so
    they end over `uneven` apart. A single reading cannot tell the two from each other, and never stalls.
    """

    def __init__(self, uneven: float) -> None:
        self.stalled = False
        self._uneven = uneven
        self._rest: Angles | None = None
        self._due = math.inf  # when that rest becomes a stall

    def feed(self, stamp: float, angles: Angles) -> bool:
        """Whether `stalled` has changed."""
        rest, was = self._rest or angles, self.stalled
        if self._rest is None or any(
            abs(a - b) > self._uneven / 2 for a, b in zip(angles, rest, strict=True)
        ):
            stopped = mean_angle(angles) > mean_angle(rest) and max(angles) - min(angles) > self._uneven
            self._rest, self._due = angles, stamp + PATIENCE if stopped else math.inf
        self.stalled = stamp >= self._due
        return self.stalled != was

    def postpone(self, stamp: float) -> None:
        """Give the fingers the full time again, from `stamp`."""
        self.stalled, self._due = False, max(self._due, stamp + PATIENCE)
