"""The heaviest mode of a cloud of particles.

The cloud is cut wherever its density along some direction has a deep valley. The directions tried are its
principal axes, and those of its fourth moments, along which two clusters stand out even if they are close.
"""

import numpy as np

from grasp_models.geometry import Array

_BINS, _REACH = 60, 4.5  # of a histogram over ± this many standard deviations
_SMOOTHING = np.exp(-0.5 * (np.subtract.outer(np.arange(_BINS), np.arange(_BINS)) / 1.3) ** 2)
_VALLEY = 0.3  # of the lower of the two peaks
_SMALLEST = 0.03  # share of a cloud that can be a mode
_LEVER = np.repeat([1.0, 0.1], 3)  # m per m and per rad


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
