"""Train one network, and run one on many rows."""

from dataclasses import dataclass
from functools import partial

import jax
import numpy as np

from grasp_models.geometry import Array
from grasp_models.training.gated import soap
from grasp_models.training.gated.networks import Kind
from grasp_models.training.gated.recipe import Design

_CHUNK = 2048  # rows; one fixed shape, so that each network is compiled once
_REFOCUS_AT = (0.1, 0.3, 0.6)  # shares of the run


@dataclass(frozen=True, eq=False)
class Network:
    kind: Kind
    weights: list[Array]

    def __call__(self, features: Array, *, doubt: bool = False) -> Array:
        """The outputs [N, M], or the doubt [N]."""
        parts = []
        for start in range(0, max(len(features), 1), _CHUNK):
            rows = features[start : start + _CHUNK].astype(np.float32)
            padded = np.pad(rows, ((0, _CHUNK - len(rows)), (0, 0)))
            parts.append(np.asarray(_forward(self.kind, doubt, self.weights, padded))[: len(rows)])
        return np.concatenate(parts)


def learn(
    network: Network, design: Design, features: Array, targets: Array, rows: np.ndarray, seed: int
) -> Network:
    """The network after training on `rows` of the features and targets.

    Doubt depends on the pose alone and never on a row's target, so drawing by it biases nothing.
    """
    rng = np.random.default_rng(seed)
    rounds = max(1, design.schedule.steps // soap.ROUND)
    schedule = design.schedule._replace(steps=rounds * soap.ROUND)
    refocus = {int(share * rounds) for share in _REFOCUS_AT if design.focus}
    state, pool = soap.start(network.weights), rows
    for index in range(rounds):
        if index in refocus:
            doubt = _network(network.kind, state)(features, doubt=True)[rows].astype(float) + 1e-12
            chances = (1 - design.focus) / len(rows) + design.focus * doubt / doubt.sum()
            pool = np.repeat(rows, rng.multinomial(4 * len(rows), chances))
        batch = pool[rng.integers(len(pool), size=(soap.ROUND, design.batch))]
        jax.block_until_ready(state)  # or batches would queue up, and Ctrl-C would wait for them
        inputs = np.take(features, batch, axis=0)
        state = soap.advance(state, network.kind, inputs, targets[batch], index * soap.ROUND, schedule)
    return _network(network.kind, state)


def _network(kind: Kind, state: list[soap.Matrix]) -> Network:
    return Network(kind, [np.asarray(matrix.weights) for matrix in state])


@partial(jax.jit, static_argnums=(0, 1))
def _forward(kind: Kind, doubt: bool, weights: list[Array], features: jax.Array) -> jax.Array:
    outputs = kind.forward(weights, features)
    return kind.doubt(outputs) if doubt and kind.doubt else outputs
