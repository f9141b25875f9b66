"""Which link of a robot's description carries the fingers."""

import numpy as np

from grasp_models.descriptions.hands.urdf import Urdf, UrdfJoint
from grasp_models.descriptions.hands.urdf_tree import MOVABLE, UrdfTree
from grasp_models.errors import ConfigError

_FINGER_MOTORS, _FINGER_LENGTH = 5, 0.25  # a limb with more motors, or more metres of links, is an arm


def find_palm(urdf: Urdf) -> str:
    """The link where jaws branch, or else the parent of the last motor. Several hands are refused."""
    palms = _palms(urdf, urdf.root)
    if len(palms) > 1:
        raise ConfigError(f"{urdf.path}: has {len(palms)} hands; name one with --palm: {', '.join(palms)}")
    for chain in (tree := UrdfTree(urdf, palms[0])).chains():
        frames = tree.frames({})
        origins = np.array([frames[joint.child][:3, 3] for joint in chain])
        length = np.linalg.norm(np.diff(origins, axis=0), axis=1).sum()
        if len({tree.motor(joint).name for joint in chain}) > _FINGER_MOTORS or length > _FINGER_LENGTH:
            raise ConfigError(
                f"{urdf.path}: {chain[0].name} on {palms[0]} starts an arm, not a finger; name the link that "
                f"carries the fingers with --palm, such as {tree.motor(chain[-1]).parent}"
            )
    return palms[0]


def _palms(urdf: Urdf, link: str) -> list[str]:
    """At or below a link. A link where arms branch is no palm, but has palms below it."""
    last = link
    while len(branches := _branches(urdf, link)) == 1:
        last = link if branches[0].type in MOVABLE and not branches[0].mimic else last
        link = branches[0].child
    if not branches:
        return [last]
    below = [
        palm for joint in branches for palm in _palms(urdf, joint.child) if len(_branches(urdf, palm)) > 1
    ]
    on_arms = [palm for palm in below if _motors_between(urdf, link, palm) > 1]
    grippers = [palm for palm in below if palm in on_arms or _is_gripper(urdf, palm)]
    # A pair of a hand's fingers may share a bracket, or a joint that spreads them.
    return grippers if on_arms or len(grippers) > 1 else [link]


def _branches(urdf: Urdf, link: str) -> list[UrdfJoint]:
    """A link's joints that move a shape, or lead to one that does."""
    return [
        joint
        for joint in urdf.children[link]
        if any(each.type in MOVABLE and urdf.moves_shape(each) for each in (joint, *urdf.below(joint.child)))
    ]


def _motors_between(urdf: Urdf, top: str, link: str) -> int:
    count = 0
    while link != top:
        joint = urdf.parent_joint[link]
        count, link = count + (joint.type in MOVABLE and not joint.mimic), joint.parent
    return count


def _is_gripper(urdf: Urdf, link: str) -> bool:
    """Whether its branches are sliding jaws, or move against each other on one motor, unlike a linkage's."""
    tree = UrdfTree(urdf, link)
    chains = tree.chains()
    if all(chain[0].type == "prismatic" for chain in chains):
        return True
    motor = tree.motor(chains[0][0])
    moves = np.array([tree.tip(c[-1], {motor.name: 0.1}) - tree.tip(c[-1], {motor.name: 0}) for c in chains])
    return bool((moves @ moves.T < 0).any())
