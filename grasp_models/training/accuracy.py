"""The accuracy to expect of a model: the real tracker, in closed loop with the simulator that taught it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
from scipy.stats import norm, qmc

from grasp_models import geometry
from grasp_models.estimation import Estimate, Plan, Settings, Tracker, Verdict
from grasp_models.geometry import Array
from grasp_models.metadata import Accuracy
from grasp_models.model import GraspModel
from grasp_models.progress import progress_bar
from grasp_models.settings import per_axis
from grasp_models.simulation import PhysicsSimulator, Simulator
from grasp_models.training.motion.sampling import MASS_ERROR, UPRIGHT
from grasp_models.twins import Twins

GRASPS = 3
_EPISODES = (2, 48)  # of each case: at the least, and at effort 1 or more
_JOB = 8  # episodes
_DRIVER_STEPS = 250  # over a finger's travel
_FREELY = {"plan_goal": "learn", "max_move_mm": 100.0, "max_move_deg": 180.0}
# The settings, and whether the robot has the errors of its readings and its mounting that they allow for.
_CASES: dict[str, tuple[dict[str, Any], bool]] = {
    "default": ({}, False),
    "learn": (_FREELY, False),
    "learn_imperfect": (_FREELY, True),
}


@dataclass(frozen=True, eq=False)
class _Robot:
    """The part starts at the same pose in every episode. A loose one stands on the plane z = 0."""

    simulator: Simulator
    physics: PhysicsSimulator | None
    mass: float

    @property
    def start(self) -> Array:
        return geometry.invert(self.physics.table) if self.physics else geometry.IDENTITY

    def grasp(self, palm: Array, part: Array, mass: float, seed: int) -> tuple[Array, Array, Array]:
        """The readings, NaN after a collision, and the part's poses while gripped and once released."""
        before = geometry.relative(palm, part)
        if self.physics is None:
            return self.simulator.run(before, stability=False).angles[0], part, part
        done = self.physics.run(before, mass, seed=seed, lift=False)
        poses = geometry.compose(palm, np.array([done.gripped[0], done.released[0]]))
        if self.stands(poses[1]):  # a simulated part sinks a little into its table
            poses[:, 2] -= geometry.compose(poses[1], self.physics.table)[2]
        return done.angles[0], poses[0], poses[1]

    def stands(self, part: Array) -> bool:
        return not self.physics or geometry.rotate(part[3:], self.physics.support.normal)[2] > UPRIGHT


def expected_accuracy(
    content: bytes, simulator: Simulator, physics: PhysicsSimulator | None, effort: float, seed: int
) -> list[Accuracy]:
    """After each of the first `GRASPS` grasps of the model `content`, in each case."""
    info = GraspModel(content).info
    robot = _Robot(simulator, physics, info.object.mass or (physics.light_mass if physics else 0.0))
    count = int(np.clip(_EPISODES[1] * np.sqrt(effort), *_EPISODES))
    # Evenly spread errors give a steadier median than random ones: the camera's, the mounting's, the zeros'.
    errors = norm.ppf(qmc.Halton(12 + len(info.hand.joint_names), seed=seed).random(count))
    jobs = [(case, errors[at : at + _JOB], [seed, at]) for case in _CASES for at in range(0, count, _JOB)]
    results = joblib.Parallel(1 if count < _JOB else None, return_as="generator")(
        joblib.delayed(_episodes)(content, robot, *job) for job in jobs
    )
    rows = np.concatenate(list(progress_bar(len(jobs), "trying the model", "batch", results)))
    return [
        _summary(case, grasp + 1, episodes[:, grasp])
        for case, episodes in zip(_CASES, np.split(rows, len(_CASES)), strict=True)
        for grasp in range(GRASPS)
    ]


def _summary(case: str, grasps: int, rows: Array) -> Accuracy:
    errors = np.abs(rows[:, :6] / per_axis(1, 1)).reshape(-1, 2, 3)
    mm, deg = np.median(np.linalg.norm(errors, axis=2), axis=0).round(2).tolist()
    axes_mm, axes_deg = np.median(errors, axis=0).round(2).tolist()
    return Accuracy(case, grasps, mm, deg, axes_mm, axes_deg, round(float(rows[:, 6].mean()), 2))


def _episodes(content: bytes, robot: _Robot, case: str, errors: Array, seed: list[int]) -> Array:
    """[episode, grasp, 7]: the estimate's error along the mesh's axes, and 1 where the verdict is `lift`.

    An episode that ends early keeps its last row.
    """
    model, rng, (chosen, imperfect) = GraspModel(content), np.random.default_rng(seed), _CASES[case]
    step = model.info.hand.closed_angle / _DRIVER_STEPS
    cell: dict[str, Any] = {"motion": "fixed"}
    if robot.physics:
        cell = {"support_plane": (0.0, 0.0, 1.0, 0.0), "on_table": True, "object_mass": robot.mass}
    settings = Settings(joint_resolution=step, joint_noise=step / 2, **cell, **chosen).for_model(model.info)
    episodes = []
    for drawn in errors:
        rows = list(_episode(model, robot, settings, drawn[:6], drawn[6:] * imperfect, rng))
        episodes.append((rows + rows[-1:] * GRASPS)[1 : 1 + GRASPS])
    return np.array(episodes)


def _episode(
    model: GraspModel, robot: _Robot, settings: Settings, camera: Array, hand: Array, rng: np.random.Generator
) -> Iterator[Array]:
    """A row for the camera's pose, and one for each grasp. The errors are in standard deviations."""
    tracker, frame, part = Tracker([model], settings), settings.fixed_frame, robot.start
    pivot = geometry.join(model.info.regions[0].pivot, geometry.IDENTITY[3:])
    seen = geometry.perturb(
        geometry.compose(part, pivot), camera * per_axis(settings.prior_mm, settings.prior_deg)
    )
    mounting = geometry.perturb(geometry.IDENTITY, hand[:6] * per_axis(settings.mount_mm, settings.mount_deg))
    mass, step = robot.mass * rng.uniform(1 - MASS_ERROR, 1 + MASS_ERROR), settings.joint_resolution

    def row(estimate: Array, true: Array, lift: bool) -> Array:
        gap = geometry.deviation(Twins.of(model.info.object).nearest(estimate, true), true)
        return np.append(gap.reshape(2, 3) @ geometry.to_matrix(true[3:]), lift)

    tracker.on_object_pose(0.0, frame, guess := geometry.compose(seen, geometry.invert(pivot)))
    latest: dict[type, Any] = {type(result): result for result in tracker.process()}
    yield row(guess, part, False)
    for stamp in range(1, GRASPS + 1):
        if Plan not in latest or not len(latest[Plan].palms) or not robot.stands(part):
            return
        palm = latest[Plan].palms[0]
        angles, gripped, part = robot.grasp(
            geometry.compose(palm, mounting), part, mass, int(rng.integers(2**31))
        )
        if np.isnan(angles).any():
            return
        steps = np.round((angles + settings.joint_bias * hand[6:]) / step + rng.normal(0, 0.5, len(angles)))
        tracker.on_palm_pose(stamp, frame, palm)
        tracker.on_grasp(stamp, (steps * step).clip(0, model.info.hand.closed_angle).tolist())
        latest |= {type(result): result for result in tracker.process()}
        if model.info.motion:  # a real part ends at least as far off as the simulator's own error
            gripped[:3] += model.info.motion.errors["simulator_mm"] / 1000 * rng.standard_normal(3)
        yield row(latest[Estimate].pose, gripped, latest[Verdict].word == "lift")
