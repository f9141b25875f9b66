"""From a physics simulator to a loose part's motion graphs, and what a model file says about them."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.metadata import MotionInfo
from grasp_models.model import GraspModel, MotionGraphs
from grasp_models.progress import progress_bar
from grasp_models.region import Region
from grasp_models.simulation import PhysicsGrasps, PhysicsSimulator
from grasp_models.simulation.kernels.clearance import STOP_GAP
from grasp_models.training.fitted import missed
from grasp_models.training.metrics import INTERVAL_90, reliability
from grasp_models.training.motion.fit import fit_motion
from grasp_models.training.motion.frames import Frames
from grasp_models.training.motion.graphs import motion_graphs
from grasp_models.training.motion.sampling import UPRIGHT, draw_masses, draw_poses, mass_range

log = logging.getLogger(__name__)

GRASPS = 30_000  # over all regions, at effort 1
_HELD_OUT = 0.08
_LEAST_ERROR = 5e-5  # m
_MEDIAN_TO_STD = 1.4826


class LearnedMotion(NamedTuple):
    info: MotionInfo
    graphs: dict[str, bytes]
    grasps: PhysicsGrasps


def learn_motion(
    physics: PhysicsSimulator,
    regions: Sequence[Region],
    symmetries: Sequence[Sequence[float]],
    mass: float | None,
    effort: float,
    seed: int,
) -> LearnedMotion:
    """Simulate grasps in the regions, and learn from them. `mass` is in kg, or None where it is not known."""
    rng, span = np.random.default_rng(seed), mass_range(physics, mass)
    # A quick build spends relatively more here, since no `lift` comes of a poorly known motion.
    poses = draw_poses(physics, regions, int(max(effort, effort**0.5) * GRASPS), rng)
    stated, masses = draw_masses(mass, span, len(poses), rng)
    log.info("simulating %s grasps under physics", f"{len(poses):,}")
    with progress_bar(len(poses), "simulating", " grasps") as bar:
        grasps = physics.run(poses, masses, seed=seed, progress=bar.update)
    return learn_from(physics, grasps[grasps.valid], stated[grasps.valid], span, symmetries, seed)


def learn_from(
    physics: PhysicsSimulator,
    grasps: PhysicsGrasps,
    stated: Array,
    span: tuple[float, float],
    symmetries: Sequence[Sequence[float]],
    seed: int,
) -> LearnedMotion:
    """From valid grasps in a random order, their `stated` masses [N], and the range of those."""
    part, up = physics.object, physics.support.normal
    turns = np.reshape(symmetries, (-1, 7))
    turns = turns[geometry.rotate(turns[:, 3:], up) @ up > UPRIGHT]
    least_turn = geometry.distance(turns, geometry.IDENTITY)[1].min(initial=2 * np.pi)
    frames = Frames.for_grasps(part.centre, up, round(2 * np.pi / least_turn), grasps.before)
    spare, error = int(_HELD_OUT * len(grasps)), simulator_error(physics, grasps)
    log.info("learning how the part moves")
    height = float(part.centre @ up - physics.support.offset)
    motion = fit_motion(
        grasps,
        stated,
        spare,
        frames,
        height=height,
        radius=part.radius,
        mass_range=span,
        error=error,
        seed=seed,
    )
    graphs = motion_graphs(motion)
    errors = {"simulator_mm": 1000 * error} | _score(
        MotionGraphs(graphs), grasps[:spare], stated[:spare], part.centre
    )
    plane = [*up.tolist(), physics.support.offset]
    info = MotionInfo(plane, list(span), turns.tolist(), rows=len(grasps), errors=errors)
    return LearnedMotion(info, graphs, grasps)


def simulator_error(physics: PhysicsSimulator, grasps: PhysicsGrasps) -> float:
    """How far the stalled fingers stand from the part's true surface, as a standard deviation in metres.

    Soft contacts and the convex decomposition both add to it. A real hand differs by at least as much.
    """
    exact = physics.fixed.run(grasps.gripped, stability=False).angles
    counted = grasps.held[:, None] & np.isfinite(exact) & ~missed(exact, physics.hand.closed_angle)
    gaps = np.abs(physics.lever * (grasps.angles - exact)[counted] - STOP_GAP)
    return max(_MEDIAN_TO_STD * float(np.median(gaps)) if len(gaps) else 0, _LEAST_ERROR)


def reading_std(model: GraspModel, grasps: PhysicsGrasps) -> float:
    """Of the readings about the model's contact angles at the gripped poses: ±1.645 of it holds 90%."""
    at_grip = model.predict(grasps.gripped)
    touched = ~missed(grasps.angles, model.info.hand.closed_angle) & (at_grip.miss_probability < 0.5)
    counted = touched & (at_grip.in_region > 0)[:, None] & grasps.held[:, None]
    gaps = np.abs(grasps.angles - at_grip.contact_angles)[counted]
    return float(np.quantile(gaps, 0.9) / INTERVAL_90) if len(gaps) else 0.0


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
