"""The depth of the origin in the convex hull of points in six dimensions.

Only the hull's nearest facet matters, so the hull is not built whole. A simplex of the points grows, always
through its own nearest facet, until no point lies beyond that facet: it is then the hull's nearest too, and
the depth is exact. Each new facet is a blend of the two that met at its ridge, so no system is solved.
"""

import math
from typing import NamedTuple

import numpy as np

from grasp_models.simulation.kernels.heap import drop_least, push
from grasp_models.simulation.kernels.vectors import compiled, inlined, signed, unsigned

FLAT = 1e-6  # a smaller depth is rounding error
_TOLERANCE = 1e-7
_MAX_FACETS = 1 << 16
_MAX_CORNERS = 64
# Four rising corner numbers c0..c3 have the unique rank sum(comb(ci, i + 1)).
_RANKS = np.array([[math.comb(corner, k + 1) for corner in range(_MAX_CORNERS)] for k in range(5)], np.uint32)


class Polytope(NamedTuple):
    """Room for the growing hull. Points are numbered as they are added."""

    planes: np.ndarray  # [F, 8] unit outward normal, offset, and infinity once the facet is removed
    corners: np.ndarray  # [F, 6] rising
    neighbours: np.ndarray  # [F, 6] across the ridge opposite each corner
    visible: np.ndarray  # [F]
    waiting: np.ndarray  # by rank: 8 * facet + corner of a ridge that lacks its second facet, or 0
    offsets: np.ndarray  # a heap of the facets that may be the nearest
    facets: np.ndarray

    @classmethod
    def allocate(cls) -> "Polytope":
        return cls(
            np.empty((_MAX_FACETS, 8)),
            np.empty((_MAX_FACETS, 6), np.uint8),
            np.empty((_MAX_FACETS, 6), np.uint16),
            np.empty(_MAX_FACETS, np.uint16),
            np.zeros(math.comb(_MAX_CORNERS, 4), np.uint32),
            np.empty(_MAX_FACETS + 1),
            np.empty(_MAX_FACETS + 1, np.int64),
        )


@inlined
def _dot(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    total = 0.0
    for k in range(6):
        total += a[unsigned(i), k] * b[unsigned(j), k]
    return total


@inlined
def _normalise(planes: np.ndarray, facet: int) -> None:
    scale = 1.0 / math.sqrt(_dot(planes, facet, planes, facet))
    for k in range(7):
        planes[unsigned(facet), k] *= scale
    planes[unsigned(facet), 7] = 0.0


@compiled
def _start(points: np.ndarray, count: int, hull: Polytope) -> bool:
    """Facets 0 to 6 of a roomy simplex, from its barycentric coordinates. False if the points are flat."""
    planes, rest, best = hull.planes, signed(7), signed(8)  # two spare rows
    for facet in range(7):
        for k in range(8):
            planes[facet, k] = 0.0
        for k in range(6):
            hull.corners[facet, k] = hull.neighbours[facet, k] = k + (k >= facet)
    planes[0, 6] = 1.0  # so far, coordinate j of x is planes[j, 6] - planes[j, :6] · x
    for corner in range(1, 7):
        height, chosen = 0.0, 0
        for point in range(count):
            for k in range(6):
                planes[rest, k] = points[point, k] - points[0, k]
            for axis in range(best + 1, best + corner):  # orthonormal, and spanning the corners so far
                share = _dot(planes, rest, planes, axis)
                for k in range(6):
                    planes[rest, k] -= share * planes[axis, k]
            if _dot(planes, rest, planes, rest) > height:
                height, chosen = _dot(planes, rest, planes, rest), point
                for k in range(6):
                    planes[best, k] = planes[rest, k]
        if height < FLAT**2:
            return False
        for k in range(6):
            planes[best + corner, k] = planes[best, k] / math.sqrt(height)
            planes[corner, k] = -planes[best, k] / height
        planes[corner, 6] = _dot(planes, corner, points, signed(0))
        for facet in range(corner):
            share = planes[facet, 6] - _dot(planes, facet, points, chosen)
            for k in range(7):
                planes[facet, k] -= share * planes[corner, k]
    for facet in range(7):
        _normalise(planes, facet)
    return True


@inlined
def _join(hull: Polytope, facet: int) -> int:
    """Link a new facet to the other new ones. Returns the change in the number of waiting ridges."""
    corners, change = hull.corners, 0
    rank = _RANKS[0, corners[facet, 1]] + _RANKS[1, corners[facet, 2]]
    rank += _RANKS[2, corners[facet, 3]] + _RANKS[3, corners[facet, 4]]
    for k in range(5):
        other = hull.waiting[rank]
        if other:
            hull.neighbours[facet, k], hull.neighbours[other >> 3, other & 7] = other >> 3, facet
        hull.waiting[rank] = 0 if other else 8 * facet + k
        change += -1 if other else 1
        rank = rank + _RANKS[k, corners[facet, k]] - _RANKS[k, corners[facet, k + 1]]
    return change


@compiled
def _grow(hull: Polytope, size: int, start: int, points: np.ndarray, point: int, corner: int) -> int:
    """Replace the facets that a point sees, `start` among them. Returns the new size, or 0 on failure."""
    planes, corners, neighbours, visible = hull.planes, hull.corners, hull.neighbours, hull.visible
    visible[0], planes[start, 7] = start, math.inf
    found, done, waiting = 1, 0, 0
    while done < found and size + 6 <= _MAX_FACETS:
        old, done = visible[done], done + 1
        above = _dot(planes, old, points, point) - planes[old, 6]
        for side in range(6):
            kept = neighbours[old, side]
            if planes[kept, 7] == math.inf:
                continue
            below = planes[kept, 6] - _dot(planes, kept, points, point)
            if below < 0.0:
                visible[found], planes[kept, 7], found = kept, math.inf, found + 1
                continue
            new, size = unsigned(size), size + 1
            for k in range(7):
                planes[new, k] = below * planes[old, k] + above * planes[kept, k]
            _normalise(planes, new)
            for k in range(5):
                corners[new, k] = corners[old, k + (k >= side)]
            corners[new, 5], neighbours[new, 5] = corner, kept
            for k in range(6):
                neighbours[kept, k] = new if neighbours[kept, k] == old else neighbours[kept, k]
            waiting += _join(hull, new)
    if waiting == 0 and done == found:
        return size
    for rank in range(len(hull.waiting)):
        hull.waiting[rank] = 0
    return 0


@compiled
def depth(points: np.ndarray, count: int, hull: Polytope) -> float:
    """For the first `count` rows of `points`, no seven of them on one plane: 0 unless the origin is inside.

    Should the room run out, the result is the least upper bound found.
    """
    if not _start(points, count, hull):
        return 0.0
    planes, offsets, facets = hull.planes, hull.offsets, hull.facets
    bound, seen, size, queued, offsets[0] = math.inf, 0, 7, 0, -math.inf
    for corner in range(7, _MAX_CORNERS):
        for facet in range(seen, size):
            if planes[facet, 6] < bound:
                queued = push(offsets, facets, queued, planes[facet, 6], facet)
        while queued > 0 and planes[facets[1], 7] == math.inf:
            queued = drop_least(offsets, facets, queued)
        if queued == 0:
            break
        reach, furthest = -math.inf, 0
        for point in range(count):
            if _dot(planes, facets[1], points, point) > reach:
                reach, furthest = _dot(planes, facets[1], points, point), point
        bound = min(bound, reach)
        if bound <= FLAT or bound - offsets[1] < _TOLERANCE:
            break
        seen, size = size, _grow(hull, size, facets[1], points, furthest, corner)
    return bound if bound > FLAT else 0.0
