"""The taught place, as a linear function of the robot's constant errors.

A taught part shows the place only as well as its pose in the hand is known, and most of that error comes from
the mounting, the zeros and the table. A later part that is handled the same way has the same error, so the
two cancel. So each lesson keeps its slopes by those errors, and the lessons are joined by least squares.
Deviations here are along and about the mesh's own axes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.filter.errors import SIZE, ConstantErrors
from grasp_models.geometry import Array
from grasp_models.robust import MEDIAN_SQUARE, fit_lines, median
from grasp_models.twins import Twins

_WILD = 22.5  # a squared distance in six dimensions that chance passes once in a thousand times


class Lesson(NamedTuple):
    """One taught part. The place is `pose`, off by `slopes` @ (the errors - `errors`) and by noise."""

    palm: Array  # [7] in the fixed frame
    pose: Array  # [7] of the mesh
    errors: Array  # [E]
    slopes: Array  # [6, E]
    covariance: Array  # [6, 6] of the noise

    @classmethod
    def of(cls, palm: Array, poses: Array, errors: Array, about: Array, jog_std: Array) -> "Lesson":
        """From particles near `about` [7]: poses [N, 7] and errors [E, N]. `jog_std` [6] is the jog's."""
        slopes, centre, residuals = fit_lines(
            repeating(errors), own_deviation(poses, about), np.ones(len(poses))
        )
        distances = (residuals**2 / (median(residuals**2) / MEDIAN_SQUARE + jog_std**2)).sum(axis=1)
        covariance = np.cov(residuals[distances <= max(_WILD, np.quantile(distances, 0.9))].T)
        return cls(
            palm, shifted(about, centre[0]), errors.mean(axis=1), slopes.T, covariance + np.diag(jog_std**2)
        )


@dataclass(frozen=True, eq=False)
class Nest:
    """The place is `pose`, off by `slopes` @ the errors and by noise of `covariance`."""

    pose: Array  # [7] of the mesh in the fixed frame
    slopes: Array  # [6, E]
    covariance: Array  # [6, 6]
    in_hand: Array  # [7] the first lesson's part in its palm
    errors: ConstantErrors  # with what the lessons show of them
    misses: Array  # [K, 6] of each lesson from it
    surprises: Array  # [K] their squared distances, in each lesson's standard deviations

    @classmethod
    def of(cls, lessons: Sequence[Lesson], errors: ConstantErrors, twins: Twins) -> "Nest":
        first, size = lessons[0], errors.size
        # The unknowns are the place's deviation from the first lesson's, and the errors' u.
        designs = np.array([np.hstack([np.eye(6), -each.slopes @ errors.factor]) for each in lessons])
        slopes, weights = (
            np.array([each.slopes for each in lessons]),
            np.linalg.inv([each.covariance for each in lessons]),
        )
        at_zero = np.array(
            [
                own_deviation(twins.nearest(each.pose, first.pose), first.pose) - each.slopes @ each.errors
                for each in lessons
            ]
        )
        seen = at_zero + slopes @ errors.mean[:, 0]
        information = np.einsum("kia,kij,kjb->ab", designs, weights, designs) + np.diag(
            np.r_[np.zeros(6), np.ones(size)]
        )
        joint = np.linalg.inv(information)
        mean = joint @ np.einsum("kia,kij,kj->a", designs, weights, seen)
        misses, covariance = seen - designs @ mean, np.linalg.inv(weights.sum(axis=0))
        return cls(
            shifted(first.pose, covariance @ np.einsum("kij,kj->i", weights, at_zero)),
            covariance @ (weights @ slopes).sum(axis=0),
            covariance,
            geometry.relative(first.palm, first.pose),
            ConstantErrors(errors.at(mean[6:, None]), errors.factor @ np.linalg.cholesky(joint[6:, 6:])),
            misses,
            np.einsum("ki,kij,kj->k", misses, weights, misses) + mean[6:] @ mean[6:] / len(lessons),
        )

    @property
    def is_surprising(self) -> bool:
        """Whether its lessons lie further apart than their errors allow."""
        return bool(self.surprises.sum() > _WILD)


def repeating(errors: Array) -> Array:
    """Errors [..., E, N] as rows [..., N, E], with 0 for the size, which the next part does not share."""
    return errors.swapaxes(-1, -2) * (np.arange(errors.shape[-2]) != SIZE)


def own_deviation(poses: Array, about: Array) -> Array:
    """The deviations [..., 6] of poses from `about`, along and about its own axes."""
    seen = geometry.relative(about, poses)
    return np.concatenate([seen[..., :3], geometry.to_rotvec(seen[..., 3:])], axis=-1)


def shifted(about: Array, deviations: Array) -> Array:
    """The inverse of `own_deviation`."""
    return geometry.compose(about, geometry.perturb(geometry.IDENTITY, deviations))
