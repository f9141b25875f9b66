"""A Gaussian mixture near the posterior, for Metropolis moves to propose from.

A wide posterior is a thin, curved shell, often in several pieces. The particles are therefore clustered, and
each cluster gets a component. In it, each measurement is regressed on the noise that causes it, and the lines
are taken for the truth. That needs far fewer distinct particles than their own covariance would, and is exact
where the problem is linear. Its errors cost only time: the Metropolis test corrects them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grasp_models import geometry
from grasp_models.filter.history import History
from grasp_models.filter.particles import Particles, resample
from grasp_models.filter.sensors.model import Residuals
from grasp_models.geometry import Array

_PER_DIMENSION = 12  # particles that a component needs
_MOST_CLUSTERS = 8
_RIDGE = 1e-9
_MOMENT_SHARE = 0.9  # of the way to the particles' own covariance: all the way could make it singular
# Of a component's variance over its cluster's, so that neighbours overlap and the shell's ends are reached.
_OVERLAP = 2.0


@dataclass(frozen=True, eq=False)
class Proposal:
    """In component c, z = means[c] + factors[c] @ u for a standard normal u."""

    shares: Array  # [C]
    means: Array  # [C, D, 1]
    factors: Array  # [C, D, D], lower triangular

    @cached_property
    def _inverses(self) -> Array:
        return np.linalg.inv(self.factors)

    def log_densities(self, z: Array) -> Array:
        """Of each component times its share, [C, N], up to one constant."""
        u = self._inverses @ (z - self.means)
        scales = np.log(self.shares) - np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(axis=1)
        return scales[:, None] - np.einsum("cdn,cdn->cn", u, u) / 2

    def step(self, z: Array, log_densities: Array, sizes: Array, rng: np.random.Generator) -> Array:
        """A move from each z [D, N] that is reversible under the mixture.

        It is Crank-Nicolson within a component that z may belong to. Of size 1, it is an independent draw.
        """
        odds = np.where(sizes < 1, log_densities, np.log(self.shares)[:, None])
        chosen = (odds + rng.gumbel(size=odds.shape)).argmax(axis=0)
        noise, moved = sizes * rng.standard_normal(z.shape, dtype=np.float32), np.empty_like(z)
        for index, (mean, factor) in enumerate(zip(self.means, self.factors, strict=True)):
            own = chosen == index if len(odds) > 1 else slice(None)
            moved[:, own] = mean + np.sqrt(1 - sizes[own] ** 2) * (z[:, own] - mean) + factor @ noise[:, own]
        return moved


def fit_proposal(
    history: History, particles: Particles, weights: Array, blur: float, count: int, rng: np.random.Generator
) -> Proposal:
    """For `count` particles that are to be resampled from these, whose `weights` [N] sum to 1."""
    measurements = [
        (history.causes(index), sensor.residuals(expected, own_blur))
        for index, sensor, expected, own_blur in particles.measurements(history, blur)
    ]
    poses = particles.gripped.T
    deviations = geometry.deviation(poses, poses[weights.argmax()]).T
    clusters = _clusters(
        deviations,
        weights,
        min(count // (_PER_DIMENSION * len(particles.z)), _MOST_CLUSTERS),
        len(particles.z),
        rng,
    )
    shares, components = np.array([weights[own].sum() for own in clusters]), []
    overlap = _OVERLAP if len(clusters) > 1 else 1.0
    for own, share in zip(clusters, shares, strict=True):
        own_measurements = [
            (causes, Residuals(*(x[:, own] for x in found))) for causes, found in measurements
        ]
        components.append(
            _component(
                particles.z[:, own], weights[own] / share, own_measurements, deviations[:, own], overlap
            )
        )
    means, covariances = map(np.array, zip(*components, strict=True))
    symmetric = (covariances + covariances.swapaxes(1, 2)) / 2 + _RIDGE * np.eye(len(particles.z))
    return Proposal(shares / shares.sum(), means[..., None], np.linalg.cholesky(symmetric))


def _clusters(
    deviations: Array, weights: Array, count: int, fewest: int, rng: np.random.Generator
) -> list[np.ndarray | slice]:
    """Indices of all the particles, and of up to `count` k-means clusters of their whitened poses [6, N]."""
    if count < 2:
        return [slice(None)]
    kept = np.flatnonzero(weights > 0.01 / len(weights))
    weights, offsets = weights[kept], deviations[:, kept] - (deviations @ weights)[:, None]
    variances, axes = np.linalg.eigh((offsets * weights) @ offsets.T)
    white = (axes / np.sqrt(np.maximum(variances, 1e-14))).T @ offsets
    centres = white[:, resample(weights, count, rng)]
    for _ in range(4):
        nearest = (2 * centres.T @ white - (centres**2).sum(axis=0)[:, None]).argmax(axis=0)
        members = (nearest == np.arange(count)[:, None]) * weights
        centres = white @ members.T / (members.sum(axis=1) + 1e-300)
    effective = members.sum(axis=1) ** 2 / ((members**2).sum(axis=1) + 1e-300)
    return [kept, *(kept[nearest == index] for index in np.flatnonzero(effective > 1.5 * fewest))]


def _component(
    z: Array,
    weights: Array,
    measurements: list[tuple[np.ndarray, Residuals]],
    deviations: Array,
    overlap: float,
) -> tuple[Array, Array]:
    """The mean [D] and covariance [D, D] for some particles z [D, N], whose last poses are `deviations`."""
    centre = z @ weights
    offsets = z - centre[:, None]
    precision, pull = np.eye(len(centre)), np.zeros(len(centre))
    for causes, residuals in measurements:
        slopes, at_centre, trust = _regress(offsets[causes], weights, residuals)
        rows = np.zeros((len(slopes), len(centre)))
        rows[:, causes] = slopes
        precision += (rows.T * trust) @ rows
        pull += rows.T @ (trust * (rows @ centre - at_centre))
    covariance = np.linalg.inv(precision)
    mean = covariance @ pull

    # Misses, collisions and a cluster's bounds have no line. The moments of the last pose bring them in.
    weighted = offsets * weights
    moments = weighted @ offsets.T
    pose = np.linalg.solve(moments + _RIDGE * np.eye(len(centre)), weighted @ deviations.T).T
    fitted = pose @ covariance @ pose.T
    gain = np.linalg.solve(fitted + 1e-18 * np.eye(6), pose @ covariance).T
    mean += gain @ (pose @ (centre - mean))
    return mean, covariance + _MOMENT_SHARE * gain @ (overlap * pose @ moments @ pose.T - fitted) @ gain.T


def _regress(offsets: Array, weights: Array, residuals: Residuals) -> tuple[Array, Array, Array]:
    """Weighted lines of M residuals on offsets [C, N]: slopes [M, C], intercepts, and inverse variances."""
    design = np.concatenate([offsets, np.ones((1, len(weights)))])
    share = residuals.related * weights
    weighted = design * share[:, None]
    gram = weighted @ design.T + _RIDGE * np.eye(len(design))
    lines = np.linalg.solve(gram, weighted @ residuals.value[..., None])[..., 0]
    total = share.sum(axis=1)
    # Degrees of freedom.
    spare = np.maximum(1 - len(design) * (share**2).sum(axis=1) / (total**2 + 1e-300), 0)
    misfit = (share * (residuals.value - lines @ design) ** 2).sum(axis=1)
    trust = spare * total**2 / (spare * (share * residuals.variance).sum(axis=1) + misfit + 1e-300)
    return lines[:, :-1], lines[:, -1], trust
