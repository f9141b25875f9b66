"""Which tolerance to expect of a loose part's model: the least that the planner takes on, then tried."""

import re
import tempfile
from collections import Counter
from dataclasses import replace

import joblib
import numpy as np

from grasp_models.filter.prior import Guess, check_covariance
from grasp_models.metadata import Prospect
from grasp_models.model import GraspModel
from grasp_models.planning.decision import Situation
from grasp_models.progress import progress_bar
from grasp_models.settings import Settings
from grasp_models.simulation import PhysicsSimulator
from grasp_models.simulation.physics.workcell import standing
from grasp_models.tracking.episode import Episode
from grasp_models.training.production import Run, cell_settings, produce

_TOLERANCES = (0.3, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 7.0, 10.0, 15.0, 20.0, 30.0)  # mm
_ROBOTS, _PARTS = 6, 12  # of each case, at effort 1
_CASES = {"untaught": (False, False), "taught": (True, False), "touch": (True, True)}


def prospects(content: bytes, physics: PhysicsSimulator, effort: float, seed: int) -> list[Prospect]:
    """Without teaching, with it, and with touches too where they reach a smaller tolerance."""
    model, cases = GraspModel(content), dict[str, Settings]()
    for name, (teach, touch) in _CASES.items():
        settings = cell_settings(model, model.info.object.mass or physics.light_mass, touch=touch)
        if not model.info.hand.stall_effort:
            settings = replace(settings, grip_force=len(physics.hand.measured) * physics.force)
        settings = _least_tolerance(model, physics, settings, teach)
        if not touch or settings.tolerance_mm < cases["taught"].tolerance_mm:
            cases[name] = settings
    robots, parts = (max(round(each * min(effort, 1) ** 0.5), 1) for each in (_ROBOTS, _PARTS))
    jobs = [(name, robot) for name in cases for robot in range(robots)]
    results = joblib.Parallel(1 if robots == 1 else None, return_as="generator")(
        joblib.delayed(produce)(content, physics, cases[name], _CASES[name][0], parts, [seed, robot])
        for name, robot in jobs
    )
    runs = list(progress_bar(len(jobs), "trying the model", "robot", results))
    return [
        summarise(
            name,
            settings,
            [run for job, own in zip(jobs, runs, strict=True) if job[0] == name for run in own],
        )
        for name, settings in cases.items()
    ]


def summarise(case: str, settings: Settings, runs: list[Run]) -> Prospect:
    endings, placed = Counter(run.ending for run in runs), [run for run in runs if run.miss is not None]
    sizes = np.linalg.norm(np.reshape([run.miss for run in placed], (-1, 2, 3)), axis=2)
    mm, deg = np.median(sizes, axis=0) * [1000, 180 / np.pi] if placed else (0, 0)
    failed = [run.ending for run in runs if run.miss is None]
    kinds = [re.sub(r"[-\d.]+", "", ending) for ending in failed]
    cause = failed[kinds.index(Counter(kinds).most_common(1)[0][0])] if failed else ""
    fit, misplaced = (endings[name] / len(runs) for name in ("fit", "misplaced"))
    actions = np.mean([run.actions for run in placed]) if placed else 0
    fit, misplaced, actions, mm, deg = np.round([fit, misplaced, actions, mm, deg], 2).tolist()
    return Prospect(case, settings.tolerance_mm, len(runs), fit, misplaced, actions, mm, deg, cause)


def _least_tolerance(
    model: GraspModel, physics: PhysicsSimulator, settings: Settings, teach: bool
) -> Settings:
    """The least of `_TOLERANCES` that the first plan expects to meet with room to spare, by bisection."""
    guess, (low, high) = (
        Guess(standing(physics, 0, 0, 0), check_covariance(None, settings)),
        (0, len(_TOLERANCES) - 1),
    )
    with tempfile.TemporaryDirectory() as folder:
        while low < high:
            middle = (low + high) // 2
            tried = replace(
                settings, tolerance_mm=0.9 * _TOLERANCES[middle], place_file=f"{folder}/place.yaml" * teach
            )
            sure = (
                Episode([model], guess).decision(0, Situation(tried)).chance_to_fit()
                >= settings.lift_probability
            )
            low, high = (low, middle) if sure else (middle + 1, high)
    return replace(settings, tolerance_mm=_TOLERANCES[low])
