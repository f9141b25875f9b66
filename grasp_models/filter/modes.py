"""The heaviest mode of a cloud of particles.

The cloud is cut wherever its density along some direction has a deep valley. The directions tried are its
principal axes, and those of its fourth moments, along which two clusters stand out even if they are close.
"""

from collections.abc import Sequence

import numpy as np

from grasp_models import geometry
from grasp_models.filter.particles import resample
from grasp_models.geometry import Array
from grasp_models.settings import per_axis

_BINS, _REACH = 60, 4.5  # of a histogram over ± this many standard deviations
_SMOOTHING = np.exp(-0.5 * (np.subtract.outer(np.arange(_BINS), np.arange(_BINS)) / 1.3) ** 2)
_VALLEY = 0.3  # of the lower of the two peaks
_SMALLEST = 0.03  # share of a cloud that can be a mode
_APART = 3.0  # standard deviations between two clouds
_WIDE = per_axis(8, 5)
_LEVER = np.repeat([1.0, 0.1], 3)  # m per m and per rad


Cloud = tuple[Array, float]  # poses [N, 7] of equal weight, and their total weight


def summarise(clouds: Sequence[Cloud], rng: np.random.Generator) -> tuple[Array, float, Array, Array]:
    """The heaviest mode's pose and weight, the covariance of everything about that pose, and particles.

    Clouds that lie apart are different modes from the start.
    """
    groups = [
        [other for other in clouds if other is cloud or _overlap(cloud[0], other[0])] for cloud in clouds
    ]
    group = max(groups, key=_weight)
    near = _pooled(group, rng)
    mode = heaviest_mode(geometry.deviation(near, geometry.mean_pose(near)))
    pose = geometry.mean_pose(near[mode])
    gaps = [(geometry.deviation(poses, pose), weight / len(poses)) for poses, weight in clouds]
    covariance = np.sum([each * gap.T @ gap for gap, each in gaps], axis=0) / _weight(clouds)
    return pose, _weight(group) * len(mode) / len(near), (covariance + covariance.T) / 2, _pooled(clouds, rng)


def breadth(covariance: Array) -> float:
    """The geometric mean of a belief's standard deviations: 1 for a typical camera's."""
    return float(abs(np.linalg.det(covariance / np.outer(_WIDE, _WIDE))) ** (1 / 12))


def _weight(clouds: Sequence[Cloud]) -> float:
    return float(sum(weight for _, weight in clouds))


def _pooled(clouds: Sequence[Cloud], rng: np.random.Generator) -> Array:
    if len(clouds) == 1:
        return clouds[0][0]
    weights = np.concatenate([np.full(len(poses), weight / len(poses)) for poses, weight in clouds])
    return np.concatenate([poses for poses, _ in clouds])[resample(weights, len(clouds[0][0]), rng)]


def _overlap(first: Array, second: Array) -> bool:
    one, other = (geometry.deviation(poses[:: 1 + len(poses) // 200], first[0]) for poses in (first, second))
    gap = one.mean(axis=0) - other.mean(axis=0)
    return bool(gap @ np.linalg.solve(np.cov(one.T) + np.cov(other.T) + 1e-12 * np.eye(6), gap) < _APART**2)


def heaviest_mode(deviations: Array, cuts: int = 3) -> np.ndarray:
    """Indices of those equally weighted deviations [N, 6] that make up the heaviest mode."""
    side = _cut(deviations) if cuts and len(deviations) >= 50 else None
    if side is None:
        return np.arange(len(deviations))
    parts = (np.flatnonzero(side), np.flatnonzero(~side))
    return max((part[heaviest_mode(deviations[part], cuts - 1)] for part in parts), key=len)


def _cut(deviations: Array) -> np.ndarray | None:
    centred = (deviations - deviations.mean(axis=0)) * _LEVER
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    white = centred @ (axes / np.sqrt(np.maximum(variances, 0) + 1e-8))  # 0.1 mm apart is one mode
    fourth = np.linalg.eigh((white.T * np.einsum("ni,ni->n", white, white)) @ white)[1]
    along = np.concatenate([white, white @ fourth], axis=1)
    bins = np.clip((along + _REACH) * (_BINS / 2 / _REACH), 0, _BINS - 1).astype(int)
    counts = np.bincount((bins + _BINS * np.arange(12)).ravel(), minlength=12 * _BINS).reshape(12, _BINS)
    density = counts @ _SMOOTHING
    left, right = np.maximum.accumulate(density, 1), np.maximum.accumulate(density[:, ::-1], 1)[:, ::-1]
    below = counts.cumsum(axis=1) / len(white)
    depth = np.where(
        np.minimum(below, 1 - below) >= _SMALLEST, (density + 1) / (np.minimum(left, right) + 1), 1
    )
    direction, valley = np.unravel_index(depth.argmin(), depth.shape)
    return bins[:, direction] <= valley if depth.min() < _VALLEY else None
