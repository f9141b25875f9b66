"""How well the part that is held now would fit its place."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grasp_models import geometry
from grasp_models.filter.belief import Belief
from grasp_models.filter.evidence import GraspReading
from grasp_models.geometry import Array
from grasp_models.placing.goal import Goal, Placement


@dataclass(frozen=True, eq=False)
class Fitness:
    """`grasp` is in the belief's frame, and `in_hand` [7] is the estimate of the mesh in its palm."""

    belief: Belief
    grasp: GraspReading
    in_hand: Array
    goal: Goal
    flip_doubt: float  # see `Belief.flip_doubt`

    @cached_property
    def placement(self) -> Placement:
        best, palm = self.belief.likeliest()[0], self.grasp.palm
        poses, errors = self.belief.sample(len(best.filter.poses), np.random.default_rng(0), held=True)
        about, weights = geometry.compose(palm, self.in_hand), np.ones((1, len(poses)))
        return self.goal.placement(
            best.body.reported(poses)[None], errors[None], weights, about[None], palm[None]
        )

    @cached_property
    def probability(self) -> float:
        """That it is the likeliest object, lies the likelier way round, and meets any tolerance."""
        unturned = 1 - self.flip_doubt
        if not self.goal.tolerance:
            return unturned
        return min(
            float(self.belief.objects.max() * self.goal.tolerance.fits(self.placement.misses).mean()),
            unturned,
        )

    @property
    def palm(self) -> Array | None:
        """[7] that puts it in the taught place, if there is one."""
        return self.placement.palms[0] if self.goal.nest and self.placement.palms is not None else None
