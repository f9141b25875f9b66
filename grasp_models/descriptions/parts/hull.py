"""The corners of a part that can touch a plane."""

import numpy as np
import trimesh

from grasp_models.geometry import Array

_MOST = 1200
_DIRECTIONS = 5  # subdivisions of a sphere, which leave 2° between neighbours


def hull_corners(mesh: trimesh.Trimesh) -> Array:
    """[V, 3] of the convex hull, to a micrometre. Of a finer hull, those that most often touch first."""
    points = np.asarray(mesh.convex_hull.vertices)
    if len(points) > _MOST:
        directions = np.array_split(trimesh.creation.icosphere(_DIRECTIONS).vertices, 1 + len(points) // 500)
        counts = np.bincount(np.concatenate([(each @ points.T).argmax(axis=1) for each in directions]))
        points = points[np.argsort(-counts, kind="stable")[:_MOST]]
    return points.round(6)
