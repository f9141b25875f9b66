"""From simulators to a model file: the part's symmetries, its motion if it is loose, and its readings."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from grasp_models.descriptions.parts.symmetry_search import find_symmetries, is_toothed
from grasp_models.model import GraspModel
from grasp_models.region import Region
from grasp_models.simulation import PhysicsSimulator, Simulator
from grasp_models.simulation.physics.conditions import mass_of
from grasp_models.training.accuracy import expected_accuracy
from grasp_models.training.export import amend
from grasp_models.training.motion.learn import learn_motion, reading_std
from grasp_models.training.motion.sampling import region_shares
from grasp_models.training.sensor import learn_sensor

log = logging.getLogger(__package__)  # of every step


def build(
    simulator: Simulator,
    regions: Sequence[Region],
    *,
    physics: PhysicsSimulator | None = None,
    mass: float | None = None,
    symmetries: Sequence[Sequence[float]] = (),
    effort: float = 1.0,
    seed: int = 0,
) -> bytes:
    """The bytes of a `gated` ONNX model.

    Args:
        simulator: Of the hand and the fixed part.
        regions: Where the part may lie in the palm, the best first. Each one's centre is its best grasp.
        physics: Of the same hand and part, loose on a table. With it, the model learns the part's motion.
        mass: The part's, in kg. Without it, the motion is learned over a wide range.
        symmetries: Poses [7] that are declared to leave the part unchanged. They are checked, and the others
            are found.
        effort: Multiplies the grasps and the time. A fixed part's regions each take the full time, and a
            loose part's share it.
    """
    part = simulator.object
    found = find_symmetries(part, symmetries)
    object_info = replace(
        part.info, symmetries=found, toothed=is_toothed(part, found), mass=mass_of(part, mass, None) or 0.0
    )
    if physics is None:
        content = learn_sensor(simulator, regions, object_info, [effort] * len(regions), seed)
    else:
        motion = learn_motion(physics, regions, found, mass, effort, seed)
        efforts = (effort * region_shares(len(regions))).tolist()
        content = learn_sensor(simulator, regions, object_info, efforts, seed, motion.grasps.gripped)
        motion_info = replace(motion.info, reading_std=reading_std(GraspModel(content), motion.grasps))
        content = amend(content, motion.graphs, motion=motion_info)
    content = amend(content, grasps=np.round([region.centre for region in regions], 9).tolist())
    log.info("trying the model in closed loop")
    return amend(content, accuracy=expected_accuracy(content, simulator, physics, effort, seed))
