"""A drafted hand's travel, from its shape: limits may be missing, or be those of a bare servo."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import pdist

from grasp_models.descriptions.hands.hand import Hand
from grasp_models.descriptions.hands.meeting import Jaws, last_joints

# For a joint that turns, in rad, and for one that slides, in m.
_LONGEST = (np.pi, 0.25)  # travel to where the jaws meet
_DEEPEST = (0.5, 0.02)  # that the jaws may overlap at the URDF's zero
_SHORTEST = (0.3, 0.002)  # travel of a hand that is open at the URDF's zero
_WIDEST = np.pi / 2  # rad from closed, of one that is not
_PROBE = (0.3, 0.005)  # travel that shows which way a jaw moves
_SLACK = 0.9  # sliding jaws that meet after this share of their travel overlap only in a rough URDF


def stop_within_limits(hand: Hand) -> float | None:
    """The closing angle at which the tips meet, if that is before the joint's limit."""
    jaws = Jaws.of_tips(hand)
    if len(set(hand.jaws)) < 2 or jaws.touch(0):
        return None
    angle = jaws.first_change(hand.closed_angle * (_SLACK if hand.sliding else 1))
    return angle if angle and angle > hand.closed_angle / 8 else None


def travel_from_shape(hand: Hand, least: float, most: float) -> tuple[float, float] | None:
    """The closing angles at which a hand is open and closed, between two bounds. None if it does not show."""
    kind = int(hand.sliding)
    jaws = Jaws.of_tips(hand := replace(hand, closed_angle=_PROBE[kind]))
    closed = jaws.first_change(-_DEEPEST[kind] if jaws.touch(0) else _LONGEST[kind])
    if closed is None and not jaws.touch(0) and not hand.sliding:  # fingers that pass between each other
        closed = _extreme(jaws, 0, _LONGEST[kind], widest=False)
    if closed is None or closed >= _LONGEST[kind]:
        return None
    if (closed := min(closed, most)) >= _SHORTEST[kind]:
        return 0.0, closed
    opened = _end_of_rail(hand) if hand.sliding else _extreme(jaws, closed, closed - _WIDEST, widest=True)
    opened = max(opened, least)
    return (opened, closed) if closed - opened >= _SHORTEST[kind] else None


def _extreme(jaws: Jaws, start: float, end: float, widest: bool) -> float:
    """The first angle at which the tips stop parting, or stop nearing each other; else `end`."""
    angles = np.linspace(start, end, 91)
    gaps = np.array([pdist(jaws.middles(angle)).sum() for angle in angles]) * (1 if widest else -1)
    turning = np.flatnonzero((np.diff(gaps) < 0) & (gaps[:-1] > gaps[0]))
    return round(float(angles[turning[0]]), 3) if len(turning) else end


def _end_of_rail(hand: Hand) -> float:
    """The closing angle, below 0, at which the back of a sliding jaw reaches the side of the palm."""
    joint = hand.joints[index := last_joints(hand)[0]]
    frame = hand.frames(np.zeros(len(hand.joints)))[index]
    palm = [part.vertices for link in hand.links if link.joint < 0 for part in link.parts]
    jaw = np.vstack([part.vertices for link in hand.links if link.joint == index for part in link.parts])
    outwards = -np.sign(joint.ratio)
    side = (outwards * (np.vstack(palm or [frame[:3, 3]]) - frame[:3, 3]) @ frame[:3, 2]).max()
    return -round(float(side - (outwards * jaw[:, 2]).max()) / abs(joint.ratio), 4)
