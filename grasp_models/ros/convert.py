"""Between rclpy's messages and numbers."""

import math
import struct
from array import array
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState

from grasp_models.geometry import Array
from grasp_models.io.messages import NANOSECONDS

_PREFIX = 4  # bytes of a serialised message that give its byte order
_BYTE_ORDERS = [(struct.Struct(f"{o}iII"), struct.Struct(f"{o}I"), np.dtype(f"{o}f8")) for o in "><"]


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


def decode_poses(data: bytes, *, many: bool) -> tuple[int, str, Array]:
    """The stamp in ns, frame and pose [7] of a serialised `PoseStamped`, or poses [N, 7] of a `PoseArray`.

    rclpy makes three Python objects for each pose, which takes longer than the model does.
    """
    head, size, double = _BYTE_ORDERS[data[1] & 1]
    seconds, nanoseconds, length = head.unpack_from(data, _PREFIX)
    end = 12 + length  # CDR aligns each number to its size, counting from the end of the prefix
    frame = data[_PREFIX + 12 : _PREFIX + end - 1].decode(errors="replace")
    count = 1
    if many:
        end += -end % 4 + 4
        (count,) = size.unpack_from(data, _PREFIX + end - 4)
    values = np.frombuffer(data, double, 7 * count, _PREFIX + end + (-end % 8 if count else 0))
    return seconds * NANOSECONDS + nanoseconds, frame, values.reshape(-1, 7) if many else values


class JointEncoder:
    """Serialised `JointState`s of fixed names: rclpy's own bytes, with the stamp and positions replaced."""

    def __init__(self, frame: str, names: Sequence[str]) -> None:
        marks = [math.pi] * len(names)
        fields = {"header": {"frame_id": frame}, "name": names, "position": marks}
        data = serialize_message(build(JointState, fields))
        between = data[_PREFIX + 8 : data.rindex(struct.pack(f"={len(names)}d", *marks))]
        self._prefix, self._between = data[:_PREFIX], between
        self._layout = struct.Struct(f"={_PREFIX}siI{len(between)}s{len(names)}d8x")  # no velocity or effort

    def encode(self, stamp_ns: int, positions: Sequence[float]) -> bytes:
        return self._layout.pack(self._prefix, *divmod(stamp_ns, NANOSECONDS), self._between, *positions)


def cloud_values(cloud: Any) -> Array:
    """The rows [N, C] of `~/scores` or `~/particles`, with a column for each of `cloud.fields`."""
    return np.frombuffer(cloud.data, "<f4").reshape(-1, len(cloud.fields))
