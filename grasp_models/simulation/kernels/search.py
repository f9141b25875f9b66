"""The two searches over pairs of a hand's shape and a node of the object's tree.

A shape is a link's box or one of the link's convex parts. Both searches split a pair that is too close to
dismiss, down to a part and a triangle, whose distance is exact.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from grasp_models.simulation.arrays import LANES, BoxTree, HandArrays
from grasp_models.simulation.kernels.clearance import (
    STOP_GAP,
    measure_group,
    measure_hull,
    move,
    read_node,
    triangle_gap,
    triangle_turn,
)
from grasp_models.simulation.kernels.queue import BUCKETS, Queue, put
from grasp_models.simulation.kernels.vectors import (
    ZERO,
    Frame,
    Vector,
    compiled,
    inlined,
    signed,
)

NOTHING, OUT_OF_ROOM = -1, -2  # in place of a link
_TOLERANCE = 1e-6  # m, beyond STOP_GAP
_lowest_bit: Callable[[int], int] = cast(Any, trailing_zeros)
_NEVER = 1e3  # rad
_FAR = 0.1  # of a node's radius: with more room than this, advancing pays better than splitting
_SMALL = 1.5  # of a link's radius: against a smaller node, the link's parts are taken one by one


class Scratch(NamedTuple):
    queue: Queue
    found: np.ndarray  # [2 * LANES] for `measure_group`
    stops: np.ndarray  # [J] the closing angle at which each joint stopped, or infinity


@inlined
def _shapes_for(hand: HandArrays, shape: int, tree: BoxTree, group: int, radius: float) -> tuple[int, int]:
    """The range of shapes to set against a node's children."""
    first, last = hand.children[shape, 0], hand.children[shape, 1]
    if last > first and (radius < _SMALL * hand.radius[shape] or tree.below[LANES * group] < 0):
        return first, last
    return shape, shape + 1


@compiled
def first_touch(
    hand: HandArrays, tree: BoxTree, palm: Frame, jaw: int, start: float, scratch: Scratch
) -> tuple[float, int]:
    """Close a jaw's free joints from `start`: the angle at which a link touches, and that link.

    The pairs with the least safe angles go first, so nothing beyond the first touch is looked at closely.
    """
    queue, found, stops = scratch
    used, none, density = signed(0), signed(0), BUCKETS / hand.closed_angle
    for bucket in range(BUCKETS):
        queue.last[bucket] = 0
    for link in range(len(hand.jaw)):
        if hand.jaw[link] == jaw and stops[hand.path[link, hand.depth[link] - 1]] == math.inf:
            used = put(queue, used, density, start, hand.root[link], none, none)
    best, touching, bucket = hand.closed_angle, signed(NOTHING), 0
    while bucket < BUCKETS:
        entry = queue.last[bucket]
        if entry == 0:
            bucket = bucket + 1 if touching == NOTHING else BUCKETS
            continue
        queue.last[bucket] = queue.before[entry]
        angle, shape, node = queue.angles[entry], signed(queue.shapes[entry]), signed(queue.nodes[entry])
        if angle >= best:
            continue
        if used + 2 * LANES * len(hand.link) >= len(queue.angles):
            return angle, OUT_OF_ROOM
        motion, below = move(hand, hand.link[shape], palm, angle, stops), tree.below[node]
        if below < 0:
            gap, normal, _ = triangle_gap(hand, shape, motion.frame, tree, -1 - below, STOP_GAP)
            if gap <= STOP_GAP + _TOLERANCE:
                best, touching = angle, hand.link[shape]
            else:
                safe = angle + triangle_turn(motion, tree, -1 - below, gap - STOP_GAP, normal)
                used = put(queue, used, density, safe, shape, node, none)
            continue
        whole = read_node(tree, node // LANES, node % LANES)
        if hand.hull[shape] >= 0 and queue.split[entry] == 0:
            gap, turn = measure_hull(motion, hand, shape, whole)
            if gap > STOP_GAP + _TOLERANCE + _FAR * whole[2]:
                used = put(queue, used, density, angle + turn, shape, node, none)
                continue
        first, last = _shapes_for(hand, shape, tree, below, whole[2])
        for part in range(first, last):
            measure_group(motion, hand, part, tree, below, found)
            # Near children get entries of their own. The others wait on, under the node's.
            split, turn = signed(queue.split[entry]), math.inf
            for lane in range(tree.sizes[below]):
                split |= (found[lane] <= STOP_GAP + _TOLERANCE + _FAR * whole[2]) << lane
                turn = min(turn, found[LANES + lane] + _NEVER * (split >> lane & 1))
            fresh = split ^ queue.split[entry]
            while fresh:
                child, fresh = _lowest_bit(fresh), fresh & (fresh - 1)
                safe = angle + found[LANES + child]
                used = put(queue, used, density, safe, part, LANES * below + child, none)
            used = put(queue, used, density, angle + turn, part, node, split)
    return best, touching


@compiled
def nearest(
    hand: HandArrays, tree: BoxTree, palm: Frame, link: int, limit: float, enough: float, scratch: Scratch
) -> tuple[float, Vector, Vector]:
    """A stopped link's distance, the direction to the object, and the object's closest point.

    The distance is infinite beyond `limit`. The search ends early at any distance up to `enough`.
    """
    queue, found, stops = scratch
    shapes, nodes = queue.shapes, queue.nodes  # as a stack
    motion = move(hand, link, palm, hand.closed_angle, stops)
    best = math.inf, ZERO, ZERO
    size, shapes[0], nodes[0] = 1, hand.root[link], 0
    while size > 0 and best[0] > enough:
        size -= 1
        shape, node = signed(shapes[size]), signed(nodes[size])
        below = tree.below[node]
        if below < 0:
            closest = triangle_gap(hand, shape, motion.frame, tree, -1 - below, limit)
            if closest[0] <= limit:
                best, limit = closest, closest[0]
            continue
        whole = read_node(tree, node // LANES, node % LANES)
        if hand.hull[shape] >= 0 and measure_hull(motion, hand, shape, whole)[0] > limit:
            continue
        first, last = _shapes_for(hand, shape, tree, below, whole[2])
        for part in range(first, last):
            measure_group(motion, hand, part, tree, below, found)
            for lane in range(tree.sizes[below]):
                shapes[size], nodes[size] = part, LANES * below + lane
                size += found[lane] <= limit
    return best
