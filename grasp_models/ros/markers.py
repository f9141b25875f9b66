"""What RViz shows. Each function returns `Marker` fields, for `MarkerTopic` to place in a frame."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import Point
from rclpy.publisher import Publisher
from visualization_msgs.msg import Marker, MarkerArray

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.io.messages import header, pose_fields
from grasp_models.model import GraspModel
from grasp_models.nodes.contents import Fields
from grasp_models.ros.convert import build

Colour = Sequence[float]

GREY, BLUE, ORANGE, WHITE = (0.8, 0.8, 0.8), (0.35, 0.6, 1.0), (1.0, 0.6, 0.1), (1.0, 1.0, 1.0)
_PARTICLES_DRAWN = 300
_RADIUS_90 = 2.5  # standard deviations that hold 90% of a Gaussian in three dimensions
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_EDGES = [index for a in range(8) for b in (a | 1, a | 2, a | 4) if b != a for index in (a, b)]


class MarkerTopic:
    """Draws only while someone listens, and only after a change or for a new listener."""

    def __init__(self, publisher: Publisher, draw: Callable[[], tuple[str, Iterable[Fields]]]) -> None:
        self.changed = False
        self._publisher, self._draw = publisher, draw
        self._listeners = 0
        self._shown: set[tuple[str, int]] = set()

    def refresh(self) -> None:
        before, self._listeners = self._listeners, self._publisher.get_subscription_count()
        if self._listeners and (self.changed or self._listeners > before):
            self.show(*self._draw())

    def show(self, frame: str, markers: Iterable[Fields]) -> None:
        """Replace all that is shown."""
        self.changed = False
        drawn = {(each["ns"], each["id"]): each for each in markers}
        gone = [
            {"ns": ns, "id": number, "action": Marker.DELETE} for ns, number in self._shown - drawn.keys()
        ]
        self._shown = set(drawn)
        if placed := [{**each, "header": header(0, frame)} for each in (*drawn.values(), *gone)]:
            self._publisher.publish(build(MarkerArray, {"markers": placed}))


class Drawing:
    """One model's hand and object. Their meshes are converted once, when first drawn."""

    def __init__(self, model: GraspModel) -> None:
        self.model = model
        self._meshes: dict[int, list[Point]] = {}

    def object(self, pose: Array, colour: Colour) -> list[Fields]:
        """A model trained on a bare table has no mesh, and gets an arrow along its x axis."""
        if points := self._mesh(self.model.info.object.shape):
            return [_marker("object", Marker.TRIANGLE_LIST, pose, 1, (*colour, 0.22), points=points)]
        return [_marker("object", Marker.ARROW, pose, (0.05, 0.005, 0.005), (*colour, 1))]

    def hand(self, name: str, palm: Array, angles: Array, colour: Colour) -> list[Fields]:
        hand = self.model.info.hand
        poses = geometry.compose(palm, hand.link_poses(angles))
        links = [
            _marker(name, Marker.TRIANGLE_LIST, pose, 1, colour, id=number, points=points)
            for number, (link, pose) in enumerate(zip(hand.links, poses, strict=True))
            if (points := self._mesh(link.shape))
        ]
        return links or [_marker(name, Marker.SPHERE, palm, 0.03, colour)]

    def regions(self, palm: Array) -> list[Fields]:
        """The boxes that the object's origin must lie in."""
        boxes = [
            each.centre[:3] + _CORNERS[_EDGES] * each.half_widths[:3] for each in self.model.info.regions
        ]
        return [
            _marker("region", Marker.LINE_LIST, palm, 0.0007, (*WHITE, 0.8), points=_points(np.vstack(boxes)))
        ]

    def stability_colour(self, stability: float) -> Colour:
        """Red at 0, through yellow, to green at the best that the model has seen."""
        share = float(np.clip(stability / max(self.model.info.stability.predicted[-1], 1e-9), 0, 1))
        return 0.9 * min(1, 2 - 2 * share), 0.15 + 0.7 * min(1, 2 * share), 0.15, 1.0

    def _mesh(self, shape: Any) -> list[Point]:
        if id(shape) not in self._meshes:
            self._meshes[id(shape)] = _points(shape.triangles().reshape(-1, 3))
        return self._meshes[id(shape)]


def particles(poses: Array) -> Fields:
    points = _points(poses[:: -(-len(poses) // _PARTICLES_DRAWN), :3])
    return _marker("particles", Marker.POINTS, geometry.IDENTITY, 0.0018, (*ORANGE, 1), points=points)


def uncertainty(pose: Array, covariance: Array) -> Fields:
    """The ellipsoid that holds the position with 90% probability."""
    from scipy.spatial.transform import Rotation

    variances, axes = np.linalg.eigh(covariance[:3, :3])
    placed = geometry.join(pose[:3], Rotation.from_matrix(axes * np.sign(np.linalg.det(axes))).as_quat())
    size = 2 * _RADIUS_90 * np.sqrt(np.maximum(variances, 1e-10))
    return _marker("uncertainty", Marker.SPHERE, placed, size, (0.8, 0.3, 0.9, 0.4))


def label(text: str, near: Array) -> Fields:
    above = geometry.join(near[:3] + np.array([0, 0, 0.13]), geometry.IDENTITY[3:])
    return _marker("label", Marker.TEXT_VIEW_FACING, above, 0.015, (*WHITE, 1), text=text)


def _points(positions: Array) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in positions.astype(float).tolist()]


def _marker(name: str, kind: int, pose: Array, scale: Any, colour: Colour, **more: Any) -> Fields:
    sizes = dict(zip("xyz", np.broadcast_to(scale, 3), strict=True))
    rgba = dict(zip("rgba", colour, strict=True))
    return {
        "ns": name,
        "id": 0,
        "type": kind,
        "pose": pose_fields(pose),
        "scale": sizes,
        "color": rgba,
        **more,
    }
