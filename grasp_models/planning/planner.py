"""The next action, as the first of the best short sequence of grasps and touches: a beam search.

A sequence's score is its chance to place the part, less `action_cost` for each action and `collision_cost`
for each collision that is expected of it. It ends early at a `lift`, and one that goes astray is begun again
while actions are left. Between sequences that all fit or all miss, halving the error is worth an action.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from grasp_models.geometry import Array
from grasp_models.placing.goal import Goal
from grasp_models.placing.tolerance import is_turned
from grasp_models.planning.actions import Actions, NoPlan
from grasp_models.planning.forecast import Ensemble, Forecast, Forecaster, centre_of
from grasp_models.planning.limits import Limit, Obstacles, holding_risks
from grasp_models.planning.squeezes import allowed, candidate_palms, with_openings
from grasp_models.planning.touches import candidate_touches

NOT_PUT_BACK = "the part has been lifted, and is not put back"
PARTICLES = 256
# These trade time for Monte Carlo error. Many grasps are forecast on a few particles, and ever fewer on more.
_ROUNDS = ((64, 32), (16, 80), (6, PARTICLES))
_BEAM = 18  # sequences of each length, after which no further one is extended


@dataclass(frozen=True, eq=False)
class Route:
    """A sequence of actions, as forecast."""

    after: Callable[[], Ensemble] = field(repr=False)
    origin: float  # the `log_error` before its first action
    log_error: float  # the mean base 2 logarithm of `Tolerance.used`, over its `misses`
    first: Actions | None = None  # its first action, without the leading axis
    length: int = 0
    lifted: bool = False  # it has a touch
    misses: Array = field(default_factory=lambda: np.empty((0, 6)))  # [N, 6] if it goes as planned
    fits: float = 0.0  # the share of those within the tolerance
    placed: float = 0.0  # and that also hold, if the hand can reach the place
    typical: float = 1.0  # the chance that it goes as planned
    going_on: float = 1.0  # and that it has not earned `lift` by then
    ended: float = 0.0  # the chance that it has, and has placed the part
    ended_error: float = 0.0  # the `log_error` at such an end, times its chance
    actions: float = 0.0  # expected, as are the next
    collisions: float = 0.0
    score: float = 0.0
    own_error: float = 0.0  # the `log_error` if it had been taught: a later action may end as lessons did
    promise: float = 0.0  # for going on: its costs and `own_error` alone

    @property
    def is_touch(self) -> bool:
        return bool(self.first and self.first.directions.any())


@dataclass(frozen=True, eq=False)
class Planner:
    forecaster: Forecaster
    goal: Goal
    limits: Sequence[Limit]
    offered: Array | None  # the user's palms, which then are the only grasps
    checks: bool = False  # `lift` waits until it is known which way round the part lies

    def search(self, start: Ensemble, left: int, depth: int) -> list[Route]:
        """Sequences of up to `depth` of the actions that are `left`, the best first. Raises `NoPlan`."""
        cost, origin = self.forecaster.settings.action_cost, self._log_error(start)
        beam, routes = [Route(lambda: start, origin, origin)], list[Route]()
        for _ in range(depth):
            found, causes = list[Route](), list[str]()
            for lifted in (False, True):  # a part that has been lifted soon fits, and then has few ways on
                limit = len(found) + _BEAM // (1 + lifted)
                for route in beam:
                    if route.lifted == lifted and len(found) < limit:
                        found += self._extended(route, left, causes)
            if not (found or routes):
                raise NoPlan(causes[0] if causes else NOT_PUT_BACK)
            # One more action has led nowhere if it neither scores better nor sharpens the pose.
            stuck = routes and all(each.score <= routes[0].score for each in found)
            stuck = stuck and all(
                each.own_error > min(old.own_error for old in routes) - 1 / 8 for each in found
            )
            routes = sorted(routes + found, key=lambda each: -each.score)
            # A sequence goes on only if a sure end to it would beat the best.
            hopes = [
                (each, each.score + each.going_on * (1 - each.placed * each.typical - cost)) for each in found
            ]
            beam = [each for each, hope in hopes if hope > routes[0].score or not self.goal.tolerance]
            beam = [beam[index] for index in _ranked(beam)]
            if stuck or not beam or routes[0].going_on < 1 / 4:
                break
        return routes

    def _log_error(self, now: Ensemble) -> float:
        poses, palm = (now.grip.poses, now.grip.palm) if now.grip else (now.resting, now.centre)
        poses = self.forecaster.body.reported(poses)[None]
        about = centre_of(poses[0], now.weights)
        goal = self.goal if now.grip else Goal(self.goal.tolerance, self.goal.twins, self.goal.noise)
        misses = goal.placement(poses, now.errors[None], now.weights[None], about[None], palm[None]).misses
        return float(np.log2(goal.tolerance.used(misses) + 1e-12).mean())

    def _extended(self, route: Route, left: int, causes: list[str]) -> list[Route]:
        """The sequences of one more action. Why a kind of action gives none is added to `causes`."""
        now, found = route.after(), list[Route]()
        kinds = [] if now.grip and now.grip.lifted else [self._squeezes]
        for kind in kinds + [self._touches] * bool(now.grip and self.forecaster.settings.touch):
            try:
                found += kind(route, now, left)
            except NoPlan as cause:
                causes.append(str(cause))
        return found

    def _squeezes(self, route: Route, now: Ensemble, left: int) -> list[Route]:
        forecaster, settings, palms = self.forecaster, self.forecaster.settings, self.offered
        if palms is None:
            crowded = any(isinstance(limit, Obstacles) for limit in self.limits)
            palms = candidate_palms(forecaster, now, every_twin=crowded)
        if len(palms) > _ROUNDS[0][0]:
            palms = palms[np.argsort(forecaster.shortfalls(now, palms), kind="stable")]
        palms, risks = allowed(
            palms, now.grip and now.grip.palm, self.limits, settings.collision_limit, _ROUNDS[0][0]
        )
        for (_, particles), (kept, _) in zip(_ROUNDS, [*_ROUNDS[1:], (0, 0)], strict=True):
            if len(palms) > kept:
                forecast = forecaster.squeeze(now.first(particles), palms)
                actions = with_openings(forecast, risks, forecaster.body.model, settings)
                found = self._scored(route, forecast, actions, left)
                order = _ranked(found)[:kept]
                palms, risks = palms[order], risks[order]
        if not (usable := actions.risks <= settings.collision_limit).any():
            raise NoPlan(f"no candidate {self.limits[-1].reason}")
        if not (usable := usable & (actions.collisions + forecast.outside < 1 / 2)).any():
            raise NoPlan("every candidate is likely to collide or to leave the trained regions")
        usable &= forecast.outside <= forecast.outside[usable].min() + 2 * settings.collision_limit
        return [each for each, kept in zip(found, usable, strict=True) if kept]

    def _touches(self, route: Route, now: Ensemble, left: int) -> list[Route]:
        assert now.grip
        if np.average(now.grip.holds, weights=now.weights) < self.forecaster.settings.lift_probability:
            raise NoPlan("the grasp is not sure enough to lift the part for a touch")
        actions, planes = candidate_touches(self.forecaster, now, self.limits)
        found = self._scored(route, self.forecaster.touch(now, actions.palms, planes), actions, left)
        return sorted(found, key=lambda each: -each.score)[: _ROUNDS[-1][0] // 2]

    def _scored(self, route: Route, forecast: Forecast, actions: Actions, left: int) -> list[Route]:
        body, settings, tolerance = self.forecaster.body, self.forecaster.settings, self.goal.tolerance
        poses, about = body.reported(forecast.poses), body.reported(forecast.about)
        misses, places = self.goal.placement(poses, forecast.errors, forecast.weights, about, forecast.palms)
        shares, used = forecast.weights / forecast.weights.sum(axis=1, keepdims=True), tolerance.used(misses)
        within = shares * tolerance.fits(misses)
        log_errors, placed = (
            (shares * np.log2(used + 1e-12)).sum(axis=1),
            (within * forecast.holds).sum(axis=1),
        )
        if self.checks:  # as `Belief.flip_doubt` counts them
            placed = np.minimum(
                placed, 1 - (shares * is_turned(misses)).sum(axis=1) / settings.flip_probability
            ).clip(0)
        if places is not None:
            placed *= (
                holding_risks(self.limits, body.model, places, forecast.angles) <= settings.collision_limit
            )
        length, typical = route.length + 1, route.typical * forecast.typical
        count, collisions = (
            route.actions + route.going_on,
            route.going_on * (actions.collisions + actions.risks),
        )
        errors = route.going_on * log_errors + route.ended_error
        if settings.plan_goal == "learn":
            removed = 1 - 4.0 ** np.minimum(log_errors - route.origin, 1 / 2)  # of the variance; at least -1
            scores = typical * removed - forecast.outside - settings.action_cost * route.length
        else:
            chance = (route.ended + route.going_on * placed) * (1 - (1 - typical) ** max(left / length, 1))
            scores = chance - settings.action_cost * (count / typical + errors - route.origin)
        scores -= settings.collision_cost * (route.collisions + collisions)
        own = log_errors
        if self.goal.nest:
            untaught = replace(self.goal, nest=None).placement(
                poses, forecast.errors, forecast.weights, about, forecast.palms
            )
            own = (shares * np.log2(tolerance.used(untaught.misses) + 1e-12)).sum(axis=1)
        promises = -settings.action_cost * (count / typical + own) - settings.collision_cost * (
            route.collisions + collisions
        )
        # The verdict is reached on other particles, and so scatters about this forecast.
        needed = settings.lift_probability
        spread = np.sqrt(needed * (1 - needed) / misses.shape[1])
        lifts = (
            route.going_on * (bool(tolerance) or self.checks) * (1 + np.tanh((placed - needed) / spread)) / 2
        )
        return [
            Route(
                after=partial(self.forecaster.after, forecast, at),
                origin=route.origin,
                log_error=log_errors[at],
                first=route.first or Actions(*(each[at] for each in actions)),
                length=length,
                lifted=forecast.state is None,
                misses=misses[at, shares[at] > 0],
                fits=within[at].sum(),
                placed=placed[at],
                typical=typical[at],
                going_on=route.going_on - lifts[at],
                ended=route.ended + lifts[at] * placed[at],
                ended_error=route.ended_error + lifts[at] * log_errors[at],
                actions=count,
                collisions=route.collisions + collisions[at],
                score=scores[at],
                own_error=own[at],
                promise=promises[at],
            )
            for at in range(len(scores))
        ]


def _ranked(routes: Sequence[Route]) -> list[int]:
    """Their indices: in turn the best by score and the best by promise."""
    by_score, by_promise = np.argsort(
        [[-each.score for each in routes], [-each.promise for each in routes]], kind="stable"
    )
    return list(dict.fromkeys(np.column_stack([by_score, by_promise]).ravel().tolist()))
