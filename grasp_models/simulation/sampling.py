"""Poses in a region."""

import warnings

import numpy as np

from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.region import Region

MAX_POSES = 10_000_000
_LEVELS = np.array([11, 11, 11, 5, 5, 3])


def sample_region(region: Region, n: int, seed: int = 0) -> Array:
    """Poses [n, 7] of a scrambled Sobol sequence, so that any first part covers the region too."""
    from scipy.stats import qmc  # slow to import

    if not 0 <= n <= MAX_POSES:
        raise ConfigError(f"the number of poses must be from 0 to {MAX_POSES:,}, not {n:,}")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The balance properties")  # they ask for a power of two
        return region.from_unit(2 * qmc.Sobol(6, seed=seed).random(n) - 1)


def grid_region(region: Region) -> Array:
    """A regular grid of 9,075 poses, as many as the thesis had for each object: 121 positions × 75 turns.

    That number has only five prime factors, so z steps through its 11 levels along with x and y. Each pair
    of coordinates still meets in all its combinations.
    """
    x, y, roll, pitch, yaw = np.indices(np.delete(_LEVELS, 2).tolist()).reshape(5, -1)
    cells = np.column_stack([x, y, (x + 3 * y) % _LEVELS[2], roll, pitch, yaw])
    return region.from_unit((2 * cells + 1) / _LEVELS - 1)
