"""Between rclpy's messages and numbers."""

import math
import struct
from array import array
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseArray
from rclpy.serialization import deserialize_message
from std_msgs.msg import Header

from grasp_models.geometry import Array
from grasp_models.io.messages import pose_of

_LITTLE_ENDIAN_CDR = b"\x00\x01"


@cache
def message_class(name: str) -> Any:
    """The class of a type such as `std_msgs/msg/Float64`."""
    package, *_, kind = name.split("/")
    return getattr(import_module(f"{package}.msg"), kind)


def type_name(kind: Any) -> str:
    """The inverse of `message_class`."""
    return f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}"


def build(kind: Any, fields: Mapping[str, Any]) -> Any:
    """A message from nested dictionaries.

    Every number is made its field's type: rclpy sends an int or a float32 in a float64 field as garbage.
    """
    types = kind.get_fields_and_field_types()
    return kind(**{name: _field(types[name], value) for name, value in fields.items()})


def _field(kind: str, value: Any) -> Any:
    if kind == "sequence<uint8>":
        return array("B", bytes(value))
    if kind.endswith((">", "]")):
        item = kind.removeprefix("sequence<").removesuffix(">").split("[")[0]
        return [_field(item, each) for each in value]
    if "/" in kind:
        return build(message_class(kind), value) if isinstance(value, Mapping) else value
    if kind in ("double", "float"):
        if not math.isfinite(value):
            raise FloatingPointError(f"{value} in an outgoing message")
        return float(value)
    if kind == "octet":
        return bytes([value])
    return int(value) if "int" in kind else value


def decode_pose_array(data: bytes) -> tuple[Header, Array]:
    """The header and poses [N, 7] of a serialised `PoseArray`, without a Python object for each pose."""
    if data[:2] != _LITTLE_ENDIAN_CDR:
        message = deserialize_message(data, PoseArray)
        return message.header, np.array([pose_of(pose) for pose in message.poses]).reshape(-1, 7)
    body = memoryview(data)[4:]  # CDR aligns each number to its size from here
    (frame_bytes,) = struct.unpack_from("<I", body, 8)
    count_at = (12 + frame_bytes + 3) // 4 * 4
    (count,) = struct.unpack_from("<I", body, count_at)
    poses = np.frombuffer(body[(count_at + 4 + 7) // 8 * 8 :], "<f8", 7 * count)
    return deserialize_message(data[: 4 + count_at], Header), poses.reshape(-1, 7)


def cloud_values(cloud: Any) -> Array:
    """The rows [N, C] of `~/scores` or `~/particles`, with a column for each of `cloud.fields`."""
    return np.frombuffer(cloud.data, "<f4").reshape(-1, len(cloud.fields))
