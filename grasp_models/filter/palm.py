"""The palm as it truly stands: the reported pose, plus each particle's small error."""

from dataclasses import dataclass, replace

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array


def _first_order() -> Array:
    """T [3, 7, 7]: a frame's small turn e moves a pose x in it by Σ e_i T_i x."""
    table, axes = np.zeros((3, 7, 7), np.float32), np.eye(4)
    table[:, :3, :3] = np.cross(axes[:3, None, :3], axes[None, :3, :3]).swapaxes(1, 2)
    table[:, 3:, 3:] = geometry.quaternion_product(axes[:3, None], axes[None]).swapaxes(1, 2) / 2
    return table


_FIRST_ORDER = _first_order().reshape(21, 7)


@dataclass(frozen=True, eq=False)
class Palm:
    """Maps particles' poses [..., N, 7] between the fixed frame and the true palm's.

    The error acts to first order, which is off by the square of its angle: microns for a quarter of a degree.
    That leaves two matrix products, several times faster than composing poses.
    """

    pose: Array  # [7] as reported, in the fixed frame; or [M, 7], which adds a leading axis to every result
    error: Array | None  # [6, N] deviation of the true palm, in the reported one's frame
    _origin: Array
    _axes: Array  # [..., 7, 7] orthogonal: from a pose about the origin, as a column, to the pose in the palm

    @classmethod
    def at(cls, pose: Array) -> "Palm":
        """A palm without error."""
        origin, axes = np.zeros((*pose.shape[:-1], 1, 7)), np.zeros((*pose.shape[:-1], 7, 7))
        origin[..., 0, :3] = pose[..., :3]
        axes[..., :3, :3] = geometry.to_matrix(pose[..., 3:])
        axes[..., 3:, 3:] = geometry.quaternion_product(geometry.invert(pose)[..., None, 3:], np.eye(4))
        return cls(pose, None, origin, axes.swapaxes(-1, -2))

    def with_error(self, error: Array) -> "Palm":
        return replace(self, error=error.astype(np.float32))

    def to_palm(self, poses: Array) -> Array:
        """Poses of the fixed frame as the true palm sees them, in float32."""
        columns = (self._axes @ (poses - self._origin).swapaxes(-1, -2)).astype(np.float32)
        return np.ascontiguousarray(self._displaced(columns, -1).swapaxes(-1, -2))

    def to_fixed(self, in_palm: Array) -> Array:
        """The inverse of `to_palm`."""
        columns = self._displaced(in_palm.swapaxes(-1, -2).astype(np.float32, order="C"), 1)
        return columns.swapaxes(-1, -2) @ self._axes + self._origin

    def _displaced(self, columns: Array, sign: int) -> Array:
        """Of poses [..., 7, N], in place."""
        if self.error is not None:
            error = sign * self.error
            turned = (_FIRST_ORDER @ columns).reshape(*columns.shape[:-2], 3, 7, -1)
            columns += np.einsum("...ijn,in->...jn", turned, error[3:])
            columns[..., :3, :] += error[:3]
        return columns
