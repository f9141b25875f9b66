"""Sequential Monte Carlo for sharp measurements of a Gaussian chain. It knows nothing of grasps.

Measurement k sees a state s_k [6], and all states are jointly Gaussian before any measurement. A particle
is a whole history. A new measurement comes in blurred by extra noise, which is taken away step by step,
each step as large as the effective sample size allows (Del Moral, Doucet and Jasra 2006). Blurring, unlike
raising the likelihood to a power, keeps a pull on far particles when the likelihood has a floor for outliers.

After each step the particles are resampled and moved by Metropolis. The proposal is Crank-Nicolson (Cotter
et al. 2013) about a Gaussian fit of the posterior, made by regressing each measurement on its state. Where
the problem is linear, that proposes independent draws; where it is not, the step shrinks.
"""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from grasp_models.geometry import Array

_BLURS = (*(0.7 * 0.7 ** np.arange(15)), 0.0)  # in the measurement's units
_KEEP = 0.5  # effective share of particles that one step leaves
_ACCEPTANCE = 0.3
_TRAVEL, _LAST_TRAVEL = 0.3, 0.8  # decorrelation sought after a step, and after the last one
_SWEEPS, _LAST_SWEEPS = 2, 3  # and the most sweeps spent on it
_MAX_STEPS = 8


class Measurements(Protocol):
    """K measurements. An array `predicted` [F, k, N] is of the last k; `blur` is of the very last."""

    def predict(self, states: Array) -> Array:
        """Whatever the other two need, at states [k, 6, N]."""

    def log_likelihood(self, predicted: Array, blur: float) -> Array:
        """[k, N]."""

    def residuals(self, predicted: Array, blur: float) -> tuple[Array, Array, Array]:
        """Predicted minus measured, its variance, and the chance that the two relate; each [M, k, N]."""


@dataclass(frozen=True, eq=False)
class Particles:
    """Histories of equal weight."""

    states: Array  # [K, 6, N]
    predicted: Array  # [F, K, N]

    def take(self, chosen: np.ndarray) -> "Particles":
        return Particles(self.states.take(chosen, axis=2), self.predicted.take(chosen, axis=2))


@dataclass(frozen=True, eq=False)
class Chain:
    """The prior: states, flattened to [6K], are `mean + factor @ z` for a standard normal z."""

    mean: Array  # [6K, 1]
    factor: Array  # [6K, 6K], lower triangular
    inverse: Array

    @classmethod
    def of(cls, mean: Array, covariance: Array) -> "Chain":
        factor = np.linalg.cholesky(covariance)
        return cls(mean.reshape(-1, 1), factor, np.linalg.inv(factor))

    def whiten(self, states: Array) -> Array:
        """z for the first states [k, 6, N]."""
        size = 6 * len(states)
        return self.inverse[:size, :size] @ (states.reshape(size, states.shape[-1]) - self.mean[:size])

    def states(self, z: Array) -> Array:
        return (self.mean + self.factor @ z).reshape(-1, 6, z.shape[-1])

    def draw_last(self, earlier: Array, rng: np.random.Generator) -> Array:
        """The last state [6, N], given all the others [K - 1, 6, N]."""
        z = np.concatenate([self.whiten(earlier), rng.standard_normal((6, earlier.shape[-1]))])
        return self.mean[-6:] + self.factor[-6:] @ z


def resample(weights: Array, count: int, rng: np.random.Generator) -> np.ndarray:
    """Systematic resampling: indices."""
    edges = np.cumsum(weights, dtype=float)
    return np.searchsorted(edges[:-1], (rng.random() + np.arange(count)) * (edges[-1] / count))


def assimilate(
    particles: Particles, chain: Chain, measurements: Measurements, count: int, rng: np.random.Generator
) -> tuple[Particles, float]:
    """`count` particles given the last measurement too, and the log of its predictive density.

    `particles` already hold the last state, drawn from the prior given the others.
    """
    log_evidence, rung, step = 0.0, -1, 0.7
    before: Array = np.zeros(particles.states.shape[-1])
    for stage in range(_MAX_STEPS):
        least = rung + max(1, (len(_BLURS) - 1 - rung) // (_MAX_STEPS - stage))
        rung, weights, log_mean = _sharpen(
            particles, measurements, before, least, _KEEP * min(count, len(before))
        )
        log_evidence += log_mean
        blur = _BLURS[rung]
        fit = _gaussian_fit(particles, weights, chain, measurements, blur)
        particles = particles.take(resample(weights, count, rng))
        particles, step = _move(particles, chain, measurements, blur, fit, step, rng)
        if blur == 0:
            break
        before = measurements.log_likelihood(particles.predicted[:, -1:], blur)[0]
    return particles, log_evidence


def _sharpen(
    particles: Particles, measurements: Measurements, before: Array, least: int, enough: float
) -> tuple[int, Array, float]:
    """The sharpest rung, from `least` on, that leaves enough particles; its weights, and their log mean."""

    def weigh(rung: int) -> tuple[int, Array, float]:
        log_weights = measurements.log_likelihood(particles.predicted[:, -1:], _BLURS[rung])[0] - before
        top = log_weights.max()
        weights = np.exp(log_weights - top, dtype=float)
        return rung, weights / weights.sum(), float(top + np.log(weights.mean()))

    best, low, high = None, least, len(_BLURS) - 1
    while low < high:
        tried = weigh((low + high + 1) // 2)
        if 1 / (tried[1] @ tried[1]) >= enough:
            best, low = tried, tried[0]
        else:
            high = tried[0] - 1
    return best or weigh(least)


def _gaussian_fit(
    particles: Particles, weights: Array, chain: Chain, measurements: Measurements, blur: float
) -> Chain:
    """The posterior of z if each measurement were its own regression line."""
    residual, variance, related = (
        part.transpose(1, 0, 2) for part in measurements.residuals(particles.predicted, blur)
    )
    count, size = len(particles.states), len(chain.mean)
    centre = particles.states @ weights
    offsets = particles.states - centre[..., None]
    scale = np.sqrt(offsets**2 @ weights) + 1e-12
    design = np.concatenate([offsets / scale[..., None], np.ones((count, 1, len(weights)))], axis=1)[:, None]
    share = related * weights  # [K, M, N]
    weighted = design * share[:, :, None]
    line = np.linalg.solve(
        weighted @ design.swapaxes(2, 3) + 1e-6 * np.eye(7), weighted @ residual[..., None]
    )
    misfit = residual - (line.swapaxes(2, 3) @ design)[:, :, 0]
    total = share.sum(axis=2) + 1e-12
    precision = total**2 / ((share * (variance + misfit**2)).sum(axis=2) + 1e-18)
    slopes = line[:, :, :6, 0] / scale[:, None]
    at_prior = line[:, :, 6, 0] + (slopes @ (chain.mean.reshape(-1, 6) - centre)[..., None])[..., 0]
    rows = (slopes @ chain.factor.reshape(count, 6, size)).reshape(-1, size)
    covariance = np.linalg.inv(np.eye(size) + (rows.T * precision.ravel()) @ rows)
    mean = -covariance @ (rows.T @ (precision * at_prior).ravel())
    # Misses and collisions have no line. The particles' own moments of the last state bring them in.
    last = chain.factor[-6:]
    spread = last @ covariance @ last.T
    gain = np.linalg.solve(spread, last @ covariance).T
    mean += gain @ (centre[-1] - chain.mean[-6:, 0] - last @ mean)
    covariance += 0.9 * gain @ ((offsets[-1] * weights) @ offsets[-1].T - spread) @ gain.T
    return Chain.of(mean, (covariance + covariance.T) / 2 + 1e-12 * np.eye(size))


def _move(
    particles: Particles,
    chain: Chain,
    measurements: Measurements,
    blur: float,
    fit: Chain,
    step: float,
    rng: np.random.Generator,
) -> tuple[Particles, float]:
    """Metropolis sweeps until the particles have left their ancestors. Also returns the adapted step."""

    def log_ratio(u: Array, z: Array, predicted: Array) -> Array:
        """Posterior over fit, where z = fit.mean + fit.factor @ u."""
        squares = np.einsum("dn,dn->n", u, u) - np.einsum("dn,dn->n", z, z)
        return measurements.log_likelihood(predicted, blur).sum(axis=0) + squares / 2

    z, predicted = chain.whiten(particles.states), particles.predicted
    u = fit.inverse @ (z - fit.mean)
    score, travel = log_ratio(u, z, predicted), 0.0
    for _ in range(_SWEEPS if blur else _LAST_SWEEPS):
        steps = np.minimum(step * np.exp(0.5 * rng.standard_normal(len(score))), 1.0)
        kept = np.sqrt(1 - steps**2)
        new_u = kept * u + steps * rng.standard_normal(u.shape, dtype=np.float32)
        new_z = fit.mean + fit.factor @ new_u
        new_predicted = measurements.predict(chain.states(new_z))
        new_score = log_ratio(new_u, new_z, new_predicted)
        accepted = new_score - score > -rng.standard_exponential(len(score))
        u, score = np.where(accepted, new_u, u), np.where(accepted, new_score, score)
        predicted = np.where(accepted, new_predicted, predicted)
        step = float(np.clip(step * np.exp(2 * (accepted.mean() - _ACCEPTANCE)), 0.02, 2.0))
        travel += np.mean(accepted * (1 - kept))
        if travel >= (_TRAVEL if blur else _LAST_TRAVEL):
            break
    return replace(particles, states=chain.states(fit.mean + fit.factor @ u), predicted=predicted), step
