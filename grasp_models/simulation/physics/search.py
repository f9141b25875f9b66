"""Search for the short sequence of squeezes that leaves a loose part best known in the hand."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.descriptions.parts.symmetry_search import is_toothed
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.region import Region
from grasp_models.simulation.physics.cell_errors import CellErrors
from grasp_models.simulation.physics.chains import Chain, Chains, score_error
from grasp_models.simulation.physics.conditions import MASSES, check_masses
from grasp_models.simulation.physics.pool import Pool
from grasp_models.simulation.physics.probe import find_probe, is_confusable
from grasp_models.simulation.physics.simulator import PhysicsSimulator
from grasp_models.simulation.physics.trials import Trials
from grasp_models.symmetry import round_axes
from grasp_models.twins import Twins

_POOL = 100  # candidates of two jaws, at effort 1
_BEAM = 3  # first squeezes that are followed up
_SAME_REGION = 1 / 8  # of its half widths, within which a second grasp needs no region of its own
_MUST_HOLD, _SHOULD_HOLD = 0.25, 0.8


class FaceGrasps(NamedTuple):
    """What the search found for one resting face. Grasps are object-in-palm poses."""

    simulator: PhysicsSimulator
    regions: list[Region]  # about each distinct grasp, those of the sequence first
    sequence: Array  # [S, 7]
    planned: int  # how many of the regions are grasps to plan; in the others those meet a near twin
    near_twin: Sequence[float] = ()  # a pose [7] that one of the grasps tells from the part
    probe_after: int = 0  # the `Squeeze.after` of the last grasp to plan

    @classmethod
    def given(cls, simulator: PhysicsSimulator, regions: Sequence[Region]) -> "FaceGrasps":
        """Without a search: the regions' centres are the sequence."""
        return cls(simulator, list(regions), np.array([region.centre for region in regions]), len(regions))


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
    chains, rng = _chains(simulator, weight, cell, twins, seed, effort), np.random.default_rng(seed)
    firsts, candidates = _firsts(chains, effort, rng)
    if firsts[0].holds < _SHOULD_HOLD:
        if firsts[0].holds < _MUST_HOLD and simulator.light_mass < weight:  # too seldom to rank by
            light = _firsts(_chains(simulator, simulator.light_mass, cell, twins, seed, effort), effort, rng)[
                0
            ]
            firsts = chains.extended(chains.empty, light[0].grasps, chains.final_trials, release=True)
        report(_check_hold(chains.trials, cell, firsts[0].grasps[0], weight))
    steps, beam = firsts[:1], [[each] for each in firsts + _pushes(chains, firsts[0], candidates, effort)]
    for _ in range(count - 1):
        longer = max(
            ([*each, chains.following(each[-1], candidates)] for each in beam),
            key=lambda each: each[-1].score,
        )
        if longer[-1].score <= steps[-1].score + score_error(chains.final_trials):
            break
        steps, beam = longer, [longer]
    for number, step in enumerate(steps, 1):
        report(f"grasp {number}: {chains.describe(step)}")

    regions: list[Region] = []

    def cover(poses: Array) -> int:
        for pose in poses:
            gaps = (np.abs(each.to_unit(twins.nearest(pose, each.centre))).max() for each in regions)
            if min(gaps, default=1) > _SAME_REGION:
                regions.append(Region(pose, cell.half_widths, simulator.object.pivot))
        return len(regions)

    sequence, flip = (
        steps[-1].grasps,
        next((each for each in near_twins if is_confusable(simulator, each, cell)), None),
    )
    planned = cover(np.concatenate([sequence, firsts[0].grasps]))
    if flip is None:
        return FaceGrasps(simulator, regions, sequence, planned)
    if (probe := find_probe(chains, steps, np.array(flip), rng)) is None:
        report(
            "It looks nearly the same half a turn round, and no squeeze can tell: check that the detector can"
        )
        return FaceGrasps(simulator, regions, sequence, planned)
    report("It looks nearly the same half a turn round, so a squeeze will check which way it lies")
    located, planned = planned, cover(probe[0][None])
    cover(geometry.compose(np.array([each.centre for each in regions]), np.array(flip)))
    return FaceGrasps(simulator, regions, sequence, planned, flip, probe[1] * (planned > located))


def _chains(
    simulator: PhysicsSimulator, mass: float, cell: CellErrors, twins: Twins, seed: int, effort: float
) -> Chains:
    trials = Trials(simulator, mass, cell, twins, seed)
    return Chains(trials, Pool(trials, cell.clearance(simulator.height)), effort)


def _firsts(chains: Chains, effort: float, rng: np.random.Generator) -> tuple[list[Chain], Array]:
    """The best first squeezes, and the candidates that they were chosen from.

    Two jaws come from above, where an arm can turn on the spot, as long as that holds.
    """
    hand, obj, found = chains.trials.simulator.hand, chains.trials.simulator.object, []
    for slanted in (True,) if len(hand.measured) > 1 else (False, True):
        poses = chains.pool.draw(int(_POOL * (1 + slanted) * min(effort, 1) ** 0.5) + 8, rng, slanted=slanted)
        found += [(chains.best(chains.empty, poses, 1), poses)] if len(poses) else []
        if found and found[-1][0][0].holds >= _SHOULD_HOLD:
            break
    if not found:
        size = " × ".join(f"{1000 * side:.0f}" for side in obj.mesh.extents)
        raise ConfigError(
            f"found no grasp of {obj.name} ({size} mm) by {hand.name}: it does not fit the open hand, or the "
            f"fingers cannot reach it and stay {1000 * chains.pool.clearance:g} mm above the table. "
            "Check the scale, try a smaller --clearance-mm or another --support-plane, or give --grasp"
        )
    return max(found, key=lambda each: each[0][0].score)


def _pushes(chains: Chains, first: Chain, poses: Array, effort: float) -> list[Chain]:
    """Other first squeezes, each across those before it. They need not hold, since another will follow."""
    pushing, found = Chains(chains.trials, chains.pool, effort / 2, lift=False), [first]
    closings = chains.pool.directions(poses)[:, 0]
    for _ in range(_BEAM - 1):
        taken = chains.pool.directions(np.array([each.grasps[0] for each in found]))[:, 0]
        if (across := (np.abs(closings @ taken.T) < np.sqrt(1 / 2)).all(axis=1)).any():
            found += pushing.best(chains.empty, poses[across], 1)
    return found[1:]


def _check_hold(usual: Trials, cell: CellErrors, grasp: Array, mass: float) -> str:
    """How often the best grasp holds, and what it would bear. Seldom is an error."""
    simulator = usual.simulator

    def share(factor: float) -> float:
        trials = Trials(simulator, factor * mass, cell, usual.twins, 0)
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
