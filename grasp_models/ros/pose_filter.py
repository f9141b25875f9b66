"""`pose_filter`: finger angles and palm poses in; the object's pose, a verdict and the next grasp out."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from geometry_msgs.msg import PoseArray, PoseWithCovarianceStamped
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from grasp_models.geometry import Array
from grasp_models.io.messages import pose_of
from grasp_models.model import GraspModel
from grasp_models.nodes.contents import ERROR, OK, WARN, Fields
from grasp_models.nodes.settings import FIELDS
from grasp_models.nodes.stamps import CLOCKS_AGREE
from grasp_models.results import Answer, Result, Verdict
from grasp_models.ros.diagnostics import Finding
from grasp_models.ros.filter_outputs import DeferredTrigger, FilterOutputs
from grasp_models.ros.model_node import ModelNode
from grasp_models.ros.worker import Worker
from grasp_models.settings import Settings
from grasp_models.tracking.frames import TIME_JUMP, FrameError
from grasp_models.tracking.tracker import Tracker

_INACTIVE = "the node is not active"
_MOSTLY_OUTSIDE = 0.5


class PoseFilter(ModelNode):
    _tracker: Tracker  # both while configured
    _worker: Worker

    def __init__(self) -> None:
        super().__init__("pose_filter", FIELDS)
        self._outputs = FilterOutputs(self)
        self.subscribe(JointState, "joint_states", self._on_joints, depth=2500)
        self.subscribe(PoseWithCovarianceStamped, "object_pose_with_covariance", self._on_guess)
        self.subscribe_poses(PoseArray, "~/candidates", self._on_candidates)
        self._update = DeferredTrigger(self, "~/update", self._on_update)
        self.create_service(Trigger, "~/reset", self._on_reset)
        self._verdicts = 0
        self._last: Verdict | None = None  # of this episode, withdrawn or not
        self._counted = self._latency = 0.0
        self._broadcast_at = 0

    def adopt(self, models: list[GraspModel], settings: Settings) -> None:
        if self.configured:
            if settings.fixed_frame != self.settings.fixed_frame:
                self._worker.finish()  # while its results can still be named by the old frame
            self._feed(self._tracker.configure, models, settings)
        else:
            self._tracker = Tracker(models, settings, self.lookup)
            self._worker = Worker(self._tracker, self.executor, self._deliver)
        self.frames = self._tracker.frames

    def pause(self) -> None:
        """Whatever happens while the node is inactive goes unseen, so nothing that it knew stays true."""
        self._reset()
        self._tracker.detector.restart()
        self.frames.clear()
        self._update.reply(False, f"unknown: {_INACTIVE}")
        self.markers.show(self.frames.fixed_frame, [])

    def unload(self) -> None:
        self._worker.close()
        del self._tracker, self._worker
        super().unload()

    def on_object(self, stamp: float, frame: str, pose: Array, covariance: Array | None = None) -> None:
        self._feed(self._tracker.on_object_pose, self.stamps.or_now(stamp), frame, pose, covariance)

    def on_palm(self, stamp: float, frame: str, pose: Array) -> None:
        self._feed(self._tracker.on_palm_pose, self.stamps.or_now(stamp), frame, pose)

    def on_clock_jump(self) -> None:
        if self.stamps.followed > (now := self.stamps.clock()) + TIME_JUMP:  # else the joints showed it first
            self.stamps.follow(now)
            self._feed(self._tracker.on_time_jump, now)

    def retry(self) -> None:
        if self._tracker.waiting:
            self._feed(self._tracker.tick, time.monotonic())

    def tick(self) -> None:
        super().tick()
        self._feed(self._tracker.on_silence, self.stamps.silence)
        self._broadcast()

    def touched(self) -> Array | None:
        return self._outputs.contents.touched

    def draw(self) -> tuple[str, Iterable[Fields]]:
        return self.frames.fixed_frame, self._outputs.draw()

    def findings(self) -> Iterator[Finding]:
        problems = self._tracker.problems()
        yield self.model_finding(problems.pop("calibration", ""))
        yield self.input_finding("joint_states", needed=True, stream=True)
        yield self._hand_finding([problems.pop(key, "") for key in ("joints", "range", "spread")])
        no_guess = problems.pop("guess", "")
        yield from self.source_findings(set(problems.values()) or [self._palm_fault()])
        yield self.input_finding("~/candidates")
        yield self._belief_finding(no_guess)

    def _feed(self, method: Callable[..., None], *args: Any) -> None:
        method(*args)
        self._worker.wake()

    def _reset(self) -> None:
        """Before any data, its clock is unknown, and a reset on the node's might shut the camera out."""
        self._feed(self._tracker.reset, self.stamps.now() if self.stamps.followed else 0.0)
        self._worker.finish()

    def _on_joints(self, message: JointState) -> None:
        stamp = self.stamps.of_joints(message.header, self._tracker.joints.names[0] in message.name)
        if not self._tracker.detector.closed:
            self._counted = time.monotonic()
        self._feed(self._tracker.on_joints, stamp, message.name, message.position)

    def _on_guess(self, message: PoseWithCovarianceStamped) -> None:
        head, guess = message.header, message.pose
        self.on_object(self.stamps.seconds(head), head.frame_id, pose_of(guess.pose), guess.covariance)

    def _on_candidates(self, stamp: float, frame: str, palms: Array) -> None:
        self._feed(self._tracker.on_candidates, self.stamps.or_now(stamp), frame, palms)

    def _on_update(self) -> str:
        if self.active:
            self._feed(self._tracker.request_update, self.stamps.now())
        return "" if self.active else _INACTIVE

    def _on_reset(self, *_: Any) -> Any:
        if self.active:
            self._reset()
        return Trigger.Response(success=self.active, message="forgotten" if self.active else _INACTIVE)

    def _deliver(self, result: Result | Exception) -> None:
        try:
            if isinstance(result, Exception):
                raise result
            if isinstance(result, Answer):
                verdict = result.verdict
                text = f"{verdict.word}: {verdict.reason} (stamp {self.stamps.nanoseconds(verdict.stamp)} ns)"
                self._update.reply(verdict.word == "lift", text)
                return
            self._outputs.publish(result)
            if isinstance(result, Verdict):
                self._last, self._verdicts = result, self._verdicts + 1
                self._latency = time.monotonic() - self._counted
                self.get_logger().info(f"grasp {result.grasp}: {result.word}: {result.reason}")
            elif getattr(result, "forgotten", False):
                self._last = None
        except Exception as error:
            self.journal.refuse("node", error)
            self._update.reply(False, f"unknown: {error}")

    def _broadcast(self) -> None:
        if (child := self.options.broadcast_frame) and (estimate := self._outputs.contents.estimate):
            now = self.stamps.nanoseconds(self.stamps.now())
            if now != self._broadcast_at:  # tf2 warns of a repeated stamp
                self._broadcast_at = now
                self.tf.broadcast(now, self.frames.fixed_frame, child.lstrip("/"), estimate.pose)

    def _palm_fault(self) -> str:
        """Said before a grasp fails for it."""
        try:
            self.frames.palm_in_fixed(math.inf)
        except FrameError as error:
            return f"the palm's pose is unknown: {error}"
        return ""

    def _hand_finding(self, faults: list[str]) -> Finding:
        detector = self._tracker.detector
        values = {"closed_above": detector.closed_above, "stamp_lag_s": self.stamps.lag}
        values |= dict(zip(self._tracker.joints.names, detector.angles or (), strict=False))
        if any(faults):
            return "hand", ERROR, "; ".join(filter(None, faults)), values
        if abs(self.stamps.lag) > CLOCKS_AGREE:
            lag = f"its stamps are {abs(self.stamps.lag):.4g} s off the node's clock; check use_sim_time"
            return "hand", WARN, lag, values
        return "hand", OK, "closed" if detector.closed else f"no grasp: {detector.why_not()}", values

    def _belief_finding(self, no_guess: str) -> Finding:
        contents, last = self._outputs.contents, self._last
        values = {
            "verdicts": self._verdicts,
            "latency_ms": 1000 * self._latency,
            "lost": bool(last and last.lost),
        }
        values |= contents.belief_values(self.models)
        if no_guess:
            return "belief", WARN, no_guess, values
        if last is None:
            return "belief", OK, "first guess; no grasp yet", values
        notes = [f"grasp {last.grasp}: {last.word}: {last.reason}"]
        if contents.estimate and contents.estimate.outside > _MOSTLY_OUTSIDE:
            notes.append(f"{contents.estimate.outside:.0%} of the belief is outside the trained region")
        if contents.plan and not len(contents.plan.palms):
            notes.append(f"no next grasp: {contents.plan.reason}")
        level = ERROR if last.word in ("lost", "unknown") else WARN if notes[1:] else OK
        return "belief", level, "; ".join(notes), values
