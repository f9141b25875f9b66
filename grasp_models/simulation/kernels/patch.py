"""The patch in which a pad holds an object, as a few point contacts on its outline.

Two jaws hold by the width of their pads, which a squeeze lays flat on any surface that is nearly parallel to
them. Rays from a grid on the pad find that surface. Where there is none, the pad's give makes a small disc.
"""

import math

import numpy as np

from grasp_models.simulation.arrays import LANES, BoxTree, HandArrays
from grasp_models.simulation.kernels.clearance import move, read_node
from grasp_models.simulation.kernels.search import Scratch
from grasp_models.simulation.kernels.vectors import (
    ZERO,
    Frame,
    Vector,
    add,
    along,
    compiled,
    cross,
    dot,
    inlined,
    length,
    perpendicular,
    place,
    read,
    read_three,
    signed,
    sub,
    times,
    turn,
)

PATCH_POINTS = 5  # at most: the nearest point and four corners
DISC_RADIUS = 0.002  # m
_GIVE = 5e-4  # m, of a pad
_SLOPE, _PARALLEL = math.tan(math.radians(15)), math.cos(math.radians(15))  # the tilt that a squeeze removes
_GRID = 5


@inlined
def add_contact(contacts: np.ndarray, count: int, point: Vector, normal: Vector) -> int:
    for axis in range(3):
        contacts[count, axis], contacts[count, 3 + axis] = point[axis], normal[axis]
    return count + 1


@compiled
def _cast(tree: BoxTree, start: Vector, way: Vector, reach: float, stack: np.ndarray) -> tuple[float, Vector]:
    """How far a ray goes to the object, and the inward normal there, which is zero beyond `reach`."""
    size, stack[0], normal = 1, 0, ZERO
    while size > 0:
        size -= 1
        below = tree.below[signed(stack[size])]
        if below >= 0:
            for lane in range(tree.sizes[below]):
                box, half, _ = read_node(tree, below, lane)
                middle, step = along(box, sub(add(start, times(way, reach / 2)), box[3])), along(box, way)
                x, y, z = add(half, times((abs(step[0]), abs(step[1]), abs(step[2])), reach / 2))
                stack[size] = LANES * below + lane
                size += max(abs(middle[0]) - x, max(abs(middle[1]) - y, abs(middle[2]) - z)) < 1e-9
            continue
        a, b, c = read_three(tree.triangles, -1 - below)
        a, b, c = sub(a, start), sub(b, start), sub(c, start)
        sides = dot(cross(a, b), way), dot(cross(b, c), way), dot(cross(c, a), way)
        area = sides[0] + sides[1] + sides[2]
        if area != 0.0 and min(sides[0] / area, min(sides[1] / area, sides[2] / area)) >= -1e-9:
            face = cross(sub(b, a), sub(c, a))
            distance = dot(face, a) / area
            if distance >= 0.0 and distance <= reach:
                reach, normal = distance, times(face, math.copysign(1.0, area) / length(face))
    return reach, normal


@inlined
def _between(a: Vector, b: Vector, share: float) -> Vector:
    return add(a, times(sub(b, a), share))


@compiled
def add_patch(
    hand: HandArrays,
    tree: BoxTree,
    palm: Frame,
    link: int,
    point: Vector,
    normal: Vector,
    scratch: Scratch,
    contacts: np.ndarray,
    count: int,
) -> int:
    """Appends the patch of a link that touches at `point`. Returns the new number of contacts."""
    frame = move(hand, link, palm, hand.closed_angle, scratch.stops).frame
    (a, b, c), d = read_three(hand.pads, link), read(hand.pads, link, 3)
    way = turn(frame, read(hand.pads, link, 4))
    furthest, hits = scratch.found, 0  # towards each corner of the pad
    for cell in range(_GRID**2 if dot(way, normal) > 0.0 else 0):
        u, v = cell // _GRID / (_GRID - 1), cell % _GRID / (_GRID - 1)
        start = place(frame, _between(_between(a, b, u), _between(d, c, u), v))
        reach = _GIVE + _SLOPE * length(sub(start, point))
        distance, inward = _cast(tree, start, way, reach, scratch.queue.nodes)
        if dot(inward, way) < _PARALLEL:
            continue
        for corner in range(4):
            score = (u if corner & 1 else -u) + (v if corner & 2 else -v)
            if hits == 0 or score > furthest[corner]:
                furthest[corner] = score
                add_contact(contacts, count + corner, add(start, times(way, distance)), inward)
        hits += 1
    if hits > 1:
        return add_contact(contacts, count + 4, point, normal)
    first = perpendicular(normal, DISC_RADIUS)
    for side in (first, cross(normal, first)):
        count = add_contact(contacts, count, add(point, side), normal)
        count = add_contact(contacts, count, sub(point, side), normal)
    return count
