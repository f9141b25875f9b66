"""Sequences of squeezes, scored under physics, and the best way for one to go on.

A sequence has the planner's score: its chance to place the part, less the default costs of its actions and
collisions. The nest's tolerance is not known yet, and is taken to be anywhere in a range, on a log scale.
"""

from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.settings import Settings
from grasp_models.simulation.physics.pool import Pool
from grasp_models.simulation.physics.trials import UPRIGHT, Trials

_FINEST, _COARSEST = 0.0002, 0.02  # m, of the tolerance
_ROUNDS = ((10, 16), (40, 4))  # trials of each grasp, and how many grasps are kept
_STEPS = (0.004, 0.002)  # m by which the best grasp is then moved about
_FINAL_TRIALS = 160
_SIDES = 6  # of a symmetric part, from which a further squeeze is tried


class Chain(NamedTuple):
    """A sequence of squeezes, and how it went."""

    grasps: Array  # [S, 7]
    resting: Array  # [K, 6] what it leaves unknown of the released part
    sound: float = 1.0  # the share of trials in which all went as planned
    collides: float = 0.0
    holds: float = 0.0
    mm: float = np.inf  # the root mean square of what is unknown in the hand
    deg: float = np.inf
    score: float = -np.inf


class Chains:
    """An `effort` below 1 takes fewer trials. Without `lift`, the last squeeze need only push the part."""

    def __init__(self, trials: Trials, pool: Pool, effort: float, *, lift: bool = True) -> None:
        self._lift = lift
        self.trials, self.pool, self._effort = trials, pool, float(np.clip(effort, 1 / 4, 1))
        self.empty, self.final_trials = (
            Chain(np.empty((0, 7)), trials.errors),
            int(_FINAL_TRIALS * self._effort),
        )

    def following(self, chain: Chain, candidates: Array) -> Chain:
        """The best way to go on, by one of its own grasps or of the `candidates`, from any like side."""
        up, turns = self.trials.simulator.support.normal, self.trials.twins.turns
        turns = turns[geometry.rotate(turns[:, 3:], up) @ up > UPRIGHT]
        period = 2 * np.pi / len(self.pool.axes.twins)
        gaps = (geometry.to_rotvec(turns[:, 3:]) @ up)[:, None] - period * np.arange(_SIDES) / _SIDES
        turns = turns[np.unique(np.cos(2 * np.pi / period * gaps).round(3).argmax(axis=0))]
        poses = np.concatenate([chain.grasps, candidates])[: max(len(candidates) // len(turns), 12)]
        return self.best(chain, geometry.compose(poses[:, None], turns).reshape(-1, 7), 1)[0]

    def best(self, chain: Chain, poses: Array, count: int, *, nudged: bool = True) -> list[Chain]:
        """The `count` best of grasps [N, 7] to follow the chain, halved again and again on more trials.

        Unless `nudged` is false, grasps near the best one are tried too.
        """

        def halved(poses: Array, trials: int, kept: int) -> Array:
            return np.array([each.grasps[-1] for each in self._ranked(chain, poses, trials)[:kept]])

        for trials, kept in _ROUNDS:
            poses = halved(poses, trials, max(int(kept * self._effort), count))
        if nudged:
            near = poses[:1]
            for step in _STEPS if self._effort > 1 / 2 else ():
                near = halved(np.concatenate([near, self.pool.neighbours(near, step)]), _ROUNDS[-1][0], 1)
            # A move that was chosen on few trials may be for the worse, so the unmoved grasps stay in.
            poses = np.concatenate([poses, self.pool.centred(near)])
        chains = self._ranked(chain, poses, self.final_trials, release=True)
        distinct = self.pool.distinct(np.array([each.grasps[-1] for each in chains]))
        return [each for each in chains if (distinct == each.grasps[-1]).all(axis=1).any()][:count]

    def extended(self, chain: Chain, poses: Array, count: int, *, release: bool = False) -> list[Chain]:
        """The chain with each of poses [N, 7] after it, in `count` trials."""
        found = self.trials.outcomes(poses, chain.resting, count, release=release, lift=self._lift)
        shares = found.sound / np.maximum(found.sound.sum(axis=1, keepdims=True), 1)
        scaled = found.held * np.repeat([1, self.trials.simulator.object.radius / 2], 3)  # at the surface
        variances = np.linalg.eigvalsh(np.einsum("nk,nki,nkj->nij", shares, scaled, scaled)).clip(0)
        # As it is, and without its worst direction, which a touch or a tolerance by axis may take away.
        needed = 2 * np.sqrt([variances.sum(axis=1), variances[:, :-1].sum(axis=1)]) + _FINEST
        fits = (np.log(_COARSEST / needed) / np.log(_COARSEST / _FINEST)).clip(0).mean(axis=0)
        sound, collides = chain.sound * found.sound.mean(axis=1), chain.collides + found.collides
        chances = fits * found.holds * (1 - (1 - sound) ** 2)  # one that goes astray is begun once more
        actions = (len(chain.grasps) + 1) / np.maximum(sound, 1 / count)
        scores = chances - Settings.collision_cost * collides - Settings.action_cost * actions
        mm, deg = np.sqrt(np.einsum("nk,nkai->an", shares, found.held.reshape(*shares.shape, 2, 3) ** 2))
        figures = np.column_stack([sound, collides, found.holds, 1000 * mm, np.degrees(deg), scores]).tolist()
        return [
            Chain(np.vstack([chain.grasps, pose]), resting, *row)
            for pose, resting, row in zip(poses, found.resting, figures, strict=True)
        ]

    def describe(self, chain: Chain) -> str:
        """Its last squeeze, and how the whole went."""
        closing, _, approach = self.pool.directions(chain.grasps[-1:])[0]
        closing = geometry.rotate(self.trials.simulator.table[3:], closing)
        closing = (closing * np.sign(closing[np.abs(closing).argmax()])).round(2) + 0
        slant = np.degrees(np.arccos(np.clip(-approach[2], -1, 1)))
        return (
            f"closing along {' '.join(f'{each:g}' for each in closing)}, {slant:.0f}° from above. So far "
            f"{chain.collides:.1%} collide and {1 - chain.sound:.0%} go astray; it leaves about "
            f"{chain.mm:.2f} mm and {chain.deg:.1f}° unknown"
        )

    def _ranked(self, chain: Chain, poses: Array, trials: int, *, release: bool = False) -> list[Chain]:
        """Where chance could explain the difference, a deep and central grasp comes first."""
        chains = self.extended(chain, poses, trials, release=release)
        scores = np.array([each.score for each in chains]) - score_error(trials) * self.pool.awkward(poses)
        return [chains[index] for index in np.argsort(-scores, kind="stable")]


def score_error(trials: int) -> float:
    """The standard error of a score."""
    return float(1 / np.log(_COARSEST / _FINEST) / np.sqrt(trials))
