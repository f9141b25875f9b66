"""The accuracy to expect of a fixed part's model: the real tracker, in closed loop with its simulator."""

from collections.abc import Iterator
from typing import Any

import joblib
import numpy as np
from scipy.stats import norm, qmc

from grasp_models import geometry
from grasp_models.estimation import Estimate, Plan, Settings, Tracker
from grasp_models.geometry import Array
from grasp_models.metadata import Accuracy
from grasp_models.model import GraspModel
from grasp_models.progress import progress_bar
from grasp_models.settings import per_axis
from grasp_models.simulation import Simulator
from grasp_models.twins import Twins

GRASPS = 3
_EPISODES = (2, 48)  # of each case: at the least, and at effort 1 or more
_JOB = 8  # episodes
_DRIVER_STEPS = 250  # over a finger's travel
_FREELY = {"plan_goal": "learn"}
# The settings, and whether the robot has the errors of its readings and its mounting that they allow for.
_CASES: dict[str, tuple[dict[str, Any], bool]] = {
    "default": ({}, False),
    "learn": (_FREELY, False),
    "learn_imperfect": (_FREELY, True),
}


def expected_accuracy(content: bytes, simulator: Simulator, effort: float, seed: int) -> list[Accuracy]:
    """After each of the first `GRASPS` grasps of the model `content`, in each case."""
    info = GraspModel(content).info
    count = int(np.clip(_EPISODES[1] * np.sqrt(effort), *_EPISODES))
    # Evenly spread errors give a steadier median than random ones: the camera's, the mounting's, the zeros'.
    errors = norm.ppf(qmc.Halton(12 + len(info.hand.joint_names), seed=seed).random(count))
    jobs = [(case, errors[at : at + _JOB], [seed, at]) for case in _CASES for at in range(0, count, _JOB)]
    results = joblib.Parallel(1 if count < _JOB else None, return_as="generator")(
        joblib.delayed(_episodes)(content, simulator, *job) for job in jobs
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
    return Accuracy(case, grasps, mm, deg, axes_mm, axes_deg)


def _episodes(content: bytes, simulator: Simulator, case: str, errors: Array, seed: list[int]) -> Array:
    """[episode, grasp, 6]: the estimate's error along the mesh's axes. One that ends early keeps its last."""
    model, rng, (chosen, imperfect) = GraspModel(content), np.random.default_rng(seed), _CASES[case]
    step = model.info.hand.closed_angle / _DRIVER_STEPS
    settings = Settings(joint_resolution=step, joint_noise=step / 2, motion="fixed", **chosen).for_model(
        model.info
    )
    episodes = []
    for drawn in errors:
        rows = list(_episode(model, simulator, settings, drawn[:6], drawn[6:] * imperfect, rng))
        episodes.append((rows + rows[-1:] * GRASPS)[1 : 1 + GRASPS])
    return np.array(episodes)


def _episode(
    model: GraspModel,
    simulator: Simulator,
    settings: Settings,
    camera: Array,
    hand: Array,
    rng: np.random.Generator,
) -> Iterator[Array]:
    """A row for the camera's pose, and one for each grasp. The errors are in standard deviations.

    The part lies at the origin.
    """
    tracker, frame, step = Tracker([model], settings), settings.fixed_frame, settings.joint_resolution
    pivot = geometry.join(model.info.regions[0].pivot, geometry.IDENTITY[3:])
    seen = geometry.perturb(pivot, camera * per_axis(settings.prior_mm, settings.prior_deg))
    mounting = geometry.perturb(geometry.IDENTITY, hand[:6] * per_axis(settings.mount_mm, settings.mount_deg))

    def row(estimate: Array) -> Array:
        return geometry.deviation(
            Twins.of(model.info.object).nearest(estimate, geometry.IDENTITY), geometry.IDENTITY
        )

    tracker.on_object_pose(0.0, frame, guess := geometry.compose(seen, geometry.invert(pivot)))
    latest: dict[type, Any] = {type(result): result for result in tracker.process()}
    yield row(guess)
    for stamp in range(1, GRASPS + 1):
        if Plan not in latest or not len(latest[Plan].palms):
            return
        palm = latest[Plan].palms[0]
        angles = simulator.run(geometry.invert(geometry.compose(palm, mounting)), stability=False).angles[0]
        if np.isnan(angles).any():
            return
        steps = np.round((angles + settings.joint_bias * hand[6:]) / step + rng.normal(0, 0.5, len(angles)))
        tracker.on_palm_pose(stamp, frame, palm)
        tracker.on_grasp(stamp, (steps * step).clip(0, model.info.hand.closed_angle).tolist())
        latest |= {type(result): result for result in tracker.process()}
        yield row(latest[Estimate].pose)
