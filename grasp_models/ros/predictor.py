"""`grasp_predictor`: an object's pose in, finger angles and stability out."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from geometry_msgs.msg import PoseArray
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Float64

from grasp_models import geometry
from grasp_models.errors import PoseError
from grasp_models.estimation.frames import FrameError
from grasp_models.estimation.settings import Settings
from grasp_models.geometry import Array
from grasp_models.io.messages import header
from grasp_models.model import GraspModel
from grasp_models.ros import markers
from grasp_models.ros.convert import JointEncoder, build, message_class
from grasp_models.ros.diagnostics import Finding
from grasp_models.ros.model_node import ModelNode
from grasp_models.serving.contents import OK, PREDICTOR_OUTPUTS, WARN, Fields, scores_cloud
from grasp_models.serving.predictor import Predictor, Single
from grasp_models.serving.settings import COMMON_PARAMETERS

MAX_CANDIDATES = 1_000_000
_MOST_WAITING = {"object_pose": 1000, "candidates": 10}


class _Request(NamedTuple):
    name: str  # of the input
    stamp: float
    frame: str
    poses: Array
    answer: Callable[["_Request"], None]
    arrived: float  # monotonic


class GraspPredictor(ModelNode):
    def __init__(self) -> None:
        super().__init__("grasp_predictor", COMMON_PARAMETERS)
        self._outputs = {
            name: self.advertise(message_class(output.type), f"~/{name}")
            for name, output in PREDICTOR_OUTPUTS.items()
        }
        self.subscribe(PoseArray, "~/candidates", self._on_candidates, depth=10, raw=True)
        self._stability = Float64()
        self._waiting: dict[str, deque[_Request]] = {name: deque() for name in _MOST_WAITING}
        self._latest: tuple[_Request, Single] | None = None
        self._answered = self._outside = 0
        self._latency = 0.0

    def adopt(self, models: list[GraspModel], settings: Settings) -> None:
        self._predictor = Predictor(
            models[0], settings, self.lookup, self.frames if self.configured else None
        )
        self.frames = self._predictor.frames
        self._joints = JointEncoder(self.frames.palm_frame, self._predictor.joints.names)
        self._latest, self.markers.changed = None, True

    def pause(self) -> None:
        self.on_clock_jump()
        self.markers.show(self.frames.palm_frame, [])

    def on_clock_jump(self) -> None:
        self.frames.clear(self.stamps.clock() + 1 if self.active else -math.inf)
        self._latest = None
        for requests in self._waiting.values():
            requests.clear()

    def on_object(self, stamp: float, frame: str, pose: Array, covariance: Array | None = None) -> None:
        self._take(_Request("object_pose", stamp, frame, pose, self._send_joints, time.monotonic()))

    def on_palm(self, stamp: float, frame: str, pose: Array) -> None:
        self.frames.add_palm(stamp, frame, pose)
        self.retry()

    def retry(self) -> None:
        for name, requests in self._waiting.items():
            while requests:
                try:
                    requests[0].answer(requests[0])
                except Exception as error:
                    waited = time.monotonic() - requests[0].arrived
                    patient = waited < self.settings.transform_timeout and len(requests) < _MOST_WAITING[name]
                    if patient and isinstance(error, FrameError):
                        break
                    self.journal.refuse("frames" if isinstance(error, FrameError) else name, error)
                requests.popleft()

    def findings(self) -> Iterator[Finding]:
        yield self.model_finding(self._predictor.calibration.problem)
        yield from self.source_findings([self.journal.recent("frames")])
        yield self.input_finding("~/candidates")
        values = {
            "answered": self._answered,
            "outside_region": self._outside,
            "latency_ms": 1000 * self._latency,
        }
        if self._latest is None:
            yield "prediction", OK, "none yet", values
            return
        request, result = self._latest
        faults = []
        if not result.in_region:
            faults.append(self._predictor.region_fault(result.pose))
        if not request.frame:
            faults.append(f"the pose has no frame_id, and was taken to be in '{self.frames.palm_frame}'")
        values["stability"] = result.stability
        yield "prediction", WARN if faults else OK, "; ".join(faults) or "inside the trained region", values

    def draw(self) -> tuple[str, Iterable[Fields]]:
        if self._latest is None:
            return self.frames.palm_frame, []
        request, result = self._latest
        try:
            frame, palm = self.frames.fixed_frame, self.frames.palm_in_fixed(request.stamp or math.inf)
        except FrameError:
            frame, palm = self.frames.palm_frame, geometry.IDENTITY
        drawing, pose = self.drawings[self.models[0]], geometry.compose(palm, result.pose)
        inside = result.in_region
        colour = drawing.stability_colour(result.stability) if inside else (*markers.GREY, 1)
        return frame, [
            *drawing.object(pose, markers.GREY),
            *drawing.hand("hand", palm, result.angles, colour),
            *drawing.regions(palm),
            markers.label(f"stability {result.stability:.3f}" if inside else "outside the region", pose),
        ]

    def _on_candidates(self, data: bytes) -> None:
        stamp, frame, poses = self.stamps.decode(data, many=True)
        if len(poses) > MAX_CANDIDATES:
            raise PoseError(f"{len(poses):,} candidates are more than the limit of {MAX_CANDIDATES:,}")
        self._take(_Request("candidates", stamp, frame, poses, self._send_scores, time.monotonic()))

    def _take(self, request: _Request) -> None:
        try:
            request.answer(request)
        except FrameError:
            self._waiting[request.name].append(request)
            self.retry()

    def _send_joints(self, request: _Request) -> None:
        result = self._predictor.predict_one(request.stamp or math.inf, request.frame, request.poses)
        if not math.isfinite(sum(result.positions) + result.stability):
            raise PoseError("the model gives no finite result for this pose")
        stamp_ns = self.stamps.nanoseconds(request.stamp)
        self._outputs["joint_states"].publish(self._joints.encode(stamp_ns, result.positions))
        self._stability.data = result.stability
        self._outputs["stability"].publish(self._stability)
        self._latest, self.markers.changed = (request, result), True
        self._answered += 1
        self._outside += not result.in_region
        self._latency = time.monotonic() - request.arrived

    def _send_scores(self, request: _Request) -> None:
        scores = self._predictor.predict(
            request.stamp or math.inf, request.frame, request.poses, request.name
        )
        head = header(self.stamps.nanoseconds(request.stamp), request.frame)
        self._outputs["scores"].publish(build(PointCloud2, scores_cloud(head, request.poses, scores)))
