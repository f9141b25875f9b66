"""What is known before touch: the camera's poses."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from grasp_models import geometry
from grasp_models.errors import PoseError
from grasp_models.filter.body import pivot_of, symmetries
from grasp_models.geometry import Array, turn_covariance
from grasp_models.model import GraspModel
from grasp_models.settings import Settings, per_axis

CONTRADICTION = 4.0  # standard deviations, which chance reaches in one view of a thousand
JITTER = np.diag(per_axis(1, 0.5) ** 2)  # from frame to frame, whatever a camera claims
_UNKNOWN_ABOVE = per_axis(1000, 180) ** 2
_UNKNOWN = per_axis(30, 20) ** 2  # a hand cannot search farther than about its own region
_SHARPEST = np.diag(per_axis(0.01, 0.005) ** 2)  # keeps a claimed covariance invertible
_SHARPER = 2.0  # ratio of variances from which a view is news: well above a belief's Monte Carlo error


class Guess(NamedTuple):
    """A camera's pose of the part's mesh frame."""

    pose: Array  # [7]
    covariance: Array  # [6, 6]
    camera: str = ""  # the frame that it came in, if the covariance is the camera's own
    model: int | None = None  # index of the model that a detection's class chose

    def moved(self, transform: Array) -> "Guess":
        """The same in the frame that `transform` maps into."""
        pose = geometry.compose(transform, self.pose)
        return self._replace(pose=pose, covariance=turn_covariance(self.covariance, transform[3:]))

    def of_frame(self, frame: Array) -> "Guess":
        """The same of a `frame` [7] that is fixed in the part.

        The configured prior, unlike a camera's own covariance, is of the part and not of a far origin.
        """
        pose = geometry.compose(self.pose, frame)
        carry = lever(pose[:3] - self.pose[:3]) if self.camera else np.eye(6)
        return self._replace(pose=pose, covariance=carry @ self.covariance @ carry.T)


def lever(offset: Array) -> Array:
    """The map [6, 6] from a body's deviation at one point to that at a point `offset` [3] further."""
    carry = np.eye(6)
    carry[:3, 3:] = np.cross(np.eye(3), offset).T
    return carry


def check_covariance(covariance: ArrayLike | None, settings: Settings) -> Array:
    """A usable [6, 6]. None or all zeros is the configured prior; a huge variance is an unknown axis."""
    matrix = np.zeros(36) if covariance is None else np.array(covariance, dtype=float)
    if matrix.size != 36:
        raise PoseError(f"object_pose: a covariance has 36 values, not {matrix.size}")
    matrix = matrix.reshape(6, 6)
    if not matrix.any():
        return np.diag(per_axis(settings.prior_mm, settings.prior_deg) ** 2)
    if np.isnan(matrix).any():
        raise PoseError("object_pose: the covariance holds a NaN")
    unknown = np.diag(matrix) > _UNKNOWN_ABOVE
    matrix[unknown] = matrix[:, unknown] = 0
    tolerance = 1e-5 * np.abs(np.diag(matrix)).max()  # for one that passed through float32
    if not np.abs(matrix).max() <= _UNKNOWN_ABOVE.max() or np.linalg.eigvalsh(matrix)[0] < -tolerance:
        raise PoseError("object_pose: the covariance is not positive semi-definite")
    if np.abs(matrix - matrix.T).max() > tolerance:
        raise PoseError("object_pose: the covariance is not symmetric")
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, 0)) @ vectors.T + np.diag(_UNKNOWN * unknown)


def nearest_twin(pose: Array, to: Array, twins: Array) -> Array:
    """Of a pose's symmetric twins [S, 7], the one that is turned least from `to`."""
    poses = geometry.compose(pose, twins)
    return poses[np.abs(poses[:, 3:] @ to[3:]).argmax()]


def separation(view: Guess, guess: Guess, model: GraspModel, pushes: Array | float = 0.0) -> float:
    """Standard deviations, in position or angle, from the guess to the view's nearest symmetric twin.

    `pushes` [6, 6] is how far the part may have moved between the two.
    """
    twin = view._replace(pose=nearest_twin(view.pose, guess.pose, symmetries(model)))
    view, guess = twin.of_frame(pivot_of(model)), guess.of_frame(pivot_of(model))
    gap, covariance = geometry.deviation(view.pose, guess.pose), guess.covariance + JITTER + pushes
    if view.camera or guess.camera:  # two poses without a covariance are one camera's, and share its bias
        covariance = covariance + view.covariance
    parts = (slice(0, 3), slice(3, 6))
    return max(float(gap[each] @ np.linalg.solve(covariance[each, each], gap[each])) for each in parts) ** 0.5


def news(sharp: Array, known: Array, *, every: bool = False) -> tuple[Array, Array]:
    """The directions in which one covariance is sharper than another, or `every` direction.

    Returns:
        Rows [M, 6] that measure a deviation along them in `sharp`'s standard deviations, and how many times
        larger the `known` variance is there, [M].
    """
    whiten = np.linalg.inv(np.linalg.cholesky(sharp + _SHARPEST))
    ratios, axes = np.linalg.eigh(whiten @ known @ whiten.T)
    chosen = every | (ratios > _SHARPER)
    return axes.T[chosen] @ whiten, ratios[chosen]


def sharper(covariance: Array, other: Array) -> tuple[Array, Array]:
    """The first covariance, but the other along the directions in which that is `news`.

    Also returns the projection [6, 6] onto those directions.
    """
    rows, ratios = news(other, covariance)
    axes = covariance @ rows.T / ratios
    return covariance - (axes * (ratios - 1)) @ axes.T, axes @ rows


def latest_or_sharper(view: Guess, earlier: Guess, model: GraspModel) -> Guess:
    """One camera's new view, but for the directions in which its earlier one was sharper. No two add up."""
    covariance, kept = sharper(view.covariance, earlier.covariance)
    if not kept.any():
        return view
    gap = geometry.deviation(nearest_twin(earlier.pose, view.pose, symmetries(model)), view.pose)
    return Guess(
        geometry.perturb(view.pose, kept @ gap), covariance, view.camera or earlier.camera, view.model
    )


def fused(views: Iterable[Guess], model: GraspModel) -> Guess:
    """The product of different cameras' views."""
    guess, *others = views
    for view in others:
        gain = guess.covariance @ np.linalg.inv(guess.covariance + view.covariance + _SHARPEST)
        gap = geometry.deviation(nearest_twin(view.pose, guess.pose, symmetries(model)), guess.pose)
        covariance = guess.covariance - gain @ guess.covariance
        guess = guess._replace(pose=geometry.perturb(guess.pose, gain @ gap), covariance=covariance)
    return guess


def placed_alike(guess: Guess, guessed: GraspModel, other: GraspModel) -> Guess:
    """The guess for another object: it lies in its first region as the guessed one does in its own."""
    if other is guessed:
        return guess
    offset = geometry.relative(guessed.info.regions[0].centre, other.info.regions[0].centre)
    return guess.of_frame(offset)
