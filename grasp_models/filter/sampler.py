"""Annealed sequential Monte Carlo, for measurements that are far sharper than the belief before them.

A new measurement comes in blurred by extra noise, which is taken away in stages, each as large as the
effective sample size allows (Del Moral, Doucet and Jasra 2006). Blurring, unlike raising the likelihood to a
power, keeps a pull on far particles when the likelihood has a floor for outliers.

After each stage the particles are resampled and moved by Metropolis. The proposal is Crank-Nicolson (Cotter
et al. 2013) about a mixture fit of the posterior. Where the problem is linear, that proposes independent
draws; where it is not, the step shrinks. The constants here trade time against Monte Carlo error; none of
them changes the distribution that is sampled.
"""

from typing import NamedTuple

import numpy as np

from grasp_models.filter.history import History
from grasp_models.filter.particles import Particles, resample
from grasp_models.filter.proposal import Proposal, fit_proposal
from grasp_models.geometry import Array

_BLURS = (*(120 * 0.7 ** np.arange(15)), 0.0)  # the annealing schedule, in the sensor's own noise
_MAX_STAGES = 8
_EFFECTIVE_SHARE = 0.5  # of the particles, that one stage must leave
_ACCEPTANCE = 0.3  # near the best for a random walk in a few dimensions


class _Effort(NamedTuple):
    decorrelation: float  # from the ancestors, at which the moves stop
    sweeps: int  # and the most that they take


_BETWEEN_STAGES, _AT_THE_END = _Effort(0.3, 2), _Effort(0.7, 3)


def reweighted(
    history: History, particles: Particles, count: int, fewest: int, rng: np.random.Generator
) -> tuple[Particles, float] | None:
    """As `anneal` by resampling alone, or None if fewer than `fewest` particles would be effective."""
    _, weights, log_mean = _reweight(history, particles, np.zeros(len(particles)), len(_BLURS) - 1, count)
    if weights @ weights > 1 / fewest:
        return None
    return particles.take(rng.permutation(resample(weights, count, rng))), log_mean


def anneal(
    history: History, particles: Particles, count: int, rng: np.random.Generator
) -> tuple[Particles, float]:
    """`count` particles given the last step's measurements too, and the log of their predictive density."""
    log_evidence, level, step_size = 0.0, -1, 1.5
    counted: Array = np.zeros(len(particles))  # what the particles already hold of the last step
    for stage in range(_MAX_STAGES):
        least = level + max(1, (len(_BLURS) - 1 - level) // (_MAX_STAGES - stage))
        level, weights, log_mean = _reweight(history, particles, counted, least, min(count, len(particles)))
        log_evidence, blur = log_evidence + log_mean, _BLURS[level]
        proposal = fit_proposal(history, particles, weights, blur, count, rng)
        particles = particles.take(resample(weights, count, rng))
        particles, step_size = _move(history, particles, blur, proposal, step_size, rng)
        if blur == 0:
            break
        counted = particles.log_likelihood(history, blur, len(history.steps) - 1)
    return particles, log_evidence


def _reweight(
    history: History, particles: Particles, counted: Array, least: int, count: int
) -> tuple[int, Array, float]:
    """The sharpest level, from `least` on, that leaves enough particles; its weights, and their log mean."""

    def weigh(level: int) -> tuple[int, Array, float]:
        log_weights = particles.log_likelihood(history, _BLURS[level], len(history.steps) - 1) - counted
        top = log_weights.max()
        weights = np.exp(log_weights - top)
        return level, weights / weights.sum(), float(top + np.log(weights.mean()))

    best, low, high = None, least, len(_BLURS) - 1
    while low < high:
        tried = weigh((low + high + 1) // 2)
        if 1 / (tried[1] @ tried[1]) >= _EFFECTIVE_SHARE * count:
            best, low = tried, tried[0]
        else:
            high = tried[0] - 1
    return best or weigh(least)


def _move(
    history: History,
    particles: Particles,
    blur: float,
    proposal: Proposal,
    step_size: float,
    rng: np.random.Generator,
) -> tuple[Particles, float]:
    """Metropolis sweeps until the particles have left their ancestors. Also returns the adapted step size."""

    def log_ratio(of: Particles, log_densities: Array) -> Array:
        """Of the posterior to the proposal."""
        top = log_densities.max(axis=0)
        log_proposal = top + np.log(np.exp(log_densities - top).sum(axis=0))
        return of.log_likelihood(history, blur) - np.einsum("dn,dn->n", of.z, of.z) / 2 - log_proposal

    effort, densities = _BETWEEN_STAGES if blur else _AT_THE_END, proposal.log_densities(particles.z)
    score, decorrelation = log_ratio(particles, densities), 0.0
    for _ in range(effort.sweeps):
        sizes = np.minimum(step_size * np.exp(0.5 * rng.standard_normal(len(score))), 1.0)
        proposed = Particles.at(history, proposal.step(particles.z, densities, sizes, rng))
        new_densities = proposal.log_densities(proposed.z)
        new_score = log_ratio(proposed, new_densities)
        accepted = new_score - score > -rng.standard_exponential(len(score))
        densities, score = np.where(accepted, new_densities, densities), np.where(accepted, new_score, score)
        particles = particles.where(accepted, proposed)
        step_size = float(np.clip(step_size * np.exp(2 * (accepted.mean() - _ACCEPTANCE)), 0.02, 2.0))
        decorrelation += np.mean(accepted * (1 - np.sqrt(1 - sizes**2)))
        if decorrelation >= effort.decorrelation:
            break
    return particles, step_size
