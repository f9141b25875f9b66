"""The next grasp: palm poses ranked over the belief.

Many candidates are scored on a few particles, and ever fewer on ever more. What a grasp would teach comes
from a regression of its angles on the pose, with the model's own error and the regression's misfit as
noise, so that the planner is not drawn to poses where the model is poor. Of the scene it knows only the
object and the support plane.
"""

from dataclasses import dataclass

import numpy as np

from grasp_models.filter.prediction import ANGLE, COLLISION, INSIDE, MISS, STD, Views, predict
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.planning.reach import clear_of_support, nearby_palms, within_move
from grasp_models.planning.verdict import hold_probability, lift_margin
from grasp_models.results import Plan
from grasp_models.settings import Settings

_ROUNDS = ((200, 16), (40, 64), (10, 256))  # candidates, and particles for each
_SAFE, _HOPELESS = 0.03, 0.5  # chance of a collision or of leaving the trained regions
_CURIOSITY = 0.15  # a grasp to hold should still teach, in case it does not earn `lift`


@dataclass(frozen=True, eq=False)
class Planner:
    model: GraspModel
    settings: Settings
    pose: Array  # [7] of the object
    deviations: Array  # [N, 6] from it, as the next grasp will find it; in random order

    def plan(self, stamp: float, last: Array | None, offered: Array | None, rng: np.random.Generator) -> Plan:
        """`last` is the last grasp's palm. `offered` [M, 7] are the user's candidates, if any."""
        palms = nearby_palms(self.model, self.pose, last, self.settings, rng) if offered is None else offered
        if last is not None and not len(palms := palms[within_move(palms, last, self.settings)]):
            return _no_plan(stamp, "no candidate is within max_move_mm and max_move_deg of the last grasp")
        if not len(palms := palms[clear_of_support(palms, self.model.info.hand, self.settings)]):
            return _no_plan(stamp, "no candidate keeps the hand clear of support_plane")
        at_pose = self._predict(palms, np.zeros((1, 6)))[..., 0]
        first = self._holding(at_pose) if self.settings.plan_goal == "hold" else np.zeros(len(palms))
        risk = _risk(at_pose)
        palms = palms[np.argsort((risk > _SAFE) * (1 + risk) - first, kind="stable")]
        for candidates, particles in _ROUNDS:
            palms = palms[:candidates]
            scores, risk = self._score(palms, self.deviations[:particles])
            order = np.argsort(np.maximum(risk - _SAFE, 0) * 10 - scores, kind="stable")
            palms, scores, risk = palms[order], scores[order], risk[order]
        usable = risk <= min(max(_SAFE, risk.min()) + _SAFE, _HOPELESS)
        if not usable.any():
            return _no_plan(stamp, "every candidate is likely to collide or to leave the trained regions")
        order = np.argsort(-scores[usable], kind="stable")
        return Plan(stamp, palms[usable][order], scores[usable][order])

    def _predict(self, palms: Array, deviations: Array) -> Array:
        return predict(self.model, Views(self.pose, palms).poses(deviations.T[None]))

    def _holding(self, predicted: Array) -> Array:
        return hold_probability(self.model, predicted, lift_margin(self.settings))

    def _score(self, palms: Array, deviations: Array) -> tuple[Array, Array]:
        predicted = self._predict(palms, deviations)
        risk = _risk(predicted)
        score = self._learning(predicted, deviations) * (1 - risk.mean(axis=1))
        if self.settings.plan_goal == "hold":
            score = (1 - _CURIOSITY) * (self._holding(predicted) * (1 - risk)).mean(
                axis=1
            ) + _CURIOSITY * score
        return score, risk.mean(axis=1)

    def _learning(self, predicted: Array, deviations: Array) -> Array:
        """The share of variance removed, as a geometric mean over position and angle."""
        covariance = np.cov(self.deviations.T) + 1e-14 * np.eye(6)
        miss = predicted[MISS]
        angles = ((1 - miss) * predicted[ANGLE] + miss * self.model.info.hand.closed_angle).swapaxes(0, 1)
        design = np.column_stack([deviations, np.ones(len(deviations))])
        line = angles @ np.linalg.pinv(design).T  # [M, 3, 7]
        misfit = ((angles - line @ design.T) ** 2).sum(axis=2) / (len(deviations) - 7)
        noise = self.settings.reading_std**2 + (predicted[STD] ** 2).mean(axis=2).T + misfit
        cross = line[..., :6] @ covariance
        innovation = cross @ line[..., :6].swapaxes(1, 2) + noise[..., None] * np.eye(3)
        removed = (cross * np.linalg.solve(innovation, cross)).sum(axis=1)
        left = 1 - removed.reshape(-1, 2, 3).sum(axis=2) / np.diag(covariance).reshape(2, 3).sum(axis=1)
        return 1 - np.sqrt(np.maximum(left.prod(axis=1), 0))


def _risk(predicted: Array) -> Array:
    return 1 - predicted[INSIDE] * (1 - predicted[COLLISION])


def _no_plan(stamp: float, reason: str) -> Plan:
    return Plan(stamp, np.empty((0, 7)), np.empty(0), reason)
