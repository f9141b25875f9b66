"""A hand: convex parts on links, moved by joints that follow one closing angle for each motor."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from grasp_models.descriptions.meshes import to_shape
from grasp_models.geometry import Array
from grasp_models.metadata import HandInfo, LinkInfo, Shape

_DRAWN_FACES = 1500
_SHORTFALL = 1e-3  # m
_SAME_WAY = np.cos(np.radians(25))


@dataclass(frozen=True, eq=False)
class Joint:
    """A joint that a finger drives. From `origin` it moves by `ratio` times the closing angle."""

    name: str
    parent: int  # the driven joint before it, or -1
    origin: Array  # [4, 4] with the hand open, in that joint's frame or the palm's
    finger: int
    ratio: float
    sliding: bool = False  # along its own z, in place of turning about it
    open_position: float = 0.0  # the URDF's position of the joint at `origin`

    def motion(self, angle: float) -> Array:
        """The joint's frame [4, 4] at a closing angle, in its frame when open."""
        if self.sliding:
            return trimesh.transformations.translation_matrix([0, 0, self.ratio * angle])
        return trimesh.transformations.rotation_matrix(self.ratio * angle, [0, 0, 1])


@dataclass(frozen=True, eq=False)
class Link:
    """A link's collision geometry, or one piece of a concave finger's. It touches in one place at most."""

    name: str
    joint: int  # the driven joint that carries it, or -1
    parts: list[trimesh.Trimesh]  # convex, in that joint's frame or the palm's


@dataclass(frozen=True, eq=False)
class Hand:
    """Made by `load_hand`. `dataclasses.replace` gives one with another friction or breakaway."""

    name: str
    palm: str
    closed_angle: float
    friction: float
    breakaway: bool
    joints: list[Joint]  # parents first
    links: list[Link]
    measured: list[int]  # each finger's measured joint
    preshape: dict[str, float]  # every other joint that can move
    closing_speed: float = 0.0  # of the measured joints, rad/s or m/s; 0: not given
    stall_effort: float = 0.0  # N m or N; 0: not given
    back_drivable: bool = False
    inside: bool = False  # it grips by opening, so it is "open" where its jaws are together

    @property
    def joint_names(self) -> list[str]:
        """The measured joints, one for each reading."""
        return [self.joints[index].name for index in self.measured]

    @property
    def sliding(self) -> bool:
        """Whether the measured joints slide, so that closing angles are metres."""
        return self.joints[self.measured[0]].sliding

    def path(self, joint: int) -> list[int]:
        """The driven joints from the palm up to and including `joint`."""
        return [] if joint < 0 else [*self.path(self.joints[joint].parent), joint]

    def frames(self, angles: Array) -> Array:
        """Each joint's frame at its closing angle [J], then the palm's own: [J + 1, 4, 4]."""
        frames = np.tile(np.eye(4), (len(self.joints) + 1, 1, 1))
        for index, joint in enumerate(self.joints):
            frames[index] = frames[joint.parent] @ joint.origin @ joint.motion(angles[index])
        return frames

    def way(self, link: Link) -> Array:
        """The unit direction in which a link moves when half closed, in its joint's frame; 0 if fixed."""
        early, late = (self.frames(np.full(len(self.joints), t * self.closed_angle)) for t in (0.49, 0.51))
        step = np.linalg.solve(early[link.joint], late[link.joint]) - np.eye(4)
        return trimesh.unitize(
            step[:3] @ [*np.vstack([part.vertices for part in link.parts]).mean(axis=0), 1]
        )

    def from_inside(self) -> "Hand":
        """The hand that starts closed, and grips by opening."""
        joints = [
            replace(
                joint,
                origin=joint.origin @ joint.motion(self.closed_angle),
                ratio=-joint.ratio,
                open_position=joint.open_position + joint.ratio * self.closed_angle,
            )
            for joint in self.joints
        ]
        return replace(self, joints=joints, inside=True)

    @cached_property
    def jaws(self) -> list[int]:
        """For each joint, its jaw: the links of one finger that close from the same side.

        A parallel gripper's one finger has two jaws, each of which may be a linkage of several chains.
        """
        ends = [self.frames(np.full(len(self.joints), angle)) for angle in (0, self.closed_angle)]
        ways: list[tuple[int, Array]] = []  # of each jaw: its finger, and the direction in which it closes
        jaws: list[int] = []
        for index, joint in enumerate(self.joints):
            if joint.parent >= 0:
                jaws.append(jaws[joint.parent])
                continue
            way = np.zeros(3)
            for link in (link for link in self.links if index in self.path(link.joint)):
                middle = np.mean([part.vertices.mean(axis=0) for part in link.parts], axis=0)
                way += (ends[1] - ends[0])[link.joint, :3] @ [*middle, 1]
            way = trimesh.unitize(way)
            alike = [finger == joint.finger and way @ other > _SAME_WAY for finger, other in ways]
            jaws.append(alike.index(True) if any(alike) else len(ways))
            ways += [] if any(alike) else [(joint.finger, way)]
        return jaws

    @cached_property
    def info(self) -> HandInfo:
        """What a model file keeps of the hand."""
        links = [
            LinkInfo(
                joint.name,
                joint.parent,
                _pose(joint.origin),
                self._shape(index),
                joint.finger,
                [0.0, 0.0, joint.ratio],
                joint.sliding,
            )
            for index, joint in enumerate(self.joints)
        ]
        links.append(LinkInfo(self.palm, -1, _pose(np.eye(4)), self._shape(-1)))
        measured = [self.joints[index] for index in self.measured]
        return HandInfo(
            closed_angle=self.closed_angle,
            name=self.name,
            palm_link=self.palm,
            joint_names=self.joint_names,
            ratios=[joint.ratio for joint in measured],
            preshape=self.preshape,
            links=links,
            open_positions=[joint.open_position for joint in measured],
            sliding=self.sliding,
            closing_speed=self.closing_speed,
            stall_effort=self.stall_effort,
            back_drivable=self.back_drivable,
            inside=self.inside,
        )

    def _shape(self, joint: int) -> Shape:
        share = max(12, _DRAWN_FACES // sum(len(link.parts) for link in self.links))
        vertices: list[list[float]] = []
        faces: list[list[int]] = []
        for part in (part for link in self.links if link.joint == joint for part in link.parts):
            shape = _outline(part, share)
            faces += (np.array(shape.faces) + len(vertices)).tolist()
            vertices += shape.vertices
        return Shape(vertices, faces)


def _outline(part: trimesh.Trimesh, faces: int) -> Shape:
    """With more faces where it would otherwise fall short of the part, as the planner's clearance uses it."""
    directions = trimesh.creation.icosphere(2).vertices.T
    while True:
        shape = to_shape(part, faces)
        reach = (np.reshape(shape.vertices, (-1, 3)) @ directions).max(axis=0, initial=-np.inf)
        if faces >= len(part.faces) or ((part.vertices @ directions).max(axis=0) - reach).max() < _SHORTFALL:
            return shape
        faces *= 2


def _pose(matrix: Array) -> list[float]:
    return np.round([*matrix[:3, 3], *Rotation.from_matrix(matrix[:3, :3]).as_quat()], 9).tolist()
