"""One grasp: test the open hand, close each finger, collect the contacts."""

import math

import numpy as np

from grasp_models.simulation.arrays import BoxTree, HandArrays
from grasp_models.simulation.kernels.clearance import STOP_GAP
from grasp_models.simulation.kernels.patch import add_contact, add_patch
from grasp_models.simulation.kernels.search import (
    OUT_OF_ROOM,
    Scratch,
    first_touch,
    nearest,
)
from grasp_models.simulation.kernels.vectors import Frame, compiled, signed

CONTACT_GAP = 2e-4  # m: a link this near is a contact
COLLIDES, CLOSED, RETRY = 0, 1, 2  # RETRY: the scratch arrays were too short


@compiled
def close_hand(
    hand: HandArrays,
    tree: BoxTree,
    palm: Frame,
    breakaway: bool,
    scratch: Scratch,
    angles: np.ndarray,
    touches: np.ndarray,
) -> int:
    """Fills `angles` [F] and `scratch.stops`. `palm` is the palm's frame in the object's.

    Where `touches` [K, 6] has room, it gets the point and inward normal at which each jaw is first blocked.

    A motor stalls when its first jaw touches, which gives the reading. Its other jaws are closed until they
    touch too, for the contacts that the grasp has once the object or the arm gives way.
    """
    stops = scratch.stops
    for finger in range(len(angles)):
        angles[finger] = math.inf
    for joint in range(len(stops)):
        stops[joint] = math.inf
    for link in range(len(hand.jaw)):
        if hand.jaw[link] < 0 and nearest(hand, tree, palm, link, STOP_GAP, STOP_GAP, scratch)[0] <= STOP_GAP:
            return COLLIDES
    for jaw in range(len(hand.reading)):
        angle, first = 0.0, signed(-1)
        while True:
            angle, link = first_touch(hand, tree, palm, jaw, angle, scratch)
            if link == OUT_OF_ROOM:
                return RETRY
            if angle == 0.0:
                return COLLIDES
            first = link if first < 0 else first
            if link < 0 or not breakaway:
                break
            for level in range(hand.depth[link]):  # the joints beyond the blocked link go on
                stops[hand.path[link, level]] = min(stops[hand.path[link, level]], angle)
        for joint in range(len(stops)):
            if hand.joint_jaw[joint] == jaw:
                stops[joint] = min(stops[joint], angle)
        angles[hand.reading[jaw]] = min(angles[hand.reading[jaw]], stops[hand.measured[jaw]])
        if first >= 0 and jaw < len(touches):
            _, normal, point = nearest(hand, tree, palm, first, CONTACT_GAP, 0.0, scratch)
            add_contact(touches, jaw, point, normal)
    return CLOSED


@compiled
def find_contacts(
    hand: HandArrays, tree: BoxTree, palm: Frame, scratch: Scratch, contacts: np.ndarray
) -> int:
    """Fills the first rows of `contacts` [C, 6] with point and inward normal, and returns how many."""
    count = signed(0)
    for link in range(len(hand.jaw)):
        gap, normal, point = nearest(hand, tree, palm, link, CONTACT_GAP, 0.0, scratch)
        if gap <= CONTACT_GAP and hand.patches:
            count = add_patch(hand, tree, palm, link, point, normal, scratch, contacts, count)
        elif gap <= CONTACT_GAP:
            count = add_contact(contacts, count, point, normal)
    return count
