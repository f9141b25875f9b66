"""A squeeze that tells a part from its near twin, which a detector may take it for."""

from collections.abc import Sequence

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.simulation.physics.cell_errors import CellErrors
from grasp_models.simulation.physics.chains import Chain, Chains
from grasp_models.simulation.physics.simulator import PhysicsSimulator
from grasp_models.simulation.physics.trials import READING_STD, UPRIGHT

_CLEAR = 24 * READING_STD  # of the travel: four times the error of a reading whose zero is not known yet
_TRIED, _TRIALS = 60, 8


def is_confusable(simulator: PhysicsSimulator, twin: Sequence[float], cell: CellErrors) -> bool:
    """Whether a near twin is a half turn on the table that keeps the outline within the camera's error."""
    if abs(np.dot(twin[3:6], simulator.support.normal)) < UPRIGHT:
        return False
    corners, headings = simulator.object.mesh.convex_hull.vertices, np.radians(np.arange(0, 360, 5))
    sides = geometry.to_matrix(simulator.table[3:])[:, :2] @ [np.cos(headings), np.sin(headings)]
    turned = geometry.transform(np.array(twin), corners)
    return bool(np.abs((corners @ sides).max(axis=0) - (turned @ sides).max(axis=0)).max() < cell.camera[0])


def find_probe(
    chains: Chains, steps: Sequence[Chain], twin: Array, rng: np.random.Generator
) -> tuple[Array, int] | None:
    """The first grasp [7] of a sequence that tells, or else the best that does after it; or None.

    `steps` are the sequence after each of its squeezes. Also returns how many of them must come first.
    """
    befores = [chains.empty, *steps]
    for before, step in zip(befores, steps, strict=False):
        if _tell(chains, before, step.grasps[-1:], twin)[0]:
            return step.grasps[-1], 0
    fixed, poses = chains.trials.simulator.fixed, chains.pool.from_above(rng)
    own, turned = (fixed.run(each, stability=False).angles for each in (poses, geometry.compose(poses, twin)))
    gaps = np.nan_to_num(np.abs(own - turned).max(axis=1) * (own < fixed.hand.closed_angle).all(axis=1))
    poses = poses[
        np.argsort(-gaps, kind="stable")[
            : min(np.count_nonzero(gaps > _CLEAR * fixed.hand.closed_angle), _TRIED)
        ]
    ]
    if len(poses):
        poses = chains.pool.centred(poses)
        poses = poses[_tell(chains, steps[-1], poses, twin)]
    if not len(poses):
        return None
    probe = chains.best(steps[-1], poses, 1, nudged=False)[0].grasps[-1:]
    early = (count for count, before in enumerate(befores[:-1]) if _tell(chains, before, probe, twin)[0])
    return probe[0], next(early, len(steps))


def _tell(chains: Chains, before: Chain, poses: Array, twin: Array) -> np.ndarray:
    """Whether [N] each grasp's readings on the twin are clear of those on the part, in every trial."""
    errors = 2 * before.resting[:_TRIALS]
    own, turned = (
        chains.trials.run(each, errors, 0).angles.reshape(len(poses), len(errors), -1)
        for each in (poses, geometry.compose(poses, twin))
    )
    gaps = np.abs(own[:, :, None] - turned[:, None]).max(axis=3).min(axis=(1, 2))
    return gaps > _CLEAR * chains.trials.simulator.hand.closed_angle
