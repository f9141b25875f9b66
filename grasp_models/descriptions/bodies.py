"""The closed bodies among a file's triangles, each wound one way."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import trimesh
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from grasp_models.geometry import Array

_THINNEST = 1e-5  # m, volume over area: a thinner body is a sheet with two sides


class Bodies(NamedTuple):
    closed: list[trimesh.Trimesh]  # wound as most of their faces were, so a cavity's volume is negative
    rest: trimesh.Trimesh  # open surfaces; it may have no face


def split_bodies(parts: Sequence[trimesh.Trimesh]) -> Bodies:
    """Of the parts of one file, in metres.

    Bodies that touch share corners, so corners are joined no further than it takes to close a body: first as
    the file numbers them, then by place within a part, then across parts, and last without repeated faces.
    """
    vertices, faces = trimesh.util.append_faces([p.vertices for p in parts], [p.faces for p in parts])
    owners = np.repeat(np.arange(len(parts)), [len(part.vertices) for part in parts])
    places = trimesh.grouping.unique_rows(vertices)[1]
    faces = faces[(places[faces] != np.roll(places[faces], 1, axis=1)).all(axis=1)]
    in_part = np.unique(owners * len(vertices) + places, return_inverse=True)[1]
    closed = []
    for step, names in enumerate([np.arange(len(vertices)), in_part, places, places]):
        faces = _without_repeats(faces, places) if step == 3 else faces
        if not len(faces):
            break
        triangles = vertices[faces] - vertices.mean(axis=0)
        areas = trimesh.triangles.area(triangles)
        shells, flipped = _shells(names[faces], areas)
        faces = np.where(flipped[:, None], faces[:, ::-1], faces)
        volumes = np.bincount(shells, np.linalg.det(triangles) / 6 * (1 - 2 * flipped))
        done = (_closes(names[faces], shells) & (abs(volumes) > _THINNEST * np.bincount(shells, areas)))[
            shells
        ]
        order = np.argsort(shells[done], kind="stable")
        groups = np.split(faces[done][order], np.flatnonzero(np.diff(shells[done][order])) + 1)
        closed += [_welded(vertices, group) for group in groups if len(group)]
        faces = faces[~done]
    return Bodies(closed, _welded(vertices, faces))


def is_sheet(mesh: trimesh.Trimesh) -> bool:
    """Whether a surface is too open or too flat to stand for a solid. A scan with holes is neither."""
    opening = np.linalg.norm(mesh.triangles_cross.sum(axis=0)) / 2
    volume = np.linalg.det(mesh.triangles - mesh.centroid).sum() / 6
    return bool(opening > 0.4 * mesh.area or abs(volume) < _THINNEST * mesh.area)


def groups_of(count: int, pairs: np.ndarray) -> np.ndarray:
    """A label for each of `count` things, equal for those that pairs [P, 2] connect."""
    graph = coo_matrix((np.ones(len(pairs), bool), tuple(pairs.T)), (count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def _shells(faces: np.ndarray, areas: Array) -> tuple[np.ndarray, np.ndarray]:
    """For each face: its shell, and whether it is wound against the greater part of that shell.

    Each face has a front and a back. Across an edge of just two faces, the sides that continue each other are
    joined. A shell that can be wound then falls into two sheets, and the one with more fronts is its outside.
    """
    count, (keys, forward) = len(faces), _edges(faces)
    pairs = np.reshape(trimesh.grouping.group_rows(keys, require_count=2), (-1, 2))
    one, other = (pairs // 3).T
    against = forward[pairs[:, 0]] == forward[pairs[:, 1]]
    joined = np.column_stack(
        [np.r_[one, one + count], np.r_[other + count * against, other + count * ~against]]
    )
    front, back = groups_of(2 * count, joined).reshape(2, count)
    weights = np.bincount(front, areas, 2 * count)
    flipped = (weights[back] > weights[front]) | ((weights[back] == weights[front]) & (back < front))
    return np.unique(np.minimum(front, back), return_inverse=True)[1], flipped


def _closes(faces: np.ndarray, shells: np.ndarray) -> np.ndarray:
    """For each shell, whether its faces run along each edge as often one way as the other."""
    (keys, forward), owners = _edges(faces), np.repeat(shells, 3)
    edges = np.unique(keys, return_inverse=True)[1]
    uses = np.unique(owners * len(keys) + edges, return_inverse=True)[1]
    return np.bincount(owners, np.bincount(uses, 2.0 * forward - 1)[uses] != 0) == 0


def _edges(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each side of each face: a number that names its edge, and which way it runs along it."""
    starts, ends = faces.astype(np.int64).ravel(), np.roll(faces, -1, axis=1).ravel()
    return np.minimum(starts, ends) * (starts.max() + 1) + np.maximum(starts, ends), starts < ends


def _without_repeats(faces: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A face's reverse is no repeat: two bodies meet there."""
    corners = places[faces]
    rolled = np.take_along_axis(corners, (corners.argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1)
    return faces[np.sort(np.unique(rolled, axis=0, return_index=True)[1])]


def _welded(vertices: Array, faces: np.ndarray) -> trimesh.Trimesh:
    used, faces = np.unique(faces, return_inverse=True)
    return trimesh.Trimesh(vertices[used], faces.reshape(-1, 3))
