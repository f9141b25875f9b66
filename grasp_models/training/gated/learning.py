"""Train one network."""

import numpy as np

from grasp_models.geometry import Array
from grasp_models.training.gated.networks import Network
from grasp_models.training.gated.recipe import Design
from grasp_models.training.gated.soap import ROUND, Soap

_REFOCUS_AT = (0.1, 0.3, 0.6)  # shares of the run
_BRIEF = 8000  # steps of all a design's members, which take less time than compiling them well


def learn(
    features: Array, network: Network, design: Design, targets: Array, rows: np.ndarray, seed: int
) -> Network:
    """The network after training on `rows` of the features and targets.

    Doubt depends on the pose alone and never on a row's target, so drawing by it biases nothing.
    """
    if not len(rows):
        return network
    rng = np.random.default_rng(seed)
    rounds = max(1, design.schedule.steps // ROUND)
    refocus = {int(share * rounds) for share in _REFOCUS_AT if design.focus}
    schedule = design.schedule._replace(steps=rounds * ROUND)
    brief = design.members * schedule.steps <= _BRIEF
    soap, pool = Soap(network.weights, network.kind, schedule, brief), rows
    for index in range(rounds):
        if index in refocus:
            doubt = Network(network.kind, soap.weights)(features, doubt=True)[rows].astype(float) + 1e-12
            chances = (1 - design.focus) / len(rows) + design.focus * doubt / doubt.sum()
            pool = np.repeat(rows.astype(np.int32), rng.multinomial(4 * len(rows), chances))
        batch = pool[rng.integers(len(pool), size=(ROUND, design.batch))]
        soap.advance(np.take(features, batch, axis=0), np.take(targets, batch, axis=0))
    return Network(network.kind, soap.weights)
