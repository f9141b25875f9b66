"""The part of a URDF below a palm, as a tree that can be posed."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from trimesh import transformations, unitize

from grasp_models.descriptions.hands.urdf import Urdf, UrdfJoint
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array

MOVABLE = ("revolute", "continuous", "prismatic")
MAX_JOINTS = 200  # below the palm, fixed ones included
_FREE_TURN = np.pi / 2  # rad either way, for a joint without limits


def joint_motion(joint: UrdfJoint, position: float) -> Array:
    """The child's frame [4, 4] at a position, in its frame at 0."""
    if joint.type == "prismatic":
        return transformations.translation_matrix(position * unitize(joint.axis))
    return transformations.rotation_matrix(position, joint.axis)


class UrdfTree:
    """A motor is a movable joint that mimics no other. Frames are in the palm's."""

    def __init__(self, urdf: Urdf, palm: str | None) -> None:
        if palm is not None and palm not in urdf.links:
            raise ConfigError(f"{urdf.path} has no link {palm}; it has {', '.join(urdf.links)}")
        self._urdf, self._children = urdf, defaultdict(list)
        for joint in urdf.joints.values():
            self._children[joint.parent].append(joint)
        self.palm = self._find_palm() if palm is None else palm
        self._joints = self._below(self.palm)
        if len(self._joints) > MAX_JOINTS:
            raise ConfigError(f"{urdf.path}: over {MAX_JOINTS} joints lie below {self.palm}; name the --palm")
        self._tips: dict[str, Array] = {}

    def motors(self) -> list[UrdfJoint]:
        return [joint for joint in self._joints if joint.type in MOVABLE and self.motor(joint) is joint]

    def motor(self, joint: UrdfJoint) -> UrdfJoint:
        return self._mimicked(joint)[-1]

    def factor(self, joint: UrdfJoint) -> float:
        """How fast a joint moves against its motor."""
        return float(np.prod([each.mimic.multiplier for each in self._mimicked(joint) if each.mimic]))

    def limits(self, joint: UrdfJoint) -> tuple[float, float]:
        lower, upper = (joint.limit.lower, joint.limit.upper) if joint.limit else (None, None)
        if joint.type == "continuous" or (lower is None and upper is None):
            if joint.type == "prismatic":
                raise ConfigError(
                    f"{self._urdf.path}: {joint.name} slides, but has no <limit> to say how far"
                )
            return -_FREE_TURN, _FREE_TURN
        lower, upper = sorted([lower or 0.0, upper or 0.0])
        return max(lower, -np.pi), min(upper, np.pi)

    def rest(self, joint: UrdfJoint) -> float:
        """The allowed position nearest 0."""
        return float(np.clip(0, *self.limits(joint))) if joint.limit else 0.0

    def chains(self) -> list[list[UrdfJoint]]:
        """The movable joints from the palm to each tip that has collision geometry."""
        paths: dict[str, list[UrdfJoint]] = {self.palm: []}
        for joint in self._joints:
            moves = joint.type in MOVABLE and self.factor(joint) != 0
            paths[joint.child] = paths[joint.parent] + [joint] * moves
        ends = {
            path[-1].name: path for link, path in paths.items() if path and self._urdf.has_collision(link)
        }
        inner = {joint.name for path in ends.values() for joint in path[:-1]}
        return [ends[name] for name in self._urdf.joints if name in ends and name not in inner]

    def frames(self, positions: Mapping[str, float]) -> dict[str, Array]:
        """Each link's frame [4, 4], with these motors moved and the others at rest."""
        frames: dict[str, Array] = {self.palm: np.eye(4)}
        for joint in self._joints:
            frames[joint.child] = frames[joint.parent] @ joint.origin
            if joint.type in MOVABLE and joint.axis.any():
                *followers, motor = self._mimicked(joint)
                position = positions.get(motor.name, self.rest(motor))
                for mimic in (each.mimic for each in reversed(followers) if each.mimic):
                    position = position * mimic.multiplier + mimic.offset
                frames[joint.child] = frames[joint.child] @ joint_motion(joint, position)
        return frames

    def tip(self, joint: UrdfJoint, positions: Mapping[str, float]) -> Array:
        """The middle [3] of all that a chain's last joint carries."""
        if joint.name not in self._tips:
            frames = self.frames({})
            links = [joint.child, *(each.child for each in self._below(joint.child))]
            self._tips[joint.name] = np.linalg.solve(frames[joint.child], [*self._middle(links, frames), 1])
        return self.frames(positions)[joint.child][:3] @ self._tips[joint.name]

    def middle_of_palm(self) -> Array:
        """The middle [3] of all that stays put, which a lone jaw closes against."""
        links = [self.palm]
        for joint in self._joints:
            links += [joint.child] * (joint.type not in MOVABLE and joint.parent in links)
        return self._middle(links, self.frames({}))

    def _middle(self, links: list[str], frames: Mapping[str, Array]) -> Array:
        parts: list[Array] = [
            transformations.transform_points(points, frames[link])
            for link in links
            for points in self._urdf.collision_points(link)
        ]
        points = np.concatenate(parts or [frames[links[0]][None, :3, 3]])
        return (points.min(axis=0) + points.max(axis=0)) / 2

    def _mimicked(self, joint: UrdfJoint) -> list[UrdfJoint]:
        """The joint, the one that it mimics, and so on to the motor."""
        chain = [joint]
        while mimic := chain[-1].mimic:
            if mimic.joint not in self._urdf.joints or mimic.joint in (each.name for each in chain):
                raise ConfigError(
                    f"{self._urdf.path}: {chain[-1].name} mimics {mimic.joint}, which is unknown or mimics it"
                )
            chain.append(self._urdf.joints[mimic.joint])
        return chain

    def _below(self, link: str) -> list[UrdfJoint]:
        """Parents first."""
        joints = list(self._children[link])
        for joint in joints:
            joints.extend(self._children[joint.child])
        return joints

    def _find_palm(self) -> str:
        """The first link with two moving branches, or else the parent of the last motor."""
        moving: dict[str, list[UrdfJoint]] = defaultdict(list)  # a link's joints that move or lead to one
        for joint in reversed(self._below(self._urdf.root)):
            if joint.type in MOVABLE or moving[joint.child]:
                moving[joint.parent].append(joint)
        link = last = self._urdf.root
        while len(branches := moving[link]) == 1:
            last = link if branches[0].type in MOVABLE and not branches[0].mimic else last
            link = branches[0].child
        return link if branches else last
