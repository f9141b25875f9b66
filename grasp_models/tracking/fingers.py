"""Joint messages in, events out: everything that the tracker knows of the hand's fingers."""

import math
from collections.abc import Sequence

import numpy as np

from grasp_models.calibration.errors import CalibratedErrors
from grasp_models.calibration.file import CalibrationFile
from grasp_models.model import GraspModel
from grasp_models.planning.verdict import is_empty
from grasp_models.settings import Settings
from grasp_models.tracking.detection import FingerEvent, GraspDetector, StallDetector
from grasp_models.tracking.end_stop import EndStop
from grasp_models.tracking.events import OPENED, Change, Doubt, Event, Release, Rest, Stall
from grasp_models.tracking.joints import JointReader
from grasp_models.tracking.pulse import Pulse
from grasp_models.tracking.travel import Angles, closing_threshold, unit

_MOVING = "the fingers are closing or opening"


class Fingers:
    """`earlier` is what this replaces: a grasp that it has counted stays counted, if the hand is alike."""

    now: float  # the stamp of the last reading
    from_log: bool  # grasps come whole, so no stream is missed

    def __init__(
        self, models: Sequence[GraspModel], settings: Settings, earlier: "Fingers | None" = None
    ) -> None:
        self._model, self._settings, hand = models[0], settings, models[0].info.hand
        self.calibration = CalibrationFile(settings.calibration, hand)
        self.joints = JointReader(hand, settings)
        limits = (settings, closing_threshold(models), hand.closed_angle, unit(hand))
        self.detector = GraspDetector(*limits)
        self._end_stop = EndStop(models, self.detector.thresholds.noise)
        self.restart()
        if earlier and len(earlier.joints.names) == len(self.joints.names):
            self.detector, self.now, self.from_log = earlier.detector, earlier.now, earlier.from_log
            self.detector.configure(*limits)

    def restart(self) -> None:
        """Time begins again, and nothing is known of the fingers."""
        self.now, self.from_log = -math.inf, False
        self.pulse = Pulse(self._settings)
        self.detector.restart()
        self._stall = StallDetector(self.detector.thresholds.release)
        self._lapsed = False
        self._moved = False  # since the last rest
        self._spread: tuple[dict[str, float], bool] | None = None  # at that rest, and whether it was wrong

    def on_reading(self, stamp: float, names: Sequence[str], angles: Angles | None) -> list[Event]:
        """A joint message that named these joints, and the angles of all fingers if it completed them."""
        if named := [name for name in self.joints.names if name in names]:
            self.pulse.hear(stamp, named, complete=angles is not None)
        events = self.check_pulse() + self._check_spread()
        if angles is None or stamp < self.now:
            return events
        self.now, self.from_log, before = stamp, False, self.detector.reading
        if self.detector.closing_since is None and self._stall.feed(stamp, angles):
            events.append(Stall(stamp) if self._stall.stalled else Doubt(stamp, _MOVING))
        if event := self.detector.feed(stamp, angles):
            self._stall = StallDetector(self.detector.thresholds.release)
            events.append(self._meaning(event, before or angles))
        if self._lapsed:  # a frozen finger is at no rest
            self.detector.interrupt()
        return events

    def on_logged(self, stamp: float, angles: Angles) -> Rest:
        """A whole grasp, which needs no detection."""
        self.now, self.from_log = stamp, True
        return self._rest(stamp, angles, "first", stamp)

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
        return self._rest(event.stamp, event.angles, change, event.stamp if since is None else since)

    def _rest(self, stamp: float, reading: Angles, change: Change, closing_since: float) -> Rest:
        # Rounded, so that a driver's signs and offsets leave no trace in the last bits.
        angles = np.round(self.calibration.to_model(np.array(reading, float)), 6)
        if not (fault := self.joints.range_fault(angles.tolist())):
            self._end_stop.add(angles, replaces=change != "first")
        fault = fault or self.joints.spread_fault()
        return Rest(
            stamp, angles, change, closing_since, is_empty(angles, self._model, self._settings), fault
        )
