"""What a part's bodies add up to: each volume once, and all in one piece."""

import numpy as np
import trimesh
from manifold3d import Error, Manifold, Mesh64, OpType
from scipy.spatial import KDTree

from grasp_models.descriptions.bodies import Bodies, groups_of

_PLAY = 1e-3  # m: bodies that are nearer are one assembly
_SPECK = 0.01  # of the largest piece's area: a smaller one is debris, and no object


def material(bodies: Bodies) -> trimesh.Trimesh:
    """One surface, in which bodies that overlap are united."""
    closed = bodies.closed
    if len(closed) > 1:
        solids = [_solid(body) for body in closed]
        if all(solid.status() == Error.NoError for solid in solids):
            mesh = _united(solids, np.array([body.volume for body in closed])).to_mesh64()
            closed = [trimesh.Trimesh(mesh.vert_properties[:, :3], mesh.tri_verts, process=False)]
    meshes = [*closed, bodies.rest] if len(bodies.rest.faces) else closed
    vertices, faces = trimesh.util.append_faces([m.vertices for m in meshes], [m.faces for m in meshes])
    return trimesh.Trimesh(vertices, faces, process=False)


def separate_objects(mesh: trimesh.Trimesh) -> int:
    """How many pieces lie clear of each other. One that lies within another's hull is part of it."""
    labels = groups_of(len(mesh.vertices), mesh.edges)
    if not labels.any():
        return 1
    areas = np.bincount(labels[mesh.faces[:, 0]], mesh.area_faces, labels.max() + 1)
    pieces = np.split(mesh.vertices[np.argsort(labels)], np.cumsum(np.bincount(labels))[:-1])
    bounds = np.array([[piece.min(axis=0), piece.max(axis=0)] for piece in pieces])
    reach = np.linalg.norm(np.ptp(bounds, axis=1), axis=1) + _PLAY
    middles, hulls = bounds.mean(axis=1), dict[int, Manifold]()
    tree, groups = KDTree(middles), np.arange(len(pieces))

    def hull(index: int) -> Manifold:
        if index not in hulls:  # thickened, as a flat piece has none
            hulls[index] = Manifold.hull_points((pieces[index][:, None] + 1e-6 * np.eye(4, 3)).reshape(-1, 3))
        return hulls[index]

    for one in np.argsort(-reach):  # each pair is met from its larger piece
        near = np.array(tree.query_ball_point(middles[one], reach[one]))
        gaps = np.maximum(bounds[near, 0] - bounds[one, 1], bounds[one, 0] - bounds[near, 1]).max(axis=1)
        for other in near[(gaps < _PLAY) & (groups[near] != groups[one])]:
            if groups[other] != groups[one] and hull(one).min_gap(hull(other), 2 * _PLAY) < _PLAY:
                groups[groups == groups[other]] = groups[one]
    return int(np.count_nonzero(np.bincount(groups, areas) >= _SPECK * np.bincount(groups, areas).max()))


def _solid(body: trimesh.Trimesh) -> Manifold:
    faces = body.faces if body.volume > 0 else body.faces[:, ::-1]
    return Manifold(Mesh64(np.array(body.vertices, order="C"), np.array(faces, np.uint64, order="C")))


def _united(solids: list[Manifold], volumes: np.ndarray) -> Manifold:
    """A body that is wound against one that holds it is a cavity in that one. All others are material."""
    order = np.argsort(-np.abs(volumes), kind="stable")
    kept: dict[int, Manifold] = {}
    for index in order:
        opposed = (outer for outer in reversed(kept) if volumes[outer] * volumes[index] < 0)
        holders = (o for o in opposed if (solids[index] - kept[o]).volume() < 1e-6 * abs(volumes[index]))
        if (holder := next(holders, None)) is None:
            kept[index] = solids[index]
        else:
            kept[holder] -= solids[index]
    return Manifold.batch_boolean(list(kept.values()), OpType.Add)
