"""Joint messages in, events out: everything that the tracker knows of the hand's fingers."""

import math
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from grasp_models.calibration.errors import CalibratedErrors
from grasp_models.calibration.file import CalibrationFile
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.planning.verdict import is_empty
from grasp_models.settings import Settings
from grasp_models.tracking.constants import STREAM_KEPT
from grasp_models.tracking.detection import FingerEvent, GraspDetector, StallDetector
from grasp_models.tracking.end_stop import EndStop
from grasp_models.tracking.events import OPENED, Change, Doubt, Event, FingerRest, GripStamps, Release, Stall
from grasp_models.tracking.joints import JointReader
from grasp_models.tracking.pulse import Pulse
from grasp_models.tracking.travel import Angles, closing_threshold, unit

_MOVING = "the fingers are closing or opening"


class Fingers:
    now: float  # the stamp of the last reading
    from_log: bool  # grasps come whole, so no stream is missed

    def __init__(self, models: Sequence[GraspModel], settings: Settings) -> None:
        self._model, self._settings, hand = models[0], settings, models[0].info.hand
        self.calibration = CalibrationFile(settings.calibration, hand)
        self.joints = JointReader(hand, settings)
        self._limits = (settings, closing_threshold(models), hand.closed_angle, unit(hand))
        self.detector = GraspDetector(*self._limits)
        self._end_stop = EndStop(models, self.detector.thresholds.noise)
        self.restart()

    def continue_from(self, earlier: "Fingers") -> None:
        """Take over from other settings. A grasp that has counted stays counted, if the hand is alike."""
        if len(earlier.joints.names) == len(self.joints.names):
            self.detector, self.now, self.from_log = earlier.detector, earlier.now, earlier.from_log
            self.detector.configure(*self._limits)

    def restart(self) -> None:
        """Time begins again, and nothing is known of the fingers."""
        self.now, self.from_log = -math.inf, False
        self.pulse = Pulse(self._settings)
        self.detector.restart()
        self._stall = StallDetector(self.detector.thresholds.release)
        self._lapsed = False
        self._moved = False  # since the last rest
        self._empty_since = math.inf  # that rest's stamp, if it was on nothing
        self._closing: deque[tuple[float, ...]] = deque(maxlen=STREAM_KEPT)  # stamps and angles before it
        self._spread: tuple[dict[str, float], bool] | None = None  # at that rest, and whether it was wrong

    def on_reading(
        self, stamp: float, names: Sequence[str], angles: Angles | None, openings: Callable[[float], Array]
    ) -> list[Event]:
        """Take a joint message.

        Args:
            stamp: When the joints were read, s.
            names: Those that the message named.
            angles: Of all fingers, if the message completed them.
            openings: Gives the closing angles [K] at which a rest at a stamp is no grasp.
        """
        if named := [name for name in self.joints.names if name in names]:
            self.pulse.hear(stamp, named, complete=angles is not None)
        events = self.check_pulse() + self._check_spread()
        if angles is None or stamp < self.now:
            return events
        self.now, self.from_log, before = stamp, False, self.detector.reading
        if self.detector.closing_since is None and self._stall.feed(stamp, angles):
            events.append(Stall(stamp) if self._stall.stalled else Doubt(stamp, _MOVING))
        event = self.detector.feed(stamp, angles)
        if self.detector.closing_since is None or (self.detector.steady and not event):
            self._closing.clear()
        self._closing.append((stamp, *angles))
        if event and event.kind == "closed" and self._is_any(event.angles, openings(stamp)):
            self.detector.restart(event.angles)
        elif event:
            self._stall = StallDetector(self.detector.thresholds.release)
            events.append(self._meaning(event, before or angles))
        if self._lapsed:  # a frozen finger is at no rest
            self.detector.interrupt()
        return events

    def on_logged(self, stamp: float, angles: Angles) -> FingerRest:
        """A whole grasp, which needs no detection."""
        self.now, self.from_log = stamp, True
        return self._rest(stamp, angles, "first", stamp, GripStamps(stamp, stamp, stamp))

    def leave_alone(self, stamp: float) -> bool:
        """Whether they cannot have been touching the part at `stamp`, as far as the last closing goes."""
        since = self.detector.closing_since
        return since is None or (stamp >= self._empty_since if self.detector.closed else stamp <= since)

    def check_pulse(self) -> list[Event]:
        """The end of a grasp's reading, once its driver has been silent for too long."""
        was, self._lapsed = self._lapsed, self.pulse.silent and not self.from_log
        if was or not self._lapsed:
            return []
        self.detector.interrupt()
        return [Doubt(self.now, self.pulse.complaint)]

    def expect_closing(self) -> list[Event]:
        """A stall may be a pre-grasp opening after all, with the closing about to start."""
        if not self._stall.stalled:
            return []
        self._stall.postpone(self.now)
        return [Doubt(self.now, _MOVING)]

    def calibrated(self) -> CalibratedErrors | None:
        """What the calibration file, as it is now, knows of the robot's errors."""
        return self.calibration.errors(self._model.info.readings)

    def problems(self) -> dict[str, str]:
        """By subject; a text is empty if all is well with it."""
        silent = (
            f"{self.pulse.complaint} that is usable: the driver has stopped, or its"
            " positions are not finite, its stamps stand still, or it leaves a finger out"
        )
        return {
            "joints": "" if self.from_log else self.joints.missing() or (silent if self._lapsed else ""),
            "range": self.joints.range_fault(self.detector.angles) if self.detector.angles else "",
            "spread": self.joints.spread_fault(),
            "closed_angle": self._end_stop.problem,
            "calibration": self.calibration.problem,
        }

    def _is_any(self, angles: Angles, openings: Array) -> bool:
        """An opening is more than a release short of any contact, so half of that tells the two apart."""
        gaps = np.abs(np.subtract(angles, openings[:, None])).max(axis=1)
        return bool((gaps <= self.detector.thresholds.release / 2).any())

    def _grip(self, final: Angles) -> GripStamps:
        closing = np.array(self._closing)
        stamps, short = closing[:, 0], (np.abs(final) - np.abs(closing[:, 1:])).max(axis=1)
        tight = int(np.argmax(short <= self.detector.thresholds.release))
        loose, stopped = (
            stamps[max(tight - 1, 0)],
            stamps[np.argmax(short <= max(short.min(), 2 * self._settings.reading_std))],
        )
        # After a silence, they may have closed at any time in it.
        return GripStamps(
            loose, stamps[tight] if stamps[tight] - loose < self.pulse.limit else loose, stopped
        )

    def _check_spread(self) -> list[Event]:
        if not (self.detector.steady and self._spread_moved()):
            return []
        self._moved = True
        self.detector.interrupt()
        return [Doubt(self.now, self.joints.spread_fault() or "the spread joint moved")]

    def _spread_moved(self) -> bool:
        if self._spread is None:
            return False
        (before, wrong), limit = self._spread, self._settings.spread_tolerance
        return wrong != bool(self.joints.spread_fault()) or any(
            abs(position - before.get(name, position)) > limit
            for name, position in self.joints.spread.items()
        )

    def _meaning(self, event: FingerEvent, before: Angles) -> Event:
        if event.kind == "opened":
            return Release(event.stamp)
        moves, noise = np.subtract(event.angles, before), self.detector.thresholds.noise
        if event.kind == "slipped":
            self._moved = True
            if moves.min() > noise / 2:
                return Doubt(event.stamp, "the fingers closed further")
            if moves.max() < -noise / 2:
                return Doubt(event.stamp, OPENED)
            return Doubt(event.stamp, f"{self.joints.names[np.abs(moves).argmax()]} moved")
        change: Change = "slip"
        if event.kind == "closed":
            change = "first"
        elif moves.min() > noise:
            change = "further"
        elif np.abs(moves).max() <= noise and not (self._moved or self._spread_moved()):
            change = "none"
        self._moved, self._spread = False, (self.joints.spread, bool(self.joints.spread_fault()))
        since = self.detector.closing_since
        rest = self._rest(
            event.stamp,
            event.angles,
            change,
            event.stamp if since is None else since,
            self._grip(event.angles),
        )
        self._empty_since = rest.stamp if rest.empty else math.inf
        return rest

    def _rest(
        self, stamp: float, reading: Angles, change: Change, closing_since: float, grip: GripStamps
    ) -> FingerRest:
        # Rounded, so that a driver's signs and offsets leave no trace in the last bits.
        angles = np.round(self.calibration.to_model(np.array(reading, float)), 6)
        if not (fault := self.joints.range_fault(angles.tolist())):
            self._end_stop.add(angles, replaces=change != "first")
        fault = fault or self.joints.spread_fault()
        empty = is_empty(angles, self._model, self._settings)
        return FingerRest(stamp, angles, change, closing_since, grip, empty, fault)
