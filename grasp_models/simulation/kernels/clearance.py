"""How far a finger can turn before one of its boxes may touch one of the object's.

A plane that separates the two is fixed to the link. Seen from there, each point of the object nears the plane
at a known speed and with a bounded acceleration, so a quadratic gives a turn that is certainly safe
(conservative advancement). The steps converge quadratically on a contact and never jump over a graze.
"""

import math
from typing import NamedTuple

import numpy as np

from grasp_models.simulation.arrays import FIELDS, HALF, LANES, BoxTree, HandArrays
from grasp_models.simulation.kernels.gjk import separation
from grasp_models.simulation.kernels.vectors import (
    ZERO,
    Frame,
    Vector,
    add,
    along,
    compose,
    cross,
    dot,
    inlined,
    length,
    place,
    read,
    read_frame,
    read_three,
    sub,
    times,
    turn,
    unsigned,
)

STOP_GAP = 1e-4  # m: a finger stops this far from the object
_STEPS = 512
_COSINES, _SINES = (wave(np.arange(_STEPS) * math.tau / _STEPS) for wave in (np.cos, np.sin))
Node = tuple[Frame, Vector, float]  # its box, half sizes and radius


class Motion(NamedTuple):
    """A link at one closing angle, in the object's frame. Rates are per unit of closing."""

    frame: Frame
    spin: Vector
    drift: Vector  # the link's point at x moves at spin × x + drift
    pivot: Vector  # of its first joint
    axis: Vector  # that all its joints share, or zero
    # A point at distance r from the pivot accelerates, as the link sees it, by at most swing * r + sway.
    swing: float
    sway: float


@inlined
def _cosine_and_sine(angle: float) -> tuple[float, float]:
    """To 1e-13, from the nearest tabulated angle. A call to the C library would spill every register."""
    step = np.rint(angle * (_STEPS / math.tau))
    rest, row = angle - step * (math.tau / _STEPS), unsigned(int(step) & (_STEPS - 1))
    cosine, sine = 1.0 - rest * rest * (1 / 2 - rest * rest * (1 / 24)), rest - rest * rest * rest * (1 / 6)
    return _COSINES[row] * cosine - _SINES[row] * sine, _SINES[row] * cosine + _COSINES[row] * sine


@inlined
def move(hand: HandArrays, link: int, palm: Frame, angle: float, stops: np.ndarray) -> Motion:
    """Each joint follows the closing angle up to its entry in `stops`."""
    frame, spin, drift, pivot = palm, ZERO, ZERO, ZERO
    for level in range(hand.depth[link]):
        joint = hand.path[link, level]
        x, y, z, origin = compose(frame, read_frame(hand.joints, joint))
        if level == 0:
            pivot = origin
        closing, moving = min(angle, stops[joint]), angle < stops[joint]
        if hand.slide[joint] != 0.0:
            frame = x, y, z, add(origin, times(z, hand.slide[joint] * closing))
            drift = add(drift, times(z, hand.slide[joint] if moving else 0.0))
            continue
        cosine, sine = _cosine_and_sine(hand.ratio[joint] * closing)
        frame = add(times(x, cosine), times(y, sine)), sub(times(y, cosine), times(x, sine)), z, origin
        rate = times(z, hand.ratio[joint] if moving else 0.0)
        spin, drift = add(spin, rate), add(drift, cross(origin, rate))
    swing, sway, planar = hand.bounds[link, 0], hand.bounds[link, 1], hand.bounds[link, 2]
    return Motion(frame, spin, drift, pivot, times(frame[2], planar), swing, sway)


@inlined
def _dot_sizes(direction: Vector, half: Vector) -> float:
    return abs(direction[0]) * half[0] + abs(direction[1]) * half[1] + abs(direction[2]) * half[2]


@inlined
def _extent(frame: Frame, half: Vector, direction: Vector) -> float:
    """How far a box reaches from its centre along a direction."""
    return _dot_sizes(along(frame, direction), half)


@inlined
def _outside(point: Vector, half: Vector) -> Vector:
    """From the nearest point of a centred box to the point."""
    x, y, z = point
    return (
        x - min(max(x, -half[0]), half[0]),
        y - min(max(y, -half[1]), half[1]),
        z - min(max(z, -half[2]), half[2]),
    )


@inlined
def _acceleration(motion: Motion, normal: Vector, reach: float) -> float:
    in_plane = math.sqrt(max(1.0 - dot(normal, motion.axis) ** 2, 1e-12))
    return (motion.swing * reach + motion.sway) * in_plane + 1e-12


@inlined
def _safe_turn(room: float, speed: float, acceleration: float) -> float:
    """The positive root of room - speed t - acceleration t² / 2."""
    return (math.sqrt(speed * speed + 2.0 * acceleration * room) - speed) * (1.0 / acceleration)


@inlined
def _read_vector(boxes: np.ndarray, at: int) -> Vector:
    return boxes[at], boxes[at + unsigned(LANES)], boxes[at + unsigned(2 * LANES)]


@inlined
def read_node(tree: BoxTree, group: int, lane: int) -> Node:
    boxes, at, row = tree.boxes, unsigned(group * FIELDS * LANES + lane), unsigned(3 * LANES)
    x, y, z = _read_vector(boxes, at), _read_vector(boxes, at + row), _read_vector(boxes, at + row + row)
    at += row + row + row
    return (x, y, z, _read_vector(boxes, at)), _read_vector(boxes, at + row), boxes[at + row + row]


@inlined
def _node_turn(motion: Motion, node: Node, room: float, normal: Vector) -> float:
    frame, half, radius = node
    lever = cross(normal, motion.spin)
    speed = dot(normal, motion.drift) + dot(lever, frame[3]) + _extent(frame, half, lever)
    acceleration = _acceleration(motion, normal, length(sub(frame[3], motion.pivot)) + radius)
    return _safe_turn(max(room, 0.0), speed, acceleration) * (room > 0.0)


@inlined
def measure_group(
    motion: Motion, hand: HandArrays, shape: int, tree: BoxTree, group: int, found: np.ndarray
) -> None:
    """From a shape's box to each node of a group: a least gap in found[lane], a safe turn LANES later.

    The loop has no branches, so that the compiler does all lanes at once.
    """
    box, half = compose(motion.frame, read_frame(hand.boxes, shape)), read(hand.boxes, shape, HALF)
    for lane in range(len(found) >> 1):  # not LANES: LLVM leaves a loop alone that it knows to be short
        node = other, other_half, _ = read_node(tree, group, lane)
        offset = sub(other[3], box[3])
        # One plane comes from projecting the node's centre onto the box, onto the node, and back.
        centre = along(box, offset)
        near = along(other, sub(turn(box, sub(centre, _outside(centre, half))), offset))
        near = add(turn(other, sub(near, _outside(near, other_half))), offset)
        away = _outside(along(box, near), half)
        normal, unit = turn(box, away), 1.0 / (length(away) + 1e-30)
        gap = (dot(away, centre) - _dot_sizes(away, half) - _extent(other, other_half, normal)) * unit
        # The other is the node's flat side, which follows the surface.
        height = dot(other[2], offset)
        flat_gap = abs(height) - other_half[2] - _extent(box, half, other[2])
        flat = 1.0 * (flat_gap > gap)
        normal = add(times(normal, (1.0 - flat) * unit), times(other[2], math.copysign(flat, height)))
        found[lane] = gap = max(gap, flat_gap)
        found[LANES + lane] = _node_turn(motion, node, gap - STOP_GAP, normal)


@inlined
def measure_hull(motion: Motion, hand: HandArrays, part: int, node: Node) -> tuple[float, float]:
    """The same for one node and the part itself, which may lie well inside its box."""
    box = compose(motion.frame, read_frame(hand.boxes, part))
    centre = along(box, sub(node[0][3], box[3]))
    distance, away, _ = separation(
        hand.hulls,
        hand.hull[part],
        ZERO,
        (centre, centre, centre),
        _outside(centre, times(read(hand.boxes, part, HALF), 0.7)),
        0.0,
    )
    normal = turn(box, away)
    gap = distance - _extent(node[0], node[1], normal)
    return gap, _node_turn(motion, node, gap - STOP_GAP, normal)


@inlined
def triangle_gap(
    hand: HandArrays, part: int, link: Frame, tree: BoxTree, face: int, near: float
) -> tuple[float, Vector, Vector]:
    """The distance, exact up to `near`, its direction, and the closest point of the triangle."""
    box = compose(link, read_frame(hand.boxes, part))
    a, b, c = read_three(tree.triangles, face)
    local = along(box, sub(a, box[3])), along(box, sub(b, box[3])), along(box, sub(c, box[3]))
    half = read(hand.boxes, part, HALF)
    centre = times(add(add(local[0], local[1]), local[2]), 1 / 3)
    gap, normal, point = separation(
        hand.hulls,
        hand.hull[part],
        half,
        local,
        _outside(centre, times(half, 0.7) if hand.hull[part] >= 0 else half),
        near,
    )
    return gap, turn(box, normal), place(box, point)


@inlined
def triangle_turn(motion: Motion, tree: BoxTree, face: int, room: float, normal: Vector) -> float:
    a, b, c = read_three(tree.triangles, face)
    lowest = min(dot(a, normal), min(dot(b, normal), dot(c, normal)))
    lever, safe = cross(normal, motion.spin), math.inf
    for corner in (a, b, c):
        speed = dot(normal, motion.drift) + dot(lever, corner)
        acceleration = _acceleration(motion, normal, length(sub(corner, motion.pivot)))
        safe = min(safe, _safe_turn(room + dot(corner, normal) - lowest, speed, acceleration))
    return safe
