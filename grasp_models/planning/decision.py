"""The verdict, the plan and the place that one belief leads to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.filter.belief import Belief
from grasp_models.filter.evidence import Grasp
from grasp_models.filter.motion.choice import lacks_table
from grasp_models.filter.motion.holding import load_of
from grasp_models.geometry import Array
from grasp_models.placing.cell import Cell
from grasp_models.placing.goal import Goal, Placement
from grasp_models.planning.actions import NoPlan
from grasp_models.planning.forecast import Ensemble, Forecaster, Grip
from grasp_models.planning.limits import Scene, holding_risks, limits_of
from grasp_models.planning.planner import PARTICLES, Planner, Route
from grasp_models.planning.refusal import why_out_of_reach
from grasp_models.planning.verdict import table_note, weigh
from grasp_models.results import Estimate, Plan, Verdict
from grasp_models.settings import Settings

_LISTED = 10  # actions of a plan


class Progress(NamedTuple):
    """How far an episode has come."""

    grasp: Grasp | None  # the last one, in the belief's frame
    held: bool
    actions: int  # grasps and touches so far
    lifted: bool  # for a touch
    carried: Array  # [7] from the belief's frame to the fixed one, for planning


@dataclass(frozen=True, eq=False)
class Decision:
    belief: Belief
    estimate: Estimate  # of that belief, in the fixed frame
    progress: Progress
    cell: Cell
    scene: Scene
    settings: Settings

    def verdict(self, stamp: float) -> Verdict:
        """On the last grasp, while the hand is closed."""
        return replace(self._verdict, stamp=stamp)

    @cached_property
    def place_palm(self) -> Array | None:
        """For a part that may be lifted, and is known to fit the taught place."""
        placement = self._placement(self._goal)
        sure = self._share(placement) >= self.settings.lift_probability
        return (
            placement.palms[0]
            if placement.palms is not None and sure and self._verdict.word == "lift"
            else None
        )

    def plan(self, stamp: float) -> Plan:
        """Empty, with the reason, where no further action can lead to `lift`."""
        routes, reason = self._routes
        if reason := reason or self._unreachable:
            return Plan(stamp, np.empty((0, 7)), np.empty(0), reason)
        touch = self.progress.held and self._verdict.word == "touch"
        best: dict[int, Route] = {}
        for route in routes:
            if route.first and route.first.directions.any() == touch:
                best.setdefault(id(route.first), route)
        if not (listed := list(best.values())[:_LISTED]):
            return Plan(stamp, np.empty((0, 7)), np.empty(0), "the part has been lifted, and is not put back")
        palms, openings, directions, travels = (
            np.array([each.first[at] for each in listed if each.first]) for at in range(4)
        )
        return Plan(
            stamp, palms, np.array([each.score for each in listed]), "", openings, directions, travels
        )

    def chance_to_fit(self) -> float:
        """That the part meets the tolerance after the best sequence, if that goes as planned."""
        return self._routes[0][0].fits if self._routes[0] else 0.0

    @cached_property
    def _verdict(self) -> Verdict:
        assert self.progress.grasp
        settings, tolerance, needed = self.settings, self._aim.tolerance, self.settings.lift_probability
        verdict = weigh(self.belief, self.progress.grasp, settings)
        verdict = replace(verdict, tolerance_probability=self._fits * (verdict.word != "empty"))
        if verdict.word != "regrasp":
            return verdict
        load = load_of(self.estimate.model, settings)
        reasons = [f"{load} with probability {verdict.probability:.2f}"]
        if tolerance:
            reasons[0] += f", and the pose is within {tolerance} with {self._fits:.2f}"
        reasons += [f"the part may lie turned round, with {self.belief.flipped:.2f}"] * (
            self.belief.flipped > 1 - needed
        )
        reasons += [f"lift needs {needed:.2f}", self.estimate.note, self._blocked]
        holds, routes = verdict.probability >= needed, []
        if holds and self._fits >= needed and not self._blocked:
            if not self._unfinished:
                reasons += ["teach the place with this part"] * (
                    (self._aim.cancels and self._share(self._placement(self._goal)) < needed)
                    or (self._aim.cancels and not self._aim.nest)
                )
                return replace(verdict, word="lift", reason="; ".join(filter(None, reasons)))
            reasons = ["one more action at least halves the error", *reasons]
        elif cause := load.unreachable or self._unreachable:
            return replace(verdict, word="unknown", reason=cause)
        if holds and settings.touch:
            routes = self._routes[0]
        touch = routes and routes[0].first and routes[0].first.directions.any()
        return replace(verdict, word="touch" if touch else "regrasp", reason="; ".join(filter(None, reasons)))

    @cached_property
    def _fits(self) -> float:
        """The chance that the held part meets the tolerance."""
        return self._share(self._placement(self._aim))

    @cached_property
    def _blocked(self) -> str:
        """Why the hand cannot take the part to the taught place as it holds it, or ''."""
        palms, grasp, limits = self._placement(self._aim).palms, self.progress.grasp, self._planner.limits
        for limit in limits if palms is not None and grasp else ():
            assert palms is not None and grasp
            if (
                holding_risks([limit], self.estimate.model, palms, grasp.angles.mean(keepdims=True))[0]
                > self.settings.collision_limit
            ):
                return f"no way of placing the part from this grasp {limit.reason}"
        return ""

    @cached_property
    def _unfinished(self) -> bool:
        """Without a tolerance: whether the model's sequence has a next action, which halves the error."""
        if self._aim.tolerance or self.settings.plan_goal != "hold" or self._sequence_left < 1:
            return False
        routes = self._routes[0]
        return (
            bool(routes)
            and routes[0].log_error < routes[0].origin - 1
            and routes[0].placed >= self.settings.lift_probability
        )

    @property
    def _sequence_left(self) -> int:
        face = self._planner.forecaster.motion.face
        return min(len(face.sequence) if face else 0, self.settings.max_grasps) - self.progress.actions

    @cached_property
    def _routes(self) -> tuple[list[Route], str]:
        """The sequences, the best first; or why there are none."""
        model, settings = self.estimate.model, self.settings
        reason = self.belief.hypotheses[0].stance.fault or lacks_table(model, settings)
        reason = reason or (table_note(self.belief) if self.belief.off_table > 0.5 else "")
        if settings.plan_goal == "hold":
            reason = reason or load_of(model, settings).unreachable
        try:
            return [] if reason else self._search(self._planner), reason
        except NoPlan as cause:
            return [], str(cause)

    def _search(self, planner: Planner) -> list[Route]:
        left = self.settings.max_grasps - self.progress.actions
        aiming = self._aim.tolerance and not (
            self.progress.held and self._fits >= self.settings.lift_probability
        )
        return planner.search(self._ensemble, left, max(left if aiming else self._sequence_left, 1))

    @cached_property
    def _unreachable(self) -> str:
        """Why the tolerance will more likely not be met, or ''."""
        tolerance, (routes, reason) = self._aim.tolerance, self._routes
        if not tolerance or (self.progress.grasp and self._fits >= self.settings.lift_probability):
            return ""
        spent = self.progress.actions >= self.settings.max_grasps
        if not spent and (reason or max(route.fits for route in routes) >= 1 / 2):
            return reason if self.progress.lifted else ""
        if spent:
            return why_out_of_reach(
                self._planner, self._ensemble, self._placement(self._aim).misses[0], lambda _: []
            )
        return why_out_of_reach(
            self._planner, self._ensemble, min(routes, key=lambda each: each.log_error).misses, self._search
        )

    @cached_property
    def _goal(self) -> Goal:
        plane, turn = self.settings.plane, geometry.to_matrix(self.estimate.pose[3:])
        up = np.zeros(3) if plane is None else plane[:3] @ turn
        return self.cell.goal(self.belief.likeliest()[0].object, self.belief.errors, self.settings, up)

    @cached_property
    def _aim(self) -> Goal:
        """The goal, or while more parts are to be taught, the goal as it will be then."""
        taught = self.cell.taught(self.belief.likeliest()[0].object)
        return (
            self.cell.while_teaching(self._goal, self.settings)
            if 0 < taught < self.settings.teach_parts
            else self._goal
        )

    def _placement(self, goal: Goal) -> Placement:
        if id(goal) not in self._placements:
            (poses, errors), body = self._particles, self.belief.likeliest()[0].body
            assert self.progress.grasp
            about = (
                geometry.compose(geometry.invert(self.estimate.palm), self.estimate.pose)
                if self.estimate.palm is not None
                else None
            )
            palm = self.progress.grasp.palm
            poses = body.reported(poses)
            about = poses[0] if about is None else geometry.compose(palm, about)
            self._placements[id(goal)] = goal.placement(
                poses[None], errors[None], np.ones((1, len(poses))), about[None], palm[None]
            )
        return self._placements[id(goal)]

    def _share(self, placement: Placement) -> float:
        tolerance, upright = self._goal.tolerance, 1 - self.belief.flipped
        if not tolerance:
            return upright
        return min(max(self.estimate.objects) * float(tolerance.fits(placement.misses).mean()), upright)

    @cached_property
    def _placements(self) -> dict[int, Placement]:
        return {}

    @cached_property
    def _particles(self) -> tuple[Array, Array]:
        return self.belief.sample(len(self.estimate.particles), self._random(), held=True)

    @cached_property
    def _planner(self) -> Planner:
        best, model, settings = self.belief.likeliest()[0], self.estimate.model, self.settings
        forecaster = Forecaster(
            best.body, best.motion.foreseen(), load_of(model, settings), settings, settings.seed
        )
        return Planner(forecaster, self._aim, limits_of(model, self.scene, settings), self.scene.offered)

    @cached_property
    def _ensemble(self) -> Ensemble:
        grasp, held, _, lifted, carried = self.progress
        resting, errors = self.belief.sample(PARTICLES, self._random(), held=False)
        grip = None
        if grasp:
            poses = geometry.compose(carried, self.belief.sample(PARTICLES, self._random(), held=True)[0])
            holds = weigh(self.belief, grasp, self.settings).probability if held else 0.0
            grip = Grip(
                geometry.compose(carried, grasp.palm),
                poses,
                np.full(PARTICLES, holds),
                float(grasp.angles.mean()),
                lifted,
            )
        return Ensemble(geometry.compose(carried, resting), errors, np.ones(PARTICLES), grip)

    def _random(self) -> np.random.Generator:
        """The same numbers at every call, so that samples are of the same particles."""
        return np.random.default_rng([self.settings.seed, self.progress.actions])
