"""Stamped inputs in, results out: the interface that the filter node, `localize` and `replay` share.

    joint messages -> Fingers -> events --.
    every other input -------------------> Timeline -> Pick -> Jobs -> results
                             camera poses: '-> Sight --^

Each stage owns its state, and knows nothing of those before it. Only `Jobs` does heavy work.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import fields

import numpy as np
from numpy.typing import ArrayLike

from grasp_models.errors import ConfigError, GraspModelsError
from grasp_models.filter.evidence import Evidence, Touch
from grasp_models.filter.motion.holding import load_of
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.results import Result, Verdict
from grasp_models.settings import Settings
from grasp_models.tracking import checks
from grasp_models.tracking.detection import GraspDetector
from grasp_models.tracking.fingers import Fingers
from grasp_models.tracking.frames import TIME_JUMP, Frames, Lookup
from grasp_models.tracking.jobs import Jobs
from grasp_models.tracking.joints import JointError, JointReader
from grasp_models.tracking.monitor import Monitor
from grasp_models.tracking.pick import Pick
from grasp_models.tracking.sight import Image
from grasp_models.tracking.timeline import NO_GUESS, Timeline

# Settings that can change without ending the episode.
_OF_THE_VERDICT = {
    *("lift_margin", "object_mass", "grip_force", "lift_probability"),
    *(
        "tolerance_mm",
        "tolerance_deg",
        "tolerance_axes_mm",
        "tolerance_axes_deg",
        "max_grasps",
        "teach_parts",
    ),
    *("obstacle_mm", "obstacle_deg", "action_cost", "collision_cost", "collision_limit"),
    *("touch_lean_deg", "touch_force"),
}
_OF_THE_PLAN = {"plan_goal", "max_move_mm", "max_move_deg", "support_clearance_mm"}
_TIMEOUTS = {"update_timeout", "transform_timeout", "palm_timeout"}
_SAME_CLOCK = 60.0  # s: a caller's stamp further from the fingers' is on another clock


class Tracker:
    """Tracks one part at a time, from a camera's pose through its grasps until it is put down.

    Every method but `process` belongs to one thread, and queues the heavy work. Of that work's outcome they
    look only at the verdict and the plans that `process` has handed out, which a robot may be acting on.

    Stamps are seconds on one clock. A pose is [x, y, z, qx, qy, qz, qw] in metres. Input that can never be
    used raises a `GraspModelsError`, and the belief is kept.

    Args:
        models: The objects that the part may be: 1 to 32 models of one hand.
        settings: The defaults, if None.
        lookup: `lookup(target, source, stamp)` gives the pose of the frame `source` in `target`, or raises
            `FrameError`. It never waits. Without it, poses must be in `fixed_frame` or `palm_frame`.
    """

    def __init__(
        self, models: Sequence[GraspModel], settings: Settings | None = None, lookup: Lookup | None = None
    ) -> None:
        settings = checks.settings_for(models, settings or Settings())
        self.frames = Frames(settings.fixed_frame, settings.palm_frame, lookup, settings.palm_timeout)
        fingers, self._jobs = Fingers(models, settings), Jobs(Monitor(models[0].info.hand, settings))
        self._load = load_of(models[0], settings)
        self._timeline = Timeline(
            Pick(models, settings, fingers.calibrated, self._jobs), fingers, self.frames
        )
        self._asked_at: float | None = None  # on `tick`'s clock; infinite until it ticks

    @property
    def models(self) -> list[GraspModel]:
        """The objects that the part may be."""
        return self._timeline.pick.models

    @property
    def settings(self) -> Settings:
        """Those in use: for sliding jaws, the default errors of a reading are scaled to their travel."""
        return self._timeline.pick.settings

    @property
    def joints(self) -> JointReader:
        """The measured joints' names, and the map from closing angles to their positions."""
        return self._fingers.joints

    @property
    def detector(self) -> GraspDetector:
        """The latest closing angles, whether they count as a grasp, and why not."""
        return self._fingers.detector

    @property
    def guess(self) -> Array | None:
        """The camera's pose [7] that this episode started from, in the fixed frame."""
        return target.episode.guess.pose if (target := self._timeline.pick.target) else None

    @property
    def has_work(self) -> bool:
        """Whether `process` has anything to do."""
        return bool(self._jobs)

    @property
    def waiting(self) -> bool:
        """Whether an input waits for a transform, or an update for a grasp."""
        return self._timeline.waiting or self._asked_at is not None

    @property
    def _fingers(self) -> Fingers:
        return self._timeline.fingers

    def process(self) -> Iterator[Result]:
        """Do the queued work, on this thread or one other, and yield each result as soon as it is known."""
        return self._jobs.run()

    def on_object_pose(
        self,
        stamp: float,
        frame: str,
        pose: ArrayLike,
        covariance: ArrayLike | None = None,
        model: str | int | None = None,
    ) -> None:
        """A camera's pose of the part. It starts an episode, and later shows whether the part has moved.

        Args:
            stamp: When the image was taken, s.
            frame: The frame that the pose is in. It also tells one camera from another.
            pose: The object in `frame`, [7].
            covariance: [6, 6] or [36], of position (m) and rotation (rad) along the axes of `frame`. None or
                zeros mean `prior_mm` and `prior_deg`.
            model: The name or index of the model that the camera recognised. The pose is then of that
                model's own frame, and a change of model is a new part. None: the first model's frame.
        """
        frame = self.frames.named(frame, "object_pose")
        guess = checks.guess(frame, pose, covariance, model, self.models, self.settings)
        self._timeline.on_image(Image(checks.stamp(stamp), frame, [guess], several=False))

    def on_object_poses(
        self,
        stamp: float,
        frame: str,
        poses: ArrayLike,
        covariances: Sequence[ArrayLike | None] | None = None,
        models: Sequence[str | int | None] | None = None,
    ) -> None:
        """A detector's poses of all the parts that it sees. One is picked, and the others are obstacles.

        The tracker stays with that part over later images. If none can be picked, the plan is empty.

        Args:
            stamp: When the image was taken, s.
            frame: The frame that the poses are in.
            poses: [M, 7] in any order, at most 1,000. There may be none.
            covariances: One for each pose, as for `on_object_pose`; None if the detector gives none.
            models: Likewise.
        """
        frame, poses = (
            self.frames.named(frame, "object_poses"),
            checks.poses(poses, "object_pose", checks.MAX_BOXES),
        )
        covariances, models = (
            checks.one_each(covariances, len(poses), "covariances"),
            checks.one_each(models, len(poses), "models"),
        )
        guesses = [
            checks.guess(frame, pose, covariance, model, self.models, self.settings)
            for pose, covariance, model in zip(poses, covariances, models, strict=True)
        ]
        self._timeline.on_image(Image(checks.stamp(stamp), frame, guesses, several=True))

    def on_palm_pose(self, stamp: float, frame: str, pose: ArrayLike) -> None:
        """The palm's pose. Once one has come, `lookup` is no longer asked for it.

        Args:
            stamp: When the palm was there, s. It counts until the next, for at most `palm_timeout`.
            frame: The frame that the pose is in, such as `fixed_frame`.
            pose: The palm in `frame`, [7].
        """
        self.frames.add_palm(checks.stamp(stamp), frame, checks.one_pose(pose, "palm_pose"))
        self._timeline.retry()

    def on_joints(self, stamp: float, names: Sequence[str], positions: Sequence[float]) -> None:
        """A driver's joint message. Send every one: grasps, slips and releases are found in the stream.

        Args:
            stamp: When the joints were read, s. One that is over a second back means that time began again.
            names: Any joints, in any order. The fingers may come in separate messages.
            positions: Theirs as the driver gives them, rad or m.
        """
        stamp, angles = checks.stamp(stamp), None
        try:
            angles = self.joints.read(names, positions)
            if angles is not None and stamp < self._fingers.now - TIME_JUMP:
                self.on_time_jump(stamp)
        finally:  # a message that cannot be read still shows that time passes
            self._timeline.on_fingers(self._fingers.on_reading(stamp, names, angles, self._timeline.openings))
        if angles is not None and self.detector.closed and not self._fingers.pulse.silent:
            self._timeline.still_closed(self._fingers.now)

    def on_grasp(self, stamp: float, angles: Sequence[float]) -> None:
        """A whole grasp from a log, closed and opened again, which needs no detection.

        Args:
            stamp: When the fingers rested, s. The palm is the last given at or before it, however old.
            angles: One closing angle for each reading, from 0 for the open hand, rad or m.
        """
        if np.shape(angles) != (count := len(self.joints.names),):
            wanted = ("one finger angle", *(f"{n} finger angles" for n in ("two", "three", "four", "five")))
            raise JointError(f"a grasp of this hand has {wanted[count - 1]}, not {list(np.shape(angles))}")
        palm = self.frames.palm_in_fixed(checks.stamp(stamp), any_age=True)
        self._timeline.on_logged(self._fingers.on_logged(stamp, tuple(angles)), palm)

    def on_candidates(self, stamp: float, frame: str, palms: ArrayLike) -> None:
        """Palm poses that the arm can reach. Plans choose among them alone.

        Args:
            stamp: When `frame` is looked up, s.
            frame: The frame that the poses are in.
            palms: [M, 7], at most 100,000. An empty list frees the planner again.
        """
        palms = checks.poses(palms, "candidate", checks.MAX_CANDIDATES)
        self._timeline.on_candidates(checks.stamp(stamp), frame, palms if len(palms) else None)

    def on_obstacles(self, stamp: float, frame: str, poses: ArrayLike, sizes: ArrayLike) -> None:
        """Boxes that the hand must not enter. They replace the earlier ones, and outlast a `reset`.

        Args:
            stamp: When `frame` is looked up, s.
            frame: The frame that the poses are in.
            poses: [M, 7] of the boxes' middles, at most 1,000. An empty list removes them all.
            sizes: [M, 3] their whole lengths along their own axes, m.
        """
        if boxes := checks.boxes(poses, sizes):
            frame = self.frames.named(frame, "obstacles")
        self._timeline.on_obstacles(checks.stamp(stamp), frame, boxes)

    def update(self, stamp: float, evidence: Evidence) -> None:
        """Evidence from a sensor of one's own. It gives an `Estimate`, and for a held part a `Verdict`.

        Args:
            stamp: When it was measured, s. A held part is first carried to the palm of that very stamp.
            evidence: An instance of a subclass of `Measurement`.
        """
        self._timeline.on_evidence(checks.stamp(stamp), checks.evidence(evidence, self.guess, self.settings))

    def on_touch(self, stamp: float) -> None:
        """The held part is touching a plane, with the palm where it is at `stamp` in seconds."""
        self.update(stamp, Touch())

    def on_wrench(self, stamp: float, frame: str, force: ArrayLike, torque: ArrayLike) -> None:
        """A wrist sensor's reading. Send every one: the contact that `touch` asks for is found in them.

        Args:
            stamp: When it was measured, s.
            frame: Any that is fixed to the sensor or to the robot's base. It is never looked up.
            force: [3] N, with any bias and either sign.
            torque: [3] N m. It is checked, and not used.
        """
        checks.numbers(torque, (3,), "wrench torque")
        self._timeline.on_force(checks.stamp(stamp), frame, checks.numbers(force, (3,), "wrench force"))

    def teach_place(self, stamp: float) -> None:
        """At `stamp` in seconds, the held part sits where parts belong. The reply is a `Taught`."""
        if not self.settings.place_file:
            raise ConfigError("teach_place needs the setting place_file, the file that keeps the place")
        self._timeline.on_teaching(checks.stamp(stamp))

    def request_update(self, stamp: float) -> None:
        """Ask, at `stamp` in seconds, for an `Answer`: the verdict on this grasp once the fingers rest.

        After `update_timeout` on `tick`'s clock, the answer is `unknown` with the cause.
        """
        self._timeline.on_fingers(self._fingers.expect_closing())
        self._asked_at = math.inf
        self._timeline.in_turn(self._jobs.ask)

    def reset(self, stamp: float) -> None:
        """Forget the part, and camera poses before `stamp` in seconds. A held grasp does not count again."""
        # A caller on another clock than the drivers' would otherwise shut the camera out for good.
        now = self._fingers.now
        self._forget(stamp, "reset", stamp if abs(stamp - now) < _SAME_CLOCK or now == -math.inf else now)

    def restart(self, stamp: float) -> None:
        """`reset`, and forget the fingers and the palm too: for a gap in which inputs go unseen."""
        self.reset(stamp)
        self._fingers.restart()
        self.frames.clear()

    def on_time_jump(self, stamp: float = -math.inf) -> None:
        """Time began again, at `stamp` in seconds if that is known. The episode ends."""
        self._forget(max(stamp, 0.0), "time jumped back", -math.inf)
        self._fingers.restart()
        self.frames.clear(stamp + TIME_JUMP)
        self._timeline.replay_image(stamp)

    def configure(self, models: Sequence[GraspModel], settings: Settings) -> None:
        """Swap models or settings. If they are refused, the old ones stay.

        That ends the episode, unless only timeouts or the verdict's or planner's settings changed. Then a
        verdict that stands is judged again, and the next grasp planned again.
        """
        settings, old, pick = checks.settings_for(models, settings), self.settings, self._timeline.pick
        changed = {f.name for f in fields(old) if getattr(old, f.name) != getattr(settings, f.name)}
        stamp = max(self._fingers.now, 0.0)
        if list(models) == self.models and changed <= _OF_THE_VERDICT | _OF_THE_PLAN | _TIMEOUTS:
            pick.settings = settings
            if changed - _TIMEOUTS:
                pick.review(stamp, verdict=settings.touch or bool(changed & _OF_THE_VERDICT))
        else:
            fingers = Fingers(models, settings)
            successor = Pick(models, settings, fingers.calibrated, self._jobs)
            fingers.continue_from(self._fingers)
            self._forget(stamp, "the model or the settings changed")
            self._jobs.watch(Monitor(models[0].info.hand, settings))
            self._timeline.serve(successor, fingers)
            if renamed := changed & {"fixed_frame", "palm_frame"}:
                self.frames.rename(settings.fixed_frame, settings.palm_frame)
            successor.around.offered = None if renamed else pick.around.offered
            successor.around.obstacles = None if "fixed_frame" in changed else pick.around.obstacles
            successor.around.refresh(models, settings)
        self.frames.palm_timeout, self._load = settings.palm_timeout, load_of(models[0], settings)

    def tick(self, now: float, robot_time: float | None = None) -> None:
        """Let time pass. With a live robot, call it several times a second.

        It retries inputs that wait for a transform, ends waits that are over, and withdraws a verdict whose
        fingers have fallen silent.

        Args:
            now: Seconds on any one clock, which times the waits.
            robot_time: Seconds on the clock that times the silence, if that is another: a simulation's.
        """
        fingers, timeline = self._fingers, self._timeline
        timeline.retry(now)
        fingers.pulse.tick(now if robot_time is None else robot_time)
        self._check_pulse()
        if self._asked_at is not None:
            self._asked_at = min(self._asked_at, now)
            if now - self._asked_at >= self.settings.update_timeout and not timeline.undecided:
                palm = self._palm_problem() if self.detector.steady else ""
                cause = fingers.problems()["joints"] or palm or self.detector.why_not()
                stamp, self._asked_at = max(fingers.now, 0.0), None
                self._jobs.give_up(Verdict(stamp, timeline.pick.grasps, "unknown", f"no grasp: {cause}"))

    def problems(self) -> dict[str, str]:
        """Why results may not be coming, or may be wrong: a sentence for each subject. Empty if all is well.

        The subjects are `joints`, `range`, `spread`, `closed_angle`, `calibration`, `guess`, `palm`,
        `object_pose`, `candidates`, `obstacles`, `evidence` and `load`; and,
        as far as `process` has got, `parts` and `table`.
        """
        found = {
            **self._fingers.problems(),
            "guess": "" if self._timeline.pick.target else NO_GUESS,
            "palm": self._palm_problem(),
            "load": self._load.missing or self._load.unreachable,
            **self._timeline.problems,
            **(findings() if (findings := self._jobs.told.findings) else {}),
        }
        return {subject: text for subject, text in found.items() if text}

    def _check_pulse(self) -> None:
        pulse = self._fingers.pulse
        if pulse.silent:
            self._timeline.still_silent(self._fingers.now + pulse.silence, pulse.complaint)
        self._timeline.on_fingers(self._fingers.check_pulse())

    def _palm_problem(self) -> str:
        try:
            if self._fingers.from_log or self._fingers.now == -math.inf:  # no stream to be late for
                self.frames.palm_in_fixed(math.inf)
            else:
                self.frames.recent_palm(self._fingers.now)
        except GraspModelsError as error:
            return f"the palm's pose is unknown: {error}"
        return ""

    def _forget(self, stamp: float, reason: str, untouched_since: float | None = None) -> None:
        self._timeline.restart(stamp, reason, untouched_since)
        self._jobs.give_up(Verdict(stamp, 0, "unknown", reason))
