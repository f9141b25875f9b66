"""`grasp_predictor`: an object's pose in, finger angles and stability out."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.errors import PoseError
from grasp_models.geometry import Array
from grasp_models.io.messages import header
from grasp_models.io.tables import finger_columns
from grasp_models.model import GraspModel
from grasp_models.nodes import markers
from grasp_models.nodes.contents import OK, PREDICTOR_OUTPUTS, WARN, Fields, cloud
from grasp_models.nodes.detections import Detection, nearest_to_hand
from grasp_models.nodes.logic import Finding, Host
from grasp_models.nodes.model_logic import ModelLogic
from grasp_models.nodes.predictor import SCORES, Predictor, Scores
from grasp_models.nodes.settings import COMMON_PARAMETERS, FIELDS, NodeSettings
from grasp_models.settings import Settings
from grasp_models.tracking.frames import TIME_JUMP, FrameError
from grasp_models.tracking.inbox import Inbox

MAX_CANDIDATES = 1_000_000
_BATCH = 1024  # poses that are predicted together, where nobody waits for each answer
_NOT_FINITE = "the model gives no finite result for this pose"


class _Request(NamedTuple):
    stamp: float
    frame: str
    in_palm: Array  # [7]
    arrived: float


class GraspPredictor(ModelLogic):
    """`on_scores(stamps, scores, are_candidates)` hears of every answer."""

    name, outputs = "grasp_predictor", PREDICTOR_OUTPUTS
    parameters = tuple(FIELDS[each] for each in COMMON_PARAMETERS)
    sources = ("object_pose", "detections", "~/candidates")
    _predictor: Predictor  # while loaded

    def __init__(self, host: Host) -> None:
        super().__init__(host, {})
        self.on_scores: Callable[[Any, Scores, bool], None] = lambda *_: None
        self._waiting = Inbox(self.settings.transform_timeout)
        self._requests: list[_Request] = []
        self._latest: tuple[_Request, Scores] | None = None  # its answer is the last row
        self._answered = self._outside = 0
        self._latency = 0.0

    def adopt(self, models: list[GraspModel], settings: Settings, options: NodeSettings) -> None:
        self._predictor = Predictor(models[0], settings, self.lookup, self.frames if self.models else None)
        self.frames, self._waiting.timeout = self._predictor.frames, settings.transform_timeout
        self._latest, self.redraw = None, True

    def unload(self) -> None:
        del self._predictor
        super().unload()

    def pause(self) -> None:
        self._forget(-math.inf)

    def on_clock_jump(self) -> None:
        self._forget(self.stamps.clock() + TIME_JUMP)

    def on_object(
        self, stamp: float, frame: str, pose: Array, covariance: Array | None = None, model: int | None = None
    ) -> None:
        self._serve(self._take_pose, stamp, frame, pose, self.host.steady())

    def on_objects(self, stamp: float, frame: str, found: Sequence[Detection]) -> None:
        if found:
            self.on_object(stamp, frame, *nearest_to_hand(found, frame, self.models[0], self.frames))

    def on_palm(self, stamp: float, frame: str, pose: Array) -> None:
        self.frames.add_palm(stamp, frame, pose)
        self.retry()

    def on_candidates(self, stamp: float, frame: str, poses: Array) -> None:
        if len(poses) > MAX_CANDIDATES:
            raise PoseError(f"{len(poses):,} candidates are more than the limit of {MAX_CANDIDATES:,}")
        self._serve(self._score_candidates, stamp, frame, poses)

    def retry(self) -> None:
        if self._waiting:
            self._waiting.retry(self.host.steady())

    def answer(self) -> None:
        """Answer the poses that have been taken."""
        requests, self._requests = self._requests, []
        if not requests:
            return
        scores = self._predictor.score(np.array([each.in_palm for each in requests]))
        if not math.isfinite(sum(scores.positions.ravel().tolist() + scores.stability.tolist())):
            finite = np.isfinite(scores.positions.sum(axis=1) + scores.stability)
            for _ in range(len(finite) - finite.sum()):
                self.host.refuse("object_pose", PoseError(_NOT_FINITE))
            self._requests = [each for each, kept in zip(requests, finite, strict=True) if kept]
            self.answer()
            return
        if self.host.publishes:  # then there is one pose
            head = header(self.stamps.nanoseconds(requests[0].stamp), self.frames.palm_frame)
            names, positions = self._predictor.joints.names, scores.positions[0].tolist()
            self.host.publish("~/joint_states", {"header": head, "name": names, "position": positions})
            self.host.publish("~/stability", {"data": scores.stability.item()})
        self.on_scores([each.stamp for each in requests], scores, False)
        self._latest, self.redraw = (requests[-1], scores), True
        self._answered += len(requests)
        self._outside += len(requests) - int(np.count_nonzero(scores.in_region))
        self._latency = self.host.steady() - requests[-1].arrived

    def findings(self) -> Iterator[Finding]:
        self.answer()
        yield self.model_finding(self._predictor.calibration.problem)
        yield from self.frame_findings([self.host.refusal("frames")])
        values = {
            "answered": self._answered,
            "outside_region": self._outside,
            "latency_ms": 1e3 * self._latency,
        }
        if self._latest is None:
            yield Finding("prediction", OK, "none yet", values)
            return
        request, scores = self._latest
        faults = [] if scores.in_region[-1] else [self._predictor.region_fault(request.in_palm)]
        if not request.frame:
            faults.append(f"the pose has no frame_id, and was taken to be in '{self.frames.palm_frame}'")
        palms = self.frames.palm_stamps(-math.inf, request.stamp)
        in_palm = request.frame.lstrip("/") in ("", self.frames.palm_frame)
        if palms and not in_palm and 0 < self.settings.palm_timeout < (age := request.stamp - palms[-1]):
            faults.append(f"palm_pose was {age:.1f} s old; set palm_timeout to 0 if it is sent only on moves")
        values["stability"] = scores.stability[-1]
        message = "; ".join(faults) or "inside the trained region"
        yield Finding("prediction", WARN if faults else OK, message, values)

    def draw(self) -> tuple[str, Iterable[Fields]]:
        if self._latest is None:
            return self.frames.palm_frame, []
        request, scores = self._latest
        try:
            frame, palm = self.frames.fixed_frame, self.frames.palm_in_fixed(request.stamp or math.inf)
        except FrameError:
            frame, palm = self.frames.palm_frame, geometry.IDENTITY
        drawing, pose = self.drawings[self.models[0]], geometry.compose(palm, request.in_palm)
        inside, stability = scores.in_region[-1], scores.stability[-1]
        colour = drawing.stability_colour(stability) if inside else (*markers.GREY, 1)
        return frame, [
            *drawing.object(pose, markers.GREY),
            *drawing.hand("hand", palm, scores.angles[-1], colour),
            *drawing.regions(palm),
            drawing.label(f"stability {stability:.3f}" if inside else "outside the region", pose),
        ]

    def _forget(self, palms_after: float) -> None:
        self.frames.clear(palms_after)
        self._waiting.clear()
        self._latest, self.redraw = None, True

    def _serve(self, attempt: Callable[..., None], *request: Any) -> None:
        """A request that can be answered overtakes those that wait for a transform."""
        try:
            attempt(*request)
        except FrameError:
            self._waiting.add(partial(attempt, *request), self._give_up)

    def _give_up(self, cause: str) -> None:
        self.host.refuse("frames", FrameError(cause))

    def _take_pose(self, stamp: float, frame: str, pose: Array, arrived: float) -> None:
        in_palm = self._predictor.in_palm(stamp or math.inf, frame, pose)
        self._requests.append(_Request(stamp, frame, in_palm, arrived))
        if self.host.publishes or len(self._requests) >= _BATCH:
            self.answer()

    def _score_candidates(self, stamp: float, frame: str, poses: Array) -> None:
        scores = self._predictor.predict(stamp or math.inf, frame, poses, "candidates")
        values = scores.columns()
        if not np.isfinite(values).all():
            raise PoseError(f"candidates {np.isfinite(values).all(axis=1).argmin()}: {_NOT_FINITE}")
        self.answer()  # earlier poses first
        self.on_scores(stamp, scores, True)
        if self.host.publishes:
            columns = (*"xyz", *finger_columns(scores.positions.shape[1]), *SCORES)
            head = header(self.stamps.nanoseconds(stamp), frame)
            self.host.publish("~/scores", cloud(head, columns, np.column_stack([poses[:, :3], values])))
