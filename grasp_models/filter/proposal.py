"""A Gaussian approximation of the posterior, for Metropolis moves to propose from.

Each measurement is regressed on the noise that causes it, and the lines are taken for the truth. That needs
far fewer distinct particles than their own covariance would, and is exact where the problem is linear. Its
errors cost only time: the Metropolis test corrects them.
"""

from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.filter.history import History
from grasp_models.filter.particles import Particles
from grasp_models.filter.sensors.model import Residuals
from grasp_models.geometry import Array

_RIDGE = 1e-9
_MOMENT_SHARE = 0.9  # of the way to the particles' own covariance: all the way could make it singular


class Proposal(NamedTuple):
    """z = mean + factor @ u for a standard normal u."""

    mean: Array  # [D, 1]
    factor: Array  # [D, D]


def fit_proposal(history: History, particles: Particles, weights: Array, blur: float) -> Proposal:
    """For particles of these weights [N], which sum to 1."""
    centre = particles.z @ weights
    offsets = particles.z - centre[:, None]
    precision, pull = np.eye(len(centre)), np.zeros(len(centre))
    for index, sensor, expected, own_blur in particles.measurements(history, blur):
        causes = history.causes(index)
        slopes, at_centre, trust = _regress(offsets[causes], weights, sensor.residuals(expected, own_blur))
        rows = np.zeros((len(slopes), len(centre)))
        rows[:, causes] = slopes
        precision += (rows.T * trust) @ rows
        pull += rows.T @ (trust * (rows @ centre - at_centre))
    covariance = np.linalg.inv(precision)
    mean = covariance @ pull

    # Misses and collisions have no line. The particles' own moments of the last pose bring them in.
    poses = particles.gripped.T
    moments = (offsets * weights) @ offsets.T
    cross = (offsets * weights) @ geometry.deviation(poses, poses[weights.argmax()])
    pose = np.linalg.solve(moments + _RIDGE * np.eye(len(centre)), cross).T
    fitted = pose @ covariance @ pose.T
    gain = np.linalg.solve(fitted + 1e-18 * np.eye(6), pose @ covariance).T
    mean += gain @ (pose @ (centre - mean))
    covariance += _MOMENT_SHARE * gain @ (pose @ moments @ pose.T - fitted) @ gain.T
    return Proposal(
        mean[:, None], np.linalg.cholesky((covariance + covariance.T) / 2 + _RIDGE * np.eye(len(mean)))
    )


def _regress(offsets: Array, weights: Array, residuals: Residuals) -> tuple[Array, Array, Array]:
    """Weighted lines of M residuals on offsets [C, N]: slopes [M, C], intercepts, and inverse variances."""
    design = np.concatenate([offsets, np.ones((1, len(weights)))])
    share = residuals.related * weights
    weighted = design * share[:, None]
    gram = weighted @ design.T + _RIDGE * np.eye(len(design))
    lines = np.linalg.solve(gram, weighted @ residuals.value[..., None])[..., 0]
    total = share.sum(axis=1)
    spare = np.maximum(
        1 - len(design) * (share**2).sum(axis=1) / (total**2 + 1e-300), 0
    )  # degrees of freedom
    misfit = (share * (residuals.value - lines @ design) ** 2).sum(axis=1)
    trust = spare * total**2 / (spare * (share * residuals.variance).sum(axis=1) + misfit + 1e-300)
    return lines[:, :-1], lines[:, -1], trust
