"""A topic of RViz markers as the boxes that the hand must not enter."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.errors import ConfigError, GraspModelsError
from grasp_models.geometry import Array
from grasp_models.io.messages import NANOSECONDS, pose_of
from grasp_models.nodes.markers import MarkerType
from grasp_models.nodes.stamps import Stamps
from grasp_models.tracking.frames import FrameError, Frames

_DELETE, _DELETE_ALL = 2, 3  # a Marker's actions
_MOST_MARKERS, _MOST_IN_LIST = 1000, 100
_SOLIDS = (MarkerType.CUBE, MarkerType.SPHERE, MarkerType.CYLINDER)
_LISTS = (MarkerType.CUBE_LIST, MarkerType.SPHERE_LIST)
_TRACES = (MarkerType.ARROW, MarkerType.LINE_STRIP, MarkerType.LINE_LIST, MarkerType.POINTS)
_MEASURABLE = (*_SOLIDS, *_LISTS, *_TRACES, MarkerType.TRIANGLE_LIST)


class _Obstacle(NamedTuple):
    """One marker."""

    stamp: float  # at which its frame counts; infinite for the newest
    frame: str
    poses: Array  # [M, 7] in that frame
    sizes: Array  # [M, 3]
    follows: bool  # its frame
    ends: float  # on the clock of `take`


class ObstacleMarkers:
    """An array's markers replace the earlier ones of their namespaces, and an empty array clears all.

    An array with a DELETE only edits: it changes the markers that it names.
    """

    def __init__(self, stamps: Stamps) -> None:
        self._stamps = stamps
        self._markers: dict[tuple[str, int], _Obstacle] = {}
        self._unknown: dict[tuple[str, int], str] = {}  # why a marker's place or size is not known

    def __bool__(self) -> bool:
        return bool(self._markers or self._unknown)

    @property
    def unknown(self) -> str:
        """Why an obstacle is not among the boxes, or ''."""
        causes = (f"the obstacle '{ns}' {number}: {why}" for (ns, number), why in self._unknown.items())
        return next(causes, "")

    def clear(self) -> None:
        self._markers, self._unknown = {}, {}

    def take(self, markers: Iterable[Any], now: float) -> None:
        """`now` is seconds on any one clock. An array that is refused changes nothing."""
        markers = list(markers)
        if len(markers) > _MOST_MARKERS:
            raise ConfigError(f"{len(markers):,} markers are more than the limit of {_MOST_MARKERS:,}")
        read = [self._read(each, now) for each in markers]
        if not markers:
            self.clear()
        elif all(each.action != _DELETE for each in markers):
            self._drop({each.ns for each in markers})
        for marker, obstacle in zip(markers, read, strict=True):
            key = marker.ns, marker.id
            self._markers.pop(key, None)
            self._unknown.pop(key, None)
            if marker.action == _DELETE_ALL:
                self._drop({marker.ns} if marker.ns else {ns for ns, _ in (*self._markers, *self._unknown)})
            elif obstacle:
                self._markers[key] = obstacle
            elif marker.action != _DELETE and marker.type != MarkerType.TEXT_VIEW_FACING:
                self._unknown[key] = (
                    f"type {marker.type}, such as a mesh file, has no known size; send a CUBE"
                )

    def boxes(self, frames: Frames, now: float) -> tuple[Array, Array]:
        """Poses [M, 7] in the fixed frame and sizes [M, 3]. Markers whose frames are unknown are left out."""
        poses: list[Array] = [np.empty((0, 7))]
        sizes: list[Array] = [np.empty((0, 3))]
        for key, each in list(self._markers.items()):
            if now > each.ends:
                del self._markers[key]
                self._unknown.pop(key, None)
                continue
            try:
                poses.append(self._located(key, each, frames))
                sizes.append(each.sizes)
            except GraspModelsError as error:
                self._unknown[key] = str(error)
        return np.concatenate(poses), np.concatenate(sizes)

    def _located(self, key: tuple[str, int], obstacle: _Obstacle, frames: Frames) -> Array:
        """The frame's newest pose serves until tf reaches the marker's stamp."""
        if obstacle.frame == frames.fixed_frame:
            return obstacle.poses
        try:
            poses, settled = frames.in_fixed(obstacle.stamp, obstacle.frame, obstacle.poses), True
        except FrameError:
            poses, settled = frames.in_fixed(math.inf, obstacle.frame, obstacle.poses), False
        self._unknown.pop(key, None)
        too_old = obstacle.stamp < self._stamps.now() - frames.palm_timeout
        if (settled or too_old) and not obstacle.follows:
            self._markers[key] = obstacle._replace(frame=frames.fixed_frame, poses=poses)
        return poses

    def _drop(self, namespaces: set[str]) -> None:
        self._markers = {key: each for key, each in self._markers.items() if key[0] not in namespaces}
        self._unknown = {key: each for key, each in self._unknown.items() if key[0] not in namespaces}

    def _read(self, marker: Any, now: float) -> _Obstacle | None:
        if marker.action in (_DELETE, _DELETE_ALL) or marker.type not in _MEASURABLE:
            return None
        name = f"marker '{marker.ns}' {marker.id}"
        if not (frame := marker.header.frame_id.lstrip("/")):
            raise FrameError(f"{name} has an empty frame_id")
        pose = pose_of(marker.pose)
        pose[6] += not pose[3:].any()  # as RViz reads a quaternion that was not filled in
        centres, sizes = _bounds(marker)
        if not (sizes.min(initial=0) >= 0 and sizes.max(initial=0) < geometry.MAX_COORDINATE):
            raise ConfigError(f"{name}: its scale and points must be finite, and its scale not negative")
        in_marker = geometry.as_poses(geometry.join(centres, geometry.IDENTITY[3:]), name)
        poses = geometry.compose(geometry.as_poses(pose, name), in_marker)
        stamp = (not marker.frame_locked and self._stamps.seconds(marker.header)) or math.inf
        lifetime = marker.lifetime.sec + marker.lifetime.nanosec / NANOSECONDS
        return _Obstacle(stamp, frame, poses, sizes, marker.frame_locked, now + (lifetime or math.inf))


def _bounds(marker: Any) -> tuple[Array, Array]:
    """The centres [M, 3] and sizes [M, 3] of boxes around a marker, in its own frame."""
    scale = np.array([marker.scale.x, marker.scale.y, marker.scale.z])
    points = np.reshape([(each.x, each.y, each.z) for each in marker.points], (-1, 3))
    if marker.type in _SOLIDS:
        return np.zeros((1, 3)), scale[None]
    if marker.type == MarkerType.ARROW and not len(points):
        return np.array([[scale[0] / 2, 0, 0]]), scale[None]
    if not len(points) or (marker.type in _LISTS and len(points) <= _MOST_IN_LIST):
        return points, np.tile(scale, (len(points), 1))
    with np.errstate(all="ignore"):
        if marker.type == MarkerType.TRIANGLE_LIST:
            points, scale = points * scale, np.zeros(3)
        elif marker.type in _TRACES:
            scale = np.full(3, scale[:2].max())
        return (points.min(axis=0) + points.max(axis=0))[None] / 2, np.ptp(points, axis=0)[None] + scale
