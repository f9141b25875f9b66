"""From a hand file and its URDF to a `Hand`: only the driven joints remain, and all else is fixed to them."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import trimesh

from grasp_models.descriptions.hands.hand import Hand, Joint, Link
from grasp_models.descriptions.hands.hand_file import HandFile, Tip, read_hand_file
from grasp_models.descriptions.hands.meeting import Jaws, last_joints
from grasp_models.descriptions.hands.solids import Solid, convex_hull, read_solids
from grasp_models.descriptions.hands.urdf import Urdf, UrdfJoint
from grasp_models.descriptions.hands.urdf_tree import MOVABLE, joint_motion
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.io.files import PathArg

log = logging.getLogger(__name__)

MAX_PARTS = 2000
MAX_SIZE = 1.0  # m from a joint or the palm
_ROUNDING = 0.999  # of closed_angle: tips that meet later meet there
_FOLDER = Path(__file__).parents[2] / "data" / "hands"


class _Drive(NamedTuple):
    """Joint position = ratio * the finger's closing angle + offset."""

    finger: int = -1
    ratio: float = 0.0
    offset: float = 0.0


def built_in_hands() -> dict[str, Path]:
    return {file.stem: file for file in sorted(_FOLDER.glob("*.yaml"))}


def load_hand(name_or_path: PathArg) -> Hand:
    """A built-in hand by its name, or the hand of a hand file."""
    built_in = built_in_hands()
    path = built_in.get(str(name_or_path), Path(name_or_path))
    if not path.is_file():
        raise ConfigError(f"{path}: no such hand file; the built-in hands are: {', '.join(built_in)}")
    if path.suffix.lower() in (".urdf", ".xacro"):
        raise ConfigError(f"{path}: give a hand file; `grasp-models hand {path} -o hand.yaml` drafts one")
    file = read_hand_file(path)
    return assemble_hand(file, Urdf(file.urdf, file.packages, file.xacro_args))


def assemble_hand(file: HandFile, urdf: Urdf) -> Hand:
    return _HandLoader(file, urdf).load()


class _HandLoader:
    def __init__(self, file: HandFile, urdf: Urdf) -> None:
        self.file, self.urdf = file, urdf
        self.joints: list[Joint] = []
        self.links: list[Link] = []  # of hulls
        self.solids: list[list[Solid]] = []  # the true shapes of each
        self.preshape: dict[str, float] = {}
        self.drives = self._listed_drives()
        file.check_units({name for name, joint in urdf.joints.items() if joint.type == "prismatic"})

    def load(self) -> Hand:
        file = self.file
        self._add_link(*self._root(), -1)
        names = [joint.name for joint in self.joints]
        for name in self.drives:
            if name not in (*names, *self.preshape):
                raise self._error(f"{name} is not part of the hand below {file.palm}: is that the palm link?")
        root = self._root()[0]
        links = [root, *(joint.child for joint in self.urdf.below(root))]
        if unknown := [name for name in file.tips if name not in links]:
            raise self._error(
                f"tips names {unknown[0]}, which is no link of the hand; those are {', '.join(links)}"
            )
        for name in file.open_positions:
            if name not in names:
                raise self._error(
                    f"open_positions names {name}, which no finger moves; those are {', '.join(names)}. "
                    "Set other joints in preshape"
                )
        for finger, joints in enumerate(file.fingers):
            if not any(link.joint >= 0 and self.joints[link.joint].finger == finger for link in self.links):
                raise self._error(
                    f"the links that {', '.join(joints)} move have no <collision> in {file.urdf}"
                )
        hand = Hand(
            name=file.path.stem,
            palm=file.palm,
            closed_angle=file.closed_angle,
            friction=file.friction,
            breakaway=file.breakaway,
            joints=self.joints,
            links=self.links,
            measured=[names.index(name) for name in file.measured],
            preshape={name: position for name, position in self.preshape.items() if self._shapes_hand(name)},
            closing_speed=file.closing_speed,
            stall_effort=file.stall_effort,
            back_drivable=file.back_drivable,
        )
        hand = replace(hand, links=self._cut_links(hand))
        hand = self._stopped_by_tips(hand) if file.tips else hand
        return hand.from_inside() if file.inside else hand

    def _shapes_hand(self, name: str) -> bool:
        """Not so for a joint that only reports the gap between the jaws, or spins a wheel."""
        joints = self.urdf.joints.values()
        moved = [joint for joint in joints if name in (joint.name, joint.mimic and joint.mimic.joint)]
        carried = {each.child for joint in moved for each in (joint, *self.urdf.below(joint.child))}
        return any(map(self.urdf.moves_shape, moved)) or not carried.isdisjoint(self.file.tips)

    def _cut_links(self, hand: Hand) -> list[Link]:
        """Two jaws hold by both flanks of a groove, so there each piece of a jaw is a link of its own."""
        moving = [link for link in hand.links if link.joint >= 0]
        jaws, fixed_way = len({hand.jaws[link.joint] for link in moving}), np.empty((0, 3))
        if jaws == 1:  # the other jaw is part of the palm
            frame = hand.frames(np.full(len(hand.joints), hand.closed_angle))[moving[-1].joint]
            fixed_way = -(frame[:3, :3] @ hand.way(moving[-1]))[None]
        links = []
        for link, solids in zip(hand.links, self.solids, strict=True):
            ways = fixed_way if link.joint < 0 else hand.way(link)[None]
            ways = np.vstack([ways, -ways]) if self.file.inside else ways
            whole = [hull for hull, solid in zip(link.parts, solids, strict=True) if solid.faces is None]
            pieces = [piece for solid in solids if solid.faces is not None for piece in solid.pieces(ways)]
            groups = [whole, *([piece] for piece in pieces)] if len(ways) and jaws < 3 else [whole + pieces]
            links += [replace(link, parts=parts) for parts in groups if parts]
        return links

    def _stopped_by_tips(self, hand: Hand) -> Hand:
        """Tips that are thicker than the maker's meet before `closed_angle`."""
        tips = [link for link in hand.links if link.name in map(_tip_name, self.file.tips)]
        jaws = [*hand.jaws, -1]
        bare = [joint for joint in last_joints(hand) if all(jaws[joint] != jaws[tip.joint] for tip in tips)]
        meeting = Jaws.of_links(hand, [link for link in hand.links if link in tips or link.joint in bare])
        stop = 0.0 if meeting.touch(0) else meeting.first_change(hand.closed_angle)
        if stop is None or stop > _ROUNDING * hand.closed_angle:
            return hand
        if not stop:
            raise self._error("the tips touch while the hand is open; check their xyz, rpy and scale")
        log.warning("%s: the tips meet at %g, so that is taken as closed_angle", self.file.path, stop)
        return replace(hand, closed_angle=stop)

    def _error(self, cause: str) -> ConfigError:
        return ConfigError(f"{self.file.path}: {cause}")

    def _listed_drives(self) -> dict[str, _Drive]:
        listed = [
            (name, _Drive(index, ratio, self.file.open_positions.get(name, 0.0)))
            for index, finger in enumerate(self.file.fingers)
            for name, ratio in finger.items()
        ]
        listed += [(name, _Drive(offset=position)) for name, position in self.file.preshape.items()]
        movable = [name for name, joint in self.urdf.joints.items() if joint.type in MOVABLE]
        drives: dict[str, _Drive] = {}
        for name, drive in listed:
            if name not in movable:
                raise self._error(
                    f"{self.urdf.path.name} has no movable joint {name}; it has "
                    f"{', '.join(movable) or 'none'}"
                )
            if name in drives:
                raise self._error(f"{name} is listed twice; a joint belongs to one finger or to the preshape")
            drives[name] = drive
        return drives

    def _drive(self, joint: UrdfJoint, followers: tuple[str, ...] = ()) -> _Drive:
        """The hand file's word, else the joint's <mimic>, else rest."""
        if joint.name in self.drives or joint.mimic is None:
            return self.drives.get(joint.name, _Drive())
        if joint.mimic.joint not in self.urdf.joints or joint.name in followers:
            raise ConfigError(
                f"{self.urdf.path}: {joint.name} mimics {joint.mimic.joint}, which is unknown or mimics it"
            )
        finger, ratio, offset = self._drive(self.urdf.joints[joint.mimic.joint], (*followers, joint.name))
        factor = joint.mimic.multiplier
        offset = self.file.open_positions.get(joint.name, offset * factor + joint.mimic.offset)
        return _Drive(finger if factor else -1, ratio * factor, offset)

    def _root(self) -> tuple[str, Array]:
        """The link that carries the fingers, and its pose in the palm, which may be a frame fixed to it."""
        link, frame = self.file.palm, np.eye(4)
        if link not in self.urdf.links:
            raise self._error(
                f"{self.urdf.path.name} has no link {link}; it has {', '.join(self.urdf.links)}"
            )
        chains = [self._ancestors(self.urdf.joints[name].parent) for name in self.drives]
        for above in self._ancestors(link):
            if all(above in chain for chain in chains):
                return above, frame
            joint = self.urdf.parent_joint.get(above)
            if joint is None or joint.type != "fixed":
                break
            frame = frame @ np.linalg.inv(joint.origin)
        return link, np.eye(4)

    def _ancestors(self, link: str) -> list[str]:
        chain = [link]
        while joint := self.urdf.parent_joint.get(chain[-1]):
            if joint.parent in chain:
                raise ConfigError(f"{self.urdf.path}: the joints form a loop through {joint.name}")
            chain.append(joint.parent)
        return chain

    def _add_link(self, name: str, frame: Array, carrier: int) -> None:
        """`frame` is the link's in that of the driven joint `carrier`."""
        tip = self.file.tips.get(name)
        own = [] if tip and tip.replace else [solid.placed(frame) for solid in self.urdf.solids(name)]
        if (
            size := max(np.abs(points).max() for points in [frame[:3, 3], *(s.points for s in own)])
        ) > MAX_SIZE:
            fix = 'A URDF is in metres; give a mesh in millimetres scale="0.001 0.001 0.001"'
            raise ConfigError(f"{self.urdf.path}: the link {name} reaches {size:.4g} m: millimetres? {fix}")
        self._add_solids(name, carrier, own)
        if tip:
            self._add_solids(
                _tip_name(name), carrier, [each.placed(frame) for each in self._tip_solids(name, tip)]
            )
        for joint in self.urdf.children[name]:
            self._add_joint(joint, frame @ joint.origin, carrier)

    def _add_solids(self, name: str, carrier: int, solids: list[Solid]) -> None:
        if len(solids) + sum(len(link.parts) for link in self.links) > MAX_PARTS:
            raise ConfigError(f"{self.urdf.path}: over the limit of {MAX_PARTS} convex parts, at {name}")
        if solids:
            self.links.append(Link(name, carrier, [convex_hull(solid.points) for solid in solids]))
            self.solids.append(solids)

    def _tip_solids(self, link: str, tip: Tip) -> list[Solid]:
        try:
            solids = [solid.placed(tip.frame) for solid in read_solids(tip.mesh, tip.scale)]
        except ConfigError:
            raise
        except ValueError as error:
            raise self._error(f"tips: {link}: {error}") from None
        if (size := max(np.abs(solid.points).max() for solid in solids)) > MAX_SIZE:
            raise self._error(
                f"tips: {link}: {tip.mesh.name} reaches {size:.4g} m: millimetres? Give scale: 0.001"
            )
        return solids

    def _add_joint(self, joint: UrdfJoint, frame: Array, carrier: int) -> None:
        if joint.type not in MOVABLE:
            return self._add_link(joint.child, frame, carrier)
        if not joint.axis.any():
            raise ConfigError(f"{self.urdf.path}: the axis of {joint.name} is zero")
        drive, axis = self._drive(joint), joint.axis / np.linalg.norm(joint.axis)
        frame = frame @ joint_motion(joint, drive.offset)
        if drive.finger < 0:
            self.preshape[joint.name] = drive.offset
            return self._add_link(joint.child, frame, carrier)
        if carrier >= 0 and self.joints[carrier].finger != drive.finger:
            raise self._error(f"{joint.name} is moved by {self.joints[carrier].name}, of another finger")
        onto_axis = trimesh.geometry.align_vectors([0, 0, 1], axis)
        sliding = joint.type == "prismatic"
        self.joints.append(
            Joint(joint.name, carrier, frame @ onto_axis, drive.finger, drive.ratio, sliding, drive.offset)
        )
        return self._add_link(joint.child, onto_axis.T, len(self.joints) - 1)


def _tip_name(link: str) -> str:
    return f"the tip on {link}"
