"""The message types of bags, and messages built from plain dictionaries."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from grasp_models.errors import BagError

# The usual inputs. rosbags does not bundle vision_msgs (these are of its version 4), and loading
# the types that it does bundle takes as long as replaying five seconds of a bag.
INPUT_TYPES = {
    "builtin_interfaces/msg/Time": "int32 sec, uint32 nanosec",
    "std_msgs/msg/Header": "builtin_interfaces/Time stamp, string frame_id",
    "std_msgs/msg/Float64": "float64 data",
    "sensor_msgs/msg/JointState": (
        "std_msgs/Header header, string[] name, float64[] position, float64[] velocity, float64[] effort"
    ),
    "geometry_msgs/msg/Point": "float64 x, float64 y, float64 z",
    "geometry_msgs/msg/Vector3": "float64 x, float64 y, float64 z",
    "geometry_msgs/msg/Quaternion": "float64 x, float64 y, float64 z, float64 w",
    "geometry_msgs/msg/Pose": "Point position, Quaternion orientation",
    "geometry_msgs/msg/PoseStamped": "std_msgs/Header header, Pose pose",
    "geometry_msgs/msg/PoseWithCovariance": "Pose pose, float64[36] covariance",
    "geometry_msgs/msg/Transform": "Vector3 translation, Quaternion rotation",
    "geometry_msgs/msg/TransformStamped": (
        "std_msgs/Header header, string child_frame_id, Transform transform"
    ),
    "tf2_msgs/msg/TFMessage": "geometry_msgs/TransformStamped[] transforms",
    "vision_msgs/msg/ObjectHypothesis": "string class_id, float64 score",
    "vision_msgs/msg/ObjectHypothesisWithPose": (
        "ObjectHypothesis hypothesis, geometry_msgs/PoseWithCovariance pose"
    ),
    "vision_msgs/msg/BoundingBox3D": "geometry_msgs/Pose center, geometry_msgs/Vector3 size",
    "vision_msgs/msg/Detection3D": (
        "std_msgs/Header header, ObjectHypothesisWithPose[] results, BoundingBox3D bbox, string id"
    ),
    "vision_msgs/msg/Detection3DArray": "std_msgs/Header header, Detection3D[] detections",
}
_DTYPES = {"byte": "uint8", "char": "uint8"}


def typestore(message_type: str) -> Typestore:
    """A store that knows `message_type`, which must be one of ROS 2's common interfaces or a detection."""
    store = _input_types() if message_type in INPUT_TYPES else _standard_types()
    if message_type not in store.types:
        raise BagError(f"{message_type} is not one of ROS 2's common message types")
    return store


@cache
def _input_types() -> Typestore:
    store = get_typestore(Stores.EMPTY)
    types: dict[str, Any] = {}
    for name, fields in INPUT_TYPES.items():
        types |= get_types_from_msg(fields.replace(", ", "\n"), name)
    store.register(types)
    return store


@cache
def _standard_types() -> Typestore:
    return get_typestore(Stores.ROS2_JAZZY)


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
