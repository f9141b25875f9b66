"""A balanced tree of oriented boxes around a triangle mesh, built a whole level at a time.

A box that is turned to fit a patch of surface is thin, so that its gap to a finger is nearly the true one.
"""

import numpy as np

from grasp_models.geometry import Array
from grasp_models.simulation.arrays import BoxTree

_HALVINGS = 2  # between a node and its children


def build_tree(triangles: Array) -> BoxTree:
    """For triangles [T, 3, 3]."""
    count = len(triangles)
    height = int(count - 1).bit_length()
    cuts = [np.arange((1 << level) + 1) * count >> level for level in range(height)]
    triangles = triangles[_order(triangles.mean(axis=1), cuts)]
    kept = [cuts[level] for level in range(height) if level == 0 or (height - level) % _HALVINGS == 0]
    kept.append(np.arange(count + 1))
    boxes = np.concatenate([fit_boxes(triangles.reshape(-1, 3), 3 * level) for level in kept])
    children, first = [], 0
    for level, below in zip(kept, kept[1:], strict=False):
        first += len(level) - 1
        edges = first + np.searchsorted(below, level)
        children.append(np.column_stack([edges[:-1], edges[1:]]))
    children.append(np.column_stack([np.arange(count), np.full(count, -1)]))
    return BoxTree(boxes, np.linalg.norm(boxes[:, 4], axis=1), np.concatenate(children), triangles)


def fit_boxes(points: Array, cuts: np.ndarray) -> Array:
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
