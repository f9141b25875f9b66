"""`pose_filter`: finger readings and palm poses in; the object's pose, a verdict and the next grasp out."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from grasp_models import geometry
from grasp_models.errors import GraspModelsError
from grasp_models.geometry import Array
from grasp_models.io import messages
from grasp_models.io.messages import pose_of
from grasp_models.model import GraspModel
from grasp_models.nodes.broadcast import Broadcaster
from grasp_models.nodes.contents import ERROR, FILTER_OUTPUTS, OK, WARN, Fields
from grasp_models.nodes.filter_findings import belief_finding, hand_finding
from grasp_models.nodes.filter_outputs import FilterOutputs
from grasp_models.nodes.logic import Finding, Host, Input, Service
from grasp_models.nodes.model_logic import ModelLogic
from grasp_models.nodes.replies import SELF_TEST, TRIGGER, outcome_reply, update_reply
from grasp_models.nodes.settings import FIELDS
from grasp_models.nodes.worker import Worker
from grasp_models.results import Answer, Estimate, Result, Verdict, Withdrawal
from grasp_models.settings import Settings
from grasp_models.tracking.frames import TIME_JUMP
from grasp_models.tracking.inbox import Inbox
from grasp_models.tracking.tracker import Tracker

Respond = Callable[[Fields], None]

_INACTIVE = "the node is not active"
_MOST_CALLERS = 100


class PoseFilter(ModelLogic):
    """`on_result` hears of every result of the tracker."""

    name, outputs, parameters = "pose_filter", FILTER_OUTPUTS, tuple(FIELDS.values())
    sources = ("object_pose", "object_pose_with_covariance", "detections")
    tracker: Tracker  # both while loaded
    _worker: Worker

    def __init__(self, host: Host) -> None:
        own_inputs = {
            "joint_states": Input(messages.JOINT_STATE, self._on_joints, depth=2500),
            "object_pose_with_covariance": Input(messages.POSE_WITH_COVARIANCE, self._on_view),
            "place_pose": Input(messages.POSE_STAMPED, self._on_place_pose),
        }
        super().__init__(host, own_inputs)
        self._outputs = FilterOutputs(host)
        outcome = partial(outcome_reply, outputs=self._outputs)
        self.services = {
            "~/update": Service(TRIGGER, partial(self._await_verdict, update_reply), waits=True),
            "~/outcome": Service(SELF_TEST, partial(self._await_verdict, outcome), waits=True),
            "~/current_outcome": Service(SELF_TEST, self._on_current_outcome),
            "~/reset": Service(TRIGGER, self._on_reset),
        }
        self.on_result: Callable[[Result], None] = lambda _: None
        self._callers: list[tuple[Callable[[Verdict, int], Fields], Respond]] = []
        self._places = Inbox(self.settings.transform_timeout)
        self._last: Verdict | None = None  # on this part, withdrawn or not
        self._why_none = ""  # the reason of the withdrawal, until something replaces what it withdrew
        self._broadcaster, self._verdicts = Broadcaster(host, self._outputs), 0
        self._open_at = self._latency = 0.0

    def adopt(self, models: list[GraspModel], settings: Settings) -> None:
        if not self.host.publishes:
            settings = replace(settings, plan_goal="off")
        if self.models:
            if renamed := (settings.fixed_frame, settings.palm_frame) != self._frame_names():
                self._worker.finish()  # while its results can still be named by the old frames
            self._feed(self.tracker.configure, models, settings)
            if renamed:
                self._forget_place()
        else:
            self.tracker = Tracker(models, settings, self.lookup)
            self._worker = Worker(self.tracker, self._deliver, self.host.defer)
        self.frames = self._outputs.frames = self.tracker.frames
        self._outputs.models, self._places.timeout = models, settings.transform_timeout

    def unload(self) -> None:
        self._worker.close()
        del self.tracker, self._worker
        super().unload()

    def pause(self) -> None:
        """Whatever happens while the node is inactive goes unseen, so nothing that it knew stays true."""
        self._reset(self.tracker.restart)
        self._forget_place()
        self._reply(self._unknown(_INACTIVE))

    def on_object(
        self, stamp: float, frame: str, pose: Array, covariance: Array | None = None, model: int | None = None
    ) -> None:
        self._feed(self.tracker.on_object_pose, self.stamps.or_now(stamp), frame, pose, covariance, model)

    def on_palm(self, stamp: float, frame: str, pose: Array) -> None:
        self._feed(self.tracker.on_palm_pose, self.stamps.or_now(stamp), frame, pose)

    def on_candidates(self, stamp: float, frame: str, poses: Array) -> None:
        self._feed(self.tracker.on_candidates, self.stamps.or_now(stamp), frame, poses)

    def on_clock_jump(self) -> None:
        if self.stamps.followed > (now := self.stamps.clock()) + TIME_JUMP:  # else the joints showed it first
            self.stamps.follow(now)
            self._feed(self.tracker.on_time_jump, now)

    def retry(self) -> None:
        if self.tracker.waiting:
            self._feed(self.tracker.tick, self.host.steady(), self.stamps.clock())
        if self._places:
            self._places.retry(self.host.steady())

    def tick(self) -> None:
        super().tick()
        self._feed(self.tracker.tick, self.host.steady(), self.stamps.clock())
        if self.options.broadcast_frame:
            self._broadcaster.send(self.options.broadcast_frame, self.settings)

    def touched(self) -> Estimate | None:
        if (estimate := self._outputs.estimate) is None or not estimate.grasp:
            return None
        return self._outputs.held or replace(estimate, palm=None)

    def draw(self) -> tuple[str, Iterable[Fields]]:
        return self.frames.fixed_frame, self._outputs.draw(self.drawings)

    def findings(self) -> Iterator[Finding]:
        problems = self.tracker.problems()

        def about(*subjects: str) -> list[str]:
            return [problems.pop(subject, "") for subject in subjects]

        calibration, no_guess, closed_angle, load = about("calibration", "guess", "closed_angle", "load")
        yield self.model_finding(calibration)
        lag = self.stamps.lag if self.host.defer else 0.0  # a recorder's clock harms no replay
        yield hand_finding(self.tracker, about("joints", "range", "spread"), closed_angle, lag)
        yield from self.frame_findings(about("palm", "object_pose", "candidates"))
        timing = {"verdicts": self._verdicts, "latency_ms": 1000 * self._latency}
        yield belief_finding(self._outputs, self._last, no_guess or self._pose_withdrawn(), **timing)
        yield Finding("load", ERROR if load else OK, load or "no fault")
        yield Finding("consistency", WARN if problems else OK, "; ".join(problems.values()) or "no fault")

    def _feed(self, method: Callable[..., Any], *args: Any) -> None:
        try:
            method(*args)
        finally:  # a refused reading still shows that time passes
            self._worker.wake()

    def _pose_withdrawn(self) -> str:
        return "" if self._outputs.estimate or not self._why_none else f"no pose: {self._why_none}"

    def _frame_names(self) -> tuple[str, str]:
        return self.settings.fixed_frame, self.settings.palm_frame

    def _on_joints(self, message: Any) -> None:
        stamp = self.stamps.of_joints(message.header, self.tracker.joints.names[0] in message.name)
        if not self.tracker.detector.closed:
            self._open_at = self.host.steady()
        self._feed(self.tracker.on_joints, stamp, message.name, message.position.tolist())

    def _on_view(self, message: Any) -> None:
        self.object_heard, head, view = True, message.header, message.pose
        self.on_object(self.stamps.seconds(head), head.frame_id, pose_of(view.pose), view.covariance)

    def _on_place_pose(self, message: Any) -> None:
        """One that is refused also ends the one before: the part is no longer wanted there."""
        stamp, frame, pose = self.placed(message)

        def take() -> None:
            place = self.frames.in_fixed(stamp or math.inf, frame, geometry.as_poses(pose, "place_pose"))
            self._outputs.set_place(stamp or self.stamps.now(), place)
            self.redraw = True

        def refuse(cause: str) -> None:
            self._outputs.set_place(stamp, None)
            self.host.refuse("place_pose", GraspModelsError(cause))

        self._places.add(take, refuse)

    def _forget_place(self) -> None:
        self._places.clear()
        self._outputs.set_place(0.0, None)

    def _reset(self, method: Callable[[float], None]) -> None:
        """Before any data, its clock is unknown, and a reset on the node's might shut the camera out."""
        self._feed(method, self.stamps.now() if self.stamps.followed else 0.0)
        self._worker.finish()

    def _on_reset(self, respond: Respond) -> None:
        if self.active:
            self._reset(self.tracker.reset)
        respond({"success": self.active, "message": "forgotten" if self.active else _INACTIVE})

    def _on_current_outcome(self, respond: Respond) -> None:
        if self.active:
            self._worker.finish()
        verdict = self._outputs.verdict or self._unknown(
            (self._why_none or "no grasp yet") if self.active else _INACTIVE
        )
        respond(outcome_reply(verdict, self.stamps.nanoseconds(verdict.stamp), self._outputs))

    def _await_verdict(self, reply: Callable[[Verdict, int], Fields], respond: Respond) -> None:
        if not self.active or len(self._callers) >= _MOST_CALLERS:
            respond(reply(self._unknown("too many calls are waiting" if self.active else _INACTIVE), 0))
            return
        self._callers.append((reply, respond))
        self._feed(self.tracker.request_update, self.stamps.now())

    def _reply(self, verdict: Verdict) -> None:
        callers, self._callers = self._callers, []
        for reply, respond in callers:
            respond(reply(verdict, self.stamps.nanoseconds(verdict.stamp)))

    def _unknown(self, reason: str) -> Verdict:
        return Verdict(self.stamps.followed, self._last.grasp if self._last else 0, "unknown", reason)

    def _deliver(self, result: Result | Exception) -> None:
        try:
            if isinstance(result, Exception):
                raise result
            self._take(result)
        except Exception as error:
            self.host.refuse("node", error)
            self._reply(self._unknown(str(error)))

    def _take(self, result: Result) -> None:
        self.on_result(result)
        self._outputs.take(result)
        self.redraw = True
        if isinstance(result, Answer):
            self._reply(result.verdict)
        elif isinstance(result, Verdict):
            self._last, self._verdicts = result, self._verdicts + 1
            self._latency = self.host.steady() - self._open_at
            self.host.log(f"grasp {result.grasp}: {result.word}: {result.reason}")
        elif isinstance(result, Withdrawal):
            self._why_none, self._last = result.reason, None if result.forgotten else self._last
        elif isinstance(result, Estimate) and result.cause == "guess":
            self._why_none = ""
