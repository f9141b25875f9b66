"""How near the truth a pose must be. Turns that the part's symmetry hides do not count."""

from dataclasses import dataclass

import numpy as np

from grasp_models import geometry
from grasp_models.filter.part import symmetries
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.settings import Settings

_ROUND = np.radians(15.5)  # a little over one of a round part's steps
_SQUARES = np.random.default_rng(0).standard_normal((6, 512)) ** 2  # to integrate a Gaussian over a ball


@dataclass(frozen=True, eq=False)
class Tolerance:
    """Its arguments are deviations of the mesh's frame from `pose`, or their covariances."""

    limits: Array  # [2] m and rad; infinite where none is set
    visible: Array  # [6, 6] takes the hidden turn out of a deviation
    radius: float  # of the part, m; infinite where it is not known

    @classmethod
    def of(cls, model: GraspModel, pose: Array, settings: Settings) -> "Tolerance":
        limits = np.array(
            [settings.tolerance_mm / 1000 or np.inf, np.radians(settings.tolerance_deg) or np.inf]
        )
        turns = geometry.deviation(geometry.compose(pose, symmetries(model)[1:]), pose)
        angles = np.linalg.norm(turns[:, 3:], axis=1)
        small = turns[angles < (_ROUND if len(model.info.object.round_axes) else 0)]
        # Regressing those small twists on their turns finds the twist about each round axis.
        hidden = np.hstack([np.zeros((6, 3)), small.T @ np.linalg.pinv(small[:, 3:].T, 0.01)])
        return cls(limits, np.eye(6) - hidden, model.info.object.radius or np.inf)

    def __bool__(self) -> bool:
        return bool(np.isfinite(self.limits).any())

    def __str__(self) -> str:
        limits = zip((1000 * self.limits[0], np.degrees(self.limits[1])), ("mm", "deg"), strict=True)
        return " and ".join(f"{limit:.4g} {unit}" for limit, unit in limits if limit < np.inf)

    def share_within(self, deviations: Array) -> float:
        """Of particles [N, 6]."""
        sizes = np.linalg.norm((deviations @ self.visible.T).reshape(-1, 2, 3), axis=2)
        return float((sizes <= self.limits).all(axis=1).mean())

    def probability(self, covariance: Array) -> Array:
        """That a Gaussian error of covariance [..., 6, 6] is within the tolerance."""
        variances = np.linalg.eigvalsh(self.blocks(covariance))[..., None, :]
        squares = (variances @ _SQUARES.reshape(2, 3, -1))[..., 0, :]
        return (squares <= self.limits[:, None] ** 2).all(axis=-2).mean(axis=-1)

    def blocks(self, covariance: Array) -> Array:
        """The covariances of position and of angle that show, [..., 2, 3, 3]."""
        seen = self.visible @ covariance @ self.visible.T
        return np.stack([seen[..., :3, :3], seen[..., 3:, 3:]], axis=-3)

    def lack(self, covariance: Array) -> Array:
        """One number [...] for how much is still unknown, to be made small.

        It is the variance in squared tolerances. Without any, the geometric mean of position's and angle's.
        An angle then counts only once it moves the part's surface as far as the position's error does, so a
        squeeze that finds the position is taken even if it spoils a very good angle.
        """
        variances = np.maximum(np.trace(self.blocks(covariance), axis1=-2, axis2=-1), 1e-14)
        if self:
            return (variances / self.limits**2).sum(axis=-1)
        position, angle = variances[..., 0], variances[..., 1]
        return np.sqrt(position * (angle + position / self.radius**2))
