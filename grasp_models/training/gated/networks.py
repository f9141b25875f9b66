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
from grasp_models.training.gated.compiling import quick_jit
from grasp_models.training.gated.soap import Weights

INPUT_GAIN = 2.0  # brings the features to about unit variance
COMPONENT_GAIN = (
    6.0  # on the logits that choose a component, which must switch within a fraction of a millimetre
)
LEAST_SCALE, FIRST_LOG_SCALE = 0.002, -2.0  # of a component's error, in standard deviations of the angle
SCALE_TO_VARIANCE = 2.3  # of the density in `_mixture_loss`
TOUCH = 6  # numbers that describe a finger's touch: a lever and a normal
_TOUCH_WEIGHT = 20.0  # of their error, beside the angle's loss
_STABILITY_FLOOR = 0.1  # of its spread: keeps the logarithm of 0 out of the loss
_POINTS, _PLANES = 12, 4
MOST_LOG_ODDS = 60.0
_CHUNK = 2048  # rows; one fixed shape, so that each network is compiled once
_MANY_ROWS = 200_000  # worth compiling well for


@dataclass(frozen=True)
class NetworkKind:
    """`forward(weights, features)` gives outputs [N, M], which `error` and `doubt` read."""

    start: Callable[[Sequence[int], int, np.random.Generator], list[Array]]  # hidden, outputs -> weights
    forward: Callable[[Weights, jax.Array], jax.Array]
    error: Callable[[jax.Array, jax.Array], jax.Array]  # outputs, targets [N, K] -> mean loss
    doubt: Callable[[jax.Array], jax.Array] | None = None  # outputs -> [N], how much a row has to teach
    rectified: bool = False  # the hidden layers end in ReLU, not SiLU

    def __call__(self, weights: Weights, features: jax.Array, targets: jax.Array) -> jax.Array:
        return self.error(self.forward(weights, features), targets)


@dataclass(frozen=True, eq=False)
class Network:
    kind: NetworkKind
    weights: list[Array]

    def __call__(self, features: Array, *, doubt: bool = False) -> Array:
        """The outputs [N, M], or the doubt [N]."""
        forward, parts = _FORWARD if len(features) > _MANY_ROWS else _BRIEF_FORWARD, []
        for start in range(0, max(len(features), 1), _CHUNK):
            rows = features[start : start + _CHUNK].astype(np.float32)
            padded = np.pad(rows, ((0, _CHUNK - len(rows)), (0, 0)))
            parts.append(np.asarray(forward(self.kind, doubt, self.weights, padded))[: len(rows)])
        return np.concatenate(parts)


def _forward(kind: NetworkKind, doubt: bool, weights: list[Array], features: jax.Array) -> jax.Array:
    outputs = kind.forward(weights, features)
    return kind.doubt(outputs) if doubt and kind.doubt else outputs


_FORWARD, _BRIEF_FORWARD = (jit(_forward, static_argnums=(0, 1)) for jit in (jax.jit, quick_jit))


def new_layers(
    hidden: Sequence[int], outputs: int, rng: np.random.Generator, inputs: int = FEATURES
) -> list[Array]:
    layers = [rng.normal(size=(a + 1, b)) * np.sqrt(2 / a) for a, b in pairwise([inputs, *hidden, outputs])]
    for layer in layers[1:]:
        layer[-1] = 0
    layers[-1] *= 0.1
    return [layer.astype(np.float32) for layer in layers]


def _new_mixture(hidden: Sequence[int], outputs: int, rng: np.random.Generator) -> list[Array]:
    layers = new_layers(hidden, outputs, rng)
    # Components that start apart do not merge.
    layers[-1][-1, : outputs // 3] = np.linspace(-1, 1, outputs // 3)
    return layers


def _new_touching(hidden: Sequence[int], outputs: int, rng: np.random.Generator) -> list[Array]:
    *layers, last = _new_mixture(hidden, outputs - TOUCH, rng)
    return [*layers, np.pad(last, ((0, 0), (0, TOUCH)))]


def constant_layers(hidden: Sequence[int], outputs: Sequence[float]) -> list[Array]:
    layers = [np.zeros((a + 1, b), np.float32) for a, b in pairwise([FEATURES, *hidden, len(outputs)])]
    layers[-1][-1] = outputs
    return layers


def _perceptron(
    layers: Weights, features: jax.Array, activation: Callable[[jax.Array], jax.Array] = jax.nn.silu
) -> jax.Array:
    x = INPUT_GAIN * features
    for layer in layers[:-1]:
        x = activation(x @ layer[:-1] + layer[-1])
    return x @ layers[-1][:-1] + layers[-1][-1]


def _rectified_perceptron(layers: Weights, features: jax.Array) -> jax.Array:
    return _perceptron(layers, features, jax.nn.relu)


# A sweep is a miss gate for small tables that knows what a miss is: none of a few learned points of the
# object lies inside the volume that the finger sweeps, which a few learned planes bound. That takes a
# sixth of a perceptron's weights.


def _new_sweep(_hidden: Sequence[int], _outputs: int, rng: np.random.Generator) -> list[Array]:
    planes = np.vstack([rng.normal(size=(3, _PLANES)), np.full(_PLANES, 0.3)])
    return [part.astype(np.float32) for part in (rng.normal(0, 0.7, (_POINTS, 3)), planes, np.zeros((1, 7)))]


def _sweep(weights: Weights, features: jax.Array) -> jax.Array:
    points, planes, (dials,) = weights
    normals, scales = planes[:3] / jnp.linalg.norm(planes[:3], axis=0), jnp.exp(dials)
    shift = jnp.tile(0.6 * scales[:3, None] * normals, _POINTS)
    turn = 0.5 * jnp.einsum("ip,kj->ijkp", normals, points).reshape(9, -1)
    rest = (scales[3] * points @ normals + planes[3]).reshape(1, -1)
    depth = features[:, :12] @ jnp.vstack([shift, turn]) + rest  # of each point behind each plane
    outside = (-10 * scales[4] * depth).clip(-MOST_LOG_ODDS, MOST_LOG_ODDS)
    inside = -jax.nn.logsumexp(outside.reshape(-1, _POINTS, _PLANES), axis=2)
    return dials[6] - 2 * scales[5] * jax.nn.logsumexp(inside, axis=1, keepdims=True)


def _event_loss(logits: jax.Array, chances: jax.Array) -> jax.Array:
    return jnp.mean(jax.nn.softplus(logits) - chances * logits)


def _event_doubt(logits: jax.Array) -> jax.Array:
    probability = jax.nn.sigmoid(logits[:, 0] / 2)  # softened, to reach a little past the boundary
    return probability * (1 - probability)


def _mixture(outputs: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Means, error scales and log shares [N, K] of a mixture."""
    means, log_scales, logits = jnp.split(outputs, 3, axis=1)
    scales = jnp.exp(jnp.minimum(log_scales + FIRST_LOG_SCALE, 1)) + LEAST_SCALE
    return means, scales, jax.nn.log_softmax(COMPONENT_GAIN * logits)


def moments(outputs: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The mean and variance [N] of a mixture."""
    means, scales, log_shares = _mixture(outputs)
    shares = jnp.exp(log_shares)
    mean = (shares * means).sum(axis=1)
    return mean, (shares * ((means - mean[:, None]) ** 2 + SCALE_TO_VARIANCE * scales**2)).sum(axis=1)


def _mixture_loss(outputs: jax.Array, angles: jax.Array) -> jax.Array:
    """A mixture's likelihood with exponential tails, and the squared error of its mean.

    The likelihood alone gives up on hard rows by widening their scale. Weighting rows by a power of that
    scale (Seitzer et al. 2022) and the squared error both work against that.
    """
    means, scales, log_shares = _mixture(outputs)
    shares, errors = jnp.exp(log_shares), means - angles
    fit = jax.nn.logsumexp(log_shares - jnp.log(scales) - jnp.sqrt((errors / scales) ** 2 + 0.25), axis=1)
    weights = jax.lax.stop_gradient((shares * scales).sum(axis=1)) ** 0.4
    return -(weights @ fit) / weights.sum() + 5 * jnp.mean((shares * errors).sum(axis=1) ** 2)


def _student_loss(outputs: jax.Array, taught: jax.Array) -> jax.Array:
    """Matches a teacher's mean, the more closely the surer that is, and its standard deviation."""
    (mean, variance), (angle, std) = moments(outputs), taught.T
    gap, spread = (mean - angle) ** 2, jnp.log(variance / std**2) ** 2
    return jnp.mean(jnp.sqrt(gap / std + 0.1 * std) + 5 * gap + 0.005 * spread)


def _mixture_doubt(outputs: jax.Array) -> jax.Array:
    return jnp.sqrt(moments(outputs)[1]).clip(0, 1)


def _touching_loss(outputs: jax.Array, targets: jax.Array) -> jax.Array:
    """Beside the mixture's, the distance to the true touch, in the rows where that is not NaN."""
    known = ~jnp.isnan(targets[:, 1])
    gaps = jnp.sqrt(((outputs[:, -TOUCH:] - jnp.nan_to_num(targets[:, 1:])) ** 2).sum(axis=1) + 0.01)
    touch_loss = (known * gaps).sum() / jnp.maximum(known.sum(), 1)
    return _mixture_loss(outputs[:, :-TOUCH], targets[:, :1]) + _TOUCH_WEIGHT * touch_loss


def _touching_doubt(outputs: jax.Array) -> jax.Array:
    return _mixture_doubt(outputs[:, :-TOUCH])


def stability(outputs: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The mean stability and the probability of force closure, [N]."""
    probability = jax.nn.sigmoid(outputs[:, 0])
    return probability * jax.nn.softplus(outputs[:, 1]), probability


def _stability_loss(outputs: jax.Array, targets: jax.Array) -> jax.Array:
    """Poisson's deviance. It aims at the mean as the squared error does, but chases no rare large value."""
    size, chance = targets.T
    mean = stability(outputs)[0] + _STABILITY_FLOOR
    return 2 * jnp.mean(mean - (size + _STABILITY_FLOOR) * jnp.log(mean)) + 0.5 * _event_loss(
        outputs[:, 0], chance
    )


GATE = NetworkKind(new_layers, _perceptron, _event_loss, _event_doubt)
# With plenty of rows it is nearly as good, and ONNX Runtime applies a ReLU for nothing.
FAST_GATE = NetworkKind(new_layers, _rectified_perceptron, _event_loss, _event_doubt, True)
SWEEP = NetworkKind(_new_sweep, _sweep, _event_loss)
MIXTURE = NetworkKind(_new_mixture, _perceptron, _mixture_loss, _mixture_doubt)
TOUCHING_MIXTURE = NetworkKind(_new_touching, _perceptron, _touching_loss, _touching_doubt)
STUDENT_MIXTURE = NetworkKind(_new_mixture, _perceptron, _student_loss)
STABILITY = NetworkKind(new_layers, _perceptron, _stability_loss)
