"""From simulators to a model file: the part's symmetries, its motion if it is loose, and its readings."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from grasp_models.descriptions.parts.summary import full_info
from grasp_models.geometry import Array
from grasp_models.metadata import ObjectInfo
from grasp_models.model import GraspModel
from grasp_models.region import Region
from grasp_models.simulation import PhysicsSimulator, Simulator
from grasp_models.simulation.physics.cell_errors import CellErrors
from grasp_models.simulation.physics.conditions import mass_of
from grasp_models.simulation.physics.faces import face_efforts
from grasp_models.simulation.physics.search import FaceGrasps
from grasp_models.training.accuracy import expected_accuracy
from grasp_models.training.export import amend
from grasp_models.training.motion.learn import learn_motion, reading_std
from grasp_models.training.motion.sampling import region_shares
from grasp_models.training.prospects import prospects
from grasp_models.training.sensor import learn_sensor
from grasp_models.twins import Twins

log = logging.getLogger(__package__)  # of every step

_SENSOR_SHARE = 0.5  # of a fixed part's grasps, that a loose part's regions of the default size share


def build(
    simulator: Simulator,
    regions: Sequence[Region],
    *,
    physics: PhysicsSimulator | None = None,
    mass: float | None = None,
    symmetries: Sequence[Sequence[float]] = (),
    cell: CellErrors | None = None,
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
        cell: The camera's error and the clearance, if not the defaults.
        effort: Multiplies the grasps and the time. A fixed part's regions each take the full time, and a
            loose part's share it.
        seed: Of all that is drawn.
    """
    part, cell = (
        full_info(simulator.object, mass_of(simulator.object, mass, None), symmetries),
        cell or CellErrors(),
    )
    if physics is None:
        return build_fixed(simulator, part, regions, cell, effort, seed)
    return build_loose([FaceGrasps.given(physics, regions)], part, cell, effort, seed)


def build_fixed(
    simulator: Simulator,
    part: ObjectInfo,
    regions: Sequence[Region],
    cell: CellErrors,
    effort: float = 1.0,
    seed: int = 0,
) -> bytes:
    """As `build`, of a part that stays put."""
    content = learn_sensor(simulator, regions, part, [effort] * len(regions), seed)
    content = _with_cell(content, regions, cell, 5.0 if cell.clearance_mm is None else cell.clearance_mm)
    log.info("trying the model in closed loop")
    return amend(content, accuracy=expected_accuracy(content, simulator, effort, seed))


def build_loose(
    faces: Sequence[FaceGrasps], part: ObjectInfo, cell: CellErrors, effort: float = 1.0, seed: int = 0
) -> bytes:
    """As `build`, of a part that rests on any of the faces, the likeliest first. They share the effort."""
    twins, slots = Twins.of(part), max(len(face.regions) for face in faces)
    shares = face_efforts([face.simulator for face in faces], twins)
    # A quick build spends relatively more on the motion, since no `lift` comes of a poorly known one.
    motions = [
        learn_motion(face, cell, twins, part.mass or None, share * max(effort, effort**0.5), seed, slots)
        for face, (_, share) in zip(faces, shares, strict=True)
    ]
    regions = [region for face in faces for region in face.regions]
    size = min(cell.half_widths[0] / CellErrors().half_widths[0], 1)
    efforts = np.concatenate(
        [share * region_shares(face) for face, (_, share) in zip(faces, shares, strict=True)]
    )
    gripped: Array = np.concatenate([motion.grasps.gripped for motion in motions])
    physics = faces[0].simulator
    content = learn_sensor(
        physics.fixed, regions, part, (_SENSOR_SHARE * size * effort * efforts).tolist(), seed, gripped
    )
    model = GraspModel(content)
    first, *others = (
        replace(motion.info, reading_std=reading_std(model, motion.grasps), share=round(chance, 3))
        for motion, (chance, _) in zip(motions, shares, strict=True)
    )
    content = amend(content, [motion.graphs for motion in motions], motion=first, other_faces=others)
    content = _with_cell(
        content, regions, cell, 1000 * min(cell.clearance(face.simulator.height) for face in faces)
    )
    log.info("trying the model in closed loop")
    return amend(content, prospects=prospects(content, physics, effort, seed))


def _with_cell(content: bytes, regions: Sequence[Region], cell: CellErrors, clearance_mm: float) -> bytes:
    grasps = np.round([region.centre for region in regions], 9).tolist()
    return amend(
        content,
        grasps=grasps,
        camera_mm=cell.camera_mm,
        camera_deg=cell.camera_deg,
        clearance_mm=round(clearance_mm, 6),
    )
