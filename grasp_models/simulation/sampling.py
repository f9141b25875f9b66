"""Poses in a region."""

import warnings

import numpy as np

from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.region import Region

MAX_POSES = 10_000_000
GRID = (11, 11, 3, 5, 5, 1)


def sample_region(region: Region, n: int, seed: int = 0) -> Array:
    """The first `n` poses [n, 7] of a scrambled Sobol sequence, so that any first part covers the region too."""
    from scipy.stats import qmc  # slow to import

    if not 0 <= n <= MAX_POSES:
        raise ConfigError(f"the number of poses must be from 0 to {MAX_POSES:,}, not {n:,}")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The balance properties")  # they ask for a power of two
        return region.from_unit(2 * qmc.Sobol(6, seed=seed).random(n) - 1)


def grid_region(region: Region) -> Array:
    """A regular grid of 9,075 poses, as many as the thesis had for each object.

    That number has only five prime factors, 11 × 11 × 5 × 5 × 3, so one of the six coordinates stays at the centre.
    """
    axes = [np.linspace(-1, 1, steps) if steps > 1 else np.zeros(1) for steps in GRID]
    return region.from_unit(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 6))
