"""The kinds of network: what each computes, its loss, and where it is in doubt.

A layer is one matrix whose last row is the bias.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np

from grasp_models.geometry import Array
from grasp_models.training.features import FEATURES
from grasp_models.training.gated.soap import Weights

INPUT_GAIN = 2.0  # brings the features to about unit variance
SHEET_GAIN = 6.0  # on the logits that choose a sheet, which must switch within a fraction of a millimetre
LEAST_SCALE, FIRST_LOG_SCALE = 0.002, -2.0  # of a sheet's error, in standard deviations of the angle
SCALE_TO_VARIANCE = 2.3  # of the density in `_sheets_loss`
POINTS, PLANES = 12, 4
MOST_LOG_ODDS = 60.0


@dataclass(frozen=True)
class Kind:
    """`forward(weights, features)` gives outputs [N, M], which the other two read."""

    forward: Callable[[Weights, jax.Array], jax.Array]
    error: Callable[[jax.Array, jax.Array], jax.Array]  # outputs, targets [N] -> mean loss
    doubt: Callable[[jax.Array], jax.Array] | None = None  # outputs -> [N], how much a row has to teach

    def __call__(self, weights: Weights, features: jax.Array, targets: jax.Array) -> jax.Array:
        return self.error(self.forward(weights, features), targets)


def new_layers(hidden: Sequence[int], outputs: int, rng: np.random.Generator) -> list[Array]:
    layers = [rng.normal(size=(a + 1, b)) * np.sqrt(2 / a) for a, b in pairwise([FEATURES, *hidden, outputs])]
    for layer in layers[1:]:
        layer[-1] = 0
    layers[-1] *= 0.1
    return [layer.astype(np.float32) for layer in layers]


def constant_layers(outputs: Sequence[float]) -> list[Array]:
    return [np.vstack([np.zeros((FEATURES, len(outputs))), outputs]).astype(np.float32)]


def perceptron(layers: Weights, features: jax.Array) -> jax.Array:
    x = INPUT_GAIN * features
    for layer in layers[:-1]:
        x = jax.nn.silu(x @ layer[:-1] + layer[-1])
    return x @ layers[-1][:-1] + layers[-1][-1]


# A sweep is a miss gate for small tables that knows what a miss is: none of a few learned points of the
# object lies inside the volume that the finger sweeps, which a few learned planes bound. That takes a
# sixth of a perceptron's weights.


def new_sweep(rng: np.random.Generator) -> list[Array]:
    planes = np.vstack([rng.normal(size=(3, PLANES)), np.full(PLANES, 0.3)])
    return [part.astype(np.float32) for part in (rng.normal(0, 0.7, (POINTS, 3)), planes, np.zeros((1, 7)))]


def sweep_layer(weights: Weights) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The layer that gives how far each point is outside each plane, and the logit's gain and offset."""
    points, planes, (dials,) = weights
    normals, scales = planes[:3] / jnp.linalg.norm(planes[:3], axis=0), jnp.exp(dials)
    shift = jnp.tile(0.6 * scales[:3, None] * normals, POINTS)
    turn = 0.5 * jnp.einsum("ip,kj->ijkp", normals, points).reshape(9, -1)
    rest = (scales[3] * points @ normals + planes[3]).reshape(1, -1)
    layer = jnp.vstack([shift, turn, jnp.zeros((3, POINTS * PLANES)), rest])
    return -10 * scales[4] * layer, -2 * scales[5], dials[6]


def sweep(weights: Weights, features: jax.Array) -> jax.Array:
    layer, gain, offset = sweep_layer(weights)
    outside = (features @ layer[:-1] + layer[-1]).clip(-MOST_LOG_ODDS, MOST_LOG_ODDS)
    inside = -jax.nn.logsumexp(outside.reshape(-1, POINTS, PLANES), axis=2)
    return gain * jax.nn.logsumexp(inside, axis=1, keepdims=True) + offset


def _event_loss(logits: jax.Array, happened: jax.Array) -> jax.Array:
    return jnp.mean(jax.nn.softplus(logits[:, 0]) - happened * logits[:, 0])


def _event_doubt(logits: jax.Array) -> jax.Array:
    probability = jax.nn.sigmoid(logits[:, 0] / 2)  # softened, to reach a little past the boundary
    return probability * (1 - probability)


def sheets(outputs: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Means, error scales and log shares [N, K] of a mixture."""
    means, log_scales, logits = jnp.split(outputs, 3, axis=1)
    scales = jnp.exp(jnp.minimum(log_scales + FIRST_LOG_SCALE, 1)) + LEAST_SCALE
    return means, scales, jax.nn.log_softmax(SHEET_GAIN * logits)


def moments(outputs: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The mean and variance [N] of a mixture."""
    means, scales, log_shares = sheets(outputs)
    shares = jnp.exp(log_shares)
    mean = (shares * means).sum(axis=1)
    return mean, (shares * ((means - mean[:, None]) ** 2 + SCALE_TO_VARIANCE * scales**2)).sum(axis=1)


def _sheets_loss(outputs: jax.Array, angles: jax.Array) -> jax.Array:
    """A mixture's likelihood with exponential tails, and the squared error of its mean.

    The likelihood alone gives up on hard rows by widening their scale. Weighting rows by a power of that
    scale (Seitzer et al. 2022) and the squared error both work against that.
    """
    means, scales, log_shares = sheets(outputs)
    shares, errors = jnp.exp(log_shares), means - angles[:, None]
    fit = jax.nn.logsumexp(log_shares - jnp.log(scales) - jnp.sqrt((errors / scales) ** 2 + 0.25), axis=1)
    weights = jax.lax.stop_gradient((shares * scales).sum(axis=1)) ** 0.4
    return -(weights @ fit) / weights.sum() + 5 * jnp.mean((shares * errors).sum(axis=1) ** 2)


def _sheets_doubt(outputs: jax.Array) -> jax.Array:
    return jnp.sqrt(moments(outputs)[1]).clip(0, 1)


def stability(outputs: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The mean stability and the probability of force closure, [N]."""
    probability = jax.nn.sigmoid(outputs[:, 0])
    return probability * jax.nn.softplus(outputs[:, 1]), probability


def _stability_loss(outputs: jax.Array, true: jax.Array) -> jax.Array:
    return jnp.mean((stability(outputs)[0] - true) ** 2) + 0.5 * _event_loss(outputs, true > 0)


GATE = Kind(perceptron, _event_loss, _event_doubt)
SWEEP = Kind(sweep, _event_loss)
SHEETS = Kind(perceptron, _sheets_loss, _sheets_doubt)
STABILITY = Kind(perceptron, _stability_loss)
