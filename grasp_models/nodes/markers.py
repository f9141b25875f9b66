"""What RViz shows, as `Marker` fields without a header. Their `points` are an array [N, 3]."""

import itertools
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.io.messages import pose_fields
from grasp_models.model import GraspModel
from grasp_models.nodes.contents import Fields

Colour = Sequence[float]

GREY, BLUE, ORANGE, WHITE = (0.8, 0.8, 0.8), (0.35, 0.6, 1.0), (1.0, 0.6, 0.1), (1.0, 1.0, 1.0)
RED = (0.9, 0.2, 0.2)
_PARTICLES_DRAWN = 300
_RADIUS_90 = 2.5  # standard deviations that hold 90% of a Gaussian in three dimensions
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_EDGES = [index for a in range(8) for b in (a | 1, a | 2, a | 4) if b != a for index in (a, b)]


class MarkerType(IntEnum):
    ARROW, CUBE, SPHERE, CYLINDER, LINE_STRIP, LINE_LIST = range(6)
    CUBE_LIST, SPHERE_LIST, POINTS, TEXT_VIEW_FACING, MESH_RESOURCE, TRIANGLE_LIST = range(6, 12)


class Drawing:
    """One model's hand and object. A mesh is the same array each time, so that a host converts it once."""

    def __init__(self, model: GraspModel) -> None:
        self.model = model
        self._meshes: dict[int, Array] = {}

    def object(self, pose: Array, colour: Colour, name: str = "object") -> list[Fields]:
        """A model trained on a bare table has no mesh, and gets an arrow along its x axis."""
        if len(points := self._mesh(self.model.info.object.shape)):
            return [_marker(name, MarkerType.TRIANGLE_LIST, pose, 1, (*colour, 0.22), points=points)]
        return [_marker(name, MarkerType.ARROW, pose, (0.05, 0.005, 0.005), (*colour, 1))]

    def hand(self, name: str, palm: Array, angles: Array, colour: Colour) -> list[Fields]:
        hand = self.model.info.hand
        poses = geometry.compose(palm, hand.link_poses(angles))
        links = [
            _marker(name, MarkerType.TRIANGLE_LIST, pose, 1, colour, id=number, points=points)
            for number, (link, pose) in enumerate(zip(hand.links, poses, strict=True))
            if len(points := self._mesh(link.shape))
        ]
        return links or [_marker(name, MarkerType.SPHERE, palm, 0.03, colour)]

    def regions(self, palm: Array) -> list[Fields]:
        """The boxes that the object's pivot must lie in."""
        boxes = [each.middle + _CORNERS[_EDGES] * each.half_widths[:3] for each in self.model.info.regions]
        return [_marker("region", MarkerType.LINE_LIST, palm, 0.0007, (*WHITE, 0.8), points=np.vstack(boxes))]

    def label(self, text: str, pose: Array) -> Fields:
        """Above the object."""
        above = geometry.transform(pose, self.model.info.regions[0].pivot) + np.array([0, 0, 0.13])
        placed = geometry.join(above, geometry.IDENTITY[3:])
        return _marker("label", MarkerType.TEXT_VIEW_FACING, placed, 0.015, (*WHITE, 1), text=text)

    def stability_colour(self, stability: float) -> Colour:
        """Red at 0, through yellow, to green at the best that the model has seen."""
        share = float(np.clip(stability / max(self.model.info.stability.predicted[-1], 1e-9), 0, 1))
        return 0.9 * min(1, 2 - 2 * share), 0.15 + 0.7 * min(1, 2 * share), 0.15, 1.0

    def _mesh(self, shape: Any) -> Array:
        if id(shape) not in self._meshes:
            self._meshes[id(shape)] = shape.triangles().reshape(-1, 3)
        return self._meshes[id(shape)]


def particles(poses: Array) -> Fields:
    points = poses[:: -(-len(poses) // _PARTICLES_DRAWN), :3]
    return _marker("particles", MarkerType.POINTS, geometry.IDENTITY, 0.0018, (*ORANGE, 1), points=points)


def uncertainty(pose: Array, covariance: Array) -> Fields:
    """The ellipsoid that holds the position with 90% probability."""
    from scipy.spatial.transform import Rotation

    variances, axes = np.linalg.eigh(covariance[:3, :3])
    placed = geometry.join(pose[:3], Rotation.from_matrix(axes * np.sign(np.linalg.det(axes))).as_quat())
    size = 2 * _RADIUS_90 * np.sqrt(np.maximum(variances, 1e-10))
    return _marker("uncertainty", MarkerType.SPHERE, placed, size, (0.8, 0.3, 0.9, 0.4))


def obstacles(poses: Array, sizes: Array) -> Fields:
    """The edges of boxes with these poses [M, 7] and sizes [M, 3]."""
    ends = geometry.transform(poses[:, None], _CORNERS[_EDGES] * sizes[:, None] / 2).reshape(-1, 3)
    return _marker("obstacles", MarkerType.LINE_LIST, geometry.IDENTITY, 0.001, (*RED, 1), points=ends)


def touch_path(start: Array, way: Array) -> Fields:
    """An arrow from a point [3] along a vector [3]."""
    ends, widths = np.array([start, start + way]), (0.002, 0.005, 0)
    return _marker("touch_path", MarkerType.ARROW, geometry.IDENTITY, widths, (*ORANGE, 1), points=ends)


def _marker(name: str, kind: MarkerType, pose: Array, scale: Any, colour: Colour, **more: Any) -> Fields:
    sizes = dict(zip("xyz", np.broadcast_to(scale, 3), strict=True))
    rgba = dict(zip("rgba", colour, strict=True))
    return {
        "ns": name,
        "id": 0,
        "type": kind.value,
        "pose": pose_fields(pose),
        "scale": sizes,
        "color": rgba,
        **more,
    }
