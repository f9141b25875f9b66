"""The next grasp: palm poses ranked over the belief.

Many candidates are scored on a few particles, and ever fewer on ever more. Of the scene the planner knows
only the object and the support plane.
"""

from dataclasses import dataclass

import numpy as np

from grasp_models import geometry
from grasp_models.filter.motion.learned import LearnedMotion
from grasp_models.geometry import Array
from grasp_models.planning.forecast import Forecaster, given_errors
from grasp_models.planning.reach import clear_of_support, familiarity, nearby_palms, within_move
from grasp_models.planning.tolerance import Tolerance
from grasp_models.results import Plan
from grasp_models.settings import Settings

_FIRST_ROUND = 4000  # candidates times particles
_LATER_ROUNDS = ((32, 80), (10, 256))  # candidates, and particles for each
_LEARNED_SHARE = 0.5  # of the candidates, as each takes a learned motion over twice the work
_RETRIES = 8  # of the last grasp: enough that nearly always one is aimed at each of two places
_SAFE, _HOPELESS = 0.03, 0.5  # chance of a collision or of leaving the trained regions
_CURIOSITY = 0.15  # a grasp to hold should still teach, in case it does not earn `lift`
# What a grasp must gain over one that `build` tried under physics. Among many others, the best forecast
# is often the learned motion's largest error.
_UNFAMILIAR = 0.15
# The same over the model's first grasp, which was chosen with the second in mind as no greedy score can.
_UNFAMILIAR_FIRST = 1.0
# In successful grasps: a collision stops the robot, where a poor grasp is only repeated.
_COLLISION_COST = 3.0


class NoPlan(Exception):
    """Why there is nowhere to go."""


@dataclass(frozen=True, eq=False)
class Planner:
    forecaster: Forecaster
    tolerance: Tolerance
    settings: Settings

    def plan(self, stamp: float, last: Array | None, offered: Array | None, rng: np.random.Generator) -> Plan:
        """`last` is the last grasp's palm. `offered` [M, 7] are the user's candidates, if any."""
        try:
            return Plan(stamp, *self._rank(self.shortlist(last, offered, rng), last is None))
        except NoPlan as reason:
            return no_plan(stamp, str(reason))

    def shortlist(self, last: Array | None, offered: Array | None, rng: np.random.Generator) -> Array:
        """The palms that may be used, the most promising first. Raises `NoPlan`."""
        part, settings = self.forecaster.part, self.settings
        pose = part.to_mesh(self.forecaster.pose)
        palms = nearby_palms(part.model, pose, last, settings, rng) if offered is None else offered
        if offered is None and last is not None and isinstance(self.forecaster.motion, LearnedMotion):
            # The last grasp again, aimed at places where the part may be: after a jam it is off to one side.
            shifts = self.forecaster.states[:6, :_RETRIES].T * [1, 1, 1, 0, 0, 0]
            palms = np.concatenate([geometry.perturb(last, shifts), palms])
        if last is not None and not len(palms := palms[within_move(palms, last, settings)]):
            raise NoPlan("no candidate is within max_move_mm and max_move_deg of the last grasp")
        if not len(palms := palms[clear_of_support(palms, part.model, settings)]):
            raise NoPlan("no candidate keeps the hand clear of support_plane")
        risk, holds = self.forecaster.at_mean(palms)
        # Grasps that hold come first, in their given order. With a tolerance, every other need not hold.
        shortfall = np.maximum(settings.lift_probability - holds, 0) * (settings.plan_goal == "hold")
        if self.tolerance:
            shortfall[1::2] = 0
        return palms[np.argsort((risk > _SAFE) * (1 + risk) + shortfall, kind="stable")]

    def _rank(self, palms: Array, first: bool) -> tuple[Array, Array]:
        fewest = len(self.forecaster.states) + len(self.forecaster.noise) + 10  # that a regression needs
        share = _LEARNED_SHARE if isinstance(self.forecaster.motion, LearnedMotion) else 1
        for candidates, particles in ((_FIRST_ROUND // fewest, fewest), *_LATER_ROUNDS):
            palms = palms[: round(share * candidates)]
            scores, risk = self._score(palms, particles, first)
            order = np.argsort(np.maximum(risk - _SAFE, 0) * 10 - scores, kind="stable")
            palms, scores, risk = palms[order], scores[order], risk[order]
        usable = risk <= min(max(_SAFE, risk.min()) + _SAFE, _HOPELESS)
        if not usable.any():
            raise NoPlan("every candidate is likely to collide or to leave the trained regions")
        order = np.argsort(-scores[usable], kind="stable")
        return palms[usable][order], scores[usable][order]

    def _score(self, palms: Array, particles: int, first: bool) -> tuple[Array, Array]:
        forecaster, tolerance = self.forecaster, self.tolerance
        forecast = forecaster.forecast(palms, particles)
        after = forecast.after(forecaster.covariance)
        left = self._lack(after) / self._lack(forecaster.covariance)
        # The share of the variance removed; a grasp that adds to it scores down to -1.
        score = forecast.typical * np.where(left < 1, 1 - left, 1 / left - 1) - forecast.risk
        if isinstance(forecaster.motion, LearnedMotion):
            pose = forecaster.part.to_mesh(forecaster.pose)
            familiar = familiarity(palms, forecaster.part.model, pose, self.settings)
            cost, familiar = (
                (_UNFAMILIAR_FIRST, familiar[0]) if first else (_UNFAMILIAR, familiar.max(axis=0))
            )
            score -= cost * (familiar.max() - familiar)
        if self.settings.plan_goal == "hold":
            lifts = forecast.holds
            if tolerance:  # a smooth step, since the forecast is of a typical outcome
                lifts = (
                    lifts
                    * np.minimum(
                        tolerance.probability(forecaster.of_origin(after)) / self.settings.lift_probability, 1
                    )
                    ** 8
                )
            score = (1 - _CURIOSITY) * lifts + _CURIOSITY * score
        return score - _COLLISION_COST * forecast.collision, forecast.risk

    def _lack(self, covariance: Array) -> Array:
        """What is unknown of the pose, from the state's covariance [..., S, S].

        Without a tolerance to aim at, what would be unknown on a known robot counts as much. Otherwise the
        robot's errors, which grasps hardly reduce, would hide every gain that is smaller than they are.
        """
        lack, of_origin = self.tolerance.lack, self.forecaster.of_origin
        whole = lack(of_origin(covariance))
        return whole if self.tolerance else np.sqrt(whole * lack(of_origin(given_errors(covariance))))


def no_plan(stamp: float, reason: str) -> Plan:
    return Plan(stamp, np.empty((0, 7)), np.empty(0), reason)
