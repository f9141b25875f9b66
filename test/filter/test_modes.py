import numpy as np
import pytest

from grasp_models.filter.modes import heaviest_mode

SPREAD = np.array([1, 1, 8, 10, 50, 90]) / 1000


@pytest.mark.parametrize("gap", [[0.008, 0, 0, 0, 0, 0], [0.01, -0.01, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1.5]])
def test_of_two_modes_the_heavier_is_taken(gap):
    cloud = np.random.default_rng(0).standard_normal((600, 6)) * SPREAD
    cloud[400:] += gap
    mode = heaviest_mode(cloud)
    assert len(mode) == pytest.approx(400, abs=8)
    assert (mode < 400).mean() > 0.98


@pytest.mark.parametrize("seed", range(5))
def test_one_bent_cloud_is_one_mode(seed):
    cloud = np.random.default_rng(seed).standard_normal((500, 6))
    cloud[:, 0] += cloud[:, 5] ** 2
    assert len(heaviest_mode(cloud * SPREAD)) == 500
