"""A peephole LSTM with a linear read-out, trained with Adam in JAX.

The cell is that of ONNX's LSTM operator, with its order of gates (input, output, forget, candidate): the
input and forget gates see the last cell state, and the output gate sees the new one.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from grasp_models.geometry import Array

Pair = tuple[Array, Array]  # standardised inputs [T, I] and targets [T, O]

_BATCH = 12
_ROUND = 50  # steps between looks at the validation error
_LEARNING_RATE, _WEIGHT_DECAY = 0.02, 0.02


class Weights(NamedTuple):
    inputs: Any  # [I, 4H]
    recurrent: Any  # [H, 4H]
    bias: Any  # [4H]
    peepholes: Any  # [3, H]
    readout: Any  # [H, O]
    intercept: Any  # [O]


def forward(weights: Weights, inputs: Any) -> jax.Array:
    """Outputs [T, B, O] for inputs [T, B, I], from a blank state."""

    def step(state: tuple[jax.Array, jax.Array], driven: jax.Array) -> tuple[Any, jax.Array]:
        hidden, cell = state
        into, out, forget, candidate = jnp.split(driven + hidden @ weights.recurrent, 4, axis=-1)
        into = jax.nn.sigmoid(into + weights.peepholes[0] * cell)
        forget = jax.nn.sigmoid(forget + weights.peepholes[2] * cell)
        cell = forget * cell + into * jnp.tanh(candidate)
        hidden = jax.nn.sigmoid(out + weights.peepholes[1] * cell) * jnp.tanh(cell)
        return (hidden, cell), hidden

    blank = jnp.zeros((inputs.shape[1], len(weights.recurrent)))
    _, hidden = jax.lax.scan(step, (blank, blank), inputs @ weights.inputs + weights.bias)
    return hidden @ weights.readout + weights.intercept


def fit(
    training: Sequence[Pair],
    validation: Sequence[Pair],
    *,
    hidden: int,
    steps: int,
    seed: int,
    progress: Callable[[int], object] = lambda steps: None,
) -> Weights:
    """The weights that did best on `validation`. `progress` is told of each round's number of steps."""
    rng = np.random.default_rng(seed)
    weights = _initial(training[0][0].shape[1], hidden, training[0][1].shape[1], rng)
    schedule = optax.warmup_cosine_decay_schedule(0, _LEARNING_RATE, steps // 20, steps, _LEARNING_RATE / 100)
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(schedule, weight_decay=_WEIGHT_DECAY))

    @jax.jit
    def update(weights: Weights, state: Any, batch: tuple[Array, ...]) -> tuple[Weights, Any]:
        changes, state = optimiser.update(jax.grad(_loss)(weights, batch), state, weights)
        return optax.apply_updates(weights, changes), state

    state, loss, checks = jax.jit(optimiser.init)(weights), jax.jit(_loss), _padded(validation)
    best, least = weights, np.inf
    for done in range(0, steps, _ROUND):
        for _ in range(count := min(_ROUND, steps - done)):
            chosen = rng.choice(len(training), min(_BATCH, len(training)), replace=False)
            weights, state = update(weights, state, _padded([training[index] for index in chosen]))
        if (error := float(loss(weights, checks))) < least:
            best, least = weights, error
        progress(count)
    return Weights(*map(np.asarray, best))


def _loss(weights: Weights, batch: tuple[Array, ...]) -> jax.Array:
    inputs, targets, mask = batch
    return (jnp.square(forward(weights, inputs) - targets).mean(axis=-1) * mask).sum() / mask.sum()


def _padded(pairs: Sequence[Pair]) -> tuple[Array, ...]:
    """Inputs, targets and a mask, time first. Lengths are rounded up, as each one costs a compilation."""
    longest = max(len(inputs) for inputs, _ in pairs)
    grain = 1 << max(longest.bit_length() - 2, 6)
    shape = (-(-longest // grain) * grain, len(pairs))
    inputs, targets = (np.zeros((*shape, part.shape[1]), np.float32) for part in pairs[0])
    mask = np.zeros(shape, np.float32)
    for index, (x, y) in enumerate(pairs):
        inputs[: len(x), index], targets[: len(x), index], mask[: len(x), index] = x, y, 1
    return inputs, targets, mask


def _initial(inputs: int, hidden: int, outputs: int, rng: np.random.Generator) -> Weights:
    """Gate biases give the cells memories from one tick to a few seconds."""
    memory = np.log(np.geomspace(1, 100, hidden))
    weights = Weights(
        inputs=rng.normal(0, inputs**-0.5, (inputs, 4 * hidden)),
        recurrent=rng.normal(0, 0.5 * hidden**-0.5, (hidden, 4 * hidden)),
        bias=np.concatenate([-memory, np.zeros(hidden), memory, np.zeros(hidden)]),
        peepholes=np.zeros((3, hidden)),
        readout=rng.normal(0, hidden**-0.5, (hidden, outputs)),
        intercept=np.zeros(outputs),
    )
    return Weights(*(part.astype(np.float32) for part in weights))
