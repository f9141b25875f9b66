"""Train one motion network on batches that are drawn, with fresh noise, for every step."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from grasp_models.geometry import Array
from grasp_models.training.gated.soap import ROUND, Loss, Schedule, Soap
from grasp_models.training.motion import networks

INPUT_LIMIT = 8.0  # of a scaled input: far outside the regions the networks stay finite
_BATCH, _RATE = 256, 0.006
_STEPS = (200, 20_000)
_WIDENINGS = np.geomspace(1, 3, 23)

Batch = Callable[[np.ndarray, np.random.Generator], tuple[Array, Array]]  # rows -> inputs, targets


class MotionDesign(NamedTuple):
    hidden: tuple[int, ...]
    components: int  # of the mixture; 0 for the network of the hold
    passes: int  # over the rows
    prior: float  # the factor of the squared weights, against the loss summed over the rows


class MotionNetwork(NamedTuple):
    layers: list[Array]
    widening: float = 1.0  # of a mixture's scales: the likeliest on the held-out rows


def train(design: MotionDesign, batch: Batch, count: int, held_out: int, seed: list[int]) -> MotionNetwork:
    """Learn from `count` rows, less the first `held_out`."""
    rng = np.random.default_rng(seed)

    def draw(rows: np.ndarray) -> tuple[Array, Array]:
        inputs, targets = batch(rows, rng)
        return inputs.clip(-INPUT_LIMIT, INPUT_LIMIT).astype(np.float32), targets.astype(np.float32)

    def fit(layers: list[Array], loss: Loss) -> list[Array]:
        rounds = int(np.clip(design.passes * count / _BATCH, *_STEPS)) // ROUND
        soap = Soap(layers, loss, Schedule(rounds * ROUND, _RATE, prior=design.prior / max(count, 1000)))
        for index in range(rounds):
            inputs, targets = draw(rng.integers(held_out, count, ROUND * _BATCH))
            targets = np.insert(targets, targets.shape[1], index / rounds, axis=1)
            soap.advance(inputs.reshape(ROUND, _BATCH, -1), targets.reshape(ROUND, _BATCH, -1))
        return soap.weights

    inputs, moves = draw(np.arange(held_out))
    if not design.components:
        return MotionNetwork(fit(networks.new_hold(inputs.shape[1], design.hidden, rng), networks.hold_loss))
    start = networks.new_mixture(inputs.shape[1], design.hidden, design.components, rng)
    layers = fit(start, networks.mixture_loss)
    return MotionNetwork(
        layers, float(max(_WIDENINGS, key=lambda each: _likelihood(layers, inputs, moves, each)))
    )


@jax.jit
def _likelihood(layers: list[Array], inputs: jax.Array, moves: jax.Array, widening: float) -> jax.Array:
    return networks.log_density(networks.forward(layers, inputs), moves, widening).mean()
