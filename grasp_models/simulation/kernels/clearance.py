"""How far a finger can turn before one of its boxes may touch one of the object's.

A plane that separates the two is fixed to the link. Seen from there, each point of the object nears the plane
at a known speed and with a bounded acceleration, so a quadratic gives a turn that is certainly safe
(conservative advancement). The steps converge quadratically on a contact and never jump over a graze.
"""

import math
from typing import NamedTuple

import numpy as np

from grasp_models.simulation.arrays import HALF, BoxTree, HandArrays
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
)


class Motion(NamedTuple):
    """A link at one closing angle, in the object's frame. Rates are per radian of closing."""

    frame: Frame
    spin: Vector
    drift: Vector  # the link's point at x moves at spin × x + drift
    pivot: Vector  # of its first joint
    axis: Vector  # that all its joints share, or zero
    # A point at distance r from the pivot accelerates, as the link sees it, by at most swing * r + sway.
    swing: float
    sway: float


@inlined
def move(hand: HandArrays, link: int, palm: Frame, angle: float, stops: np.ndarray) -> Motion:
    """Each joint follows the closing angle up to its entry in `stops`."""
    frame, spin, drift, pivot = palm, ZERO, ZERO, ZERO
    for level in range(hand.depth[link]):
        joint = hand.path[link, level]
        x, y, z, origin = compose(frame, read_frame(hand.joints, joint))
        position = hand.ratio[joint] * min(angle, stops[joint])
        cosine, sine = math.cos(position), math.sin(position)
        frame = add(times(x, cosine), times(y, sine)), sub(times(y, cosine), times(x, sine)), z, origin
        rate = times(z, hand.ratio[joint] if angle < stops[joint] else 0.0)
        spin, drift = add(spin, rate), add(drift, cross(origin, rate))
        if level == 0:
            pivot = origin
    swing, sway, planar = hand.bounds[link, 0], hand.bounds[link, 1], hand.bounds[link, 2]
    return Motion(frame, spin, drift, pivot, times(frame[2], planar), swing, sway)


@inlined
def _extent(frame: Frame, half: Vector, direction: Vector) -> float:
    x, y, z = along(frame, direction)
    return abs(x) * half[0] + abs(y) * half[1] + abs(z) * half[2]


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
    return (math.sqrt(speed * speed + 2.0 * acceleration * room) - speed) / acceleration


@inlined
def box_gap(
    hand: HandArrays, shape: int, box: Frame, tree: BoxTree, node: int, wanted: float
) -> tuple[float, Vector]:
    """A lower bound on the distance from a shape, whose box is at `box`, to a node, and its direction."""
    half, other, other_half = (
        read(hand.boxes, shape, HALF),
        read_frame(tree.boxes, node),
        read(tree.boxes, node, HALF),
    )
    offset = sub(other[3], box[3])
    centre = along(box, offset)
    away = _outside(centre, half)
    distance = length(away)
    normal = times(turn(box, away), 1.0 / (distance + 1e-30))
    gap = distance - _extent(other, other_half, normal)
    height = dot(other[2], offset)  # along the node's thinnest axis, which is the surface's normal
    flat_gap = abs(height) - other_half[2] - _extent(box, half, other[2])
    if flat_gap > gap:
        gap, normal = flat_gap, times(other[2], math.copysign(1.0, height))
    if hand.hull[shape] >= 0 and gap < wanted:  # a hull may lie well inside its box
        distance, away, _ = separation(hand, shape, half, (centre, centre, centre), centre)
        away = turn(box, away)
        if distance - _extent(other, other_half, away) > gap:
            gap, normal = distance - _extent(other, other_half, away), away
    return gap, normal


@inlined
def box_turn(motion: Motion, tree: BoxTree, node: int, room: float, normal: Vector) -> float:
    """The safe turn for a node that has `room` to spare along `normal`."""
    other, lever = read_frame(tree.boxes, node), cross(normal, motion.spin)
    speed = (
        dot(normal, motion.drift) + dot(lever, other[3]) + _extent(other, read(tree.boxes, node, HALF), lever)
    )
    reach = length(sub(other[3], motion.pivot)) + tree.radius[node]
    return _safe_turn(max(room, 0.0), speed, _acceleration(motion, normal, reach)) if room > 0.0 else 0.0


@inlined
def triangle_gap(
    hand: HandArrays, part: int, box: Frame, tree: BoxTree, face: int
) -> tuple[float, Vector, Vector]:
    """The exact distance, its direction, and the closest point of the triangle."""
    a, b, c = read_three(tree.triangles, face)
    local = along(box, sub(a, box[3])), along(box, sub(b, box[3])), along(box, sub(c, box[3]))
    half = read(hand.boxes, part, HALF)
    centre = times(add(add(local[0], local[1]), local[2]), 1 / 3)
    gap, normal, point = separation(hand, part, half, local, _outside(centre, half))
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
