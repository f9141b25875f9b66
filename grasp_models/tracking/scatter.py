"""How far a stream may stray by chance."""

from statistics import NormalDist

import numpy as np

from grasp_models.geometry import Array

FEWEST = 3  # samples of which one may be wild, while two alike may be chance


def robust_std(deviations: Array) -> Array:
    """The standard deviations [K] of `deviations` [N, K] about zero. A few wild rows do not change them."""
    return np.median(np.abs(deviations), axis=0) / NormalDist().inv_cdf(0.75)
