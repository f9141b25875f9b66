"""A link's collision shapes, and the convex pieces that are simulated in their place."""

from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import trimesh
from scipy.spatial import ConvexHull

from grasp_models.descriptions.cutting import MAX_PIECES, TOLERANCE
from grasp_models.descriptions.decomposition import convex_pieces
from grasp_models.descriptions.formats.parts import Part
from grasp_models.descriptions.meshes import CAD_FORMATS, bodies_of_file, fitting_in_memory, read_meshes
from grasp_models.geometry import Array

_SMALLEST = 1e-3  # m: a CAD file that ends up smaller was scaled to metres twice
_SAMPLES = 4000
# Makers decimate their hulls, which dents them. Such a mesh still counts as convex.
_DEEPEST_DENT, _DENTED = 7e-4, 0.01  # m, and the share of its area


class Solid(NamedTuple):
    """In metres."""

    vertices: Array  # [V, 3] in its own frame
    faces: np.ndarray | None = None  # [F, 3]; None where it is the hull of its vertices
    frame: Array = np.eye(4)  # its own, in that of its link or joint

    @property
    def points(self) -> Array:
        """Its vertices [V, 3] in the frame of its link or joint."""
        return trimesh.transform_points(self.vertices, self.frame)

    def placed(self, frame: Array) -> "Solid":
        return self._replace(frame=frame @ self.frame)

    def pieces(self, ways: Array) -> list[trimesh.Trimesh]:
        """Convex ones, which are exact on the side that faces any of the unit directions [W, 3]."""
        if self.faces is None:
            return [convex_hull(self.points)]
        mesh = trimesh.Trimesh(self.vertices, self.faces, process=False)
        pieces = convex_pieces(mesh, np.round(ways @ self.frame[:3, :3], 2) + 0.0)
        return [convex_hull(trimesh.transform_points(points, self.frame)) for points in pieces]


def read_solids(path: Path, scale: Array) -> list[Solid]:
    """The bodies of a mesh file, times a scale [1] or [3]. Faults of the scale raise `ValueError`."""
    with fitting_in_memory(path):
        matrix = np.diag([*np.broadcast_to(scale, 3), 1])
        parts = [Part(each.vertices, each.faces).placed(matrix) for each in read_meshes(path)]
        meshes = [trimesh.Trimesh(*part, process=False) for part in parts]
        is_cad = path.suffix.lower() in CAD_FORMATS
        if (
            is_cad
            and abs(scale).max() < 1
            and np.ptp(np.vstack([m.bounds for m in meshes]), axis=0).max() < _SMALLEST
        ):
            raise ValueError(f"{path.name} states its unit, so leave out the scale")
        closed, rest = bodies_of_file(path, meshes)
        if not closed or len(rest.faces):
            if all(map(_is_convex, meshes)):  # hulls whose faces were written carelessly
                return [Solid(np.array(mesh.vertices)) for mesh in meshes]
            closed = [*closed, rest]
        if len(closed) > max(MAX_PIECES, len(meshes)):  # screws and the like
            closed = [cast(trimesh.Trimesh, trimesh.util.concatenate(closed))]
        return [Solid(np.array(m.vertices), None if _is_convex(m) else np.array(m.faces)) for m in closed]


def convex_hull(points: Array) -> trimesh.Trimesh:
    hull = _hull(points)
    a, b, c = hull.points[hull.simplices].transpose(1, 0, 2)
    inward = np.einsum("fi,fi->f", np.cross(b - a, c - a), hull.equations[:, :3]) < 0
    faces = np.where(inward[:, None], hull.simplices[:, ::-1], hull.simplices)
    return trimesh.Trimesh(hull.points[hull.vertices], np.searchsorted(hull.vertices, faces), process=False)


def _hull(points: Array) -> ConvexHull:
    """A flat shape gets a micron of thickness, without which it has no hull."""
    if np.linalg.matrix_rank(points - points[0], tol=1e-7) < 3:
        points = (points[:, None] + 1e-6 * np.eye(4, 3)).reshape(-1, 3)
    return ConvexHull(points)


def _is_convex(mesh: trimesh.Trimesh) -> bool:
    if not mesh.area > 0:
        return True
    facets = _hull(np.array(mesh.vertices)).equations
    chunks = np.array_split(trimesh.sample.sample_surface(mesh, _SAMPLES, seed=0)[0], 40)
    dents = np.concatenate([-(chunk @ facets[:, :3].T + facets[:, 3]).max(axis=1) for chunk in chunks])
    return bool(dents.max() < _DEEPEST_DENT and np.mean(dents > 2 * TOLERANCE) < _DENTED)
