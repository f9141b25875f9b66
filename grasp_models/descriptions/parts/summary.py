"""All that a built model keeps of its part."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import trimesh

from grasp_models.descriptions.parts.objects import GraspObject
from grasp_models.descriptions.parts.symmetry_search import find_symmetries, is_toothed
from grasp_models.geometry import Array
from grasp_models.metadata import ObjectInfo

_MOST = 1200
_DIRECTIONS = 5  # subdivisions of a sphere, which leave 2° between neighbours


def full_info(obj: GraspObject, mass: float | None, declared: Sequence[Sequence[float]] = ()) -> ObjectInfo:
    """`obj.info` with the mass in kg, the hull, and the symmetries: the `declared` [7] and others."""
    found, hull = find_symmetries(obj, declared), _hull_corners(obj.mesh).tolist()
    return replace(
        obj.info,
        symmetries=found,
        toothed=is_toothed(obj, found),
        mass=mass or 0.0,
        hull=hull,
        centre=obj.centre.tolist(),
    )


def _hull_corners(mesh: trimesh.Trimesh) -> Array:
    """[V, 3] of the convex hull, to a micrometre. Of a finer hull, those that most often touch first."""
    points = np.asarray(mesh.convex_hull.vertices)
    if len(points) > _MOST:
        directions = np.array_split(trimesh.creation.icosphere(_DIRECTIONS).vertices, 1 + len(points) // 500)
        counts = np.bincount(np.concatenate([(each @ points.T).argmax(axis=1) for each in directions]))
        points = points[np.argsort(-counts, kind="stable")[:_MOST]]
    return points.round(6)
