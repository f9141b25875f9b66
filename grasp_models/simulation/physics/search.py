"""Search for the grasps of a loose part: ones that hold, push little, tell much and do not collide.

Candidates are centred on the part by closing on it, and then halved again and again on ever more trials.
The first grasp is judged under a camera's error, and each later one under what the grasps before it leave
unknown. So a parallel gripper's second squeeze comes out across its first.
"""

from collections.abc import Callable, Sequence

import numpy as np

from grasp_models import geometry
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.region import Region
from grasp_models.simulation.candidates import draw_candidates
from grasp_models.simulation.physics.conditions import MASSES, check_masses
from grasp_models.simulation.physics.judge import CAMERA, TABLE_GAP, Judge, Merits
from grasp_models.simulation.physics.simulator import PhysicsSimulator
from grasp_models.simulation.physics.world import LOAD
from grasp_models.simulation.region_search import region_around

_DRAWN, _CENTRED, _ENTRANTS = 6000, 400, 200  # candidates
_ROUNDS = ((10, 40), (32, 5))  # trials of each grasp, and how many grasps are kept
# The same, after a move of so many metres along each axis.
_STEPS = ((0.008, 24, 3), (0.004, 32, 2), (0.002, 32, 2))
_TURNING_RADIUS = 0.06  # m, at which a turn on the table is as large as a move
_FINAL_TRIALS = 128
_CHANCE_GAIN = 1.5 / _FINAL_TRIALS**0.5  # the standard error of a cost: a move must gain more
_GAIN = 0.6  # a further grasp costs build time, so it must cut the error to this share
_GOOD_ENOUGH = 0.002  # m
_MUST_HOLD, _SHOULD_HOLD = 0.25, 0.8


def search_grasps(
    simulator: PhysicsSimulator,
    mass: float | None,
    seed: int = 0,
    count: int = 3,
    symmetries: Sequence[Sequence[float]] = (),
    report: Callable[[str], object] = lambda line: None,
) -> list[Region]:
    """At most `count` regions, each around a grasp that complements those before it.

    `mass` is in kg. Without it, the grasps are those for a light part. A grasp that `symmetries`, poses of
    the object in its own frame, map into an earlier region gets none of its own. `report` is given a line on
    each grasp. Raises `ConfigError` with the reason if no grasp fits or holds.
    """
    obj, rng = simulator.object, np.random.default_rng(seed)
    weight = simulator.light_mass if mass is None else float(check_masses(mass, 1)[0])
    judge = Judge(simulator, weight, CAMERA, seed)
    twins = np.array([geometry.IDENTITY, *symmetries])
    regions: list[Region] = []
    error = np.inf
    for number in range(1, count + 1):
        pool = _candidates(simulator, judge, rng)
        grasp, merits = _best(
            judge, np.concatenate([_turned(judge, regions[0].centre), pool]) if regions else pool
        )
        if not regions:
            if merits.holds[0] < _MUST_HOLD:  # too seldom to rank by, so take what suits a light part
                grasp = _best(Judge(simulator, min(weight, simulator.light_mass), CAMERA, seed), pool)[0]
                merits = judge.merits(grasp[None], _FINAL_TRIALS)
            report(_check_hold(simulator, grasp, weight))
        elif merits.position_error[0] > _GAIN * error or merits.holds[0] < _MUST_HOLD:
            break
        error = merits.position_error[0]
        report(f"grasp {number}: {_describe(merits, judge.mishaps(grasp[None], 1024, 1.0)[0, 0])}")
        seen = geometry.compose(geometry.compose(judge.axes.twins, grasp)[:, None], twins).reshape(-1, 7)
        if not any((np.abs(region.to_unit(seen)).max(axis=1) < 0.5).any() for region in regions):
            regions.append(region_around(grasp, obj.pivot))
        if error < _GOOD_ENOUGH:
            break
        judge = Judge(simulator, weight, merits.left[0], seed, last=grasp)
    return regions


def _candidates(simulator: PhysicsSimulator, judge: Judge, rng: np.random.Generator) -> Array:
    """Grasps [N, 7] that clear the table, in which every finger meets the part, centred on it."""
    hand, obj = simulator.hand, simulator.object
    poses = judge.raised(draw_candidates(judge.axes, obj, simulator.table, _DRAWN, rng))
    table = simulator.fixed.run(poses, stability=False)
    touching = np.where(table.valid, (table.angles < hand.closed_angle).sum(axis=1), 0)
    poses = poses[touching >= max(touching.max(), 1)][: 4 * _CENTRED]
    if not len(poses):
        size = " × ".join(f"{1000 * side:.0f}" for side in obj.mesh.extents)
        raise ConfigError(
            f"found no grasp of {obj.name} ({size} mm) by {hand.name}: it does not fit the open hand, or the "
            f"fingers cannot reach it and stay {1000 * TABLE_GAP:g} mm above the table. Check the scale, try "
            "another --support-plane, or give a grasp with --grasp"
        )
    poses[::2] = judge.deepened(poses[::2])
    poses = poses[
        np.argsort(judge.mishaps(poses, 8).sum(axis=0) + rng.uniform(0, 0.6, len(poses)))[:_CENTRED]
    ]
    for _ in range(2):
        poses = _centred(judge, poses)
    return poses


def _turned(judge: Judge, grasp: Array) -> Array:
    """A grasp turned about the vertical, at its own height and lower: the natural ones to follow it."""
    moves = [[0, 0, lower, 0, 0, yaw] for lower in (0.004, 0.01) for yaw in np.radians(range(15, 180, 15))]
    return _centred(judge, judge.raised(judge.moved(grasp[None], np.array(moves))))


def _centred(judge: Judge, poses: Array) -> Array:
    """Each grasp with the part as closing leaves it: turned on the table, and centred by the fingers."""
    moves = np.nan_to_num(judge.deviations(judge.squeezed(poses), poses))
    closing = judge.directions(poses)[:, 0]
    shifts = closing * np.sum(closing * moves[:, :3], axis=1, keepdims=True)
    return judge.moved(poses, np.hstack([shifts, moves[:, 3:] * [0, 0, 1]]))


def _best(judge: Judge, pool: Array) -> tuple[Array, Merits]:
    """The best grasp [7] in or near the pool, and its merits."""
    risks = judge.mishaps(pool, 32).sum(axis=0)
    poses = pool[risks <= risks.min() + judge.tolerated][:_ENTRANTS]
    for trials, kept in _ROUNDS:
        poses = poses[np.argsort(judge.costs(poses, trials), kind="stable")[:kept]]
    unmoved = poses[:2]  # moves that were chosen on few trials may be for the worse
    for step, trials, kept in _STEPS:
        moves = np.zeros((len(poses), 4, 6))
        moves[:, :3, :3], moves[:, 3, 5] = step * judge.directions(poses), step / _TURNING_RADIUS
        near = judge.moved(poses[:, None], np.concatenate([moves, -moves], axis=1)).reshape(-1, 7)
        near = np.concatenate([poses, judge.raised(near)])
        poses = near[np.argsort(judge.costs(near, trials), kind="stable")[:kept]]
    poses = np.concatenate([poses, _centred(judge, poses), unmoved])
    finalists = [judge.merits(pose[None], _FINAL_TRIALS) for pose in poses]
    costs = np.array([judge.cost(merits)[0] for merits in finalists])
    costs[: -len(unmoved)] += _CHANCE_GAIN
    winner = int(np.argmin(costs))
    return poses[winner], finalists[winner]


def _check_hold(simulator: PhysicsSimulator, grasp: Array, mass: float) -> str:
    """How often the best grasp holds, and if not nearly always, what it would bear. Seldom is an error."""

    def share(factor: float) -> float:
        grasps = Judge(simulator, factor * mass, CAMERA, 0).trials(grasp[None], 48, np.array([LOAD]))
        return float(grasps.held.sum() / max(grasps.valid.sum(), 1))

    hand, held = simulator.hand, share(1)
    message = (
        f"{hand.name}'s best grasp holds {simulator.object.name} at {mass:.3g} kg in {held:.0%} of trials"
    )
    if held >= _SHOULD_HOLD:
        return message
    borne = next(
        (
            factor
            for factor in 0.7 ** np.arange(1, 20)
            if factor * mass > MASSES[0] and share(factor) >= _SHOULD_HOLD
        ),
        None,
    )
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


def _describe(merits: Merits, collides: float) -> str:
    return (
        f"{collides:.1%} collide, {merits.holds[0]:.0%} hold at up to three times the weight; it pushes "
        f"the part {1000 * merits.push[0]:.1f} mm and tips it {np.degrees(merits.tip[0]):.1f}°, and "
        f"leaves about {1000 * merits.position_error[0]:.1f} mm and "
        f"{np.degrees(merits.angle_error[0]):.1f}° unknown"
    )
