import numpy as np
import pytest

from grasp_models.skill.decimation import DELAY, RATE, decimate


def tone(hertz, times):
    return np.sin(2 * np.pi * hertz * times + 1)[:, None]


@pytest.mark.parametrize("rate", [250, 1000, 5000])
@pytest.mark.parametrize("hertz", [0, 2, 10])
def test_what_is_below_10_hz_is_kept_and_only_delayed(rate, hertz):
    times = np.arange(2 * rate) / rate
    times += np.random.default_rng(0).uniform(-0.3, 0.3, len(times)) / rate
    slow = decimate(times, tone(hertz, times), 10, 95)
    np.testing.assert_allclose(slow, tone(hertz, np.arange(10, 95) / RATE - DELAY), atol=0.025)


@pytest.mark.parametrize("hertz", [25, 26, 30, 49, 50, 97, 500, 1001, 2400])
def test_what_would_alias_loses_40_db(hertz):
    times = np.arange(10_000) / 5000
    assert np.abs(decimate(times, tone(hertz, times), 10, 95)).max() < 0.01


def test_a_long_recording_equals_its_ticks_one_by_one():
    times = np.arange(3000) / 100
    values = np.random.default_rng(0).normal(size=(3000, 2))
    whole = decimate(times, values, 0, 1500)
    for tick in (0, 999, 1000, 1499):
        known = times <= tick / RATE + 1e-9
        np.testing.assert_allclose(decimate(times[known], values[known], tick, tick + 1)[0], whole[tick])
