"""The turns that leave a mesh unchanged, found by trying them on its surface.

Every such turn keeps the surface's centroid. The candidates are steps about the surface's principal axes,
which find round parts however they were cut into triangles, and the turns that take two far corners of the
convex hull onto two like ones, which find the rest.
"""

from collections.abc import Sequence

import numpy as np
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from grasp_models import geometry
from grasp_models.descriptions.parts.objects import GraspObject
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.symmetry import MAX_SYMMETRIES, ROUND_STEPS

# How far a turn may move the surface off itself, as a share of the part's radius. A turn that is found must
# be as good as a CAD file's facets. One that is declared need only be as good as a scan.
_FOUND, _DECLARED = 0.005, 0.03
_LEAST_APART = 0.95 * 2 * np.pi / ROUND_STEPS  # rad between the turns that are kept
_SAMPLES, _NEIGHBOURS = 30_000, (2, 16, 256)
_STAGES = (8, 4000)  # points that a turn is tried on: most turns fail on the first few
_MOST_CORNERS = 200


def find_symmetries(obj: GraspObject, declared: Sequence[Sequence[float]] = ()) -> list[list[float]]:
    """Poses [7] in the object's frame that leave its surface unchanged, the identity left out.

    They are the `declared` ones, which must be true, and all others that also keep its centre of mass. A
    round part gets `ROUND_STEPS` turns about its axis.
    """
    surface = _Surface(obj.mesh)
    kept = [geometry.IDENTITY, *np.reshape(declared, (-1, 7))]
    for pose in kept[1:]:
        if (gap := surface.gaps(pose[None], _STAGES[1], _DECLARED)[0]) > _DECLARED:
            turn = geometry.to_rotvec(pose[3:])
            raise ConfigError(
                f"{obj.name} lacks the declared symmetry: a turn of {np.degrees(np.linalg.norm(turn)):.0f}° "
                f"about {(turn / np.linalg.norm(turn)).round(3).tolist()} moves its surface by "
                f"{1000 * gap * surface.radius:.1f} mm. Leave --symmetry out, and the true ones are found"
            )
    turns = Rotation.concatenate([*_axis_steps(surface), _corner_matches(surface)]).as_quat()
    poses = geometry.join(surface.centre - geometry.rotate(turns, surface.centre), turns)
    shifts = np.linalg.norm(geometry.transform(poses, obj.centre) - obj.centre, axis=1)
    poses = poses[shifts <= _FOUND * surface.radius]
    for pose in poses[surface.gaps(poses, _STAGES[0], _FOUND) <= _FOUND]:
        is_new = geometry.distance(np.array(kept), pose)[1].min() > _LEAST_APART
        if is_new and len(kept) < MAX_SYMMETRIES and surface.gaps(pose[None], _STAGES[1], _FOUND) <= _FOUND:
            kept.append(pose)
    return (np.round(kept[1:], 9) + 0.0).tolist()


class _Surface:
    def __init__(self, mesh: trimesh.Trimesh) -> None:
        self.mesh, self.centre = mesh, np.array(mesh.centroid)
        self.radius = float(np.linalg.norm(mesh.vertices - self.centre, axis=1).max())
        rng = np.random.default_rng(0)
        samples, faces = trimesh.sample.sample_surface(mesh, _SAMPLES, seed=0)
        real = np.flatnonzero(mesh.nondegenerate_faces(height=1e-9))
        self._tree, self._faces = (
            KDTree(np.vstack([samples, mesh.triangles_center[real]])),
            np.r_[faces, real],
        )
        # Vertices crowd where there is detail, so they catch a small hole that even samples would miss.
        vertices = rng.permutation(mesh.vertices[mesh.referenced_vertices])[: _STAGES[1] // 2]
        self._points = rng.permutation(np.vstack([vertices, samples[: _STAGES[1] // 2]]))

    def gaps(self, poses: Array, count: int, enough: float) -> Array:
        """For each of poses [M, 7], how far it takes any of `count` points from the surface.

        The search for a point's nearest triangle ends once that is within `enough`, as a share of the radius.
        """
        points = geometry.transform(poses[:, None], self._points[:count])
        gaps, limit = self._distances(points, _NEIGHBOURS[0]), enough * self.radius
        worst = self._distances(points[np.arange(len(poses)), gaps.argmax(axis=1)], _NEIGHBOURS[-1])
        for neighbours in _NEIGHBOURS[1:]:
            doubted = (gaps > limit) & (worst <= limit)[:, None]
            gaps[doubted] = self._distances(points[doubted], neighbours)
        return np.where(worst > limit, worst, gaps.max(axis=1)) / self.radius

    def _distances(self, points: Array, neighbours: int) -> Array:
        """From points [..., 3] to the nearest of the triangles that their nearest samples lie on."""
        flat = points.reshape(-1, 3)
        faces = np.sort(self._faces[self._tree.query(flat, neighbours)[1]], axis=1)
        rows, columns = np.nonzero(np.diff(faces, axis=1, prepend=-1))
        triangles = self.mesh.triangles[faces[rows, columns]] - flat[rows, None]
        # In millimetres, as trimesh's tolerances are absolute.
        nearest = trimesh.triangles.closest_point(1000 * triangles, np.zeros((len(rows), 3))) / 1000
        distances = np.full(faces.shape, np.inf)
        distances[rows, columns] = np.linalg.norm(nearest, axis=1)
        return distances.min(axis=1).reshape(points.shape[:-1])


def _axis_steps(surface: _Surface) -> list[Rotation]:
    corners, areas = surface.mesh.triangles - surface.centre, surface.mesh.area_faces
    points = np.concatenate([corners, corners.sum(axis=1, keepdims=True)], axis=1)
    axes = np.linalg.eigh(np.einsum("t,tki,tkj->ij", areas, points, points))[1].T
    angles = np.linspace(0, 2 * np.pi, ROUND_STEPS, endpoint=False)[:, None]
    steps = [Rotation.from_rotvec(angles * axis) for axis in axes]
    return [*steps, *(each * Rotation.from_rotvec(np.pi * axes[i - 1]) for i, each in enumerate(steps))]


def _corner_matches(surface: _Surface) -> Rotation:
    corners, tolerance = surface.mesh.convex_hull.vertices - surface.centre, _FOUND * surface.radius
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
