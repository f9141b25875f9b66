"""`pose_filter`: finger readings and palm poses in; the object's pose, a verdict and the next grasp out."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from grasp_models import geometry
from grasp_models.errors import GraspModelsError
from grasp_models.geometry import Array
from grasp_models.io import messages
from grasp_models.io.messages import NANOSECONDS, pose_of, stamp_ns
from grasp_models.model import GraspModel
from grasp_models.nodes.broadcast import Broadcaster
from grasp_models.nodes.calls import make_call, repeat_calls
from grasp_models.nodes.contents import ERROR, FILTER_OUTPUTS, OK, WARN, Fields, status
from grasp_models.nodes.detections import Detection, stated_covariance
from grasp_models.nodes.filter_findings import belief_finding, hand_finding, place_finding
from grasp_models.nodes.filter_markers import draw_filter
from grasp_models.nodes.filter_outputs import FilterOutputs
from grasp_models.nodes.filter_services import INACTIVE, FilterServices, Requests
from grasp_models.nodes.logic import Finding, Host, Input
from grasp_models.nodes.model_logic import ModelLogic
from grasp_models.nodes.obstacle_feed import ObstacleFeed
from grasp_models.nodes.place_copy import PlaceCopy
from grasp_models.nodes.placement import Placer
from grasp_models.nodes.replies import place_status
from grasp_models.nodes.settings import FIELDS, NodeSettings
from grasp_models.nodes.worker import Worker
from grasp_models.results import Answer, Result, Taught, Verdict, Withdrawal
from grasp_models.settings import Settings
from grasp_models.tracking.frames import TIME_JUMP
from grasp_models.tracking.tracker import Tracker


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
            "wrench": Input(messages.WRENCH, self._on_wrench, depth=2500),
            "obstacles": Input(messages.MARKERS, self._on_obstacles, lasting=True),
            "~/place_query": Input(messages.POSE_STAMPED, self._on_place_query),
            "~/calls": Input(messages.DIAGNOSTICS, self._on_recorded_calls),
        }
        super().__init__(host, own_inputs)
        self._placer = Placer(self.lookup, host.refuse)
        self._outputs = FilterOutputs(host, self._placer)
        self._services = FilterServices(
            self, self._outputs, Requests(self._request_update, self._finish, self._call)
        )
        self.on_result: Callable[[Result], None] = lambda _: None
        self._broadcaster, self._verdicts = Broadcaster(host, self._outputs), 0
        self._open_at = self._latency = 0.0
        self._obstacles = ObstacleFeed(host, self._outputs)
        self._several = False  # the detector has shown several parts since the last reset
        self.place_copy: PlaceCopy | None = None  # which stands in for `place_file` in a replay

    def adopt(self, models: list[GraspModel], settings: Settings, options: NodeSettings) -> None:
        copy = None
        if options.replaying and settings.place_file:
            same = self.place_copy and self.place_copy.original == settings.place_file
            copy = self.place_copy if same and self.place_copy else PlaceCopy(settings.place_file)
            settings = replace(settings, place_file=str(copy.path))
        if self.models:
            old = self.tracker.settings
            if renamed := (settings.fixed_frame, settings.palm_frame) != (old.fixed_frame, old.palm_frame):
                self._worker.finish()  # while its results can still be named by the old frames
            self.tracker.configure(models, settings)
            self._placer.settings = self.tracker.settings
            self._worker.wake()
            if settings.fixed_frame != old.fixed_frame:
                self._obstacles.start_over()
            if renamed or settings.place_file != old.place_file:
                self._forget_place()
        else:
            self.tracker = Tracker(models, settings, self.lookup)
            self._obstacles.start_over()
            self._worker = Worker(self.tracker, self._deliver, self.host.defer)
            self._outputs.tracker, self._placer.settings = self.tracker, self.tracker.settings
        self.frames = self._placer.frames = self.tracker.frames
        self.place_copy = copy

    def unload(self) -> None:
        self._worker.close()
        del self.tracker, self._worker
        super().unload()

    def pause(self) -> None:
        """Whatever happens while the node is inactive goes unseen, so nothing that it knew stays true."""
        self.tracker.restart(self._call_stamp())
        self._finish()
        self._forget_place()
        self._services.give_up(INACTIVE)

    def on_object(
        self, stamp: float, frame: str, pose: Array, covariance: Array | None = None, model: int | None = None
    ) -> None:
        self._feed(self.tracker.on_object_pose, self.stamps.or_now(stamp), frame, pose, covariance, model)

    def on_objects(self, stamp: float, frame: str, found: Sequence[Detection]) -> None:
        """A detector that has only ever shown one part is taken to mean that part, wherever it shows it."""
        if self._several or len(found) > 1:
            poses, covariances, models = ([each[field] for each in found] for field in range(3))
            self._feed(
                self.tracker.on_object_poses, self.stamps.or_now(stamp), frame, poses, covariances, models
            )
            self._several = True
        elif found:
            self.on_object(stamp, frame, *found[0])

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
        if self._placer.waiting:
            self._placer.retry(self.host.steady())
            self._follow_place()

    def tick(self) -> None:
        super().tick()
        self._feed(self.tracker.tick, self.host.steady(), self.stamps.clock())
        self._pass_obstacles()
        if self._placer.may_move:
            self._follow_place()
        if self.options.broadcast_frame:
            self._broadcaster.send(self.options.broadcast_frame, self.settings)

    def draw(self) -> tuple[str, Iterable[Fields]]:
        return self.frames.fixed_frame, [*draw_filter(self._outputs, self.drawings), *self._obstacles.draw()]

    def findings(self) -> Iterator[Finding]:
        problems = self.tracker.problems()

        def about(*subjects: str) -> list[str]:
            return [problems.pop(subject, "") for subject in subjects]

        calibration, no_guess, closed_angle, load = about("calibration", "guess", "closed_angle", "load")
        yield self.model_finding(calibration)
        lag = self.stamps.lag if self.host.defer else 0.0  # a recorder's clock harms no replay
        yield hand_finding(self.tracker, about("joints", "range", "spread"), closed_angle, lag)
        yield from self.frame_findings(about("palm", "object_pose", "candidates", "obstacles"))
        timing = {"verdicts": self._verdicts, "latency_ms": 1000 * self._latency}
        yield belief_finding(self._outputs, no_guess, **timing)
        yield self._obstacles.finding()
        yield place_finding(self._outputs)
        yield Finding("load", ERROR if load else OK, load or "no fault")
        yield Finding("consistency", WARN if problems else OK, "; ".join(problems.values()) or "no fault")

    def _feed(self, method: Callable[..., Any], *args: Any) -> None:
        try:
            method(*args)
        finally:  # a refused reading still shows that time passes
            self._worker.wake()

    def _on_joints(self, message: Any) -> None:
        stamp = self.stamps.of_joints(message.header, self.tracker.joints.names[0] in message.name)
        if not self.tracker.detector.closed:
            self._open_at = self.host.steady()
        self._feed(self.tracker.on_joints, stamp, message.name, message.position.tolist())

    def _on_view(self, message: Any) -> None:
        self.object_heard, head, view = True, message.header, message.pose
        covariance = stated_covariance(view.covariance)
        self.on_object(self.stamps.seconds(head), head.frame_id, pose_of(view.pose), covariance)

    def _on_wrench(self, message: Any) -> None:
        """Its stamps are too many to remember, and no output repeats one."""
        stamp = stamp_ns(message.header) / NANOSECONDS or self.stamps.now()
        force, torque = ((each.x, each.y, each.z) for each in (message.wrench.force, message.wrench.torque))
        self._feed(self.tracker.on_wrench, stamp, message.header.frame_id, force, torque)

    def _on_obstacles(self, message: Any) -> None:
        self._obstacles.take(message)
        if self.active:
            self._pass_obstacles()

    def _pass_obstacles(self) -> None:
        if self._obstacles.refresh():
            self.redraw = True
            self._worker.wake()

    def _on_place_pose(self, message: Any) -> None:
        stamp, frame, pose = self.placed(message)
        self._placer.aim(stamp, frame, pose)
        self._outputs.send_place_palm(stamp or self.stamps.now())
        self.redraw = True

    def _on_place_query(self, message: Any) -> None:
        """It is answered with its own stamp, and leaves the filter's place as it is."""
        stamp, frame, pose = self.placed(message)
        self._finish()
        try:
            place = self.frames.in_fixed(
                math.inf, frame or self.frames.fixed_frame, geometry.as_poses(pose, "place")
            )
            answer = place_status(self._outputs, place)
        except GraspModelsError as error:
            answer = status("place_palm", ERROR, str(error), {})
        self.host.publish("~/place_answer", {"header": self._outputs.header(stamp), "status": [answer]})

    def _on_recorded_calls(self, message: Any) -> None:
        if self.options.replaying:
            self._feed(repeat_calls, self.host, self.tracker, message)

    def _follow_place(self) -> None:
        if self._outputs.send_place_palm(self.stamps.now(), only_changed=True):
            self.redraw = True

    def _forget_place(self) -> None:
        self._placer.forget()
        self._outputs.send_place_palm(0.0)

    def _request_update(self) -> None:
        self._feed(self.tracker.request_update, self.stamps.now())

    def _finish(self) -> None:
        self._worker.finish()

    def _call(self, name: str) -> float:
        self._feed(make_call, self.host, self.tracker, name, stamp := self._call_stamp())
        return stamp

    def _call_stamp(self) -> float:
        """Before any data, its clock is unknown, and a reset on the node's might shut the camera out."""
        return self.stamps.now() if self.stamps.followed else 0.0

    def _deliver(self, result: Result | Exception) -> None:
        try:
            if isinstance(result, Exception):
                raise result
            self._take(result)
        except Exception as error:
            self.host.refuse("node", error)
            self._services.give_up(str(error))
            if self._outputs.verdict:  # the work that failed may have been to end it
                self._feed(self.tracker.reset, self.stamps.now())

    def _take(self, result: Result) -> None:
        self.on_result(result)
        self._outputs.take(result)
        self.redraw = True
        if isinstance(result, Answer):
            self._services.reply(result.verdict)
        elif isinstance(result, Taught):
            self._services.taught(result)
            self.host.log(f"teach_place: {result.message}")
        elif isinstance(result, Withdrawal) and result.reason == "reset":
            self._several = False
            if self.settings.place_file:
                self._forget_place()
        elif isinstance(result, Verdict):
            self._verdicts, self._latency = self._verdicts + 1, self.host.steady() - self._open_at
            self.host.log(f"grasp {result.grasp}: {result.word}: {result.reason}")
