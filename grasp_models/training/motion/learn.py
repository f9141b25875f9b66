"""From a physics simulator to a loose part's motion graphs, and what a model file says about them."""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.metadata import MotionInfo, Squeeze
from grasp_models.model import GraspModel, MotionGraphs
from grasp_models.progress import progress_bar
from grasp_models.simulation import PhysicsGrasps, PhysicsSimulator
from grasp_models.simulation.kernels.clearance import STOP_GAP
from grasp_models.simulation.physics.cell_errors import CellErrors
from grasp_models.simulation.physics.search import FaceGrasps
from grasp_models.simulation.physics.trials import UPRIGHT
from grasp_models.training.fitted import missed
from grasp_models.training.metrics import INTERVAL_90, reliability
from grasp_models.training.motion.fit import LEAST_ERROR, fit_motion
from grasp_models.training.motion.frames import TableFrames
from grasp_models.training.motion.graphs import motion_graphs
from grasp_models.training.motion.sampling import draw_masses, draw_poses, mass_range
from grasp_models.twins import Twins

log = logging.getLogger(__name__)

GRASPS = 20_000  # over all regions, at effort 1
_HELD_OUT = 0.08
_USUAL, _SLIPS = 3000, 50  # grasps from which errors are measured, and slips that a squeeze keeps
_PROBE = 2e-4  # m by which a pose is shifted, for the slope of an angle
_MEDIAN_TO_STD = 1.4826


class FaceMotion(NamedTuple):
    info: MotionInfo
    graphs: dict[str, bytes]
    grasps: PhysicsGrasps


def learn_motion(
    face: FaceGrasps, cell: CellErrors, twins: Twins, mass: float | None, effort: float, seed: int, slots: int
) -> FaceMotion:
    """Simulate grasps in the face's regions, and learn from them.

    `mass` is in kg, or None where it is not known. The networks have room for `slots` regions.
    """
    physics, rng = face.simulator, np.random.default_rng(seed)
    part, up, span = physics.object, physics.support.normal, mass_range(physics, mass)
    poses = draw_poses(face, cell, int(effort * GRASPS), rng)
    stated, masses = draw_masses(mass, span, len(poses), rng)
    log.info("simulating %s grasps under physics", f"{len(poses):,}")
    with progress_bar(len(poses), "simulating", " grasps") as bar:
        grasps = physics.run(poses, masses, seed=seed, progress=bar.update)
    grasps, stated = grasps[grasps.valid], stated[grasps.valid]
    # A round part that rolls has not tipped, and one that spins has not moved.
    grasps = replace(
        grasps,
        **{name: twins.rolled(getattr(grasps, name), grasps.before) for name in ("gripped", "released")},
    )

    turns = twins.turns[1:][geometry.rotate(twins.turns[1:, 3:], up) @ up > UPRIGHT]
    folds = round(2 * np.pi / geometry.distance(turns, geometry.IDENTITY)[1].min(initial=2 * np.pi))
    centres = np.array([region.centre for region in face.regions])
    frames = TableFrames.for_grasps(
        part.centre, up, folds * (not (np.abs(twins.axes[:, 1] @ up) > UPRIGHT).any()), grasps.before
    )
    # The grasps that stand for those of a robot: held, near a region's centre, and of about the given mass.
    reaches = np.array(
        [np.abs(each.to_unit(twins.nearest(grasps.before, each.centre))).max(axis=1) for each in face.regions]
    )
    usual = np.flatnonzero(
        grasps.held & (reaches.min(axis=0) < 1 / 2) & (stated < 1.5 * (mass or physics.light_mass))
    )[:_USUAL]
    spare, groups = int(_HELD_OUT * len(grasps)), reaches.argmin(axis=0)[usual]
    bias, scatter = simulator_errors(physics, grasps[usual], groups)
    log.info("learning how the part moves")
    motion = fit_motion(
        grasps,
        stated,
        spare,
        frames,
        centres=np.resize(centres, (slots, 7)),
        height=float(part.centre @ up - physics.support.offset),
        radius=part.radius,
        mass_range=span,
        error=scatter,
        seed=seed,
    )
    graphs = motion_graphs(motion)
    errors = {"simulator_mm": 1000 * scatter, "bias_mm": 1000 * bias}
    errors |= _score(MotionGraphs(graphs), grasps[:spare], stated[:spare], part.centre)
    squeezes = [
        Squeeze(
            pose.round(9).tolist(),
            *physics.twist_limit(pose, mass or physics.light_mass),
            _slips(grasps[usual[groups == index]]),
        )
        for index, pose in enumerate(centres[: face.planned])
    ]
    squeezes[-1] = replace(squeezes[-1], after=face.probe_after)
    info = MotionInfo(
        [*up.tolist(), physics.support.offset],
        list(span),
        turns.tolist(),
        rows=len(grasps),
        errors=errors,
        squeezes=squeezes,
        near_twin=list(face.near_twin),
        sequence=face.sequence.round(9).tolist(),
    )
    return FaceMotion(info, graphs, grasps)


def simulator_errors(
    physics: PhysicsSimulator, grasps: PhysicsGrasps, groups: np.ndarray
) -> tuple[float, float]:
    """How far the stalled fingers stand from the part's true surface, in m: always, and from grasp to grasp.

    Soft contacts and the convex decomposition both add to it. A real hand differs by at least as much.
    `grasps` are held ones, and `groups` [N] the indices of their regions.
    """
    shifts = _PROBE * np.eye(4, 7, -1)[:, None]
    exact, *shifted = physics.fixed.run(
        (grasps.gripped + shifts).reshape(-1, 7), stability=False
    ).angles.reshape(4, *grasps.angles.shape)
    slopes = np.maximum(np.linalg.norm(np.array(shifted) - exact, axis=0) / _PROBE, 1 / physics.lever)
    gaps = np.ma.masked_invalid(
        np.where(
            missed(exact, physics.hand.closed_angle), np.nan, (grasps.angles - exact) / slopes - STOP_GAP
        )
    )
    if not gaps.count():
        return LEAST_ERROR, LEAST_ERROR
    own = np.ma.concatenate(
        [gaps[groups == each] - np.ma.median(gaps[groups == each], axis=0) for each in np.unique(groups)]
    )
    bias, scatter = (_MEDIAN_TO_STD * float(np.ma.median(np.abs(each))) for each in (gaps, own))
    return max(bias, LEAST_ERROR), max(scatter, LEAST_ERROR)


def _slips(grasps: PhysicsGrasps) -> list[list[float]]:
    """[K, 6] deviations in the palm, from the smallest to the largest, by which lifts scatter held parts."""
    if not len(grasps):
        return []
    slips = geometry.deviation(grasps.lifted, grasps.gripped)
    slips -= np.median(slips, axis=0)
    order = np.argsort(np.linalg.norm(slips[:, :3], axis=1))
    return slips[order[((np.arange(_SLIPS) + 1 / 2) / _SLIPS * len(order)).astype(int)]].round(6).tolist()


def reading_std(model: GraspModel, grasps: PhysicsGrasps) -> float:
    """Of the readings about the model's contact angles at the gripped poses: ±1.645 of it holds 90%.

    What all readings share is left out: that is the simulator's bias, which acts as a finger's give does.
    """
    at_grip = model.predict(grasps.gripped)
    touched = ~missed(grasps.angles, model.info.hand.closed_angle) & (at_grip.miss_probability < 0.5)
    counted = touched & (at_grip.in_region > 0)[:, None] & grasps.held[:, None]
    gaps = (grasps.angles - at_grip.contact_angles)[counted]
    return float(np.quantile(np.abs(gaps - np.median(gaps)), 0.9) / INTERVAL_90) if len(gaps) else 0.0


def _score(motion: MotionGraphs, grasps: PhysicsGrasps, stated: Array, centre: Array) -> dict[str, float]:
    """Medians at the part's centre, for the typical outcome."""

    def millimetres(poses: Array, true: Array) -> float:
        gaps = geometry.transform(poses, centre) - geometry.transform(true, centre)
        return 1000 * float(np.median(np.linalg.norm(gaps, axis=1)))

    before, gripped, still = grasps.before, grasps.gripped, np.zeros((len(grasps), 7))
    promised, seen, share = reliability(motion.run("hold", stated, before, gripped)[:, 0], grasps.held)
    return {
        "moved_mm": millimetres(before, gripped),
        "grip_mm": millimetres(motion.run("grip", stated, before, still), gripped),
        "release_mm": millimetres(motion.run("release", stated, before, gripped, still), grasps.released),
        "hold_calibration": float(share @ np.abs(promised - seen)),
    }
