"""The exact distance between a convex part and a triangle (Gilbert, Johnson and Keerthi, 1988).

It is the distance from the origin to the set of differences, triangle point minus part point. A simplex of
up to three such differences moves towards the origin until no other difference lies further that way.
"""

import math

import numpy as np

from grasp_models.simulation.arrays import CELLS, Hulls
from grasp_models.simulation.kernels.vectors import (
    ZERO,
    Vector,
    add,
    compiled,
    cross,
    dot,
    inlined,
    sub,
    times,
)

Triangle = tuple[Vector, Vector, Vector]
Corner = tuple[Vector, Vector]  # a difference, and the triangle's point in it
Simplex = tuple[int, Corner, Corner, Corner]  # how many corners count, and the corners

_TOLERANCE = 1e-10  # m
_ROUGH = 0.2
_MAX_ROUNDS = 64


@inlined
def _vertex(hulls: Hulls, index: int) -> Vector:
    return hulls.vertices[index, 0], hulls.vertices[index, 1], hulls.vertices[index, 2]


@inlined
def _extreme(hulls: Hulls, hull: int, direction: Vector) -> Vector:
    """The vertex that lies furthest along a direction: uphill along the edges from a tabulated one."""
    largest = max(max(abs(direction[0]), abs(direction[1])), max(abs(direction[2]), 1e-30))
    x, y, z = add(times(direction, 0.499 * CELLS / largest), (CELLS / 2, CELLS / 2, CELLS / 2))
    best = hulls.starts[np.uint32(hull), np.uint32(x), np.uint32(y), np.uint32(z)]
    height = dot(_vertex(hulls, best), direction)
    while True:
        last = best
        for edge in range(hulls.spans[last, 0], hulls.spans[last, 1]):
            other = hulls.edges[np.uint32(edge)]
            reach = dot(_vertex(hulls, other), direction)
            best, height = (other, reach) if reach > height else (best, height)
        if best == last:
            return _vertex(hulls, best)


@inlined
def _mix(a: Corner, b: Corner, share: float) -> Corner:
    return add(a[0], times(sub(b[0], a[0]), share)), add(a[1], times(sub(b[1], a[1]), share))


@inlined
def _nearest_on_edge(new: Corner, old: Corner) -> tuple[Corner, Simplex]:
    edge = sub(old[0], new[0])
    reach, span = -dot(new[0], edge), dot(edge, edge)
    if reach <= 0.0:
        return new, (1, new, new, new)
    return _mix(new, old, min(reach / span, 1.0)), (2, new, old, old)


@inlined
def _nearest_on_face(new: Corner, b: Corner, c: Corner) -> tuple[Corner, Simplex]:
    """The edge from b to c is left out: it was searched before `new` was found."""
    u, v = sub(b[0], new[0]), sub(c[0], new[0])
    normal = cross(u, v)
    area, across = dot(normal, normal), cross(new[0], normal)
    s, t = dot(across, v), -dot(across, u)
    if s > 0.0 and t > 0.0 and s + t < area:
        point = add(new[1], times(add(times(sub(b[1], new[1]), s), times(sub(c[1], new[1]), t)), 1.0 / area))
        return (times(normal, dot(normal, new[0]) / area), point), (3, new, b, c)
    one, other = _nearest_on_edge(new, b), _nearest_on_edge(new, c)
    return one if dot(one[0][0], one[0][0]) <= dot(other[0][0], other[0][0]) else other


@inlined
def _encloses_origin(a: Vector, b: Vector, c: Vector, d: Vector) -> bool:
    ab, cd = cross(a, b), cross(c, d)
    p, q, r, s = dot(b, cd), -dot(a, cd), dot(ab, d), -dot(ab, c)
    return min(min(p, q), min(r, s)) > 1e-22 or max(max(p, q), max(r, s)) < -1e-22


@compiled
def separation(
    hulls: Hulls, hull: int, half: Vector, triangle: Triangle, toward: Vector, near: float
) -> tuple[float, Vector, Vector]:
    """The distance (0 on overlap), the direction from part to triangle, and the triangle's closest point.

    All are in the frame of the part's box, whose half sizes are `half`. `toward` is a first guess of the
    direction. The distance is measured along the direction returned, so it is never too large. Up to `near`
    it is exact.
    """
    nearest = (ZERO, ZERO)
    simplex = (0, nearest, nearest, nearest)
    squared, lower, normal = math.inf, 0.0, ZERO
    for _ in range(_MAX_ROUNDS):
        if hull < 0:
            x, y, z = toward
            extreme = math.copysign(half[0], x), math.copysign(half[1], y), math.copysign(half[2], z)
        else:
            extreme = _extreme(hulls, hull, toward)
        point = triangle[0] if dot(triangle[0], toward) < dot(triangle[1], toward) else triangle[1]
        point = point if dot(point, toward) < dot(triangle[2], toward) else triangle[2]
        new = (sub(point, extreme), point)
        size, a, b, c = simplex
        if size == 0:
            found = new, (1, new, new, new)
        else:
            upper = math.sqrt(squared)
            if dot(new[0], toward) > lower * upper:
                lower, normal = dot(new[0], toward) / upper, times(toward, 1.0 / upper)
            if upper - lower < _TOLERANCE + _ROUGH * max(lower - near, 0.0):
                break
            if size == 1:
                found = _nearest_on_edge(new, a)
            elif size == 3 and _encloses_origin(new[0], a[0], b[0], c[0]):
                return 0.0, ZERO, point
            else:
                found = new, (1, new, new, new)
                for _face in range(1 if size == 2 else 3):
                    other = _nearest_on_face(new, a, b)
                    if dot(other[0][0], other[0][0]) < dot(found[0][0], found[0][0]):
                        found = other
                    a, b, c = b, c, a
        toward = found[0][0]
        if dot(toward, toward) >= squared:  # rounding has stopped the progress
            break
        (nearest, simplex), squared = found, dot(toward, toward)
    return lower, normal, nearest[1]
