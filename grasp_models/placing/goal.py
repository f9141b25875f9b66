"""How far from its place a held part would end up, at each particle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.metadata import Squeeze
from grasp_models.placing.nest import Nest, own_deviation, repeating, shifted
from grasp_models.placing.tolerance import Tolerance
from grasp_models.robust import fit_lines, middle
from grasp_models.twins import Twins


class Placement(NamedTuple):
    misses: Array  # [M, N, 6] along and about the mesh's axes
    palms: Array | None  # [M, 7] that put the part in the taught place; None without one


@dataclass(frozen=True, eq=False)
class Goal:
    """Without a `nest`, the miss is the pose's own error, or what is left of it once teaching `cancels`."""

    tolerance: Tolerance
    twins: Twins
    noise: Array  # [6, K]: this times K standard normal numbers adds to every miss
    nest: Nest | None = None
    cancels: bool = False  # the robot's constant errors
    widening: float = 1.0  # of the misses, for the errors of taught parts that are yet to come
    squeezes: Sequence[Squeeze] = ()  # which say how the part slips as it is lifted

    def once_taught(self, parts: int) -> "Goal":
        """As it will be when that many parts like this one have been taught."""
        return replace(self, noise=np.zeros((6, 0)), widening=np.sqrt(1 + 1 / parts))

    def placement(self, poses: Array, errors: Array, weights: Array, about: Array, palms: Array) -> Placement:
        """Of M ways to hold the part.

        Args:
            poses: [M, N, 7] of the mesh in the fixed frame.
            errors: [M, E, N] the constant errors of those particles.
            weights: [M, N] theirs.
            about: [M, 7] a pose among them.
            palms: [M, 7] that hold them.
        """
        if nest := self.nest:
            about = self.twins.nearest(about, geometry.compose(palms, nest.in_hand))
        misses = own_deviation(self.twins.nearest(poses, about[:, None]), about[:, None])
        if nest:
            misses = misses - errors.swapaxes(-1, -2) @ nest.slopes.T
        if self.cancels and not nest:
            _, centres, misses = fit_lines(repeating(errors), misses, weights)
        else:
            misses = misses - (centres := middle(misses, weights))
        normal = np.random.default_rng(0).standard_normal((poses.shape[1], self.noise.shape[1]))
        misses = self.widening * (misses + self._slips(about, palms, poses.shape[1])) + normal @ self.noise.T
        for _, axis in self.twins.axes:
            misses[..., 3:] -= (misses[..., 3:] @ axis)[..., None] * axis
        if not nest:
            return Placement(misses, None)
        return Placement(
            misses, geometry.compose(nest.pose, geometry.relative(shifted(about, centres[:, 0]), palms))
        )

    def _slips(self, about: Array, palms: Array, count: int) -> Array:
        """[M, N, 6] along and about the mesh's axes, as it is held at `about` [M, 7]."""
        slips, in_palm = np.zeros((len(about), count, 6)), geometry.relative(palms, about)
        if any(each.slips for each in self.squeezes):
            for row, pose, squeeze in zip(
                slips,
                in_palm,
                nearest_squeezes(self.squeezes, in_palm, self.twins, self.tolerance.radius),
                strict=True,
            ):
                row[:] = (np.resize(squeeze.slips, (2 * count, 3)) @ geometry.to_matrix(pose[3:])).reshape(
                    count, 6
                )
        return slips


def nearest_squeezes(
    squeezes: Sequence[Squeeze], in_palm: Array, twins: Twins, radius: float
) -> list[Squeeze]:
    """To each of object-in-palm poses [M, 7] of a part of that radius."""
    poses = np.array([each.pose for each in squeezes])
    metres, radians = geometry.distance(twins.nearest(in_palm[:, None], poses), poses)
    return [squeezes[index] for index in (metres + radius * radians).argmin(axis=1)]
