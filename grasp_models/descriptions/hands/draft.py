"""Guess from a URDF's joints, limits and mimic tags how its hand closes.

In each branch from the palm, the last joint and those parallel to it bend the finger, and the others set its
preshape. Branches that share a motor through mimic tags are one finger. A finger closes in the direction that
takes its tip towards the middle of the hand.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import trimesh

from grasp_models.descriptions.hands.palm import find_palm
from grasp_models.descriptions.hands.urdf import Urdf, UrdfJoint
from grasp_models.descriptions.hands.urdf_tree import UrdfTree
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.io.tables import MAX_FINGERS

_PARALLEL = np.cos(np.radians(15))
_NEAR_ZERO = 0.2  # rad: a joint whose limit is this near 0 is taken to be open at 0
_PROVISIONAL = 0.1  # rad or m of travel, for joints without limits
_OUTER_RATIO = 0.5  # of a joint beyond the knuckle, unless its limit asks for less


@dataclass
class Draft:
    """The guessed keys of a hand file."""

    palm: str
    closed_angle: float = np.inf
    fingers: list[dict[str, float]] = field(default_factory=list)
    open_positions: dict[str, float] = field(default_factory=dict)
    preshape: dict[str, float] = field(default_factory=dict)
    limited: bool = True  # if not, the travel is still to be found, and the open positions are those of rest
    bounds: tuple[float, float] = (-np.inf, np.inf)  # closing angles that the URDF's limits allow
    knuckles: frozenset[str] = frozenset()  # the motors that move by the whole closing angle

    def between(self, opened: float, closed: float) -> "Draft":
        """With its travel between two closing angles. If they fall, the fingers close the other way."""
        ratios = {joint: ratio for finger in self.fingers for joint, ratio in finger.items()}
        return replace(
            self,
            closed_angle=abs(closed - opened),
            fingers=[
                {joint: ratios[joint] * np.sign(closed - opened) for joint in each} for each in self.fingers
            ],
            open_positions={
                joint: position + ratios[joint] * opened * (joint in self.knuckles)
                for joint, position in self.open_positions.items()
            },
        )


def draft_hand(urdf: Urdf, palm: str | None = None, joints: Sequence[str] = ()) -> Draft:
    """Without `palm`, the link that carries the fingers is taken. `joints` may name one of each finger."""
    tree = UrdfTree(urdf, find_palm(urdf) if palm is None else palm)
    if not (chains := tree.chains()):
        raise ConfigError(f"{urdf.path}: no joint below {tree.palm} moves a link with a <collision>")
    chains = [_bending(tree, chain) for chain in (_chosen(urdf, tree, chains, joints) if joints else chains)]
    anchors = _anchors(tree, chains)
    middle = anchors.mean(axis=0) if len(chains) > 1 else tree.middle_of_palm()
    ahead = trimesh.unitize(anchors.mean(axis=0) - tree.middle_of_palm())
    # Leaning back settles a finger that lies flat, and could reach the middle either way round.
    outwards = trimesh.unitize(anchors - middle) - ahead / 2
    draft, ways = Draft(tree.palm), dict[str, float]()
    groups = _share_motors(tree, chains)
    if len(groups) > MAX_FINGERS:
        raise ConfigError(
            f"{urdf.path}: {len(groups)} fingers branch from {tree.palm}, over the limit of {MAX_FINGERS}; "
            "if that is not the hand, name its palm link with --palm, or its fingers with --finger"
        )
    for group in groups:
        for index in group:
            for motor, way in _closing_ways(tree, chains[index], outwards[index]).items():
                ways.setdefault(motor, way)
        motors = list(dict.fromkeys(tree.motor(joint).name for index in group for joint in chains[index]))
        draft.fingers.append({motor: ways[motor] for motor in motors})
    knuckles = {tree.motor(chain[0]).name for chain in chains}
    draft.knuckles = frozenset(knuckles)
    draft.limited = all(tree.is_limited(urdf.joints[motor]) for motor in knuckles)
    bounds = {}  # of each motor: how far it may move from its open position, against its way and with it
    for motor, way in ways.items():
        joint, at_limit = urdf.joints[motor], draft.limited and motor in knuckles
        draft.open_positions[motor] = _open_position(tree, joint, way) if at_limit else tree.rest(joint)
        bounds[motor] = sorted(way * (np.array(tree.limits(joint)) - draft.open_positions[motor]))
    draft.bounds = max(bounds[motor][0] for motor in knuckles), min(bounds[motor][1] for motor in knuckles)
    # Beside knuckles that have limits, a joint whose limits are both 0 is locked.
    locked = {
        motor
        for motor in ways
        if draft.limited
        and getattr(urdf.joints[motor].limit, "upper", None) == 0
        and np.isinf(bounds[motor][1])
    }
    travels = {motor: 0.0 if motor in locked else bounds[motor][1] for motor in ways}
    draft.closed_angle = draft.bounds[1] if draft.limited else _PROVISIONAL
    if not draft.closed_angle > 0:
        raise ConfigError(
            f"{urdf.path}: the <limit> of {min(knuckles, key=travels.__getitem__)} leaves it no travel"
        )
    for finger in draft.fingers:
        for motor in set(finger) - knuckles:
            finger[motor] = round(ways[motor] * min(_OUTER_RATIO, travels[motor] / draft.closed_angle), 3)
            if not finger[motor]:
                del finger[motor], draft.open_positions[motor]
    draft.preshape = {j.name: tree.rest(j) for j in tree.motors() if j.name not in draft.open_positions}
    return draft


def _chosen(
    urdf: Urdf, tree: UrdfTree, chains: list[list[UrdfJoint]], joints: Sequence[str]
) -> list[list[UrdfJoint]]:
    """The chains that the motors of `joints` move."""
    known = {
        each.name: tree.motor(each)
        for chain in chains
        for joint in chain
        for each in (joint, tree.motor(joint))
    }
    if unknown := [name for name in joints if name not in known]:
        raise ConfigError(f"{urdf.path}: {unknown[0]} moves no finger of {tree.palm}; {', '.join(known)} do")
    return [
        chain
        for chain in chains
        if any(known[joint.name] is known[name] for joint in chain for name in joints)
    ]


def _bending(tree: UrdfTree, chain: list[UrdfJoint]) -> list[UrdfJoint]:
    """The joints at the end of a chain that move in one plane with its last."""
    frames = tree.frames({})
    axes = [frames[joint.child][:3, :3] @ trimesh.unitize(joint.axis) for joint in chain]
    start = len(chain) - 1
    while start > 0 and (
        abs(axes[start - 1] @ axes[-1]) > _PARALLEL
        or tree.motor(chain[start - 1]) is tree.motor(chain[start])
    ):
        start -= 1
    return chain[start:]


def _anchors(tree: UrdfTree, chains: list[list[UrdfJoint]]) -> Array:
    """A point [3] for each chain that says on which side it is: its knuckle, its pad, or its tip half way."""
    frames = tree.frames({})
    knuckles = np.array([frames[chain[0].child][:3, 3] for chain in chains])
    if all(chain[0].type != "prismatic" for chain in chains) and np.ptp(knuckles, axis=0).max() > 1e-3:
        return knuckles
    pads = np.array([tree.pad(chain[-1]) for chain in chains])
    if all(chain[0].type == "prismatic" for chain in chains) and np.ptp(pads, axis=0).max() > 1e-3:
        return pads
    motors = [tree.motor(chain[0]) for chain in chains]
    half_way = {motor.name: float(np.mean(tree.sweep(motor))) for motor in motors}
    return np.array([tree.tip(chain[-1], half_way) for chain in chains])


def _share_motors(tree: UrdfTree, chains: list[list[UrdfJoint]]) -> list[list[int]]:
    """The chains of each finger. A lone pair of sliding jaws is taken to have one motor, tagged or not."""
    if len(chains) == 2 and all(chain[0].type == "prismatic" for chain in chains):
        return [[0, 1]]
    groups: list[list[int]] = []
    motors = [{tree.motor(joint).name for joint in chain} for chain in chains]
    for index in range(len(chains)):
        joined = [group for group in groups if any(motors[index] & motors[other] for other in group)]
        groups = [group for group in groups if group not in joined]
        groups.append([*(other for group in joined for other in group), index])
    # The chain that holds the motor itself goes first: its direction is the surest.
    return sorted(sorted(group, key=lambda index: chains[index][0].mimic is not None) for group in groups)


def _closing_ways(tree: UrdfTree, chain: list[UrdfJoint], outwards: Array) -> dict[str, float]:
    """For each motor of a chain, 1 if it closes as its position grows, or -1."""
    knuckle = tree.motor(chain[0])
    positions = np.linspace(*tree.sweep(knuckle), 9)
    reach = [tree.tip(chain[-1], {knuckle.name: position}) @ outwards for position in positions]
    ways = {knuckle.name: -1.0 if (positions - positions.mean()) @ reach > 0 else 1.0}
    frames = tree.frames({})
    turns = [frames[joint.child][:3, :3] @ joint.axis * tree.factor(joint) for joint in chain]
    for joint, turn in zip(chain, turns, strict=True):
        ways.setdefault(tree.motor(joint).name, ways[knuckle.name] * (1.0 if turn @ turns[0] > 0 else -1.0))
    return ways


def _open_position(tree: UrdfTree, joint: UrdfJoint, way: float) -> float:
    limit = tree.limits(joint)[way < 0]
    return 0.0 if joint.type != "prismatic" and abs(limit) < _NEAR_ZERO else limit
