"""The verdict and the plan that one belief leads to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grasp_models import geometry
from grasp_models.filter.belief import Belief
from grasp_models.filter.hypothesis import Grasp
from grasp_models.geometry import Array
from grasp_models.planning.forecast import Forecaster
from grasp_models.planning.holding import load_of
from grasp_models.planning.limits import why_out_of_reach
from grasp_models.planning.planner import Planner, no_plan
from grasp_models.planning.tolerance import Tolerance
from grasp_models.planning.verdict import Accuracy, judge
from grasp_models.results import Estimate, Plan, Verdict
from grasp_models.settings import Settings

_PARTICLES, _LIMITS, _PLAN = range(3)  # random streams


@dataclass(frozen=True, eq=False)
class Decision:
    belief: Belief
    estimate: Estimate  # of that belief, in the fixed frame
    grasp: Grasp | None  # the last one, in the belief's frame
    carried: Array  # [7] maps the belief's frame to the fixed one
    offered: Array | None  # the user's candidate palms
    settings: Settings
    seed: Sequence[int]

    def verdict(self, stamp: float) -> Verdict:
        assert self.grasp
        return judge(self.belief, self.grasp, self._accuracy, self.settings, stamp, self.estimate.grasp)

    def plan(self, stamp: float) -> Plan:
        """Empty, with the reason, where no further grasp can lead to `lift`."""
        hopeless = self.belief.hypotheses[0].fault or self._accuracy.unreachable
        if self.settings.plan_goal == "hold":
            hopeless = hopeless or load_of(self.estimate.model, self.settings).unreachable
        if hopeless:
            return no_plan(stamp, hopeless)
        return self._planner.plan(stamp, self._last, self.offered, self._random(_PLAN))

    @property
    def _last(self) -> Array | None:
        return geometry.compose(self.carried, self.grasp.palm) if self.grasp else None

    @cached_property
    def _tolerance(self) -> Tolerance:
        return Tolerance.of(self.estimate.model, self.estimate.pose, self.settings)

    @cached_property
    def _planner(self) -> Planner:
        load, rng = load_of(self.estimate.model, self.settings), self._random(_PARTICLES)
        forecaster = Forecaster.of(self.belief, self.carried, load, self.settings, rng)
        return Planner(forecaster, self._tolerance, self.settings)

    @cached_property
    def _accuracy(self) -> Accuracy:
        tolerance, estimate = self._tolerance, self.estimate
        if not tolerance:
            return Accuracy(tolerance)
        within = max(estimate.objects) * tolerance.share_within(
            geometry.deviation(estimate.particles, estimate.pose)
        )
        if within >= self.settings.lift_probability:
            return Accuracy(tolerance, within)
        rng = self._random(_LIMITS)
        return Accuracy(
            tolerance, within, why_out_of_reach(self._planner, estimate.grasp, self._last, self.offered, rng)
        )

    def _random(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([*self.seed, stream])
