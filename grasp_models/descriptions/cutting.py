"""Cut a solid by planes until each piece is nearly its own convex hull.

A piece's error is how far its hull stands out from the true surface, along the surface's normal: that is how
much too early a finger would touch. The worst piece is cut next, by the best of a few planes. Hulls are taken
of the mesh's own vertices, so convex surfaces stay exact, and the planes of its own faces are tried, so a
machined step is cut exactly. The mesh need not be watertight.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import trimesh
from scipy.spatial import ConvexHull, QhullError

from grasp_models.descriptions.relevance import relevance
from grasp_models.geometry import Array

TOLERANCE = 1e-4  # m: a piece that is nowhere worse than this stays whole
MAX_PIECES = 40
_FLAT = 0.1  # of a hollow's samples: as many on one plane are a face, and not a facet
_FACES = 6000  # a finer mesh is decimated first
_SAMPLES = 8000
_JUDGED = 400  # samples, and hull vertices, by which a cut is judged


@dataclass(frozen=True, eq=False)
class _Piece:
    triangles: Array  # [T, 3, 3] the surface inside the cell
    samples: Array  # [S, 7] points on it, evenly spread, their normals, and what their errors count
    walls: Array  # [W, 4] the cell is where normal · point + offset <= 0
    depths: Array  # [S] under the hull

    @property
    def error(self) -> float:
        """The root lets a shallow, wide error count beside a deep pocket, which fingers seldom reach."""
        return float(np.sqrt(np.maximum(self.depths - TOLERANCE, 0)).sum())

    @property
    def middle(self) -> Array:
        """Of its error [3]."""
        weights = np.sqrt(np.maximum(self.depths - TOLERANCE, 0))
        return weights @ self.samples[:, :3] / weights.sum()


def cut_up(mesh: trimesh.Trimesh, ways: Array | None = None) -> list[Array]:
    """The vertices [V, 3] of each convex piece. A hand's link has the directions [W, 3] in which it grips."""
    if len(mesh.faces) > _FACES:
        mesh = mesh.simplify_quadric_decimation(face_count=_FACES)
    points, faces = trimesh.sample.sample_surface(mesh, _SAMPLES, seed=0)
    outward = -1 if np.sum((points - points.mean(axis=0)) * mesh.face_normals[faces]) < 0 else 1
    triangles = np.array(mesh.triangles)[:, ::outward]
    samples = np.hstack([points, outward * mesh.face_normals[faces]])
    weights = np.ones(len(samples)) if ways is None else relevance(triangles, samples, faces, ways)
    samples = np.column_stack([samples, weights])
    pieces = [_piece(triangles, samples, np.empty((0, 4)))]
    for _ in range(MAX_PIECES - 1):
        if not (worst := max(pieces, key=lambda piece: piece.error)).error > 0:
            break
        pieces.remove(worst)
        if ways is None:
            plane = _best_plane(worst, _planes_of_part(worst), worst.samples[:_JUDGED])
        else:
            plane = _best_plane(
                worst, _planes_of_link(worst), worst.samples[worst.depths > TOLERANCE][:_JUDGED]
            )
        pieces += _halves(worst, plane)
    hulls = [
        _hull(np.vstack([piece.triangles.reshape(-1, 3), _inner_corners(piece, triangles)]))
        for piece in pieces
    ]
    return [hull.points[hull.vertices] for hull in hulls]


def _piece(triangles: Array, samples: Array, walls: Array) -> _Piece:
    return _Piece(triangles, samples, walls, _depths(np.unique(triangles.reshape(-1, 3), axis=0), samples))


def _halves(piece: _Piece, plane: Array) -> list[_Piece]:
    halves = []
    for wall in (plane, -plane):
        corners = piece.triangles.reshape(-1, 3)
        faces = np.arange(len(corners)).reshape(-1, 3)
        vertices, faces, _ = trimesh.intersections.slice_faces_plane(
            corners, faces, -wall[:3], -wall[3] * wall[:3]
        )
        if len(faces):
            inside = piece.samples[_behind(piece.samples, wall)]
            halves.append(_piece(vertices[faces], inside, np.vstack([piece.walls, wall])))
    return halves


def _behind(samples: Array, wall: Array) -> np.ndarray:
    """A sample in the wall belongs to the side that its solid is on."""
    return (samples[:, :3] - 1e-7 * samples[:, 3:6]) @ wall[:3] + wall[3] <= 0


def _planes_of_part(piece: _Piece) -> list[Array]:
    """The tangent planes of deep samples, and planes across the piece's axes."""
    samples, depths = piece.samples[:_JUDGED], piece.depths[:_JUDGED]
    deep = samples[
        np.argsort(-depths)[np.linspace(0, np.count_nonzero(depths > TOLERANCE) * 0.8, 4).astype(int)]
    ]
    deepest, spread = piece.samples[piece.depths.argmax(), :3], samples[:, :3] - samples[:, :3].mean(axis=0)
    axes = np.vstack([np.eye(3), np.linalg.eigh(spread.T @ spread)[1].T])
    planes = [np.append(sample[3:6], -sample[3:6] @ sample[:3]) for sample in deep]
    return planes + [np.append(axis, -axis @ point) for axis in axes for point in (deepest, piece.middle)]


def _planes_of_link(piece: _Piece) -> list[Array]:
    """The planes of a hollow's wide flat faces, and one that halves it where it bends most.

    Other planes would slice a hollow into thin layers, each of which has a small error and yet bridges it.
    """
    deep = piece.samples[piece.depths > TOLERANCE]
    planes = np.column_stack([deep[:, 3:6], -np.einsum("si,si->s", deep[:, :3], deep[:, 3:6])])
    _, firsts, counts = np.unique(
        np.round(planes * [1, 1, 1, 100], 3), axis=0, return_index=True, return_counts=True
    )
    axis = np.linalg.eigh(np.cov(deep[:, 3:6].T, bias=True))[1][:, -1]
    return [*planes[firsts[counts >= _FLAT * len(deep)]], np.append(axis, -axis @ piece.middle)]


def _best_plane(piece: _Piece, planes: list[Array], samples: Array) -> Array:
    """The one that leaves the least error at `samples`."""
    edges = np.stack([piece.triangles, np.roll(piece.triangles, 1, axis=1)], axis=2).reshape(-1, 2, 3)
    corners = np.unique(edges[:, 0], axis=0)

    def cost(plane: Array) -> float:
        heights = edges @ plane[:3] + plane[3]
        if heights.min() > -TOLERANCE or heights.max() < TOLERANCE:
            return np.inf
        crossing = (heights[:, 0] > 1e-8) & (heights[:, 1] < -1e-8)
        (above, below), ends = heights[crossing].T, edges[crossing]
        seam = ends[:, 0] + (above / (above - below))[:, None] * (ends[:, 1] - ends[:, 0])
        total = 0.0
        for wall in (plane, -plane):
            own = samples[_behind(samples, wall)]
            points = np.vstack(
                [_thinned(corners[corners @ wall[:3] + wall[3] < -1e-8]), _thinned(seam), own[:, :3]]
            )
            total += np.sqrt(_depths(points, own) + TOLERANCE).sum()
        return total

    return min(planes, key=cost)


def _thinned(points: Array) -> Array:
    return points[:: 1 + len(points) // _JUDGED]


def _hull(points: Array) -> ConvexHull:
    """A flat piece gets a little thickness, without which it has no hull."""
    if len(points) < 4 or np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[2] < TOLERANCE:
        points = (points[:, None] + TOLERANCE * (np.eye(4, 3) - 0.25)).reshape(-1, 3)
    try:
        return ConvexHull(points)
    except QhullError:
        return ConvexHull(points, qhull_options="QJ")


def _depths(points: Array, samples: Array) -> Array:
    """How far the ray along each sample's normal runs inside the hull of `points`, times its weight."""
    facets = _hull(points).equations
    gaps = np.maximum(-(samples[:, :3] @ facets[:, :3].T + facets[:, 3]), 0)
    return samples[:, 6] * np.min((gaps + 1e-7) / np.maximum(samples[:, 3:6] @ facets[:, :3].T, 1e-9), axis=1)


def _inner_corners(piece: _Piece, triangles: Array) -> Array:
    """The corners of a piece's cell that lie inside the solid, by their winding numbers."""
    walls = piece.walls[np.array(list(combinations(range(len(piece.walls)), 3)), int).reshape(-1, 3)]
    walls = walls[np.abs(np.linalg.det(walls[..., :3])) > 1e-6]
    corners = np.linalg.solve(walls[..., :3], -walls[..., 3:])[..., 0]
    # A wall may lie in a face of the solid, so each corner is judged from just inside the cell.
    probes = np.linalg.solve(walls[..., :3], -walls[..., 3:] - 1e-6)[..., 0]
    own = (corners @ piece.walls[:, :3].T + piece.walls[:, 3] < 1e-9).all(axis=1)
    return corners[own][np.abs(solid_angles(triangles - probes[own, None, None]).sum(axis=1)) > 2.4 * np.pi]


def solid_angles(triangles: Array) -> Array:
    """The signed solid angle of each of triangles [..., 3, 3], seen from the origin."""
    rays = triangles / np.maximum(np.linalg.norm(triangles, axis=-1, keepdims=True), 1e-30)
    a, b, c = np.moveaxis(rays, -2, 0)
    return 2 * np.arctan2(np.sum(a * np.cross(b, c), axis=-1), 1 + np.sum(a * b + b * c + c * a, axis=-1))
