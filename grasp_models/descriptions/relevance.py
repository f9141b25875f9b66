"""How much each spot of a hand's link matters when it is cut into convex pieces.

Every piece costs time in every grasp. The gripping side decides the readings and must be exact. The rest
only has to clear the surroundings, and no part reaches into a screw hole.
"""

import numpy as np
import trimesh
from scipy.spatial.distance import cdist

from grasp_models.geometry import Array

GRIPPING, OTHER = 1.0, 0.1  # multiply the error at a spot
HOLE = 0.007  # m across, at most: an M6 screw's clearance hole
_FACING = 0.2  # the least cosine between a gripping face and the way that it closes
_RING = 8  # rays that tell a hole, which is closed on both sides, from a slot
_CHUNK = 1 << 21  # pairs of a ray and a triangle


def relevance(triangles: Array, samples: Array, faces: np.ndarray, ways: Array) -> Array:
    """For points and outward normals [S, 6] on `faces` [S] of a link that grips in the directions [W, 3]."""
    points, normals = samples[:, :3], samples[:, 3:]
    weights = np.where((normals @ ways.T > _FACING).any(axis=1), GRIPPING, OTHER)
    widths = _ray_lengths(triangles, points, normals)
    narrow = np.flatnonzero(np.isfinite(widths))
    points, normals = points[narrow] + widths[narrow, None] / 2 * normals[narrow], normals[narrow]
    first = np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)])
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    blocked = [
        np.isfinite(
            _ray_lengths(triangles, points, np.cos(angle) * first + np.sin(angle) * np.cross(normals, first))
        )
        for angle in np.linspace(0, 2 * np.pi, _RING, endpoint=False)
    ]
    enclosed = narrow[np.reshape(blocked, (2, _RING // 2, len(narrow))).all(axis=0).any(axis=0)]
    # Whole faces, as the rays escape near a hole's mouth.
    votes = np.bincount(faces[enclosed], minlength=len(triangles))
    weights[2 * votes[faces] >= np.bincount(faces)[faces]] = 0
    return weights


def _ray_lengths(triangles: Array, starts: Array, directions: Array) -> Array:
    """How far each ray runs to the front of a triangle; infinite beyond `HOLE`."""
    normals, real = trimesh.triangles.normals(triangles)
    triangles, lengths = triangles[real], np.full(len(starts), np.inf)
    offsets, middles = np.einsum("ti,ti->t", normals, triangles[:, 0]), triangles.mean(axis=1)
    reaches = HOLE + np.linalg.norm(triangles - middles[:, None], axis=2).max(axis=1)
    for first in range(0, len(starts), size := 1 + _CHUNK // len(triangles)):
        start, direction = starts[first : first + size], directions[first : first + size]
        heights, speeds = start @ normals.T - offsets, -direction @ normals.T
        near = (heights > 1e-6) & (heights < HOLE * speeds) & (cdist(start, middles) < reaches)
        rays, faces = np.nonzero(near)
        runs = heights[rays, faces] / speeds[rays, faces]
        ends = start[rays] + runs[:, None] * direction[rays]
        inside = (trimesh.triangles.points_to_barycentric(triangles[faces], ends) > -1e-9).all(axis=1)
        np.minimum.at(lengths, first + rays[inside], runs[inside])
    return lengths
