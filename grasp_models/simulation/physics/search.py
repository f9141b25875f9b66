"""Search for the short sequence of squeezes that leaves a loose part best known in the hand: a beam search.

A sequence has the planner's score: its chance to place the part, less the default costs of its actions and
collisions. The nest's tolerance is not known yet, and is taken to be anywhere in a range, on a log scale.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.descriptions.parts.symmetry_search import is_toothed
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.region import Region
from grasp_models.settings import Settings
from grasp_models.simulation.physics.cell_errors import CellErrors
from grasp_models.simulation.physics.conditions import MASSES, check_masses
from grasp_models.simulation.physics.pool import Pool
from grasp_models.simulation.physics.simulator import PhysicsSimulator
from grasp_models.simulation.physics.trials import READING_STD, UPRIGHT, Trials
from grasp_models.symmetry import round_axes
from grasp_models.twins import Twins

_TOLERANCES = (0.0002, 0.02)  # m
_POOL = 120  # candidates, at effort 1
_ROUNDS = ((10, 16), (40, 4))  # trials of each grasp, and how many grasps are kept
_STEPS = (0.004, 0.002)  # m by which the best grasps are then moved about
_FINAL_TRIALS = 160
_BEAM = 3
_SIDES = 6  # of a symmetric part in a half turn, from which a further squeeze is tried
_MUST_HOLD, _SHOULD_HOLD = 0.25, 0.8


class FaceGrasps(NamedTuple):
    """What the search found for one resting face. Grasps are object-in-palm poses."""

    simulator: PhysicsSimulator
    regions: list[Region]  # about each distinct grasp, those of the sequence first
    sequence: Array  # [S, 7]
    planned: int  # how many of the regions are grasps to plan; in the others those meet a near twin
    near_twins: Sequence[Sequence[float]] = ()  # that the sequence tells from the part

    @classmethod
    def given(cls, simulator: PhysicsSimulator, regions: Sequence[Region]) -> "FaceGrasps":
        """Without a search: the regions' centres are the sequence."""
        return cls(simulator, list(regions), np.array([region.centre for region in regions]), len(regions))


@dataclass(frozen=True, eq=False)
class _Chain:
    """A sequence of squeezes, and how it went."""

    grasps: Array  # [S, 7]
    resting: Array  # [K, 6] what it leaves unknown of the released part
    sound: float = 1.0  # the share of trials in which all went as planned
    collides: float = 0.0
    tells: bool = False  # the part from its near twin
    holds: float = 0.0
    mm: float = np.inf  # the root mean square of what is unknown in the hand
    deg: float = np.inf
    score: float = -np.inf


def search_grasps(
    simulator: PhysicsSimulator,
    mass: float | None,
    seed: int = 0,
    count: int = 3,
    symmetries: Sequence[Sequence[float]] = (),
    report: Callable[[str], object] = lambda line: None,
) -> list[Region]:
    """The regions of `search_sequence` for the default cell.

    Args:
        simulator: Of the hand and the resting part.
        mass: The part's, in kg. Without it, the grasps are those for a light part.
        seed: Of the trials.
        count: The most squeezes of the sequence.
        symmetries: Poses of the object in its own frame that leave it unchanged.
        report: Is given a line on each squeeze.
    """
    twins = Twins(
        np.array([geometry.IDENTITY, *symmetries]),
        round_axes(symmetries, is_toothed(simulator.object, symmetries)),
    )
    return search_sequence(
        simulator, mass, CellErrors(), twins, seed=seed, count=count, report=report
    ).regions


def search_sequence(
    simulator: PhysicsSimulator,
    mass: float | None,
    cell: CellErrors,
    twins: Twins,
    near_twins: Sequence[Sequence[float]] = (),
    *,
    seed: int = 0,
    count: int = 3,
    effort: float = 1.0,
    report: Callable[[str], object] = lambda line: None,
) -> FaceGrasps:
    """As `search_grasps`. Raises `ConfigError` with the reason if no grasp fits or holds.

    Of the `near_twins`, a half turn on the table is sought to be told apart. `effort` scales the trials.
    """
    weight = simulator.light_mass if mass is None else float(check_masses(mass, 1)[0])
    flips = [each for each in near_twins if is_confusable(simulator, each, cell)][:1]
    search = _Search(simulator, weight, cell, twins, flips, seed, min(effort, 1))
    firsts = search.firsts()
    if firsts[0].holds < _SHOULD_HOLD:
        if firsts[0].holds < _MUST_HOLD and simulator.light_mass < weight:  # too seldom to rank by
            light = _Search(
                simulator, simulator.light_mass, cell, twins, flips, seed, min(effort, 1)
            ).firsts()
            firsts = [search.chained(search.start, light[0].grasps, _FINAL_TRIALS, release=True)[0]]
        report(_check_hold(search, firsts[0].grasps[0], weight))
    best, beam, history = firsts[0], firsts, list(firsts)
    for _ in range(count - 1):
        beam = sorted(
            (each for chain in beam for each in search.following(chain)), key=lambda each: -each.score
        )
        if not beam or beam[0].score <= best.score + _chance(search.final_trials):
            break
        best, beam, history = beam[0], beam[:1], history + beam
    for length in range(1, len(best.grasps) + 1):
        chain = next(each for each in history if np.array_equal(each.grasps, best.grasps[:length]))
        report(f"grasp {length}: {search.describe(chain)}")
    flips = flips if best.tells else []
    grasps = np.concatenate([best.grasps, firsts[0].grasps])
    regions: list[Region] = []

    def cover(poses: Array) -> int:
        for pose in poses:
            alike = (np.abs(each.to_unit(twins.nearest(pose, each.centre))).max() for each in regions)
            if min(alike, default=1) > 1 / 8:
                regions.append(Region(pose, cell.half_widths, simulator.object.pivot))
        return len(regions)

    planned = cover(grasps)
    for flip in flips:
        cover(geometry.compose(grasps, np.array(flip)))
    return FaceGrasps(simulator, regions, best.grasps, planned, flips)


def is_confusable(simulator: PhysicsSimulator, twin: Sequence[float], cell: CellErrors) -> bool:
    """Whether a near twin is a half turn on the table that keeps the outline within the camera's error."""
    if abs(np.dot(twin[3:6], simulator.support.normal)) < UPRIGHT:
        return False
    corners, headings = simulator.object.mesh.convex_hull.vertices, np.radians(np.arange(0, 360, 5))
    sides = geometry.to_matrix(simulator.table[3:])[:, :2] @ [np.cos(headings), np.sin(headings)]
    own, turned = (
        (each @ sides).max(axis=0) for each in (corners, geometry.transform(np.array(twin), corners))
    )
    return bool(np.abs(own - turned).max() < cell.camera[0])


class _Search:
    def __init__(
        self,
        simulator: PhysicsSimulator,
        mass: float,
        cell: CellErrors,
        twins: Twins,
        flips: Sequence[Sequence[float]],
        seed: int,
        effort: float,
    ) -> None:
        self.simulator, self.cell, self._flips, self._effort = simulator, cell, flips, effort
        self.trials, self._rng = Trials(simulator, mass, cell, twins, seed), np.random.default_rng(seed)
        self._pool = Pool(self.trials, cell.clearance(simulator.height))
        self.start = _Chain(np.empty((0, 7)), self.trials.errors)
        self._candidates: Array = np.empty((0, 7))
        self.final_trials = int(_FINAL_TRIALS * max(effort, 1 / 4))

    def firsts(self) -> list[_Chain]:
        """The best first squeezes. Two jaws come from above, where an arm turns on the spot, if that holds."""
        hand, obj, found = self.simulator.hand, self.simulator.object, list[_Chain]()
        for slanted in (True,) if len(hand.measured) > 1 else (False, True):
            pool = self._pool.draw(
                int(_POOL * (1 + slanted) * self._effort**0.5) + 8, self._rng, slanted=slanted
            )
            if len(pool):
                chains = self._best(self.start, pool, _BEAM)
                if not found or chains[0].score > found[0].score:
                    found, self._candidates = chains, pool
                if found[0].holds >= _SHOULD_HOLD:
                    break
        if not found:
            size = " × ".join(f"{1000 * side:.0f}" for side in obj.mesh.extents)
            raise ConfigError(
                f"found no grasp of {obj.name} ({size} mm) by {hand.name}: it does not fit the open hand, or "
                f"the fingers cannot reach it and stay {1000 * self._pool.clearance:g} mm above the table. "
                "Check the scale, try a smaller --clearance-mm or another --support-plane, or give --grasp"
            )
        return found

    def following(self, chain: _Chain) -> list[_Chain]:
        """The best way to go on, from any side of a symmetric part."""
        up, turns = self.simulator.support.normal, self.trials.twins.turns
        turns = turns[geometry.rotate(turns[:, 3:], up) @ up > UPRIGHT]
        yaws = geometry.to_rotvec(turns[:, 3:]) @ up
        period = np.pi * (3 - len(self._pool.axes.twins))
        sides = np.unique(np.round(yaws % period / period * 24) % 24, return_index=True)[1]
        turns = turns[sides[:: -(-len(sides) // _SIDES)]]
        pool = np.concatenate([chain.grasps, self._candidates])[
            : max(len(self._candidates) // len(turns), 12)
        ]
        return self._best(chain, geometry.compose(pool[:, None], turns).reshape(-1, 7), 1)

    def chained(self, chain: _Chain, poses: Array, count: int, *, release: bool = False) -> list[_Chain]:
        """The chain with each of poses [N, 7] after it, in `count` trials."""
        found, radius = (
            self.trials.outcomes(poses, chain.resting, count, release=release),
            self.simulator.object.radius,
        )
        shares = found.sound / np.maximum(found.sound.sum(axis=1, keepdims=True), 1)
        scaled = found.held * np.repeat([1, radius / 2], 3)  # about how far the surface is off
        variances = np.linalg.eigvalsh(np.einsum("nk,nki,nkj->nij", shares, scaled, scaled)).clip(0)
        # As it is, and without its worst direction, which a touch or a tolerance by axis may take away.
        needed = 2 * np.sqrt([variances.sum(axis=1), variances[:, :-1].sum(axis=1)]) + _TOLERANCES[0]
        fits = (
            (1 - np.log(needed / _TOLERANCES[0]) / np.log(_TOLERANCES[1] / _TOLERANCES[0]))
            .clip(0)
            .mean(axis=0)
        )
        sound, collides = chain.sound * found.sound.mean(axis=1), chain.collides + found.collides
        tells, length = self._tell(poses, chain) | chain.tells, len(chain.grasps) + 1
        trusted = 1 - Settings.flip_probability * (bool(self._flips) & ~tells)
        # A sequence that goes astray is begun once more.
        scores = fits * trusted * found.holds * (1 - (1 - sound) ** 2) - Settings.collision_cost * collides
        scores -= Settings.action_cost * length / np.maximum(sound, 1 / count)
        mm, deg = np.sqrt(np.einsum("nk,nkai->an", shares, found.held.reshape(*shares.shape, 2, 3) ** 2))
        rows = zip(
            poses,
            found.resting,
            sound,
            collides,
            tells,
            found.holds,
            1000 * mm,
            np.degrees(deg),
            scores,
            strict=True,
        )
        return [_Chain(np.vstack([chain.grasps, pose]), *rest) for pose, *rest in rows]

    def describe(self, chain: _Chain) -> str:
        closing, _, approach = self._pool.directions(chain.grasps[-1:])[0]
        closing = geometry.rotate(self.simulator.table[3:], closing)
        closing = " ".join(
            f"{each + 0:g}" for each in (closing * np.sign(closing[np.abs(closing).argmax()])).round(2)
        )
        slant = np.degrees(np.arccos(np.clip(-approach[2], -1, 1)))
        return (
            f"closing along {closing}, {slant:.0f}° from above. So far {chain.collides:.1%} collide and "
            f"{1 - chain.sound:.0%} go astray; it leaves about {chain.mm:.2f} mm and {chain.deg:.1f}° unknown"
        )

    def _best(self, chain: _Chain, pool: Array, count: int) -> list[_Chain]:
        """The `count` best grasps in or near the pool to follow the chain, halved again and again."""

        def ranked(poses: Array, trials: int, release: bool = False) -> list[_Chain]:
            """Where chance could explain the difference, a deep and central grasp comes first."""
            chains, awkward = self.chained(chain, poses, trials, release=release), self._pool.awkward(poses)
            scores = np.array([each.score for each in chains]) - _chance(trials) * awkward
            return [chains[index] for index in np.argsort(-scores, kind="stable")]

        def best(poses: Array, trials: int, kept: int) -> Array:
            return np.array([each.grasps[-1] for each in ranked(poses, trials)[:kept]])

        scale = max(self._effort, 1 / 4)
        for trials, kept in _ROUNDS:
            pool = best(pool, trials, max(int(kept * scale), count))
        near = pool[:1]
        for step in _STEPS if self._effort > 1 / 2 else ():
            near = best(np.concatenate([near, self._pool.neighbours(near, step)]), _ROUNDS[-1][0], 1)
        # A move that was chosen on few trials may be for the worse, so the unmoved grasps stay in.
        pool = np.concatenate([pool, self._pool.centred(near)])
        chains = ranked(pool, self.final_trials, release=True)
        distinct = self._pool.distinct(np.array([each.grasps[-1] for each in chains]))
        return [each for each in chains if (distinct == each.grasps[-1]).all(axis=1).any()][:count]

    def _tell(self, poses: Array, chain: _Chain) -> np.ndarray:
        """Whether [N] each grasp's readings on the near twin are clear of those on the part, in every trial."""
        if not self._flips or chain.tells:
            return np.zeros(len(poses), bool)
        errors, hand = 2 * chain.resting[:4], self.simulator.hand
        own, flipped = (
            self.trials.run(each, errors, 0).angles.reshape(len(poses), len(errors), -1)
            for each in (poses, geometry.compose(poses, np.array(self._flips[0])))
        )
        # A reading's zero is unknown at first, and is off by several of the driver's steps.
        return (
            np.abs(own[:, :, None] - flipped[:, None]).max(axis=3).min(axis=(1, 2))
            > 24 * READING_STD * hand.closed_angle
        )


def _chance(trials: int) -> float:
    """The standard error of a score."""
    return float(1 / np.log(_TOLERANCES[1] / _TOLERANCES[0]) / np.sqrt(trials))


def _check_hold(search: _Search, grasp: Array, mass: float) -> str:
    """How often the best grasp holds, and what it would bear. Seldom is an error."""
    simulator = search.simulator

    def share(factor: float) -> float:
        trials = Trials(simulator, factor * mass, search.cell, search.trials.twins, 0)
        grasps = trials.run(grasp[None], trials.errors[:48])
        return float(grasps.held.sum() / max(grasps.valid.sum(), 1))

    hand, held = simulator.hand, share(1)
    message = (
        f"{hand.name}'s best grasp holds {simulator.object.name} at {mass:.3g} kg in {held:.0%} of trials"
    )
    if held >= _SHOULD_HOLD:
        return message
    factors = 0.7 ** np.arange(1, 20)
    borne = next((each for each in factors if each * mass > MASSES[0] and share(each) >= _SHOULD_HOLD), None)
    cause = (
        f"it would hold about {borne * mass:.2g} kg. Check the mass, and the hand file's stall_effort "
        f"({simulator.drive.effort:.3g}{'' if hand.stall_effort else ', guessed'}) and friction "
        f"({hand.friction:g})"
        if borne
        else "a lighter part slips out too, as the hand barely reaches it. Try another --support-plane"
    )
    if held < _MUST_HOLD:
        raise ConfigError(f"{message}: {cause}")
    return f"{message}: {cause}"
