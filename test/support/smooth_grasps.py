"""Grasp tables from a formula, which small regressors can learn."""

import numpy as np

from grasp_models.io.tables import GraspTable
from grasp_models.region import Region

CLOSED = 2.44
REGION = Region(np.array([0, 0, 0.15, 0, 0, 0, 1.0]), np.array([0.03, 0.03, 0.02, 0.3, 0.3, 0.3]))


def smooth_table(rows, seed=0, misses=True):
    """Finger 1 misses at large y, the hand collides at small z, and grasps are stable near x = 0."""
    unit = np.random.default_rng(seed).uniform(-1, 1, (rows, 6))
    x, y, z, roll, pitch, _ = unit.T
    angles = 1.3 + 0.2 * np.column_stack([x + z + 0.3 * roll, np.sin(x + y) + 0.3 * pitch, z - x])
    if misses:
        angles[y > 0.6, 0] = CLOSED
    valid = z > -0.7
    angles[~valid] = np.nan
    stability = np.where(valid, (0.05 - 0.1 * x**2).clip(0), np.nan)
    return GraspTable(REGION.from_unit(unit), angles, stability, valid)
