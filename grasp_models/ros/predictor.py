"""`grasp_predictor`: an object's pose in, finger angles and stability out."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseArray
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Float64

from grasp_models import geometry
from grasp_models.errors import PoseError
from grasp_models.geometry import Array
from grasp_models.io.messages import header
from grasp_models.model import GraspModel
from grasp_models.nodes.contents import OK, PREDICTOR_OUTPUTS, WARN, Fields, scores_cloud
from grasp_models.nodes.predictor import Predictor, Single
from grasp_models.nodes.settings import COMMON_PARAMETERS
from grasp_models.ros import markers
from grasp_models.ros.convert import JointEncoder, build, message_class
from grasp_models.ros.diagnostics import Finding
from grasp_models.ros.model_node import ModelNode
from grasp_models.settings import Settings
from grasp_models.tracking.frames import TIME_JUMP, FrameError
from grasp_models.tracking.inbox import Inbox

MAX_CANDIDATES = 1_000_000


class GraspPredictor(ModelNode):
    _predictor: Predictor  # while configured

    def __init__(self) -> None:
        super().__init__("grasp_predictor", COMMON_PARAMETERS)
        self._outputs = {
            name: self.advertise(message_class(output.type), f"~/{name}")
            for name, output in PREDICTOR_OUTPUTS.items()
        }
        self.subscribe_poses(PoseArray, "~/candidates", self._on_candidates)
        self._stability = Float64()
        self._waiting = Inbox(self.settings.transform_timeout)
        self._latest: tuple[float, str, Single] | None = None  # with the stamp and frame that it was asked in
        self._answered = self._outside = 0
        self._latency = 0.0

    def adopt(self, models: list[GraspModel], settings: Settings) -> None:
        self._predictor = Predictor(
            models[0], settings, self.lookup, self.frames if self.configured else None
        )
        self.frames, self._waiting.timeout = self._predictor.frames, settings.transform_timeout
        self._joints = JointEncoder(self.frames.palm_frame, self._predictor.joints.names)
        self._latest, self.markers.changed = None, True

    def pause(self) -> None:
        self.on_clock_jump()
        self.markers.show(self.frames.palm_frame, [])

    def unload(self) -> None:
        del self._predictor
        super().unload()

    def on_clock_jump(self) -> None:
        self.frames.clear(self.stamps.clock() + TIME_JUMP if self.active else -math.inf)
        self._waiting.clear()
        self._latest = None

    def on_object(self, stamp: float, frame: str, pose: Array, covariance: Array | None = None) -> None:
        self._serve(self._send_joints, stamp, frame, pose, time.monotonic())

    def on_palm(self, stamp: float, frame: str, pose: Array) -> None:
        self.frames.add_palm(stamp, frame, pose)
        self.retry()

    def retry(self) -> None:
        if self._waiting:
            self._waiting.retry(time.monotonic())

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
        _, frame, result = self._latest
        faults = []
        if not result.in_region:
            faults.append(self._predictor.region_fault(result.pose))
        if not frame:
            faults.append(f"the pose has no frame_id, and was taken to be in '{self.frames.palm_frame}'")
        values["stability"] = result.stability
        yield "prediction", WARN if faults else OK, "; ".join(faults) or "inside the trained region", values

    def draw(self) -> tuple[str, Iterable[Fields]]:
        if self._latest is None:
            return self.frames.palm_frame, []
        stamp, _, result = self._latest
        try:
            frame, palm = self.frames.fixed_frame, self.frames.palm_in_fixed(stamp or math.inf)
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

    def _on_candidates(self, stamp: float, frame: str, poses: Array) -> None:
        if len(poses) > MAX_CANDIDATES:
            raise PoseError(f"{len(poses):,} candidates are more than the limit of {MAX_CANDIDATES:,}")
        self._serve(self._send_scores, stamp, frame, poses)

    def _serve(self, answer: Callable[..., None], *request: Any) -> None:
        """A request that can be answered overtakes those that wait for a transform."""
        try:
            answer(*request)
        except FrameError:
            self._waiting.add(partial(answer, *request), self._give_up)

    def _give_up(self, cause: str) -> None:
        self.journal.refuse("frames", FrameError(cause))

    def _send_joints(self, stamp: float, frame: str, pose: Array, arrived: float) -> None:
        result = self._predictor.predict_one(stamp or math.inf, frame, pose)
        if not math.isfinite(sum(result.positions) + result.stability):
            raise PoseError("the model gives no finite result for this pose")
        self._outputs["joint_states"].publish(
            self._joints.encode(self.stamps.nanoseconds(stamp), result.positions)
        )
        self._stability.data = result.stability
        self._outputs["stability"].publish(self._stability)
        self._latest, self.markers.changed = (stamp, frame, result), True
        self._answered += 1
        self._outside += not result.in_region
        self._latency = time.monotonic() - arrived

    def _send_scores(self, stamp: float, frame: str, poses: Array) -> None:
        scores = self._predictor.predict(stamp or math.inf, frame, poses, "candidates")
        head = header(self.stamps.nanoseconds(stamp), frame)
        self._outputs["scores"].publish(build(PointCloud2, scores_cloud(head, poses, scores)))
