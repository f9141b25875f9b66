"""The palm as it truly stands: the reported pose, plus each particle's small error."""

from dataclasses import dataclass, replace

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array


def _first_order() -> Array:
    """T [7, 6, 7]: a frame's small deviation e moves a pose x in it by Σ x_j e_i T_ji, and by e's shift."""
    table, axes = np.zeros((7, 6, 7), np.float32), np.eye(4)
    table[:3, 3:, :3] = np.cross(axes[None, :3, :3], axes[:3, None, :3])
    table[3:, 3:, 3:] = geometry.quaternion_product(axes[None, :3], axes[:, None]) / 2
    return table


_FIRST_ORDER = _first_order().reshape(42, 7)


@dataclass(frozen=True, eq=False)
class Palm:
    """Maps particles' poses [..., N, 7] between the fixed frame and the true palm's.

    The error acts to first order, which is off by the square of its angle: microns for a quarter of a degree.
    That leaves two matrix products, several times faster than composing poses.
    """

    pose: Array  # [7] as reported, in the fixed frame; or [M, 7], which adds a leading axis to every result
    error: Array | None  # [6, N] deviation of the true palm, in the reported one's frame
    _origin: Array
    _axes: Array  # [..., 7, 7] orthogonal: from a pose about the origin to the pose in the palm

    @classmethod
    def at(cls, pose: Array) -> "Palm":
        """A palm without error."""
        origin, axes = np.zeros((*pose.shape[:-1], 1, 7)), np.zeros((*pose.shape[:-1], 7, 7))
        origin[..., 0, :3] = pose[..., :3]
        axes[..., :3, :3] = geometry.to_matrix(pose[..., 3:])
        axes[..., 3:, 3:] = geometry.quaternion_product(geometry.invert(pose)[..., None, 3:], np.eye(4))
        return cls(pose, None, origin, axes)

    def with_error(self, error: Array) -> "Palm":
        return replace(self, error=error)

    def to_palm(self, poses: Array) -> Array:
        """Poses of the fixed frame as the true palm sees them, in float32."""
        return self._displaced(((poses - self._origin) @ self._axes).astype(np.float32), -1)

    def to_fixed(self, in_palm: Array) -> Array:
        """The inverse of `to_palm`."""
        return self._displaced(in_palm.astype(np.float32), 1) @ self._axes.swapaxes(-1, -2) + self._origin

    def _displaced(self, poses: Array, sign: int) -> Array:
        if self.error is not None:
            error = np.multiply(self.error.T, sign, dtype=np.float32, order="C")
            products = np.einsum("...nj,ni->...nji", poses, error)
            poses += products.reshape(*poses.shape[:-1], 42) @ _FIRST_ORDER
            poses[..., :3] += error[:, :3]
        return poses
