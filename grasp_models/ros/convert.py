"""Between rclpy's messages and numbers."""

import math
import struct
from array import array
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from rclpy.serialization import deserialize_message
from std_msgs.msg import Header

from grasp_models.geometry import Array


class _Stamp(NamedTuple):
    sec: int
    nanosec: int


class _Header(NamedTuple):
    stamp: _Stamp
    frame_id: str


class _StampedPose(NamedTuple):
    """A `PoseStamped` with its pose as an array [7]."""

    header: _Header
    pose: Array


class Poses(NamedTuple):
    """A `PoseArray` with its poses as an array [N, 7]."""

    header: Any
    poses: Array


@cache
def message_class(name: str) -> Any:
    """The class of a type such as `std_msgs/msg/Float64` or `std_srvs/srv/Trigger`."""
    package, *middle, kind = name.split("/")
    return getattr(import_module(f"{package}.{middle[0] if middle else 'msg'}"), kind)


def is_installed(name: str) -> bool:
    """Whether the package of such a type is."""
    return find_spec(name.split("/")[0]) is not None


def type_name(kind: Any) -> str:
    """The inverse of `message_class`, for a message."""
    return f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}"


def build(kind: Any, fields: Mapping[str, Any]) -> Any:
    """A message from nested dictionaries.

    Every number is made its field's type: rclpy sends an int or a float32 in a float64 field as garbage.
    """
    return fill(kind(), fields)


def fill(message: Any, fields: Mapping[str, Any]) -> Any:
    """As `build`, into a message that exists. Its other fields stay."""
    kind: Any = type(message)
    converters = _converters(kind)
    for name, value in fields.items():
        if isinstance(value, dict) and not isinstance(nested := getattr(message, name), list):
            fill(nested, value)
        else:
            setattr(message, name, converters[name](value))
    return message


@cache
def _converters(kind: Any) -> dict[str, Callable[[Any], Any]]:
    return {name: _converter(field) for name, field in kind.get_fields_and_field_types().items()}


def _converter(kind: str) -> Callable[[Any], Any]:
    if kind == "sequence<uint8>":
        return lambda value: array("B", bytes(value))
    if kind.endswith((">", "]")):
        item = _converter(kind.removeprefix("sequence<").removesuffix(">").split("[")[0])
        return lambda value: list(map(item, value))
    if "/" in kind:
        nested = message_class(kind)
        return lambda value: value if isinstance(value, nested) else build(nested, value)
    if kind == "octet":
        return lambda value: bytes([value])
    return _finite if kind in ("double", "float") else int if "int" in kind else lambda value: value


def _finite(value: Any) -> float:
    if not math.isfinite(value):
        raise FloatingPointError(f"{value} in an outgoing message")
    return float(value)


def decode_pose_stamped(data: bytes) -> _StampedPose:
    """A serialised `PoseStamped`. rclpy's seven objects for one are a quarter of the predictor's work."""
    header, order, end = _decode_header(data)
    return _StampedPose(header, np.array(struct.unpack_from(f"{order}7d", data, _aligned(end, 8))))


def decode_pose_array(data: bytes) -> Poses:
    """A serialised `PoseArray`, whose poses are read in place.

    rclpy makes three Python objects for each pose. For 100,000 candidates that was measured at 0.75 s, in
    which the node reads no joints; their whole answer otherwise takes 0.1 s.
    """
    _, order, end = _decode_header(data)
    (count,) = struct.unpack_from(f"{order}I", data, end := _aligned(end, 4))
    poses = np.frombuffer(data, f"{order}f8", 7 * count, _aligned(end + 4, 8) if count else 0)
    return Poses(deserialize_message(data[: end + 4], Header), poses.reshape(-1, 7))


def _decode_header(data: bytes) -> tuple[_Header, str, int]:
    """The header that a message begins with, the byte order for `struct`, and where the header ends."""
    order = "<" if data[1] & 1 else ">"
    sec, nanosec, length = struct.unpack_from(f"{order}iII", data, 4)
    frame = data[16 : 15 + length].decode(errors="replace")  # the length counts a final zero
    return _Header(_Stamp(sec, nanosec), frame), order, 16 + length


def _aligned(offset: int, size: int) -> int:
    """CDR aligns each number to its size, counting from after the first four bytes."""
    return offset + -(offset - 4) % size


def cloud_values(cloud: Any) -> Array:
    """The rows [N, C] of `~/scores` or `~/particles`, with a column for each of `cloud.fields`."""
    return np.frombuffer(cloud.data, "<f4").reshape(-1, len(cloud.fields))
