"""The nodes' topics, and their messages as nested dictionaries, which rclpy and a bag writer both take."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from grasp_models.geometry import Array
from grasp_models.io import messages
from grasp_models.io.messages import pose_fields

Fields = dict[str, Any]

OK, WARN, ERROR, STALE = range(4)  # a DiagnosticStatus' levels
POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")
COVARIANCE = tuple(f"cov_{index}" for index in range(36))
DIRECTION = ("direction_x", "direction_y", "direction_z")
PLAN = (*POSE, "score", "opening", *DIRECTION, "travel")
TEACH = "teach this part: jog it into its place, and call teach_place"  # why it has no `place_palm`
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
    "pose_in_hand": Output(messages.POSE_WITH_COVARIANCE, latched=True),
    "place_palm": Output(messages.POSE_STAMPED, latched=True),
    "stability": Output(messages.FLOAT),
    "stable_probability": Output(messages.FLOAT),
    "verdict": Output(messages.DIAGNOSTICS, latched=True),
    "next_grasp": Output(messages.POSE_STAMPED),
    "next_grasps": Output(messages.POSE_ARRAY, latched=True),
    "next_opening": Output(messages.JOINT_STATE),
    "plan": Output(messages.CLOUD, latched=True),
    "particles": Output(messages.CLOUD),
    "place_answer": Output(messages.DIAGNOSTICS),
    "calls": Output(messages.DIAGNOSTICS),
}


def output_of(topic: str, outputs: Mapping[str, Output]) -> Output:
    """What a node with these outputs sends on a topic such as `~/pose`, or on `/tf`."""
    return Output(messages.TF) if topic == "/tf" else outputs[topic.removeprefix("~/")]


def status(name: str, level: int, message: str, values: Mapping[str, Any], hardware: str = "") -> Fields:
    """A `DiagnosticStatus`."""

    def text(value: Any) -> str:
        if isinstance(value, bool | np.bool_):
            return str(value).lower()
        return f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)

    pairs = [{"key": key, "value": text(value)} for key, value in values.items()]
    return {"level": level, "name": name, "message": message, "hardware_id": hardware, "values": pairs}


def stamped_pose(head: Fields, pose: Array, covariance: Array | None = None) -> Fields:
    """A `PoseStamped` of a pose [7], or with a covariance [6, 6] a `PoseWithCovarianceStamped`."""
    if covariance is None:
        return {"header": head, "pose": pose_fields(pose)}
    return {"header": head, "pose": {"pose": pose_fields(pose), "covariance": covariance.ravel()}}


def tf_message(head: Fields, child: str, pose: Array) -> Fields:
    """A `TFMessage` of one frame, at a pose [7] in the header's."""
    position, rotation = pose_fields(pose).values()
    transform = {"translation": position, "rotation": rotation}
    return {"transforms": [{"header": head, "child_frame_id": child, "transform": transform}]}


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


def poses_of(message: Any) -> Array:
    """The poses [N, 7] of a `PoseArray`, unchecked. A host may have decoded them already."""
    if isinstance(message.poses, np.ndarray):
        return message.poses
    return np.reshape([messages.pose_of(pose) for pose in message.poses], (-1, 7))
