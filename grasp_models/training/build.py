"""From a simulator to a model, spending most grasps where the model is worst.

Nearly all of the squared error lies on the thin sheets where a finger's angle jumps. A fair sample comes
first; then a quickly trained scout picks, out of many candidate poses, those that it is least sure of.
"""

import logging
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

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
_CANDIDATES, _PICKED = 200_000, 10_000  # in one job


def build(
    simulator: Simulator,
    regions: Sequence[Region],
    *,
    symmetries: Sequence[Sequence[float]] = (),
    effort: float = 1.0,
    seed: int = 0,
) -> bytes:
    """The bytes of a `gated` ONNX model. Time grows in step with `effort` and with the number of regions."""
    hand, drawn = simulator.hand.info, simulator.object.info
    object_info = ObjectInfo(drawn.name, drawn.radius, drawn.shape, [list(pose) for pose in symmetries])
    poses = np.concatenate([sample_region(region, int(effort * FAIR_GRASPS), seed) for region in regions])
    fair = split_by_region(_simulate(simulator, poses, True), regions, object_info, hand.closed_angle)
    fits: list[Fitted] = []
    for index, examples in enumerate(fair):
        for round_number, count in enumerate(AIMED_GRASPS):
            log.info("finding where the model is worst, round %d of %d", round_number + 1, len(AIMED_GRASPS))
            pick = partial(_pick, Scout.fit(examples, seed), regions, symmetries, index)
            features, poses = _aim(pick, int(effort * count), [seed, round_number])
            table = GraspTable.concatenate([examples.table, _simulate(simulator, poses, False)])
            examples = Examples(np.concatenate([examples.features, features]), table, hand.closed_angle)
        log.info("training region %d of %d", index + 1, len(regions))
        fits.append(fit_gated(examples, regions[index], seed, fair=len(fair[index].table)))
        fair[index] = examples
    return export("gated", regions, hand, object_info, fits, fair)


def _simulate(simulator: Simulator, poses: Array, stability: bool) -> GraspTable:
    log.info("simulating %s grasps", f"{len(poses):,}")
    with progress_bar(len(poses), "simulating", " grasps") as bar:
        return simulator.run(poses, stability=stability, progress=bar.update)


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
