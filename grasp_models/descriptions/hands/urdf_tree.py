"""The part of a URDF below a palm, as a tree that can be posed."""

from collections.abc import Mapping

import numpy as np
from trimesh import transformations, unitize

from grasp_models.descriptions.hands.urdf import Urdf, UrdfJoint
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array

MOVABLE = ("revolute", "continuous", "prismatic")
MAX_JOINTS = 200  # below the palm, fixed ones included
# For a joint that turns, in rad, and for one that slides, in m.
_NO_FINGER = (3.1, 0.3)  # a limit this far out is a servo's, or a placeholder
_LITTLE = (0.3, 0.002)
_WIDEST = np.radians(190)  # between the limits of a finger


def joint_motion(joint: UrdfJoint, position: float) -> Array:
    """The child's frame [4, 4] at a position, in its frame at 0."""
    if joint.type == "prismatic":
        return transformations.translation_matrix(position * unitize(joint.axis))
    return transformations.rotation_matrix(position, joint.axis)


class UrdfTree:
    """A motor is a movable joint that mimics no other. Frames are in the palm's."""

    def __init__(self, urdf: Urdf, palm: str) -> None:
        if palm not in urdf.links:
            raise ConfigError(f"{urdf.path} has no link {palm}; it has {', '.join(urdf.links)}")
        self._urdf, self.palm, self._joints = urdf, palm, urdf.below(palm)
        if len(self._joints) > MAX_JOINTS:
            raise ConfigError(f"{urdf.path}: over {MAX_JOINTS} joints lie below {self.palm}; name the --palm")
        self._tips: dict[str, Array] = {}

    def motors(self) -> list[UrdfJoint]:
        """Those that move a shape, themselves or through joints that mimic them."""
        movable = [joint for joint in self._joints if joint.type in MOVABLE]
        moving = {self.motor(joint).name for joint in movable if self._urdf.moves_shape(joint)}
        return [joint for joint in movable if joint.name in moving]

    def motor(self, joint: UrdfJoint) -> UrdfJoint:
        return self._mimicked(joint)[-1]

    def factor(self, joint: UrdfJoint) -> float:
        """How fast a joint moves against its motor."""
        return float(np.prod([each.mimic.multiplier for each in self._mimicked(joint) if each.mimic]))

    def limits(self, joint: UrdfJoint) -> tuple[float, float]:
        """Infinite where the URDF leaves them out, or gives 0 for both."""
        lower, upper = (joint.limit.lower, joint.limit.upper) if joint.limit else (None, None)
        lower, upper = sorted([lower or 0.0, upper or 0.0])
        return (lower, upper) if lower or upper else (-np.inf, np.inf)

    def is_limited(self, joint: UrdfJoint) -> bool:
        """Whether its limits can be those of a finger."""
        lower, upper = self.limits(joint)
        return max(-lower, upper) < _NO_FINGER[joint.type == "prismatic"] and upper - lower < _WIDEST

    def rest(self, joint: UrdfJoint) -> float:
        """The allowed position nearest 0."""
        return float(np.clip(0, *self.limits(joint)))

    def sweep(self, joint: UrdfJoint) -> tuple[float, float]:
        """Positions that a joint surely reaches: its limits, or else a little way from its rest."""
        if self.is_limited(joint):
            return self.limits(joint)
        step = _LITTLE[joint.type == "prismatic"]
        lower, upper = np.clip(self.rest(joint) + np.array([-step, step]), *self.limits(joint))
        return lower, upper

    def chains(self) -> list[list[UrdfJoint]]:
        """The movable joints from the palm to each tip that has collision geometry."""
        paths: dict[str, list[UrdfJoint]] = {self.palm: []}
        for joint in self._joints:
            moves = joint.type in MOVABLE and self.factor(joint) != 0 and self._urdf.moves_shape(joint)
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
            links = [joint.child, *(each.child for each in self._urdf.below(joint.child))]
            self._tips[joint.name] = np.linalg.solve(
                frames[joint.child], [*_middle(self._points(links, frames)), 1]
            )
        return self.frames(positions)[joint.child][:3] @ self._tips[joint.name]

    def pad(self, joint: UrdfJoint) -> Array:
        """The middle [3] of a sliding jaw's outer half, at rest. Its root may reach across as a rack."""
        frames = self.frames({})
        points = self._points([joint.child, *(each.child for each in self._urdf.below(joint.child))], frames)
        axis = frames[joint.child][:3, :3] @ unitize(joint.axis)
        outwards = self.tip(joint, {}) - self.middle_of_palm()
        heights = points @ (outwards - (outwards @ axis) * axis)
        return _middle(points[heights >= (heights.min() + heights.max()) / 2])

    def middle_of_palm(self) -> Array:
        """The middle [3] of all that stays put, which a lone jaw closes against."""
        links = [self.palm]
        for joint in self._joints:
            links += [joint.child] * (joint.type not in MOVABLE and joint.parent in links)
        return _middle(self._points(links, self.frames({})))

    def _points(self, links: list[str], frames: Mapping[str, Array]) -> Array:
        parts: list[Array] = [
            transformations.transform_points(points, frames[link])
            for link in links
            for points in self._urdf.collision_points(link)
        ]
        return np.concatenate(parts or [frames[links[0]][None, :3, 3]])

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


def _middle(points: Array) -> Array:
    return (points.min(axis=0) + points.max(axis=0)) / 2
