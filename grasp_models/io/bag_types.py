"""The message types of bags, and messages built from plain dictionaries."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from grasp_models.errors import BagError

# rosbags bundles every other type that is used. These are of vision_msgs 4; a bag need not define its own.
_DETECTION_TYPES = {
    "vision_msgs/msg/ObjectHypothesis": "string class_id, float64 score",
    "vision_msgs/msg/ObjectHypothesisWithPose": (
        "ObjectHypothesis hypothesis, geometry_msgs/PoseWithCovariance pose"
    ),
    "vision_msgs/msg/BoundingBox3D": "geometry_msgs/Pose center, geometry_msgs/Vector3 size",
    "vision_msgs/msg/Detection3D": (
        "std_msgs/Header header, ObjectHypothesisWithPose[] results, BoundingBox3D bbox, string id"
    ),
    "vision_msgs/msg/Detection3DArray": "std_msgs/Header header, Detection3D[] detections",
    "vision_msgs/msg/Point2D": "float64 x, float64 y",
    "vision_msgs/msg/Pose2D": "Point2D position, float64 theta",
    "vision_msgs/msg/BoundingBox2D": "Pose2D center, float64 size_x, float64 size_y",
    "vision_msgs/msg/Detection2D": (
        "std_msgs/Header header, ObjectHypothesisWithPose[] results, BoundingBox2D bbox, string id"
    ),
    "vision_msgs/msg/Detection2DArray": "std_msgs/Header header, Detection2D[] detections",
}
_DTYPES = {"byte": "uint8", "char": "uint8"}


def typestore(message_type: str) -> Typestore:
    """A store that knows `message_type`, which must be one of ROS 2's common interfaces or a detection."""
    store = _common_types()
    if message_type not in store.types:
        raise BagError(f"{message_type} is not one of ROS 2's common message types")
    return store


@cache
def _common_types() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    types: dict[str, Any] = {}
    for name, fields in _DETECTION_TYPES.items():
        types |= get_types_from_msg(fields.replace(", ", "\n"), name)
    store.register(types)
    return store


@cache
def decoder(message_type: str) -> Callable[[bytes], Any]:
    """CDR bytes to a message. As in ROS, bytes after its end are ignored.

    rosbags' own `deserialize_cdr` refuses those, and rclpy's `serialize_message` leaves some after each empty
    list: the `JointState` messages of a bag written from Python have them.
    """
    store = typestore(message_type)
    layout = store.get_msgdef(message_type)
    by_encoding = {b"\0\0": layout.deserialize_cdr_be, b"\0\1": layout.deserialize_cdr_le}
    return lambda data: by_encoding[bytes(data[:2])](data[4:], 0, layout.cls, store)[0]


def build_message(message_type: str, fields: Mapping[str, Any]) -> Any:
    """A message from nested dictionaries and lists. Fields that are left out are zero or empty."""
    store = typestore(message_type)
    kinds = dict(store.fielddefs[message_type][1])
    if unknown := fields.keys() - kinds.keys():
        raise KeyError(f"{message_type} has no field {min(unknown)}")
    return store.types[message_type](*(_field(kind, fields.get(name)) for name, kind in kinds.items()))


def _field(kind: tuple[Nodetype, Any], value: Any) -> Any:
    node, detail = kind
    if node == Nodetype.NAME:
        return build_message(detail, value or {})
    if node == Nodetype.BASE:
        return value if value is not None else "" if detail[0] == "string" else 0
    item, length = detail
    if value is None:
        value = [0] * length if node == Nodetype.ARRAY else []
    if item[0] == Nodetype.NAME or item[1][0] == "string":
        return [_field(item, each) for each in value]
    return np.ascontiguousarray(value, _DTYPES.get(item[1][0], item[1][0])).ravel()
