"""The poses of a symmetric part that nothing can tell apart, and the choice among them."""

from dataclasses import dataclass, replace

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.metadata import ObjectInfo

_CONJUGATE = np.array([-1.0, -1, -1, 1])


@dataclass(frozen=True, eq=False)
class Twins:
    """A pose composed with any of these is the same pose to the part."""

    turns: Array  # [S, 7] in the mesh's frame, the identity first
    axes: Array  # [A, 2, 3] a point and a direction of each axis about which it may turn freely

    @classmethod
    def of(cls, part: ObjectInfo) -> "Twins":
        return cls(np.array([geometry.IDENTITY, *part.symmetries]), part.round_axes)

    def free_about(self, direction: Array) -> "Twins":
        """Also any turn about that direction [3] through the mesh's origin."""
        if (np.abs(self.axes[:, 1] @ direction) > np.sqrt(0.5)).any():
            return self
        return replace(self, axes=np.concatenate([self.axes, [[np.zeros(3), direction]]]))

    def nearest(self, poses: Array, to: Array) -> Array:
        """Of each of poses [..., 7], the twin that is turned least from `to`, which broadcasts."""
        if len(self.turns) > 1:
            gaps = geometry.quaternion_product(poses[..., 3:] * _CONJUGATE, to[..., 3:])
            poses = geometry.compose(poses, self.turns[np.abs(gaps @ self.turns[:, 3:].T).argmax(axis=-1)])
        return self.rolled(poses, to)

    def rolled(self, poses: Array, to: Array) -> Array:
        """As `nearest`, by turns about the free axes alone."""
        for point, direction in self.axes:
            gaps = geometry.quaternion_product(poses[..., 3:] * _CONJUGATE, to[..., 3:])
            angles = 2 * np.arctan2(gaps[..., :3] @ direction, gaps[..., 3])
            roll = geometry.from_rotvec(angles[..., None] * direction)
            poses = geometry.compose(poses, geometry.join(point - geometry.rotate(roll, point), roll))
        return poses

    def upright(self, normal: Array, up: Array) -> Array:
        """The twin [7] that turns a face's `normal` [3] nearest to `up` [3], both in the mesh's frame."""
        levels = geometry.rotate(self.turns[:, 3:], normal) @ up
        twin = self.turns[np.argmax(levels > levels.max() - 1e-6)]
        turned = geometry.rotate(twin[3:], normal)
        level = geometry.as_poses(np.r_[0, 0, 0, np.cross(turned, up), 1 + 1e-2 + turned @ up])
        return self.rolled(twin, geometry.compose(level, twin))
