"""On a linear Gaussian problem the sampler must give the closed-form posterior and evidence."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from grasp_models.filter.sampler import Chain, Particles, assimilate, resample

STEPS, NOISE = 5, 0.005


class Linear:
    def __init__(self, slopes, readings):
        self.slopes, self.readings = slopes, readings

    def predict(self, states):
        return (self.slopes[-len(states) :] @ states - self.readings[-len(states) :, :, None]).swapaxes(0, 1)

    def residuals(self, predicted, blur):
        variance = np.full(predicted.shape, NOISE**2)
        variance[:, -1] += blur**2
        return predicted, variance, np.ones(predicted.shape)

    def log_likelihood(self, predicted, blur):
        variance = self.residuals(predicted, blur)[1]
        return -0.5 * (predicted**2 / variance + np.log(2 * np.pi * variance)).sum(axis=0)


@pytest.mark.parametrize("drift", [0.0, 0.02])
def test_the_sampler_matches_the_closed_form_posterior_and_evidence(drift):
    rng = np.random.default_rng(0)
    steps = np.arange(STEPS)
    prior = np.kron(0.1**2 + drift**2 * np.minimum.outer(steps, steps) + 1e-10 * np.eye(STEPS), np.eye(6))
    slopes = rng.standard_normal((STEPS, 3, 6))
    whole = np.einsum("kmi,kl->kmli", slopes, np.eye(STEPS)).reshape(3 * STEPS, 6 * STEPS)
    predictive = whole @ prior @ whole.T + NOISE**2 * np.eye(3 * STEPS)
    readings = np.linalg.cholesky(predictive) @ rng.standard_normal(3 * STEPS)
    gain = prior @ whole.T @ np.linalg.inv(predictive)
    mean, covariance = (gain @ readings)[-6:], (prior - gain @ whole @ prior)[-6:, -6:]

    states, log_evidence = np.empty((0, 6, 2000)), 0.0
    for count in steps + 1:
        chain = Chain.of(np.zeros(6 * count), prior[: 6 * count, : 6 * count])
        measurements = Linear(slopes[:count], readings.reshape(STEPS, 3)[:count])
        states = np.concatenate([states, chain.draw_last(states, rng)[None]])
        start = Particles(states, measurements.predict(states))
        particles, gained = assimilate(start, chain, measurements, 2000, rng)
        states, log_evidence = particles.states, log_evidence + gained

    white = np.linalg.solve(np.linalg.cholesky(covariance), states[-1] - mean[:, None])
    assert np.abs(white.mean(axis=1)).max() < 0.12
    assert np.abs(np.cov(white) - np.eye(6)).max() < 0.15
    assert log_evidence == pytest.approx(multivariate_normal(cov=predictive).logpdf(readings), abs=0.4)


def test_resampling_copies_each_particle_in_proportion_to_its_weight():
    chosen = resample(np.array([0.0, 5, 0, 2, 3, 0]), 100, np.random.default_rng(0))
    assert np.bincount(chosen, minlength=6).tolist() == [0, 50, 0, 20, 30, 0]
