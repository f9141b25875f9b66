"""The next action, as the first of the best short sequence of grasps and touches: a beam search.

A sequence's score is its chance to place the part, less `action_cost` for each action and `collision_cost` for
each collision that is expected of it. One that goes astray is begun again while actions are left. To tell
sequences apart that all fit or all miss, halving the error is worth one action.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from grasp_models.geometry import Array
from grasp_models.placing.goal import Goal
from grasp_models.planning.actions import Actions, NoPlan
from grasp_models.planning.forecast import Ensemble, Forecast, Forecaster
from grasp_models.planning.limits import Limit, Obstacles, holding_risks
from grasp_models.planning.squeezes import allowed, candidate_palms, with_openings
from grasp_models.planning.touches import candidate_touches

PARTICLES = 256
# Many candidates are forecast on a few particles, and ever fewer on more: candidates, and particles for each.
_ROUNDS = ((1000, 1), (96, 32), (24, 80), (10, PARTICLES))
_BEAM = 40  # candidates of each length that are forecast in full, over all the sequences that go on


@dataclass(frozen=True, eq=False)
class Route:
    """A sequence of actions, as forecast."""

    first: Actions | None  # its first action, without the leading axis
    length: int
    misses: Array  # [N, 6] of the particles that went as planned
    log_error: float  # the mean over them of the base 2 logarithm of `Tolerance.used`
    after: Callable[[], Ensemble] = field(repr=False)
    origin: float  # the `log_error` before its first action
    typical: float = 1.0  # the chance that it goes as planned
    collisions: float = 0.0  # expected
    holds: float = 0.0  # the chance of that if it goes as planned, as are the next two
    fits: float = 0.0
    placed: float = 0.0  # it holds and fits, and the hand can reach the place
    score: float = 0.0


@dataclass(frozen=True, eq=False)
class Planner:
    forecaster: Forecaster
    goal: Goal
    limits: Sequence[Limit]
    offered: Array | None  # the user's palms, which then are the only grasps

    def search(self, start: Ensemble, left: int, depth: int) -> list[Route]:
        """Sequences of up to `depth` of the actions that are `left`, the best first. Raises `NoPlan`."""
        cost = self.forecaster.settings.action_cost
        origin = self.log_error(start)
        beam, routes = [Route(None, 0, np.empty((0, 6)), origin, lambda: start, origin)], list[Route]()
        for length in range(1, depth + 1):
            found, causes = list[Route](), list[str]()
            for route in beam:
                if len(found) < _BEAM:
                    found += self._extended(route, left, causes)
            if not found and not routes:
                raise NoPlan(causes[0])
            gain = min((each.log_error for each in routes), default=np.inf) - min(
                (each.log_error for each in found), default=np.inf
            )
            routes = sorted(routes + found, key=lambda each: -each.score)
            beam = sorted(found, key=lambda each: -each.score)[
                : 1 if self.forecaster.motion.face is None else 4
            ]
            best = routes[0]
            # No longer one can win if the best nearly always places the part, or if one more action led nowhere.
            sure = best.placed * best.typical - self.forecaster.settings.collision_cost * best.collisions
            if (
                not found
                or (self.goal.tolerance and sure >= 1 - cost * (length + 1 - best.length))
                or gain < cost
            ):
                break
        return routes

    def log_error(self, now: Ensemble) -> float:
        """As `Route.log_error`, before any action."""
        poses, palm = (now.grip.poses, now.grip.palm) if now.grip else (now.resting, now.centre)
        poses = self.forecaster.body.reported(poses)[None]
        goal = self.goal if now.grip or not self.goal.nest else self._untaught
        misses = goal.placement(poses, now.errors[None], now.weights[None], poses[:, 0], palm[None]).misses[0]
        return float(np.log2(self.goal.tolerance.used(misses) + 1e-12).mean())

    @cached_property
    def _untaught(self) -> Goal:
        return Goal(self.goal.tolerance, self.goal.twins, self.goal.noise)

    def _extended(self, route: Route, left: int, causes: list[str]) -> list[Route]:
        """The sequences of one more action. Why a kind of action gives none is added to `causes`."""
        now, found = route.after(), list[Route]()
        kinds = [] if now.grip and now.grip.lifted else [self._squeezes]
        for kind in kinds + [self._touches] * bool(now.grip and self.forecaster.settings.touch):
            try:
                found += kind(route, now, left)
            except NoPlan as cause:
                causes.append(str(cause))
        causes.append("the part has been lifted, and is not put back")
        return found

    def _squeezes(self, route: Route, now: Ensemble, left: int) -> list[Route]:
        forecaster, settings = self.forecaster, self.forecaster.settings
        crowded = any(isinstance(limit, Obstacles) for limit in self.limits)
        rng = np.random.default_rng([forecaster.seed, now.actions])
        palms = (
            candidate_palms(forecaster, now, rng, every_twin=crowded)
            if self.offered is None
            else self.offered
        )
        palms, risks = allowed(palms, now.grip and now.grip.palm, self.limits, settings.collision_limit)
        for (candidates, particles), following in zip(_ROUNDS, [*_ROUNDS[1:], (0, 0)], strict=True):
            if len(palms) <= following[0]:
                continue
            if particles == 1:
                order = np.argsort(forecaster.shortfalls(now, palms), kind="stable")
            else:
                forecast = forecaster.squeeze(now.first(particles), palms[:candidates])
                actions = with_openings(forecast, risks[:candidates], forecaster.body.model, settings)
                found = list(self._scored(route, forecast, actions, left))
                order = np.argsort([-each.score for each in found], kind="stable")
            palms, risks = palms[order[: following[0]]], risks[order[: following[0]]]
        if not (usable := actions.risks <= settings.collision_limit).any():
            raise NoPlan(f"no candidate {self.limits[-1].reason}")
        assert forecast.outside is not None
        if not (usable := usable & (actions.collisions + forecast.outside < 1 / 2)).any():
            raise NoPlan("every candidate is likely to collide or to leave the trained regions")
        return [each for each, kept in zip(found, usable, strict=True) if kept]

    def _touches(self, route: Route, now: Ensemble, left: int) -> list[Route]:
        assert now.grip
        if np.average(now.grip.holds, weights=now.weights) < self.forecaster.settings.lift_probability:
            raise NoPlan("the grasp is not sure enough to lift the part for a touch")
        actions, planes = candidate_touches(self.forecaster, now, self.limits)
        return list(self._scored(route, self.forecaster.touch(now, actions.palms, planes), actions, left))

    def _scored(self, route: Route, forecast: Forecast, actions: Actions, left: int) -> Iterator[Route]:
        body, settings, tolerance = self.forecaster.body, self.forecaster.settings, self.goal.tolerance
        poses, about = body.reported(forecast.poses), body.reported(forecast.about)
        misses, places = self.goal.placement(poses, forecast.errors, forecast.weights, about, forecast.palms)
        shares, fits = forecast.weights / forecast.weights.sum(axis=1, keepdims=True), tolerance.fits(misses)
        log_errors = (shares * np.log2(tolerance.used(misses) + 1e-12)).sum(axis=1)
        placed = (shares * forecast.holds * fits).sum(axis=1)
        if places is not None:
            placed *= (
                holding_risks(self.limits, body.model, places, forecast.angles) <= settings.collision_limit
            )
        length, typical = route.length + 1, route.typical * forecast.typical
        collisions = route.collisions + actions.collisions + actions.risks
        if settings.plan_goal == "learn":
            scores = (
                typical * (1 - 4.0 ** np.minimum(log_errors - route.origin, 0.5))
                - settings.action_cost * route.length
            )
        else:
            chance = placed * (1 - (1 - typical) ** max(left // length, 1))
            scores = chance - settings.action_cost * (length / typical + log_errors - route.origin)
        scores -= settings.collision_cost * collisions
        for at, score in enumerate(scores.tolist()):
            yield Route(
                route.first or Actions(*(each[at] for each in actions)),
                length,
                misses[at, shares[at] > 0],
                float(log_errors[at]),
                partial(self.forecaster.after, forecast, at),
                route.origin,
                float(typical[at]),
                float(collisions[at]),
                float(shares[at] @ forecast.holds[at]),
                float(shares[at] @ fits[at]),
                float(placed[at]),
                score,
            )
