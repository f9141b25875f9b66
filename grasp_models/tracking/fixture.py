"""Calibration while the robot works: each grasp of the fixture teaches, and other grasps are passed over."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from grasp_models.calibration.live import LiveCalibration
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.settings import Settings
from grasp_models.tracking.detection import FingerEvent, GraspDetector
from grasp_models.tracking.frames import TIME_JUMP, Frames, Lookup
from grasp_models.tracking.inbox import Inbox
from grasp_models.tracking.joints import JointReader
from grasp_models.tracking.travel import closing_threshold, unit


class FixtureWatcher:
    """Takes stamped joint readings, and the palm's pose through `frames`. It has no way to hear of a camera's
    or the filter's pose: the fixture is where `fixture` [7] says, in the fixed frame, to within
    `fixture_error` [7] from `fixture_std`.

    A grasp teaches when the hand opens again, so that one that settled twice counts once.
    """

    def __init__(
        self,
        model: GraspModel,
        fixture: Array,
        settings: Settings,
        forgetting: float,
        lookup: Lookup | None = None,
        fixture_error: Array | None = None,
    ) -> None:
        if not settings.calibration:
            raise ConfigError(
                "no calibration: set the parameter `calibration` to the file to keep up to date"
            )
        settings = settings.for_hand(hand := model.info.hand)
        self.live = LiveCalibration(model, settings.calibration, forgetting, settings, fixture_error)
        self.frames = Frames(settings.fixed_frame, settings.palm_frame, lookup, settings.palm_timeout)
        self.joints = JointReader(hand, settings)
        self.inbox = Inbox(settings.transform_timeout)
        self.learned = self.passed_over = 0  # grasps
        self.problem = ""  # with the last grasp
        self._detector = GraspDetector(settings, closing_threshold([model]), hand.closed_angle, unit(hand))
        self._fixture, self._now = fixture, -np.inf
        self._grasp: tuple[Array, Array] | None = None  # fixture in palm, and the reading

    def on_joints(self, stamp: float, names: Sequence[str], positions: Sequence[float]) -> None:
        if (
            angles := self.joints.read(names, positions)
        ) is None or self._now - TIME_JUMP <= stamp < self._now:
            return
        if stamp < self._now:
            self.restart()
        self._now = stamp
        if (event := self._detector.feed(stamp, angles)) is None:
            return
        if event.kind == "opened":
            self.inbox.add(self._learn, self._report)
        elif event.kind != "slipped":
            fault = self.joints.range_fault(event.angles) or self.joints.spread_fault()
            self.inbox.add(partial(self._place, event, fault), self._report)

    def restart(self) -> None:
        """Drop the grasp that is under way."""
        self._detector.restart()
        self.inbox.clear()
        self._grasp = None

    def _place(self, event: FingerEvent, fault: str) -> None:
        self._grasp = None
        if fault:
            raise ConfigError(fault)
        self._grasp = (
            self.frames.in_palm(event.stamp, self.frames.fixed_frame, self._fixture),
            np.array(event.angles),
        )

    def _learn(self) -> None:
        grasp, self._grasp = self._grasp, None
        if grasp is None:
            return
        try:
            taught = self.live.learn(*grasp)
        except OSError as error:
            raise ConfigError(f"the calibration cannot be saved: {error}") from None
        if taught:
            self.learned, self.problem = self.learned + 1, ""
        else:
            self.passed_over += 1

    def _report(self, cause: str) -> None:
        self.problem = cause
