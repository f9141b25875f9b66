"""A balanced tree of oriented boxes around a triangle mesh, built a whole level at a time.

A box that is turned to fit a patch of surface is thin, so that its gap to a finger is nearly the true one.
"""

from itertools import pairwise

import numpy as np

from grasp_models.geometry import Array
from grasp_models.simulation.arrays import FIELDS, HALF, LANES, BoxTree

_HALVINGS = LANES.bit_length() - 1  # between a node and its children


def build_tree(triangles: Array) -> BoxTree:
    """For triangles [T, 3, 3]."""
    count = len(triangles)
    height = int(count - 1).bit_length()
    cuts = [np.arange((1 << level) + 1) * count >> level for level in range(height)]
    triangles = triangles[_order(triangles.mean(axis=1), cuts)]
    levels = [np.array([0, count]), *cuts[height % _HALVINGS or _HALVINGS :: _HALVINGS], np.arange(count + 1)]
    groups = 1 + sum(len(level) - 1 for level in levels[:-1])
    boxes, below = np.zeros((groups, FIELDS, LANES)), np.zeros((groups, LANES), np.int64)
    sizes, first = np.zeros(groups, np.int64), 0
    for above, level in pairwise([levels[0], *levels]):
        edges = np.searchsorted(level, above)
        nodes, siblings = np.arange(len(level) - 1), np.diff(edges)
        group, lane = (
            first + np.repeat(np.arange(len(siblings)), siblings),
            nodes - np.repeat(edges[:-1], siblings),
        )
        fitted = _fit_boxes(triangles.reshape(-1, 3), 3 * level)
        boxes[group, :-1, lane] = fitted.reshape(-1, FIELDS - 1)
        boxes[group, -1, lane] = np.linalg.norm(fitted[:, HALF], axis=1)
        sizes[group] = np.repeat(siblings, siblings)
        first += len(siblings)
        below[group, lane] = first + nodes if first < groups else -1 - nodes
    return BoxTree(boxes.ravel(), sizes, below.ravel(), triangles)


def _fit_boxes(points: Array, cuts: np.ndarray) -> Array:
    """Boxes [G, 5, 3] along the principal axes of each run of points between cuts [G + 1]."""
    starts, sizes = cuts[:-1], np.diff(cuts)
    means = np.add.reduceat(points, starts) / sizes[:, None]
    offsets = (points - np.repeat(means, sizes, axis=0)).T.copy()
    scatter = np.zeros((len(starts), 3, 3))
    for i, j in zip(*np.tril_indices(3), strict=True):
        scatter[:, i, j] = np.add.reduceat(offsets[i] * offsets[j], starts)
    axes = np.linalg.eigh(scatter)[1].transpose(0, 2, 1)[:, ::-1]
    low, high = np.empty((2, len(starts), 3))
    for k in range(3):
        along = sum(offsets[i] * np.repeat(axes[:, k, i], sizes) for i in range(3))
        low[:, k], high[:, k] = np.minimum.reduceat(along, starts), np.maximum.reduceat(along, starts)
    centres = means + np.einsum("gk,gki->gi", (low + high) / 2, axes)
    return np.concatenate([axes, centres[:, None], (high - low)[:, None] / 2], axis=1)


def _order(centres: Array, cuts: list[np.ndarray]) -> np.ndarray:
    """An order in which every run is sorted along its longest side before it is halved."""
    order = np.arange(len(centres))
    for level in cuts:
        points, starts = centres[order], level[:-1]
        group = np.repeat(np.arange(len(starts)), np.diff(level))
        low = np.minimum.reduceat(points, starts)
        sides = np.maximum.reduceat(points, starts) - low
        side = sides.argmax(axis=1)[group]
        share = (points[np.arange(len(points)), side] - low[group, side]) / (sides[group, side] + 1e-12)
        order = order[np.argsort(group + share / 2, kind="stable")]
    return order
