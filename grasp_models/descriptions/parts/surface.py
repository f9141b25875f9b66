"""A mesh's surface as points to move, and a measure of how far from it they land."""

import numpy as np
import trimesh
from scipy.spatial import KDTree

from grasp_models.geometry import Array

# How far a turn may move the surface off itself, as a share of the part's radius. A turn that is found must
# be as good as a CAD file's facets. One that is declared need only be as good as a scan.
FOUND, DECLARED = 0.005, 0.03
_SAMPLES, _NEIGHBOURS = 30_000, (2, 16, 256)
_POINTS = 4000


class Surface:
    """In the mesh's frame, in metres."""

    def __init__(self, mesh: trimesh.Trimesh) -> None:
        self.mesh, self.centre = mesh, np.array(mesh.centroid)
        self.radius = float(np.linalg.norm(mesh.vertices - self.centre, axis=1).max())
        rng = np.random.default_rng(0)
        self.samples, self.sample_faces = trimesh.sample.sample_surface(mesh, _SAMPLES, seed=0)
        real = np.flatnonzero(mesh.nondegenerate_faces(height=1e-9))
        self._triangles = np.array(mesh.triangles)
        self._tree = KDTree(np.vstack([self.samples, mesh.triangles_center[real]]))
        self._faces = np.r_[self.sample_faces, real]
        # Vertices crowd where there is detail, so they catch a small hole that even samples would miss.
        vertices = rng.permutation(mesh.vertices[mesh.referenced_vertices])[: _POINTS // 2]
        self.points = rng.permutation(np.vstack([vertices, self.samples[: _POINTS // 2]]))

    def principal_axes(self) -> Array:
        """Rows [3, 3]: of the surface's second moments about its centre."""
        corners, areas = self._triangles - self.centre, self.mesh.area_faces
        points = np.concatenate([corners, corners.sum(axis=1, keepdims=True)], axis=1)
        return np.linalg.eigh(np.einsum("t,tki,tkj->ij", areas, points, points))[1].T

    def gaps(self, points: Array, enough: float) -> Array:
        """For each set of points [M, K, 3], how far the furthest lies from the surface.

        The search for a point's nearest triangle ends once that is within `enough`.
        """
        gaps = self.distances(points, _NEIGHBOURS[0])
        worst = self.distances(points[np.arange(len(points)), gaps.argmax(axis=1)], _NEIGHBOURS[-1])
        for neighbours in _NEIGHBOURS[1:]:
            doubted = (gaps > enough) & (worst <= enough)[:, None]
            gaps[doubted] = self.distances(points[doubted], neighbours)
        return np.where(worst > enough, worst, gaps.max(axis=1))

    def holds(self, points: Array, within: float) -> bool:
        """Whether all of points [K, 3] lie that near the surface."""
        return bool(self.gaps(points[None], within)[0] <= within)

    def distances(self, points: Array, neighbours: int = _NEIGHBOURS[1]) -> Array:
        """From points [..., 3] to the nearest of the triangles that their nearest samples lie on."""
        flat = points.reshape(-1, 3)
        faces = np.sort(self._faces[self._tree.query(flat, neighbours)[1]], axis=1)
        rows, columns = np.nonzero(np.diff(faces, axis=1, prepend=-1))
        triangles = self._triangles[faces[rows, columns]] - flat[rows, None]
        # In millimetres, as trimesh's tolerances are absolute.
        nearest = trimesh.triangles.closest_point(1000 * triangles, np.zeros((len(rows), 3))) / 1000
        distances = np.full(faces.shape, np.inf)
        distances[rows, columns] = np.linalg.norm(nearest, axis=1)
        return distances.min(axis=1).reshape(points.shape[:-1])
