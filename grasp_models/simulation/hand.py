"""A hand: convex parts on links, moved by joints that follow three closing angles."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from grasp_models.geometry import Array
from grasp_models.metadata import HandInfo, LinkInfo, Shape
from grasp_models.simulation.meshes import to_shape

_DRAWN_FACES = 1500


@dataclass(frozen=True, eq=False)
class Joint:
    """A joint that a finger drives. It turns about its own z by `ratio` times the closing angle."""

    name: str
    parent: int  # the driven joint before it, or -1
    origin: Array  # [4, 4] in that joint's frame, or the palm's
    finger: int
    ratio: float
    sliding: bool = False  # along its own z, in place of turning about it


@dataclass(frozen=True, eq=False)
class Link:
    """A link with collision geometry. It makes one contact at most."""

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

    def path(self, joint: int) -> list[int]:
        """The driven joints from the palm up to and including `joint`."""
        return [] if joint < 0 else [*self.path(self.joints[joint].parent), joint]

    def frames(self, angles: Array) -> Array:
        """Each joint's frame at its closing angle [J], then the palm's own: [J + 1, 4, 4]."""
        frames = np.tile(np.eye(4), (len(self.joints) + 1, 1, 1))
        for index, joint in enumerate(self.joints):
            turn = trimesh.transformations.rotation_matrix(joint.ratio * angles[index], [0, 0, 1])
            frames[index] = frames[joint.parent] @ joint.origin @ turn
        return frames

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
            )
            for index, joint in enumerate(self.joints)
        ]
        links.append(LinkInfo(self.palm, -1, _pose(np.eye(4)), self._shape(-1)))
        measured = [self.joints[index] for index in self.measured]
        names, ratios = [joint.name for joint in measured], [joint.ratio for joint in measured]
        motor: dict[str, Any] = {
            name: getattr(self, name) for name in ("closing_speed", "stall_effort", "back_drivable")
        }
        return HandInfo(self.closed_angle, self.name, self.palm, names, ratios, self.preshape, links, **motor)

    def _shape(self, joint: int) -> Shape:
        share = max(12, _DRAWN_FACES // sum(len(link.parts) for link in self.links))
        vertices: list[list[float]] = []
        faces: list[list[int]] = []
        for part in (part for link in self.links if link.joint == joint for part in link.parts):
            shape = to_shape(part, share)
            faces += (np.array(shape.faces) + len(vertices)).tolist()
            vertices += shape.vertices
        return Shape(vertices, faces)


def _pose(matrix: Array) -> list[float]:
    return np.round([*matrix[:3, 3], *Rotation.from_matrix(matrix[:3, :3]).as_quat()], 9).tolist()
