"""A production run in the simulator that taught the model: teach the place, then pick parts and place them.

The tracker's own episodes drive a robot that has every constant error of the settings.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.filter.errors import BIAS, MOUNT, OVERSHOOT, TABLE, ConstantErrors
from grasp_models.filter.evidence import GraspReading, Touch
from grasp_models.filter.motion.holding import give_of
from grasp_models.filter.prior import Guess, check_covariance
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.placing.cell import Cell
from grasp_models.placing.nest import own_deviation
from grasp_models.placing.tolerance import Tolerance
from grasp_models.planning.decision import Situation
from grasp_models.results import Estimate, Plan, Result, Verdict
from grasp_models.settings import Settings, per_axis
from grasp_models.simulation import PhysicsSimulator
from grasp_models.simulation.physics.trials import UPRIGHT
from grasp_models.simulation.physics.workcell import standing
from grasp_models.tracking.episode import Episode
from grasp_models.training.motion.sampling import MASS_ERROR
from grasp_models.twins import Twins

_NEST = np.array([0.3, 0.2, 0.05, 0, 0, 0, 1])
_DRIVER_STEPS = 250  # over a finger's travel


class Run(NamedTuple):
    """One part's."""

    ending: str  # "fit", "misplaced", "collided", "dropped", or why it was given up
    actions: int
    miss: Array | None = None  # [6] along and about the mesh's axes, if it was placed


class _Stop(Exception):
    """Why a part is not placed."""


def cell_settings(model: GraspModel, mass: float, **more: Any) -> Settings:
    """For the simulated cell, whose table is z = 0 and whose parts are true to size."""
    step = model.info.hand.closed_angle / _DRIVER_STEPS
    cell: dict[str, Any] = {
        "support_plane": (0, 0, 1, 0),
        "joint_resolution": step,
        "joint_noise": step / 3,
        "size_error": 0.001,
    }
    cell |= {"object_mass": mass, "max_grasps": 5}
    return Settings(**cell | more).for_model(model.info)


def produce(
    content: bytes, physics: PhysicsSimulator, settings: Settings, teach: bool, parts: int, seed: list[int]
) -> list[Run]:
    """That many parts on one robot. Without `teach`, the nest's true pose is given."""
    model, rng = GraspModel(content), np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder:
        settings = replace(settings, place_file=f"{folder}/place.yaml" * teach)
        give = give_of(model, settings)
        prior = ConstantErrors.of(settings, len(give), None, give)
        robot = _Robot(
            model,
            physics,
            settings,
            Cell([model], settings),
            prior.at(rng.standard_normal((prior.size, 1)))[:, 0],
            rng,
        )
        for _ in range(2 * settings.teach_parts * teach):
            if robot.cell.taught(0) < settings.teach_parts:
                robot.run(teaching=True)
        return [robot.run(teaching=False) for _ in range(parts)]


@dataclass(frozen=True, eq=False)
class _Robot:
    model: GraspModel
    physics: PhysicsSimulator
    settings: Settings
    cell: Cell
    errors: Array  # [E]
    rng: np.random.Generator

    def run(self, *, teaching: bool) -> Run:
        settings, nest = self.settings, geometry.compose(_NEST, standing(self.physics, 0, 0, 1))
        part = (
            standing(self.physics, 0, 0, self.rng.uniform(-np.pi, np.pi)) + self.errors[TABLE] * np.eye(7)[2]
        )
        centre = geometry.join(self.model.info.regions[0].pivot, geometry.IDENTITY[3:])
        seen = geometry.perturb(
            geometry.compose(part, centre), self._normal(settings.prior_mm, settings.prior_deg)
        )
        episode = Episode(
            [self.model],
            Guess(geometry.compose(seen, geometry.invert(centre)), check_covariance(None, settings)),
            self.cell,
        )
        latest: dict[type, Any] = {}
        try:
            in_hand, actions = self._pick(episode, part, latest)
        except _Stop as why:
            return Run(str(why), latest[Verdict].grasp if Verdict in latest else 0)
        estimate: Estimate = latest[Estimate]
        assert estimate.palm is not None
        twins = Twins.of(self.model.info.object)
        if teaching:
            palm = geometry.compose(
                nest, geometry.invert(geometry.compose(self._true(geometry.IDENTITY), in_hand))
            )
            list(episode.carry(0, palm, geometry.compose(palm, geometry.invert(estimate.palm))))
            list(episode.teach(0, palm, Situation(settings)))
            return Run("taught", actions)
        place = estimate.place_palm if settings.place_file else estimate.palm_to_place(nest)
        if place is None:
            return Run("the place is not taught well enough", actions)
        miss = own_deviation(twins.nearest(geometry.compose(self._true(place), in_hand), nest), nest)
        return Run("fit" if Tolerance.of(settings, 1.0).fits(miss) else "misplaced", actions, miss)

    def _pick(self, episode: Episode, part: Array, latest: dict[type, Any]) -> tuple[Array, int]:
        """The part in the true palm once the verdict is `lift`, and the actions that it took."""
        settings, physics, grasps = self.settings, self.physics, 0
        mass, step = (
            settings.object_mass * self.rng.uniform(1 - MASS_ERROR, 1 + MASS_ERROR),
            settings.joint_resolution,
        )
        done, situation = None, Situation(settings)

        def heed(results: Iterator[Result]) -> None:
            latest.update({type(result): result for result in results})

        for actions in range(1, settings.max_grasps + 1):
            heed(episode.plan(0, situation))
            plan: Plan = latest[Plan]
            if not len(plan.palms):
                raise _Stop(plan.reason)
            palm = plan.palms[0]
            if plan.directions[0].any():
                assert done
                lowest = geometry.transform(
                    geometry.compose(self._true(palm), done.lifted[0]), self.model.info.object.corners
                )[:, 2].min()
                palm = (
                    palm
                    - (
                        lowest
                        - self.errors[TABLE]
                        + self.errors[OVERSHOOT]
                        + self._normal(settings.touch_mm, 0)[0]
                    )
                    * np.eye(7)[2]
                )
                heed(episode.carry(0, palm, geometry.compose(palm, geometry.invert(latest[Estimate].palm))))
                situation = situation._replace(lifted=True)
                heed(episode.update(0, Touch(), situation))
            else:
                if geometry.rotate(part[3:], physics.support.normal)[2] < UPRIGHT:
                    raise _Stop("the part fell over")
                before = geometry.relative(true := self._true(palm), part)
                done = physics.run(before, mass, seed=int(self.rng.integers(2**31)))
                if (
                    not done.valid[0]
                    or physics.fixed.run(before, stability=False).angles.min() < plan.openings[0]
                ):
                    raise _Stop("collided")
                part = Twins.of(self.model.info.object).rolled(geometry.compose(true, done.released[0]), part)
                part[2] += self.errors[TABLE] - geometry.compose(part, physics.table)[2]  # it sinks a little
                read = (
                    done.angles[0]
                    + self.errors[BIAS]
                    + self.rng.normal(0, settings.joint_noise, len(done.angles[0]))
                )
                grasps += 1
                read = (np.round(read / step) * step).clip(0, physics.hand.closed_angle)
                heed(episode.update(0, GraspReading(palm, read, grasps), situation))
            if latest[Verdict].word in ("lift", "touch") and not done.held[0]:
                raise _Stop("dropped")
            if latest[Verdict].word == "lift":
                return done.lifted[0], actions
        raise _Stop(latest[Verdict].reason)

    def _true(self, palm: Array) -> Array:
        error = self.errors[MOUNT] + self._normal(self.settings.palm_mm, self.settings.palm_deg)
        return geometry.compose(palm, geometry.perturb(geometry.IDENTITY, error))

    def _normal(self, mm: float, deg: float) -> Array:
        return per_axis(mm, deg) * self.rng.standard_normal(6)
