"""What one part's readings say of the constant errors, whatever their prior.

The filter's own posterior would not do: its prior holds a large error back. So the history is linearised
about the particle that fits best, and everything but the constant errors is integrated out.
"""

import numpy as np

from grasp_models.filter.errors import SIZE
from grasp_models.filter.history import expectations
from grasp_models.filter.hypothesis import Hypothesis
from grasp_models.filter.sensors.fingers import FingerSensor
from grasp_models.filter.sensors.size import typical_size_slopes
from grasp_models.results import Misfit
from grasp_models.settings import per_axis

_STEP = 0.15  # standard deviations of the noise, for its slopes: about a millimetre of a camera's error
_DEGREES_OF_FREEDOM = 4  # of Student's t: one wild reading counts as about two standard deviations


def misfit_of(hypothesis: Hypothesis) -> Misfit:
    """Of a hypothesis that has had a grasp, and whose history still goes back to its prior."""
    history, particles = hypothesis.filter.history, hypothesis.filter.particles
    assert particles
    z = particles.z[:, [particles.log_likelihood(history, 0.0).argmax()]]
    errors = history.errors.at(z[6 : history.edges[0]])[:, 0]
    free = np.r_[:6, history.edges[0] : len(z)]
    error_steps = np.r_[per_axis(1, 0.25), np.full(len(errors) - 6, 1e-2)]
    moves = np.zeros((len(z) + len(errors), len(free) + len(errors)))
    moves[free, np.arange(len(free))], moves[len(z) :, len(free) :] = _STEP, np.diag(error_steps)
    moves = np.hstack([np.zeros((len(moves), 1)), moves, -moves])
    found = [
        sensor.contacts(expected)
        for step, state in zip(
            history.steps, history.states(z + moves[: len(z)], moves[len(z) :]), strict=True
        )
        for sensor, expected in zip(step.sensors, expectations(step, state), strict=True)
        if isinstance(sensor, FingerSensor)
    ]
    values, variances, touched = (np.concatenate(each).astype(float) for each in zip(*found, strict=True))
    values, variance = values[touched[:, 0] > 0], variances[touched[:, 0] > 0, 0]
    ahead, behind = np.split(values[:, 1:], 2, axis=1)
    by_noise, by_errors = np.split(
        (ahead - behind) / 2 / np.r_[[_STEP] * len(free), error_steps], [len(free)], 1
    )
    variance = (_DEGREES_OF_FREEDOM * variance + values[:, 0] ** 2) / (_DEGREES_OF_FREEDOM + 1)
    at_zero = values[:, 0] - by_noise @ z[free, 0] - by_errors @ (errors - history.errors.mean[:, 0])
    # Each grasp's own slope by size is rough, and its roughness would pass for proof that the size is right.
    by_errors[:, SIZE] = np.tile(typical_size_slopes(hypothesis.body.model), len(found))[touched[:, 0] > 0]
    weighted = np.linalg.solve(np.diag(variance) + by_noise @ by_noise.T, by_errors).T
    return Misfit(weighted @ by_errors, -weighted @ at_zero, history.errors.covariance)
