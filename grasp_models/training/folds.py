"""Cross-validation folds, for every method."""

import numpy as np

from grasp_models.geometry import Array

_LEAST_POSES = 5


def folds(poses: Array, rows: np.ndarray, count: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """`count` random pairs of rows to fit and rows to test on. Every row is tested once.

    Repeats of a pose stay together, or a test would only measure memory, unless there are too few poses.
    """
    groups = np.unique(poses[rows], axis=0, return_inverse=True)[1].ravel()
    if groups.max() < _LEAST_POSES:
        groups = np.arange(len(rows))
    fold = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % count
    return [(rows[fold != index], rows[fold == index]) for index in range(count)]
