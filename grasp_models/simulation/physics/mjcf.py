"""A hand, a part and a table as a MuJoCo model.

The world is the palm's frame, so that a held part stays put while the table and gravity move.

A motor is built of constraints, which the solver treats implicitly, so steps can be long and need no
controller. A flywheel turns at the closing speed, and drives each finger through a clutch that slips at the
stall effort. A ratchet stands for the worm gear: a limit that is always active and has damping but no spring,
so it resists only the motion that opens the finger.
"""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from grasp_models.descriptions.hands.hand import Hand
from grasp_models.descriptions.parts.objects import GraspObject
from grasp_models.geometry import Array

# Collision bits. The hand touches the part's convex pieces. A plane can only touch its hull.
PIECE, HULL, FINGER = 1, 2, 4
# Of the stall effort, for the outer joints of a finger with a breakaway clutch: too little for a tip to push
# its own finger back.
TIP_SHARE = 0.1
_RIGID = "0.9999 0.9999 0.001"
_FAR = 1e3


def scene_xml(hand: Hand, obj: GraspObject, pieces: Sequence[Array], obstacles: Sequence[Array] = ()) -> str:
    """`pieces` are the part's convex pieces [V, 3] in its frame, and `obstacles` ones in the table's.

    The joints come in this order: the part's, the flywheel's, then the hand's by their names, `joint_INDEX`.
    `World.configure` sets every mass, effort and friction.
    """
    root = Element("mujoco")
    _add(root, "compiler", angle="radian")
    option = _add(root, "option", cone="elliptic", impratio=3, tolerance=1e-9)
    _add(option, "flag", multiccd="enable", island="disable", sensor="disable", actuation="disable")
    _add(root, "size", memory="16M")
    assets, world = _add(root, "asset"), _add(root, "worldbody")

    def add_convex(body: Element, points: Array, **attributes: ArrayLike) -> None:
        name = f"mesh_{len(assets)}"
        _add(assets, "mesh", name=name, vertex=points)
        _add(body, "geom", type="mesh", mesh=name, **attributes)

    part = _add_body(world, "part")
    _add(part, "freejoint")
    for points in pieces:
        add_convex(part, points - obj.centre, contype=PIECE, conaffinity=0)
    add_convex(part, obj.mesh.convex_hull.vertices - obj.centre, contype=HULL, conaffinity=0)
    _add_ballast(part, obj)
    _add(_add_body(world, "flywheel"), "joint", name="flywheel", type="slide")

    table = _add(world, "body", name="table", mocap="true")
    _add(
        table,
        "geom",
        name="top",
        type="plane",
        size=[1, 1, 1],
        contype=0,
        conaffinity=HULL | FINGER,
        priority=2,
    )
    for points in obstacles:
        add_convex(table, points, contype=0, conaffinity=PIECE | FINGER, priority=2)

    bodies = _add_joints(world, hand)
    for link in hand.links:
        for convex in link.parts:
            add_convex(
                bodies[link.joint], convex.vertices, contype=FINGER, conaffinity=PIECE, priority=1, condim=4
            )
    _add_transmission(root, hand)
    return tostring(root, encoding="unicode")


def leaders(hand: Hand) -> list[int]:
    """For each joint, the one that it follows, or -1 for a finger's first."""
    first = {joint.finger: index for index, joint in reversed(list(enumerate(hand.joints)))}
    return [
        joint.parent if joint.parent >= 0 or first[joint.finger] == index else first[joint.finger]
        for index, joint in enumerate(hand.joints)
    ]


def effort_shares(hand: Hand) -> Array:
    """The share [J] of its motor's effort that drives each joint: 0 for one that only follows."""
    fingers = np.array([joint.finger for joint in hand.joints])
    outer = np.array([hand.breakaway and joint.parent >= 0 for joint in hand.joints])
    counts = np.bincount(fingers, outer)[fingers]
    first = np.array(leaders(hand)) < 0
    return outer * TIP_SHARE / np.maximum(counts, 1) + first * (1 - TIP_SHARE * (counts > 0))


def _add_joints(world: Element, hand: Hand) -> list[Element]:
    """The body of each joint, then the palm's."""
    palm = _add(world, "body", name="palm")
    bodies: list[Element] = []
    for index, (joint, share) in enumerate(zip(hand.joints, effort_shares(hand), strict=True)):
        parent = bodies[joint.parent] if joint.parent >= 0 else palm
        turn = Rotation.from_matrix(joint.origin[:3, :3]).as_quat()
        bodies.append(_add_body(parent, f"link_{index}", pos=joint.origin[:3, 3], quat=np.roll(turn, 1)))
        stop = {"range": sorted([0, hand.closed_angle * joint.ratio])} if share else {}
        kind = "slide" if joint.sliding else "hinge"
        _add(bodies[-1], "joint", name=f"joint_{index}", type=kind, armature=1, solimplimit=_RIGID, **stop)
    return [*bodies, palm]


def _add_transmission(root: Element, hand: Hand) -> None:
    """Tendons measure closing angles. All clutches come first, then all ratchets."""
    tendons, equalities = _add(root, "tendon"), _add(root, "equality")
    angle = [{f"joint_{index}": 1 / joint.ratio} for index, joint in enumerate(hand.joints)]
    shares = effort_shares(hand)

    def add_tendon(coefficients: dict[str, float], **attributes: ArrayLike) -> None:
        tendon = _add(tendons, "fixed", solimplimit=_RIGID, solimpfriction=_RIGID, **attributes)
        for name, coefficient in coefficients.items():
            _add(tendon, "joint", joint=name, coef=coefficient)

    for index in np.flatnonzero(shares).tolist():
        add_tendon(angle[index] | {"flywheel": -1}, frictionloss=1)
    for index in np.flatnonzero(shares).tolist():
        add_tendon(angle[index], range=[_FAR, 2 * _FAR])
    for index, leader in enumerate(leaders(hand)):
        if leader < 0:
            continue
        own, led = hand.joints[index].ratio, hand.joints[leader].ratio
        if shares[index]:  # it may run ahead of a blocked leader, but when it is blocked, so is the leader
            add_tendon(angle[index] | {f"joint_{leader}": -1 / led}, range=[0, _FAR])
        else:
            names = {"joint1": f"joint_{index}", "joint2": f"joint_{leader}"}
            _add(equalities, "joint", **names, polycoef=[0, own / led, 0, 0, 0], solimp=_RIGID)


def _add_ballast(part: Element, obj: GraspObject) -> None:
    """A body of its own carries the mass, of 1 kg, because MuJoCo boxes a body's geoms about its centre."""
    hull = obj.mesh.convex_hull
    inertia = hull.moment_inertia / hull.mass
    ballast = _add(part, "body", name="ballast", pos=[1e-3, 0, 0])
    _add(
        ballast,
        "inertial",
        pos=[0, 0, 0],
        mass=1,
        fullinertia=inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]],
    )


def _add_body(parent: Element, name: str, **attributes: ArrayLike) -> Element:
    """Of next to no mass: a geared finger's inertia is its motor's.

    The mass is off the origin, or MuJoCo would take a short cut for a slide that leaves the motor out.
    """
    body = _add(parent, "body", name=name, **attributes)
    _add(body, "inertial", pos=[1e-3, 0, 0], mass=1e-6, diaginertia=[1e-11] * 3)
    return body


def _add(parent: Element, tag: str, **attributes: ArrayLike) -> Element:
    text = {name: " ".join(map(str, np.ravel(value).tolist())) for name, value in attributes.items()}
    return SubElement(parent, tag, text)
