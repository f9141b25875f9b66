"""The motion networks: what each computes, and its loss. A layer is one matrix whose last row is the bias.

A move is drawn from a mixture (Bishop 1994). Component k gives mean + (I + A)(scale ∘ t), where A is strictly
lower triangular, and t = sinh(TAIL z) / TAIL for standard normal z. That is Johnson's SU distribution: a
Gaussian near its middle, with heavy tails, and with a density in closed form.
"""

from collections.abc import Sequence
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np

from grasp_models.geometry import Array
from grasp_models.training.gated.soap import Weights

TAIL = 0.7  # about as heavy as Student's t with five degrees of freedom
PARAMETERS = 27  # of a component: six means, six log scales, and the 15 entries of A
LOG_SCALES = (-7.0, 3.0)  # their range, in the units of a move
GATE_GAIN = 3.0  # on the components' logits, which must switch within a millimetre where a part jams
MOST_LOG_ODDS = 30.0
_EQUAL_SHARES = 0.15  # of the run; as long again lets the logits in
# The entries of A. The slide and the turn on the table come first, as the tilt and the rise follow from them.
ORDER = (0, 1, 5, 3, 4, 2)
ROWS, COLUMNS = (np.take(ORDER, index) for index in np.tril_indices(6, -1))


def _new_layers(inputs: int, hidden: Sequence[int], outputs: int, rng: np.random.Generator) -> list[Array]:
    """A perceptron's layers, and last a linear path from its inputs to its outputs."""
    layers = [rng.normal(size=(a + 1, b)) * np.sqrt(1 / a) for a, b in pairwise([inputs, *hidden, outputs])]
    for layer in layers[1:]:
        layer[-1] = 0
    layers[-1] *= 0.05
    return [layer.astype(np.float32) for layer in (*layers, np.zeros((inputs + 1, outputs)))]


def new_mixture(inputs: int, hidden: Sequence[int], components: int, rng: np.random.Generator) -> list[Array]:
    """Its components start wide and a little apart."""
    layers = _new_layers(inputs, hidden, components * (PARAMETERS + 1), rng)
    parameters = layers[-2][-1, components:].reshape(components, PARAMETERS)
    parameters[:, :6] = np.linspace(-0.05, 0.05, components)[:, None]
    return layers


def new_hold(inputs: int, hidden: Sequence[int], rng: np.random.Generator) -> list[Array]:
    """It starts out expecting most grasps to hold."""
    layers = _new_layers(inputs, hidden, 3, rng)
    layers[-2][-1] = 2.0
    return layers


def forward(layers: Weights, inputs: jax.Array) -> jax.Array:
    x = inputs
    for layer in layers[:-2]:
        x = jax.nn.silu(x @ layer[:-1] + layer[-1])
    return x @ layers[-2][:-1] + layers[-2][-1] + inputs @ layers[-1][:-1]


def log_density(outputs: jax.Array, moves: jax.Array, widening: jax.Array | float = 1.0) -> jax.Array:
    """Of moves [N, 6] under the mixtures `outputs` [N, K × 28], up to a constant."""
    components = outputs.shape[1] // (PARAMETERS + 1)
    logits = GATE_GAIN * outputs.T[:components]
    parameters = outputs.T[components:].reshape(components, PARAMETERS, -1).swapaxes(0, 1)  # [27, K, N]
    gaps = list(moves.T[:, None] - parameters[:6])
    for entry, row, column in zip(parameters[12:], ROWS, COLUMNS, strict=True):  # forward substitution
        gaps[row] -= entry * gaps[column]
    log_scales = parameters[6:12].clip(*LOG_SCALES) + jnp.log(widening)
    stretched = TAIL * jnp.stack(gaps) * jnp.exp(-log_scales)
    costs = (jnp.arcsinh(stretched) / TAIL) ** 2 / 2 + jnp.log1p(stretched**2) / 2 + log_scales
    return jax.nn.logsumexp(jax.nn.log_softmax(logits, axis=0) - costs.sum(axis=0), axis=0)


def mixture_loss(layers: Weights, inputs: jax.Array, targets: jax.Array) -> jax.Array:
    """`targets` are the moves, and how much of the run is done.

    The shares are held equal at first. Otherwise the component that learns fastest starves the others, and
    two outcomes are learned as one broad one.
    """
    outputs, moves, done = forward(layers, inputs), targets[:, :6], targets[:, 6:]
    is_logit = jnp.arange(outputs.shape[1]) < outputs.shape[1] // (PARAMETERS + 1)
    outputs *= jnp.where(is_logit, jnp.clip(done / _EQUAL_SHARES - 1, 0, 1), 1)
    return -log_density(outputs, moves).mean()


def log_hold(outputs: jax.Array, log_mass: jax.Array) -> jax.Array:
    """The log probability [N] that the fingers have the part at all, and that it is not too heavy for them.

    The outputs are the logit of the first, then the log of the mass that is held half of the time, and how
    sharply holding ends there. The network does not see the mass, so more mass never holds better.
    """
    caught, limit, sharpness = outputs.T
    return jax.nn.log_sigmoid(caught) + jax.nn.log_sigmoid(
        (1 + jax.nn.softplus(sharpness)) * (limit - log_mass)
    )


def hold_loss(layers: Weights, inputs: jax.Array, targets: jax.Array) -> jax.Array:
    """`targets` are the log mass, 1 or 0 for held, and how much of the run is done."""
    log_mass, held, _ = targets.T
    log_chance = jnp.minimum(log_hold(forward(layers, inputs), log_mass), -1e-6)
    return -jnp.mean(held * log_chance + (1 - held) * jnp.log(-jnp.expm1(log_chance)))
