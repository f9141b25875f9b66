"""The two searches over pairs of a hand's shape and a node of the object's tree.

A shape is a link's box or one of the link's convex parts. Both searches split a pair that is too close to
dismiss, down to a part and a triangle, whose distance is exact.
"""

import math
from typing import NamedTuple

import numpy as np

from grasp_models.simulation.arrays import BoxTree, HandArrays
from grasp_models.simulation.kernels.clearance import box_gap, box_turn, move, triangle_gap, triangle_turn
from grasp_models.simulation.kernels.heap import drop_least, push
from grasp_models.simulation.kernels.vectors import (
    ZERO,
    Frame,
    Vector,
    compiled,
    compose,
    inlined,
    read_frame,
)

STOP_GAP = 1e-4  # m: a finger stops this far from the object
CONTACT_GAP = 2e-4  # m: a link this near is a contact
NOTHING, OUT_OF_ROOM = -1, -2  # in place of a link
_TOLERANCE = 1e-6  # m, around STOP_GAP
_FAR = 0.3  # of a node's radius: with more room than this, advancing pays better than splitting
_SPLIT = 0.5
_NODE_BITS = 32


class Scratch(NamedTuple):
    angles: np.ndarray  # up to which each queued pair is known to be apart
    pairs: np.ndarray
    stops: np.ndarray  # [J] the closing angle at which each joint stopped, or infinity


@inlined
def _split(hand: HandArrays, shape: int, tree: BoxTree, node: int) -> tuple[int, int, int, int]:
    """The ranges of shapes and of nodes that replace a pair."""
    first, last = hand.children[shape, 0], hand.children[shape, 1]
    if last > first and (tree.children[node, 1] < 0 or tree.radius[node] < _SPLIT * hand.radius[shape]):
        return first, last, node, node + 1
    return shape, shape + 1, tree.children[node, 0], tree.children[node, 1]


@inlined
def _is_exact(hand: HandArrays, shape: int, tree: BoxTree, node: int) -> bool:
    return tree.children[node, 1] < 0 and hand.children[shape, 1] == hand.children[shape, 0]


@compiled
def first_touch(
    hand: HandArrays, tree: BoxTree, palm: Frame, finger: int, start: float, scratch: Scratch
) -> tuple[float, int]:
    """Close a finger's free joints from `start`: the angle at which a link touches, and that link.

    The pair with the least safe angle always goes next, so the first to touch is the answer.
    """
    angles, pairs, stops = scratch
    size, angles[0] = 0, -math.inf
    for link in range(len(hand.finger)):
        if hand.finger[link] == finger and stops[hand.path[link, hand.depth[link] - 1]] == math.inf:
            size = push(angles, pairs, size, start, hand.root[link] << _NODE_BITS)
    while size > 0:
        angle, shape, node = angles[1], pairs[1] >> _NODE_BITS, pairs[1] & ((1 << _NODE_BITS) - 1)
        size = drop_least(angles, pairs, size)
        motion = move(hand, hand.link[shape], palm, angle, stops)
        box = compose(motion.frame, read_frame(hand.boxes, shape))
        if _is_exact(hand, shape, tree, node):
            gap, normal, _ = triangle_gap(hand, shape, box, tree, tree.children[node, 0])
            if gap <= STOP_GAP + _TOLERANCE:
                return angle, hand.link[shape]
            safe = angle + triangle_turn(motion, tree, tree.children[node, 0], gap - STOP_GAP, normal)
            if safe < hand.closed_angle:
                size = push(angles, pairs, size, safe, shape << _NODE_BITS | node)
            continue
        far = STOP_GAP + _FAR * tree.radius[node] + _TOLERANCE
        gap, normal = box_gap(hand, shape, box, tree, node, far)
        if gap > far:
            safe = angle + box_turn(motion, tree, node, gap - STOP_GAP, normal)
            if safe < hand.closed_angle:
                size = push(angles, pairs, size, safe, shape << _NODE_BITS | node)
            continue
        first_shape, last_shape, first_node, last_node = _split(hand, shape, tree, node)
        if size + (last_shape - first_shape) * (last_node - first_node) >= len(pairs):
            return angle, OUT_OF_ROOM
        for part in range(first_shape, last_shape):
            if part != shape:
                box = compose(motion.frame, read_frame(hand.boxes, part))
            for child in range(first_node, last_node):
                gap, normal = box_gap(hand, part, box, tree, child, far)
                safe = angle + box_turn(motion, tree, child, gap - STOP_GAP, normal)
                if safe < hand.closed_angle:
                    size = push(angles, pairs, size, safe, part << _NODE_BITS | child)
    return hand.closed_angle, NOTHING


@compiled
def nearest(
    hand: HandArrays, tree: BoxTree, palm: Frame, link: int, limit: float, enough: float, scratch: Scratch
) -> tuple[float, Vector, Vector]:
    """A stopped link's distance, the direction to the object, and the object's closest point.

    The distance is infinite beyond `limit`. The search ends early at any distance up to `enough`.
    """
    _, pairs, stops = scratch
    frame = move(hand, link, palm, hand.closed_angle, stops).frame
    best = math.inf, ZERO, ZERO
    size, pairs[0] = 1, hand.root[link] << _NODE_BITS
    placed, box = -1, frame
    while size > 0 and best[0] > enough:
        size -= 1
        shape, node = pairs[size] >> _NODE_BITS, pairs[size] & ((1 << _NODE_BITS) - 1)
        if shape != placed:
            placed, box = shape, compose(frame, read_frame(hand.boxes, shape))
        if box_gap(hand, shape, box, tree, node, limit)[0] > limit:
            continue
        if _is_exact(hand, shape, tree, node):
            found = triangle_gap(hand, shape, box, tree, tree.children[node, 0])
            if found[0] <= limit:
                best, limit = found, found[0]
            continue
        first_shape, last_shape, first_node, last_node = _split(hand, shape, tree, node)
        for part in range(first_shape, last_shape):
            for child in range(first_node, last_node):
                pairs[size] = part << _NODE_BITS | child
                size += 1
    return best
