import numpy as np
import pytest

from benchmarks.demonstrations import JOINTS, simulate
from grasp_models.skill.decimation import decimate, ticks_until
from grasp_models.skill.demonstrations import Demonstration
from grasp_models.skill.train import train_skill


@pytest.fixture(scope="session")
def skill():
    """Trained briefly on 50 simulated demonstrations."""
    rng, recordings = np.random.default_rng(1), []
    for index in range(50):
        signals = np.hstack(simulate(rng, 250))
        times = np.arange(len(signals)) / 250
        slow = decimate(times, signals, 0, ticks_until(times[-1]))
        recordings.append(Demonstration(f"d{index}", slow[:, :3], slow[:, 3:]))
    return train_skill(recordings, JOINTS, hidden=16, steps=250)
