"""The turns that leave a mesh unchanged, found by trying them on its surface.

Every such turn keeps the surface's centroid. A round or toothed part has a main axis, which gives them all.
For the rest, the candidates are steps about the surface's principal axes, and the turns that take two far
corners of the convex hull onto two like ones.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from grasp_models import geometry
from grasp_models.descriptions.parts.main_axis import LEAST_FOLD, MainAxis
from grasp_models.descriptions.parts.objects import GraspObject
from grasp_models.descriptions.parts.surface import DECLARED, FOUND, Surface
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.symmetry import ROUND_STEPS, round_axes, turns_about

_LEAST_APART = 0.95 * 2 * np.pi / ROUND_STEPS  # rad between the turns that are kept
_SAME = 0.005  # rad between a declared turn and the one that was found for it
_FIRST_POINTS = 8  # that a turn is tried on before all: most turns fail on them
_MOST_TURNS = 3 * ROUND_STEPS  # only a ball has more
_MOST_CORNERS = 200


def find_symmetries(obj: GraspObject, declared: Sequence[Sequence[float]] = ()) -> list[list[float]]:
    """Poses [7] in the object's frame that leave its surface unchanged, the identity left out.

    They are the `declared` ones, which must be true, and all others that also keep its centre of mass. A
    toothed part gets a turn for each tooth, up to `MAX_FOLD`, and a round one `ROUND_STEPS` about its axis.
    """
    surface, known = Surface(obj.mesh), np.array([geometry.IDENTITY, *declared])
    _check_declared(obj.name, surface, known[1:])
    turns = _main_axis_turns(surface, surface.principal_axes(), obj.centre, known)
    if turns is None:
        turns = _tried_turns(surface, obj.centre, known)
        # Equal moments about all axes hide a main axis, but then the least turn shows it.
        rotvecs = geometry.to_rotvec(turns[1:, 3:])
        angles = np.linalg.norm(rotvecs, axis=1)
        if angles.min(initial=np.pi) < 2 * np.pi / LEAST_FOLD + _SAME and len(turns) < _MOST_TURNS:
            again = _main_axis_turns(surface, rotvecs[[angles.argmin()]] / angles.min(), obj.centre, known)
            turns = turns if again is None else again
    return (np.round(turns[1:], 9) + 0.0).tolist()


def is_toothed(obj: GraspObject, symmetries: Sequence[Sequence[float]]) -> bool:
    """Whether `symmetries` are spaced like those of a round part only because it has `ROUND_STEPS` teeth."""
    axes = round_axes(symmetries)
    if len(axes) != 1:
        return False
    surface, (point, direction) = Surface(obj.mesh), axes[0]
    axis = MainAxis(surface, direction)
    if axis.fold > 1:
        return axis.fold == ROUND_STEPS and not axis.is_round
    # A scan is too rough for that. It has teeth if half a step fits much worse than a whole one.
    turns = turns_about(point, np.outer([1, 2], direction) * np.pi / ROUND_STEPS)
    half, whole = surface.distances(geometry.transform(turns[:, None], surface.points)).mean(axis=1)
    return bool(half > 2 * whole)


def _check_declared(name: str, surface: Surface, declared: Array) -> None:
    within = DECLARED * surface.radius
    for pose in declared:
        if (gap := surface.gaps(geometry.transform(pose, surface.points)[None], within)[0]) > within:
            turn = geometry.to_rotvec(pose[3:])
            raise ConfigError(
                f"{name} lacks the declared symmetry: a turn of {np.degrees(np.linalg.norm(turn)):.0f}° "
                f"about {(turn / np.linalg.norm(turn)).round(3).tolist()} moves its surface by "
                f"{1000 * gap:.1f} mm. Leave --symmetry out, and the true ones are found"
            )


def _main_axis_turns(surface: Surface, directions: Array, keeping: Array, known: Array) -> Array | None:
    """All turns, if just one of `directions` is a main axis, and its turns include the `known` ones."""
    axes = [axis for direction in directions if (axis := MainAxis(surface, direction)).fold > 1]
    if len(axes) != 1:
        return None
    off_axis = np.linalg.norm(np.cross(keeping - surface.centre, axes[0].direction))
    if 2 * off_axis > FOUND * surface.radius:
        return None
    turns = axes[0].turns(keeping)
    return turns if geometry.distance(known[:, None], turns)[1].min(axis=1).max() < _SAME else None


def _tried_turns(surface: Surface, keeping: Array, known: Array) -> Array:
    """The `known` poses, and the candidates that keep the surface and the point `keeping`."""
    kept, within = list(known), FOUND * surface.radius
    candidates = Rotation.concatenate([*_axis_steps(surface), _corner_matches(surface)])
    poses = turns_about(surface.centre, candidates.as_rotvec())
    poses = poses[np.linalg.norm(geometry.transform(poses, keeping) - keeping, axis=1) <= within]
    gaps = surface.gaps(geometry.transform(poses[:, None], surface.points[:_FIRST_POINTS]), within)
    for pose in poses[gaps <= within]:
        is_new = geometry.distance(np.array(kept), pose)[1].min() > _LEAST_APART
        if (
            is_new
            and len(kept) < _MOST_TURNS
            and surface.holds(geometry.transform(pose, surface.points), within)
        ):
            kept.append(pose)
    return np.array(kept)


def _axis_steps(surface: Surface) -> list[Rotation]:
    axes, angles = surface.principal_axes(), np.linspace(0, 2 * np.pi, ROUND_STEPS, endpoint=False)[:, None]
    steps = [Rotation.from_rotvec(angles * axis) for axis in axes]
    return [*steps, *(each * Rotation.from_rotvec(np.pi * axes[i - 1]) for i, each in enumerate(steps))]


def _corner_matches(surface: Surface) -> Rotation:
    corners, tolerance = surface.mesh.convex_hull.vertices - surface.centre, FOUND * surface.radius
    reach = np.linalg.norm(corners, axis=1)
    first = corners[reach.argmax()]
    second = corners[np.linalg.norm(np.cross(corners, first), axis=1).argmax()]
    likes = []
    for corner in (first, second):
        gaps = np.abs(reach - np.linalg.norm(corner))
        likes.append(corners[np.argsort(gaps)[: min(_MOST_CORNERS, np.count_nonzero(gaps < tolerance))]])
    gaps = np.abs(np.linalg.norm(likes[0][:, None] - likes[1], axis=2) - np.linalg.norm(first - second))
    i, j = np.nonzero(gaps < tolerance)
    best = np.argsort(gaps[i, j], kind="stable")[: 10 * _MOST_CORNERS]
    return Rotation.from_matrix(_triads(likes[0][i[best]], likes[1][j[best]]) @ _triads(first, second).T)


def _triads(first: Array, second: Array) -> Array:
    """Rotation matrices whose x is along `first`, and whose xy plane holds `second`."""
    normal = np.cross(first, second)
    columns = np.stack([first, np.cross(normal, first), normal], axis=-1)
    return columns / np.linalg.norm(columns, axis=-2, keepdims=True)
