"""The verdict, the plan and the place that one belief leads to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.filter.belief import Belief
from grasp_models.filter.evidence import GraspReading
from grasp_models.filter.motion.choice import lacks_table
from grasp_models.filter.motion.holding import load_of
from grasp_models.geometry import Array
from grasp_models.placing.cell import Cell
from grasp_models.placing.goal import Goal
from grasp_models.planning.actions import Actions, NoPlan
from grasp_models.planning.fitness import Fitness
from grasp_models.planning.forecast import Ensemble, Forecaster, Grip
from grasp_models.planning.limits import Scene, holding_risks, limits_of
from grasp_models.planning.planner import NOT_PUT_BACK, PARTICLES, Planner, Route
from grasp_models.planning.refusal import why_out_of_reach
from grasp_models.planning.verdict import table_note, weigh
from grasp_models.results import Estimate, Plan, Verdict
from grasp_models.settings import Settings

_LISTED = 10  # actions of a plan


class Situation(NamedTuple):
    """What a decision rests on besides the belief."""

    settings: Settings
    scene: Scene = Scene()
    held: bool = True  # the hand is still closed
    lifted: bool = False  # and has taken the part off the table for a touch

    def is_like(self, other: "Situation") -> bool:
        same_scene = all(one is another for one, another in zip(self.scene, other.scene, strict=True))
        return same_scene and self._replace(scene=Scene()) == other._replace(scene=Scene())


@dataclass(frozen=True, eq=False)
class Decision:
    belief: Belief
    estimate: Estimate  # of that belief, in the fixed frame
    grasp: GraspReading | None  # the last one, in the belief's frame
    actions: int  # grasps and touches so far
    carried: Array  # [7] from the belief's frame to where the next action is planned
    cell: Cell
    situation: Situation

    @cached_property
    def verdict(self) -> Verdict:
        """On the last grasp, while the hand is closed. It has no stamp."""
        needed, tolerance, fits = (
            self._settings.lift_probability,
            self._aim.tolerance,
            self._fitness.probability,
        )
        verdict = replace(self._weighed, tolerance_probability=fits * (self._weighed.word != "empty"))
        if verdict.word != "regrasp":
            return verdict
        load, holds = load_of(self.estimate.model, self._settings), verdict.probability >= needed
        reason = f"{load} with probability {verdict.probability:.2f}"
        reason += f", and the pose is within {tolerance} with {fits:.2f}" * bool(tolerance)
        reason += ", and it may lie half a turn round" * (self.belief.flip_doubt(self._settings) > 1 - needed)
        reason = "; ".join(
            filter(None, [reason, f"lift needs {needed:.2f}", self.estimate.note, self._blocked])
        )
        if not holds or fits < needed or self._blocked:
            if cause := load.unreachable or self._unreachable:
                return replace(verdict, word="unknown", reason=cause)
        elif self._is_unfinished:
            reason = f"one more action at least halves the variance; {reason}"
        else:
            teach = self._aim.cancels and self._place is None
            return replace(verdict, word="lift", reason=reason + "; teach the place with this part" * teach)
        routes = self._routes[0] if holds and self._settings.touch else []
        return replace(verdict, word="touch" if routes and routes[0].is_touch else "regrasp", reason=reason)

    @property
    def place_palm(self) -> Array | None:
        """For a part that may be lifted, and is known to fit the taught place."""
        return self._place if self.verdict.word == "lift" else None

    def plan(self, stamp: float) -> Plan:
        """Empty, with the reason, where no further action can lead to `lift`."""
        (routes, reason), best = self._routes, dict[int, Route]()
        touch = self._is_held and self.verdict.word == "touch"
        for route in routes:
            if route.is_touch == touch:
                best.setdefault(id(route.first), route)
        if (reason := self._unreachable or reason) or not best:
            return Plan(stamp, np.empty((0, 7)), np.empty(0), reason or NOT_PUT_BACK)
        listed = list(best.values())[:_LISTED]
        actions = Actions(*map(np.array, zip(*(route.first or () for route in listed), strict=True)))
        scores = np.array([route.score for route in listed])
        return Plan(stamp, actions.palms, scores, "", actions.openings, actions.directions, actions.travels)

    def chance_to_fit(self) -> float:
        """That the part meets the tolerance after the best sequence, if that goes as planned."""
        return self._routes[0][0].fits if self._routes[0] else 0.0

    # The part as it is held

    @property
    def _settings(self) -> Settings:
        return self.situation.settings

    @property
    def _is_held(self) -> bool:
        return self.situation.held and self.estimate.palm is not None

    @cached_property
    def _weighed(self) -> Verdict:
        assert self.grasp
        return weigh(self.belief, self.grasp, self._settings)

    @cached_property
    def _goal(self) -> Goal:
        plane, turn = self._settings.plane, geometry.to_matrix(self.estimate.pose[3:])
        up = np.zeros(3) if plane is None else plane[:3] @ turn
        best = self.belief.likeliest()[0]
        goal = self.cell.goal(best.object, self.belief.errors, self._settings, up)
        return replace(goal, squeezes=best.motion.face.squeezes if best.motion.face else ())

    @cached_property
    def _aim(self) -> Goal:
        """The goal, or while more parts are to be taught, the goal as it will be then."""
        teaching = 0 < self.cell.taught(self.belief.likeliest()[0].object) < self._settings.teach_parts
        return self._goal.once_taught(self._settings.teach_parts) if teaching else self._goal

    @property
    def _hold_suffices(self) -> bool:
        """A program that chooses its own grasps, and has no tolerance or taught place, asks only that."""
        return bool(self.grasp and not (self.grasp.planned or self._aim.tolerance or self._aim.cancels))

    @property
    def _flip_doubt(self) -> float:
        return 0.0 if self._hold_suffices else self.belief.flip_doubt(self._settings)

    @cached_property
    def _fitness(self) -> Fitness:
        assert self.grasp and self.estimate.palm is not None
        in_hand = geometry.relative(self.estimate.palm, self.estimate.pose)
        return Fitness(self.belief, self.grasp, in_hand, self._aim, self._flip_doubt)

    @cached_property
    def _place(self) -> Array | None:
        if not self._goal.nest:
            return None
        fitness = self._fitness if self._aim is self._goal else replace(self._fitness, goal=self._goal)
        return fitness.palm if fitness.probability >= self._settings.lift_probability else None

    @cached_property
    def _blocked(self) -> str:
        """Why the hand cannot take the part to the taught place as it holds it, or ''."""
        if (palm := self._fitness.palm) is None:
            return ""
        angle, most = self._fitness.grasp.angles.mean(keepdims=True), self._settings.collision_limit
        limits = (
            each
            for each in self._planner.limits
            if holding_risks([each], self.estimate.model, palm[None], angle)[0] > most
        )
        return next((f"no way of placing the part from this grasp {limit.reason}" for limit in limits), "")

    @property
    def _is_good(self) -> bool:
        return self._is_held and self._fitness.probability >= self._settings.lift_probability

    @cached_property
    def _is_unfinished(self) -> bool:
        """Without a tolerance: whether the model's sequence has a next action that halves the variance."""
        if self._aim.tolerance or self._hold_suffices or self._settings.plan_goal != "hold":
            return False
        if self._sequence_left < 1:
            return False
        best = next(iter(self._routes[0]), None)
        return bool(
            best and best.log_error < best.origin - 1 / 2 and best.placed >= self._settings.lift_probability
        )

    # What may come next

    @property
    def _sequence_left(self) -> int:
        face = self._planner.forecaster.motion.face
        return min(len(face.sequence) if face else 0, self._settings.max_grasps) - self.actions

    @cached_property
    def _routes(self) -> tuple[list[Route], str]:
        """The sequences, the best first; or why there are none."""
        model, settings = self.estimate.model, self._settings
        reason = self.belief.hypotheses[0].stance.fault or lacks_table(model, settings)
        reason = reason or (table_note(self.belief) if self.belief.off_table > 0.5 else "")
        if settings.plan_goal == "hold":
            reason = reason or load_of(model, settings).unreachable
        try:
            return [] if reason else self._search(self._planner), reason
        except NoPlan as cause:
            return [], str(cause)

    def _search(self, planner: Planner) -> list[Route]:
        left = self._settings.max_grasps - self.actions
        aiming = (self._aim.tolerance or planner.checks) and not self._is_good
        return planner.search(self._ensemble, left, max(left if aiming else self._sequence_left, 1))

    def _best_fit(self, planner: Planner) -> float:
        try:
            return max(
                each.fits for each in (self._routes[0] if planner is self._planner else self._search(planner))
            )
        except NoPlan:
            return 0.0

    @cached_property
    def _unreachable(self) -> str:
        """Why the tolerance will more likely not be met, or ''."""
        if not self._aim.tolerance or self._is_good:
            return ""
        if self.actions >= self._settings.max_grasps and self._is_held:
            fitness = self._fitness
            return why_out_of_reach(
                self._planner,
                self._ensemble,
                fitness.placement.misses[0],
                lambda other: replace(fitness, goal=other.goal).probability,
            )
        routes, reason = self._routes
        if not routes or max(route.fits for route in routes) >= 1 / 2:
            return reason * self.situation.lifted
        misses = min(routes, key=lambda each: each.log_error).misses
        return why_out_of_reach(self._planner, self._ensemble, misses, self._best_fit)

    @cached_property
    def _planner(self) -> Planner:
        best, model, settings = self.belief.likeliest()[0], self.estimate.model, self._settings
        forecaster = Forecaster(best.body, best.motion.foreseen(), load_of(model, settings), settings)
        scene = self.situation.scene
        checks = self._flip_doubt > 1 - settings.lift_probability
        return Planner(forecaster, self._aim, limits_of(model, scene, settings), scene.offered, checks)

    @cached_property
    def _ensemble(self) -> Ensemble:
        def sample(held: bool) -> tuple[Array, Array]:
            rng = np.random.default_rng([self._settings.seed, self.actions])  # the same particles each time
            poses, errors = self.belief.sample(PARTICLES, rng, held=held)
            return geometry.compose(self.carried, poses), errors

        grip = None
        if grasp := self.grasp:
            holds = np.full(PARTICLES, self._weighed.probability if self._is_held else 0.0)
            palm = geometry.compose(self.carried, grasp.palm)
            grip = Grip(palm, sample(True)[0], holds, float(grasp.angles.mean()), self.situation.lifted)
        return Ensemble(*sample(False), np.ones(PARTICLES), grip, self.actions)
