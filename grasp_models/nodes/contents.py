"""The nodes' outgoing messages as nested dictionaries, which rclpy and a bag writer both take."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from grasp_models.geometry import Array
from grasp_models.io import messages
from grasp_models.io.messages import header, pose_fields
from grasp_models.metadata import FINGERS
from grasp_models.model import GraspModel
from grasp_models.nodes.predictor import Scores
from grasp_models.results import Estimate, Plan, Result, Verdict, Withdrawal

Fields = dict[str, Any]

OK, WARN, ERROR, STALE = range(4)  # a DiagnosticStatus' levels
_LEVELS = {"lift": OK, "regrasp": WARN, "empty": WARN, "lost": ERROR, "unknown": ERROR}
_POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")
_SCORES = ("stability", "stable_probability", "collision_probability", "in_region")
_FLOAT32 = 7  # a PointField's datatype


class Output(NamedTuple):
    type: str
    latched: bool = False


PREDICTOR_OUTPUTS = {
    "joint_states": Output(messages.JOINT_STATE),
    "stability": Output(messages.FLOAT),
    "scores": Output(messages.CLOUD),
}
FILTER_OUTPUTS = {
    "pose": Output(messages.POSE_WITH_COVARIANCE, latched=True),
    "stability": Output(messages.FLOAT),
    "stable_probability": Output(messages.FLOAT),
    "verdict": Output(messages.DIAGNOSTICS, latched=True),
    "next_grasp": Output(messages.POSE_STAMPED),
    "next_grasps": Output(messages.POSE_ARRAY, latched=True),
    "particles": Output(messages.CLOUD),
}


class FilterContents:
    """Turns a tracker's results, taken in order, into messages."""

    def __init__(self) -> None:
        self.estimate: Estimate | None = None  # each of these for as long as it stands
        self.verdict: Verdict | None = None
        self.plan: Plan | None = None

    @property
    def touched(self) -> Array | None:
        """The estimated pose, once a grasp has counted."""
        return self.estimate.pose if self.estimate and self.estimate.grasp else None

    def messages(
        self, result: Result, stamp_ns: int, frame: str, models: Sequence[GraspModel]
    ) -> list[tuple[str, Fields]]:
        """(name in `FILTER_OUTPUTS`, message) for one result, in the fixed `frame`."""
        head = header(stamp_ns, frame)
        if isinstance(result, Estimate):
            self.estimate = result
            pose = {"pose": pose_fields(result.pose), "covariance": result.covariance.ravel()}
            return [
                *([] if result.cause == "guess" else [("pose", {"header": head, "pose": pose})]),
                ("particles", cloud(head, _POSE, result.particles)),
            ]
        if isinstance(result, Verdict):
            self.verdict, self.plan = result, None
            measured = (
                self.estimate and self.estimate.stamp == result.stamp and self.estimate.cause == "grasp"
            )
            belief = self.belief_values(models) if measured else {}
            return [
                ("stability", {"data": result.stability}),
                ("stable_probability", {"data": result.stable_probability}),
                ("verdict", _verdict(head, result, _LEVELS[result.word], belief)),
            ]
        if isinstance(result, Plan):
            self.plan = result
            palms = [pose_fields(palm) for palm in result.palms]
            best = [("next_grasp", {"header": head, "pose": palm}) for palm in palms[:1]]
            return [*best, ("next_grasps", {"header": head, "poses": palms})]
        if isinstance(result, Withdrawal):
            self.verdict = None
            withdrawn = Verdict(result.stamp, result.grasp, "unknown", result.reason)
            found = [("verdict", _verdict(head, withdrawn, STALE, {}))]
            if result.forgotten:
                self.estimate = self.plan = None
                found.append(("particles", cloud(head, _POSE, np.empty((0, 7)))))
                found.append(("next_grasps", {"header": head}))
            return found
        return []

    def belief_values(self, models: Sequence[GraspModel]) -> Fields:
        """The belief in a few named numbers."""
        if (estimate := self.estimate) is None:
            return {}
        variances = np.diag(estimate.covariance)
        shares = zip(models, estimate.objects, strict=False) if len(models) > 1 else ()
        return {
            "object": estimate.model.name,
            "spread_mm": 1000 * np.sqrt(variances[:3].sum()),
            "spread_deg": np.degrees(np.sqrt(variances[3:].sum())),
            "mode_mass": estimate.mass,
            "mass_outside_region": estimate.outside,
            **{f"probability_of_{model.name}": share for model, share in shares},
        }


def status(name: str, level: int, message: str, values: Mapping[str, Any], hardware: str = "") -> Fields:
    """A `DiagnosticStatus`."""

    def text(value: Any) -> str:
        if isinstance(value, bool | np.bool_):
            return str(value).lower()
        return f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)

    pairs = [{"key": key, "value": text(value)} for key, value in values.items()]
    return {"level": level, "name": name, "message": message, "hardware_id": hardware, "values": pairs}


def cloud(head: Fields, columns: Sequence[str], values: Array) -> Fields:
    """A `PointCloud2` of one row, with a float32 field for each column of values [N, C]."""
    points = np.ascontiguousarray(values, "<f4")
    return {
        "header": head,
        "height": 1,
        "width": len(points),
        "fields": [
            {"name": name, "offset": 4 * index, "datatype": _FLOAT32, "count": 1}
            for index, name in enumerate(columns)
        ],
        "point_step": 4 * len(columns),
        "row_step": points.nbytes,
        "data": points.reshape(-1).view(np.uint8),
        "is_dense": True,
    }


def scores_cloud(head: Fields, candidates: Array, scores: Scores) -> Fields:
    """One point per candidate [N, 7], in their order, at its position in their own frame."""
    values = np.column_stack([candidates[:, :3], scores.positions, *(getattr(scores, n) for n in _SCORES)])
    return cloud(head, (*"xyz", *FINGERS, *_SCORES), values)


def _verdict(head: Fields, verdict: Verdict, level: int, belief: Fields) -> Fields:
    values = {
        "grasp": verdict.grasp,
        "verdict": verdict.word,
        "probability": verdict.probability,
        "reason": verdict.reason,
        "stability": verdict.stability,
        "stable_probability": verdict.stable_probability,
        "withdrawn": level == STALE,
    }
    return {"header": head, "status": [status("verdict", level, verdict.word, {**values, **belief})]}
