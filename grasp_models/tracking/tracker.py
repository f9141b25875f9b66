"""Stamped events in, results out: the rules that the filter node, `localize` and `replay` share.

Every method but `process` is cheap and belongs to one thread. They queue the heavy work, and nothing that
they decide depends on its outcome, so the results are the same whenever and wherever `process` runs.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from grasp_models import geometry
from grasp_models.calibration.file import CalibrationFile
from grasp_models.errors import ConfigError, GraspModelsError, PoseError
from grasp_models.filter.prior import Guess, check_covariance
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.results import Result, Verdict
from grasp_models.settings import Settings
from grasp_models.tracking.camera import Camera
from grasp_models.tracking.detection import FingerEvent, GraspDetector, StallDetector, closing_threshold
from grasp_models.tracking.frames import TIME_JUMP, Frames, Lookup
from grasp_models.tracking.grasping import NO_GUESS, Grasping
from grasp_models.tracking.inbox import Inbox
from grasp_models.tracking.jobs import Jobs
from grasp_models.tracking.joints import JointError, JointReader
from grasp_models.tracking.subject import Subject

MAX_MODELS, MAX_CANDIDATES = 32, 100_000
_SILENCE, _SILENT_SETTLINGS = 2.0, 4  # s, and settle times for slow drivers, after which a verdict lapses
# Settings that can change without ending the episode.
_HARMLESS = (
    *("lift_margin", "object_mass", "grip_force", "lift_probability", "update_timeout", "transform_timeout"),
    *("plan_goal", "max_move_mm", "max_move_deg", "support_clearance_mm"),
)


class Tracker:
    """Tracks one object, which is one of `models`. Stamps are seconds.

    Input that can never be used raises a `GraspModelsError` and changes nothing.
    """

    def __init__(
        self, models: Sequence[GraspModel], settings: Settings | None = None, lookup: Lookup | None = None
    ) -> None:
        self.time_jumps = 0
        self._jobs = Jobs()
        self._subject = Subject(settings or Settings(), self._jobs)
        self._adopt(models, self.settings)
        self.frames = Frames(self.settings.fixed_frame, self.settings.palm_frame, lookup)
        self.detector = GraspDetector(self.settings, closing_threshold(models))
        self._stall = StallDetector()
        self._inbox = Inbox(self.settings.transform_timeout)
        self._now = -math.inf  # the stamp of the fingers
        self._from_log = False  # which needs no joint readings
        self._asked_at: float | None = None  # on `tick`'s clock; infinite until it ticks
        self._ask_waits = False  # in the inbox
        self._frame_problems: dict[str, str] = {}
        shared = (self._subject, self.frames, self._inbox, self._frame_problems)
        self._grasping, self._camera = Grasping(*shared), Camera(*shared, self.detector)

    @property
    def models(self) -> list[GraspModel]:
        return self._subject.models

    @property
    def settings(self) -> Settings:
        return self._subject.settings

    @property
    def guess(self) -> Array | None:
        """The camera's pose that this episode started from."""
        return episode.guess.pose if (episode := self._subject.episode) else None

    @property
    def has_work(self) -> bool:
        return bool(self._jobs)

    @property
    def waiting(self) -> bool:
        """Whether `tick` has anything to do."""
        return bool(self._inbox) or self._asked_at is not None

    def process(self) -> Iterator[Result]:
        """Do the queued work, and yield each result as soon as it is known."""
        return self._jobs.run()

    def on_object_pose(
        self, stamp: float, frame: str, pose: ArrayLike, covariance: ArrayLike | None = None
    ) -> None:
        guess = Guess(_one_pose(pose, "object_pose"), check_covariance(covariance, self.settings))
        self._camera.see(_finite(stamp), self.frames.named(frame, "object_pose"), guess)

    def on_palm_pose(self, stamp: float, frame: str, pose: ArrayLike) -> None:
        self.frames.add_palm(_finite(stamp), frame, _one_pose(pose, "palm_pose"))
        self._grasping.note_palm(stamp)
        self._inbox.retry()

    def on_joints(self, stamp: float, names: Sequence[str], positions: Sequence[float]) -> None:
        if (angles := self.joints.read(names, positions)) is None:
            return
        if _finite(stamp) < self._now - TIME_JUMP:
            self.on_time_jump(stamp)
        elif stamp < self._now:
            return
        self._now = stamp
        if self.detector.closing_since is None and self._stall.feed(stamp, angles):
            self._on_stall()
        if event := self.detector.feed(stamp, angles):
            self._on_fingers(event)
        elif self.detector.closed:
            self._grasping.still_closed(stamp)

    def on_silence(self, seconds: float) -> None:
        """No finger reading has come for this long. A verdict lapses, until the fingers are seen at rest."""
        limit = max(_SILENCE, _SILENT_SETTLINGS * self.settings.settle_time)
        if seconds >= limit and self.detector.interrupt():
            self._grasping.withdraw(self._now, f"no joint reading for {limit:g} s")

    def on_grasp(self, stamp: float, angles: Sequence[float]) -> None:
        """A whole grasp, closed and opened again, from a log: finger angles that need no detection.

        The palm's pose must be known already.
        """
        if np.shape(angles) != (3,):
            raise JointError(f"a grasp has three finger angles, not {list(np.shape(angles))}")
        self.frames.palm_in_fixed(_finite(stamp))
        self._now, self._from_log = stamp, True
        self._on_fingers(FingerEvent("closed", stamp, (angles[0], angles[1], angles[2])))
        self._on_fingers(FingerEvent("opened", stamp, (0.0, 0.0, 0.0)))

    def on_candidates(self, stamp: float, frame: str, palms: ArrayLike) -> None:
        """Palm poses [M, 7] that the arm can reach: plans choose among them alone. Empty lifts that."""
        offered = geometry.as_poses(palms, "candidate").reshape(-1, 7) if np.size(palms) else None
        if offered is not None and len(offered) > MAX_CANDIDATES:
            raise PoseError(f"{len(offered)} candidates are more than the limit of {MAX_CANDIDATES}")

        def offer() -> None:
            self._subject.offered = None if offered is None else self.frames.in_fixed(stamp, frame, offered)
            self._frame_problems.pop("candidates", None)
            self._subject.plan(stamp)

        self._inbox.add(offer, partial(self._frame_problems.__setitem__, "candidates"))

    def request_update(self, stamp: float) -> None:
        """Ask for an `Answer`: the verdict on the present grasp, once the fingers have settled."""
        if self._stall.stalled:  # it may be a pre-grasp opening after all, and the closing about to start
            self._stall.postpone(self._now)
            self._on_stall()
        self._asked_at, self._ask_waits = math.inf, True
        self._inbox.add(self._ask)

    def reset(self, stamp: float) -> None:
        """Forget the object. A grasp that is being held does not count again."""
        self._restart(stamp, "reset")
        # A caller on another clock than the drivers' would otherwise shut the camera out for good.
        same_clock = abs(stamp - self._now) < 60 or self._now == -math.inf
        self._camera.not_before = stamp if same_clock else self._now

    def on_time_jump(self, stamp: float = -math.inf) -> None:
        """Time began again, at `stamp` if that is known."""
        self.time_jumps += 1
        self._restart(max(stamp, 0.0), "time jumped back")
        self.detector.restart()
        self._stall = StallDetector()
        self.frames.clear(stamp + TIME_JUMP)
        self._now = -math.inf
        self._camera.resume(stamp, -math.inf)

    def configure(self, models: Sequence[GraspModel], settings: Settings) -> None:
        """Swap models or settings. That ends the episode, unless only the verdict's or planner's changed."""
        old, threshold = self.settings, closing_threshold(models) if models else 0.0
        if list(models) == self.models and old == replace(
            settings, **{n: getattr(old, n) for n in _HARMLESS}
        ):
            self._subject.settings = settings
        else:
            self._adopt(models, settings)
            self._restart(max(self._now, 0.0), "the model or the settings changed")
            if (old.fixed_frame, old.palm_frame) != (settings.fixed_frame, settings.palm_frame):
                self.frames.rename(settings.fixed_frame, settings.palm_frame)
                self._subject.offered = None
        self.detector.configure(settings, threshold)
        self._inbox.timeout = settings.transform_timeout

    def tick(self, now: float) -> None:
        """Retry inputs that wait for a transform, and end waits that are over. `now` is on any one clock."""
        self._inbox.retry(now)
        if self._asked_at is not None:
            self._asked_at = min(self._asked_at, now)
            if now - self._asked_at >= self.settings.update_timeout and not self._inbox:
                cause = self.joints.missing() or self.detector.why_not()
                stamp, number = max(self._now, 0.0), self._subject.grasps
                self._jobs.give_up(Verdict(stamp, number, "unknown", f"no grasp: {cause}"))
                self._asked_at = None

    def problems(self) -> dict[str, str]:
        """Why results may not be coming, by subject. Empty when all is well."""
        angles = self.detector.angles
        found = {
            "joints": "" if self._from_log else self.joints.missing(),
            "range": self.joints.range_fault(angles) if angles else "",
            "spread": self.joints.spread_fault(),
            "guess": "" if self._subject.episode else NO_GUESS,
            "calibration": self._calibration.problem,
            **self._frame_problems,
        }
        return {subject: text for subject, text in found.items() if text}

    def _adopt(self, models: Sequence[GraspModel], settings: Settings) -> None:
        if not isinstance(models, Sequence) or not all(isinstance(model, GraspModel) for model in models):
            raise ConfigError('the tracker takes a list of models, such as [GraspModel("barrett_mug1")]')
        if not 1 <= len(models) <= MAX_MODELS:
            raise ConfigError(f"the tracker needs 1 to {MAX_MODELS} models, not {len(models)}")
        hand = models[0].info.hand
        for model in models[1:]:
            if abs(model.info.hand.closed_angle - hand.closed_angle) > 0.05:
                raise ConfigError(f"{models[0].name} and {model.name} are models of different hands")
        self._calibration = CalibrationFile(settings.calibration, hand)
        self.joints = JointReader(hand, settings)
        self._subject.models, self._subject.settings = list(models), settings

    def _ask(self) -> None:
        self._ask_waits = False
        self._jobs.ask()

    def _restart(self, stamp: float, reason: str) -> None:
        self._inbox.clear()
        self._frame_problems.clear()
        self._grasping.forget(stamp, reason)
        if self._ask_waits:
            self._ask()
        self._jobs.give_up(Verdict(stamp, 0, "unknown", reason))

    def _on_stall(self) -> None:
        if self._stall.stalled:
            self._grasping.stalled(self._now)
        else:
            self._grasping.withdraw(self._now, "the fingers are closing or opening")

    def _on_fingers(self, event: FingerEvent) -> None:
        self._stall = StallDetector()
        if event.kind == "opened":
            self._grasping.opened(event.stamp)
            self._camera.resume(event.stamp, event.stamp)
        elif event.kind == "slipped":
            self._grasping.withdraw(event.stamp, "the fingers closed further")
        else:
            closing = self.detector.closing_since
            self._inbox.add(partial(self._subject.fix_guess, event.stamp if closing is None else closing))
            angles = np.round(self._calibration.to_model(np.array(event.angles)), 6)
            self._grasping.closed(
                event, angles, self.joints.range_fault(angles.tolist()) or self.joints.spread_fault()
            )


def _finite(stamp: float) -> float:
    if not math.isfinite(stamp):
        raise GraspModelsError(f"a stamp must be a finite number of seconds, not {stamp}")
    return stamp


def _one_pose(pose: ArrayLike, name: str) -> Array:
    checked = geometry.as_poses(pose, name)
    if checked.ndim != 1:
        raise PoseError(f"{name}: expected one pose [7], got {list(checked.shape)}")
    return checked
