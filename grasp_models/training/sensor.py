"""The model of a fixed part, from a simulator, spending most grasps where they teach the most.

Nearly all of the squared error lies on the thin sheets where a finger's angle jumps. A fair sample comes
first; then a quickly trained scout picks, out of many candidate poses, those that it is least sure of. For a
loose part, one round goes instead to where gripped parts end up, since the filter asks about nothing else.
"""

import logging
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.io.tables import GraspTable
from grasp_models.metadata import ObjectInfo
from grasp_models.parallel import in_threads
from grasp_models.progress import progress_bar
from grasp_models.region import Region
from grasp_models.simulation import Simulator, sample_region
from grasp_models.training.export import export
from grasp_models.training.features import locate
from grasp_models.training.fitted import Examples, Fitted
from grasp_models.training.gated import fit_gated
from grasp_models.training.gated.scout import Scout
from grasp_models.training.train import split_by_region

log = logging.getLogger(__name__)

FAIR_GRASPS = 400_000  # for each region, at effort 1
AIMED_GRASPS = (400_000, 800_000)  # in each round
GRIPPED_GRASPS = 400_000  # in place of the last round
_FEWEST_FAIR = 2000  # a tenth of them measure the errors
# Two jaws' stability takes ten times as long as their reading, and a loose part has a hold of its own.
_TWO_JAWS_SCORED = 0.25
_ABOUT_GRIP = (1e-4, 4e-3)  # m: the range of standard deviations about a gripped pose
_CANDIDATES, _PICKED = 200_000, 10_000  # in one job


def learn_sensor(
    simulator: Simulator,
    regions: Sequence[Region],
    object_info: ObjectInfo,
    efforts: Sequence[float],
    seed: int,
    gripped: Array | None = None,
) -> bytes:
    """The bytes of a `gated` model, with one effort for each region. `gripped` are poses [N, 7]."""
    hand, symmetries = simulator.hand.info, object_info.symmetries
    counts = [max(int(effort * FAIR_GRASPS), _FEWEST_FAIR) for effort in efforts]
    scored_share = _TWO_JAWS_SCORED if gripped is not None and len(set(simulator.hand.jaws)) == 2 else 1.0
    fair = split_by_region(
        _simulate_fair(simulator, regions, counts, scored_share, seed),
        regions,
        object_info,
        hand.closed_angle,
    )

    def extend(examples: Examples, features: Array, poses: Array) -> Examples:
        table = GraspTable.concatenate([examples.table, _simulate(simulator, poses, False)])
        return Examples(np.concatenate([examples.features, features]), table, hand.closed_angle)

    fits: list[Fitted] = []
    for index, (examples, effort) in enumerate(zip(fair, efforts, strict=True)):
        for round_number, count in enumerate(AIMED_GRASPS if gripped is None else AIMED_GRASPS[:-1]):
            log.info("finding where the model is worst in region %d, round %d", index + 1, round_number + 1)
            pick = partial(_pick, Scout.fit(examples, seed), regions, symmetries, index)
            examples = extend(examples, *_aim(pick, max(int(effort * count), 1), [seed, round_number]))
        if gripped is not None and (own := locate(regions, symmetries, gripped)[1] == index).any():
            poses = _about(gripped[own], simulator, max(int(effort * GRIPPED_GRASPS), 1), seed)
            features, nearest, inside = locate(regions, symmetries, poses)
            examples = extend(examples, *(rows[inside & (nearest == index)] for rows in (features, poses)))
        log.info("training region %d of %d", index + 1, len(regions))
        fits.append(fit_gated(examples, regions[index], seed, fair=len(fair[index].table)))
        fair[index] = examples
    return export("gated", regions, hand, object_info, fits, fair)


def _simulate_fair(
    simulator: Simulator, regions: Sequence[Region], counts: Sequence[int], scored_share: float, seed: int
) -> GraspTable:
    """Grasps that fill each region evenly. A share of them, just as even, has a stability."""
    scored, rest = [], []
    for region, count in zip(regions, counts, strict=True):
        poses, first = sample_region(region, count, seed), max(int(scored_share * count), _FEWEST_FAIR)
        scored.append(poses[:first])
        rest.append(poses[first:])
    batches = ((np.concatenate(scored), True), (np.concatenate(rest), False))
    return GraspTable.concatenate([_simulate(simulator, *batch) for batch in batches if len(batch[0])])


def _about(gripped: Array, simulator: Simulator, count: int, seed: int) -> Array:
    """Poses near the gripped ones, at every scale, as the angle has a kink where two jaws touch at once."""
    rng, part = np.random.default_rng(seed), simulator.object
    spreads = np.geomspace(*_ABOUT_GRIP, count)[:, None] * np.repeat([1, 2 / part.radius], 3)
    centre = geometry.join(part.centre, geometry.IDENTITY[3:])
    centres = geometry.compose(rng.choice(gripped, count), centre)
    moved = geometry.perturb(centres, spreads * rng.standard_normal((count, 6)))
    return geometry.compose(moved, geometry.invert(centre))


def _simulate(simulator: Simulator, poses: Array, stability: bool) -> GraspTable:
    log.info("simulating %s grasps", f"{len(poses):,}")
    with progress_bar(len(poses), "simulating", " grasps") as bar:
        return simulator.run(poses, stability=stability, touches=stability, progress=bar.update)


def _aim(
    pick: Callable[[int, list[int]], tuple[Array, Array]], count: int, seed: list[int]
) -> tuple[Array, Array]:
    """The features and poses of `count` grasps, picked in jobs."""
    sizes = [min(_PICKED, count - start) for start in range(0, count, _PICKED)]
    picks = in_threads(pick, ((size, [*seed, job]) for job, size in enumerate(sizes)))
    features, poses = zip(*progress_bar(len(sizes), "choosing poses", "batch", picks), strict=True)
    return np.concatenate(features), np.concatenate(poses)


def _pick(
    scout: Scout,
    regions: Sequence[Region],
    symmetries: Sequence[Sequence[float]],
    index: int,
    count: int,
    seed: list[int],
) -> tuple[Array, Array]:
    """Grasps in one region, drawn by the scout's doubt."""
    rng = np.random.default_rng(seed)
    poses = regions[index].from_unit(rng.uniform(-1, 1, (count * _CANDIDATES // _PICKED, 6)))
    features, nearest, _ = locate(regions, symmetries, poses)
    # The earliest of exponential clocks that run at these rates: a weighted draw without repeats.
    clocks = rng.exponential(size=len(poses)) / (scout.doubt(features) + 1e-12)
    chosen = np.argpartition(np.where(nearest == index, clocks, np.inf), count)[:count]
    chosen = chosen[nearest[chosen] == index]
    return features[chosen], poses[chosen]
