"""Frames through tf2_ros. Importing this module fails where tf2_ros is missing."""

import math
from collections.abc import Callable
from typing import Any

import tf2_ros
from rclpy.node import Node
from rclpy.time import Time

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.io.messages import NANOSECONDS, stamp_ns, transform_of
from grasp_models.nodes.stamps import Stamps
from grasp_models.tracking.frames import TIME_JUMP, FrameError

_PAIRS_SHOWN = 8


class _Listener(tf2_ros.TransformListener):
    """Clears the buffer when a frame's time goes back, as when a bag loops: tf2 would drop the new data."""

    def __init__(
        self, buffer: Any, node: Node, on_data: Callable[[], None], warn: Callable[[str], object]
    ) -> None:
        self._newest: dict[str, int] = {}
        self._on_data, self._warn = on_data, warn
        super().__init__(buffer, node)

    def callback(self, data: Any) -> None:
        for transform in data.transforms:
            stamp, child = stamp_ns(transform.header), transform.child_frame_id
            if stamp < self._newest.get(child, stamp) - TIME_JUMP * NANOSECONDS:
                self.buffer.clear()
                self._newest.clear()
                self._warn(f"tf: the stamps of '{child}' went back, so the history was dropped")
            self._newest[child] = stamp
        super().callback(data)
        self._on_data()

    def static_callback(self, data: Any) -> None:
        super().static_callback(data)
        self._on_data()

    def __del__(self) -> None:
        """The node destroys the subscriptions."""


class TfLookup:
    """Look-ups that never wait. `on_data` is called after each tf message."""

    def __init__(
        self, node: Node, stamps: Stamps, on_data: Callable[[], None], warn: Callable[[str], object]
    ) -> None:
        self._stamps = stamps
        self._buffer = tf2_ros.Buffer()
        self._listener = _Listener(self._buffer, node, on_data, warn)
        self._used: dict[tuple[str, str], Array] = {}

    def lookup(self, target: str, source: str, stamp: float) -> Array:
        """`source_in_target` at a stamp, or the newest at an infinite one. Raises `FrameError`."""
        pose = transform_of(self._find(target, source, stamp).transform)
        if len(self._used) < _PAIRS_SHOWN or (target, source) in self._used:
            self._used[target, source] = pose
        return pose

    def newest(self, target: str, source: str) -> float:
        """When the two frames were last linked; 0 if they always are. Raises `FrameError`."""
        return self._stamps.seconds(self._find(target, source, math.inf).header)

    def in_use(self) -> dict[str, str]:
        """The transforms last used, in the terms of a URDF, to be checked by eye."""
        return {
            f"{source} in {target}": "xyz {:.4f} {:.4f} {:.4f}, rpy {:.3f} {:.3f} {:.3f}".format(
                *pose[:3], *geometry.to_rpy(pose[3:])
            )
            for (target, source), pose in self._used.copy().items()
        }

    def _find(self, target: str, source: str, stamp: float) -> Any:
        try:
            when = Time(nanoseconds=0 if math.isinf(stamp) else self._stamps.nanoseconds(stamp))
            return self._buffer.lookup_transform_core(target, source, when)
        except (tf2_ros.TransformException, ValueError) as error:
            raise FrameError(f"no transform from '{source}' to '{target}': {str(error).strip()}") from None
