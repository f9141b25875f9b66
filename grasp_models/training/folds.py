"""Cross-validation folds, for every method."""

import numpy as np
from sklearn.model_selection import GroupKFold

from grasp_models.geometry import Array


def folds(poses: Array, rows: np.ndarray, count: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """`count` random pairs of rows to fit and rows to test on. Every row is tested once.

    Repeats of a pose stay together, or a test would only measure memory, unless there are too few poses.
    """
    groups = np.unique(poses[rows], axis=0, return_inverse=True)[1].ravel()
    splitter = GroupKFold(count, shuffle=True, random_state=seed)
    pairs = splitter.split(rows, groups=groups if groups.max() >= count else np.arange(len(rows)))
    return [(rows[fit], rows[test]) for fit, test in pairs]
