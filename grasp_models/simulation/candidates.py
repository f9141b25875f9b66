"""Grasps worth trying on a part that rests on a table: from above, from the side, and in between."""

from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from grasp_models import geometry
from grasp_models.descriptions.hands.hand import Hand
from grasp_models.descriptions.parts.objects import GraspObject
from grasp_models.geometry import Array

_TILTS = {0: 0.55, 30: 0.05, 45: 0.1, 60: 0.05, 90: 0.25}  # degrees of the approach from straight down: share
_HEADING_STEP = 10  # degrees
_DEEPEST = 0.6  # of the fingers' length
# The fingertips' height as a share of the part's, and the way from its centre to its side.
_AIMS = [(tip, side) for side in (0, 0.25, -0.25, 0.5, -0.5, 0.75, -0.75) for tip in (0, 0.5, 0.85)]
_SNAP = np.cos(np.radians(20))


@dataclass(frozen=True, eq=False)
class GripAxes:
    """Where a hand grips, in the palm's frame."""

    frame: Array  # [7] z is the approach and x the closing direction; the fingers meet on the z axis
    depths: tuple[float, float]  # along z, of the fingers' roots and of their furthest reach
    wrist: Array  # [3] on the z axis, at the back of the hand
    twins: Array  # [T, 7] turns of the part in the palm that change nothing: none, and for two jaws a half

    @classmethod
    def of(cls, hand: Hand) -> "GripAxes":
        paths = fingertip_paths(hand)
        roots = np.array([joint.origin[:3, 3] for joint in hand.joints if joint.parent < 0])
        fixed: list[Array] = [part.vertices for link in hand.links if link.joint < 0 for part in link.parts]
        body = np.vstack(fixed or [roots])
        approach = _snapped(_middle(paths[:, : paths.shape[1] // 2]) - _middle(body))
        flat = paths - (paths @ approach)[..., None] * approach
        strokes = trimesh.util.unitize(flat[:, -1] - flat[:, 0])
        closing = _snapped(np.linalg.svd(strokes)[2][0])
        closing = trimesh.util.unitize(closing - (closing @ approach) * approach)
        # The point nearest to every tip's line of travel, and where those are parallel, the middle of them.
        across = np.eye(3) - strokes[:, :, None] * strokes[:, None]
        origin = np.linalg.solve(
            across.sum(axis=0) + 0.05 * np.eye(3),
            np.einsum("tij,tj->i", across, flat[:, 0]) + 0.05 * _middle(flat),
        )
        reach = max(
            (trimesh.transform_points(part.vertices, frames[link.joint]) @ approach).max()
            for angle in np.linspace(0, hand.closed_angle, 9)
            for frames in [hand.frames(np.full(len(hand.joints), angle))]
            for link in hand.links
            for part in link.parts
        )
        turn = Rotation.from_matrix(np.column_stack([closing, np.cross(approach, closing), approach]))
        depths = float((roots @ approach).min()), float(reach)
        twins = [geometry.IDENTITY]
        gaps = np.abs(paths[:, None] - (paths - 2 * (flat - origin))).max(axis=(2, 3))
        if len(hand.measured) == 1 and gaps.min(axis=1).max() < 0.001:
            twins.append(np.array([*2 * origin, *approach, 0]))
        wrist = origin + (body @ approach).min() * approach
        return cls(geometry.join(origin, turn.as_quat()), depths, wrist, np.array(twins))


def fingertip_paths(hand: Hand, steps: int = 21) -> Array:
    """The middle of each finger's or jaw's last link, from open to closed: [tips, steps, 3]."""
    frames = np.array(
        [hand.frames(np.full(len(hand.joints), angle)) for angle in np.linspace(0, hand.closed_angle, steps)]
    )
    solid = {link.joint for link in hand.links if link.joint >= 0}
    tips = sorted(solid - {inner for joint in solid for inner in hand.path(joint)[:-1]})
    middles = [
        _middle(np.vstack([part.bounds for link in hand.links if link.joint == tip for part in link.parts]))
        for tip in tips
    ]
    return np.array([frames[:, tip, :3] @ [*middle, 1] for tip, middle in zip(tips, middles, strict=True)])


def draw_candidates(
    axes: GripAxes, obj: GraspObject, table: Array, count: int, rng: np.random.Generator
) -> Array:
    """Object-in-palm poses [count, 7] with a level closing direction. `table` [7] is in the object's frame.

    Half aim at the vertical through the centre of mass, and half at points between it and the surface.
    """
    mesh, into_table = obj.mesh, geometry.invert(table)
    surface = geometry.transform(into_table, trimesh.sample.sample_surface(mesh, count, seed=0)[0])
    aims = surface * (rng.uniform(size=(count, 1)) * rng.integers(2, size=(count, 1))) ** [1, 1, 0]
    tilts = np.radians(rng.choice(list(_TILTS), count, p=list(_TILTS.values())))
    headings, rolls = rng.uniform(-np.pi, np.pi, count), np.pi * rng.integers(2, size=count)
    turns = Rotation.from_euler("ZXZ", np.column_stack([headings, np.pi - tilts, rolls])).as_quat()
    root, reach = axes.depths
    depths = reach - (reach - root) * rng.uniform(-0.1, 0.7, count)
    grips = geometry.join(aims - geometry.rotate(turns, depths[:, None] * [0, 0, 1]), turns)
    return geometry.compose(axes.frame, geometry.relative(grips, into_table))


def from_above(axes: GripAxes, obj: GraspObject, table: Array, rng: np.random.Generator) -> Array:
    """Object-in-palm poses [N, 7] from straight above, at every heading: deep ones at the centre first.

    Higher ones follow, where the part's shape may differ, and then the same to either side.
    """
    into_table = geometry.invert(table)
    points = geometry.transform(into_table, obj.mesh.convex_hull.vertices)
    headings = np.radians(np.arange(0, 360 // len(axes.twins), _HEADING_STEP))
    turns = Rotation.from_euler("ZX", np.column_stack([headings, np.full(len(headings), np.pi)])).as_quat()
    level = geometry.to_matrix(turns)[..., :2]  # the closing direction, and the one across it
    spans = np.einsum("pi,hij->hjp", points, level)
    lows, highs, top = spans.min(axis=2), spans.max(axis=2), points[:, 2].max()
    root, reach = axes.depths
    found = []
    for tip, side in _AIMS:
        # The fingers' roots stay above the part.
        height = max(tip * top, top - _DEEPEST * (reach - root))
        across = side * (highs[:, 1] if side > 0 else -lows[:, 1])
        aims = np.einsum("hij,hj->hi", level, np.column_stack([(lows + highs)[:, 0] / 2, across]))
        found.append(
            geometry.join(aims + np.array([0, 0, height + reach]), turns)[rng.permutation(len(turns))]
        )
    return geometry.compose(axes.frame, geometry.relative(np.concatenate(found), into_table))


def _middle(points: Array) -> Array:
    rows = points.reshape(-1, 3)
    return (rows.min(axis=0) + rows.max(axis=0)) / 2


def _snapped(direction: Array) -> Array:
    """A unit vector: the palm's nearest axis if that is close, as hands are drawn square to their frames."""
    unit = trimesh.util.unitize(direction)
    return np.sign(unit) * (np.abs(unit) > _SNAP) if np.abs(unit).max() > _SNAP else unit
