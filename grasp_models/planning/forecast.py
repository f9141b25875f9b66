"""What grasps would do, over the belief: their risk, their hold, and how well the pose would then be known.

For each palm, the gripped pose and the readings are regressed on the state, which is the pose and the
constant errors. The regression's misfit and the model's own error count as noise, so that a plan is not drawn
to poses where the model is poor. A Kalman update of that linear model gives the covariance after the grasp.

A loose part sometimes goes another way altogether, as when a finger lands on top of it. The readings then say
so. Such outcomes are counted and left out of the regression, whose variance they would otherwise swamp.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.filter.belief import Belief
from grasp_models.filter.errors import BIAS, MOUNT, SIZE, ConstantErrors
from grasp_models.filter.history import State
from grasp_models.filter.motion.learned import LearnedMotion
from grasp_models.filter.motion.model import MotionModel
from grasp_models.filter.palm import Palm
from grasp_models.filter.part import COLLISION, INSIDE, Part, fingers
from grasp_models.filter.particles import resample
from grasp_models.filter.prior import lever
from grasp_models.filter.sensors.fingers import reading_variance
from grasp_models.filter.sensors.size import typical_size_slopes
from grasp_models.geometry import Array
from grasp_models.planning.holding import Load
from grasp_models.settings import Settings, per_axis

_PARTICLES = 512
_UNHELD = 0.1  # the weight of an outcome that does not hold, beside 1 for one that does
# How far an unusual reading is from the median: in median deviations, and at least in shares of the travel.
_ASTRAY = 6.0, 0.05


class Forecast(NamedTuple):
    """Of M grasps. The state has S numbers, and [next state, readings] = `lines` @ state + noise."""

    collision: Array  # [M] probabilities, as are the next three
    risk: Array  # of a collision, or of leaving the trained regions
    holds: Array
    typical: Array  # that the grasp goes as the lines say
    lines: Array  # [M, S + F, S]
    noise: Array  # [M, S + F, S + F]

    def after(self, covariance: Array) -> Array:
        """The state's covariance [M, S, S] after each grasp, from that [S, S] before it."""
        size = len(covariance)
        joint = self.lines @ covariance @ self.lines.swapaxes(1, 2) + self.noise
        cross = joint[:, size:, :size]
        return joint[:, :size, :size] - cross.swapaxes(1, 2) @ np.linalg.solve(joint[:, size:, size:], cross)


def given_errors(covariance: Array) -> Array:
    """The state's covariance [..., S, S] if the constant errors were known."""
    known, cross = np.zeros_like(covariance), covariance[..., 6:, :6]
    explained = cross.swapaxes(-1, -2) @ np.linalg.solve(covariance[..., 6:, 6:], cross)
    known[..., :6, :6] = covariance[..., :6, :6] - explained
    return known


def _typical(readings: Array, holds: Array, travel: float) -> Array:
    """[M, 1, N]: 1 for each particle whose readings [M, F, N] are all among the usual ones of that grasp.

    Outcomes that hold, by `holds` [M, N], set what is usual if there are any: they are what a grasp is for.
    """
    weights = np.broadcast_to(holds[:, None] + _UNHELD, readings.shape)

    def median(values: Array) -> Array:
        order = values.argsort(axis=2)
        total = np.take_along_axis(weights, order, 2).cumsum(axis=2)
        middle = (total >= total[..., -1:] / 2).argmax(axis=2, keepdims=True)
        return np.take_along_axis(values, np.take_along_axis(order, middle, 2), 2)

    gaps = np.abs(readings - median(readings))
    excess = (gaps / np.maximum(_ASTRAY[0] * median(gaps), _ASTRAY[1] * travel)).max(axis=1, keepdims=True)
    return (excess <= np.maximum(excess.min(axis=2, keepdims=True), 1)).astype(float)


@dataclass(frozen=True, eq=False)
class Forecaster:
    """The belief about the part at rest, in the fixed frame. Its particles are in random order."""

    part: Part
    motion: MotionModel
    errors: ConstantErrors
    load: Load
    settings: Settings
    pose: Array  # [7] of the filter's frame
    states: Array  # [6 + U, N] deviations from it, and the constant errors' u
    noise: Array  # [G, N] of the motion

    @classmethod
    def of(
        cls, belief: Belief, carried: Array, load: Load, settings: Settings, rng: np.random.Generator
    ) -> "Forecaster":
        """`carried` [7] maps the belief's frame to the fixed one."""
        best, *_ = rivals = belief.likeliest()
        rivals = [each for each in rivals if np.array_equal(each.part.twin, best.part.twin)]
        weights = [np.full(len(h.filter.poses), np.exp(h.log_weight) / len(h.filter.poses)) for h in rivals]
        chosen = rng.permutation(resample(np.concatenate(weights), _PARTICLES, rng))
        poses = geometry.compose(carried, np.concatenate([each.filter.poses for each in rivals])[chosen])
        u = np.concatenate([each.filter.u for each in rivals], axis=1)[:, chosen]
        pose, motion = geometry.compose(carried, best.filter.checkpoints[-1].pose), best.motion.foreseen()
        states = np.concatenate([geometry.deviation(poses, pose).T, u])
        noise = rng.standard_normal((motion.grip_noise, _PARTICLES))
        return cls(best.part, motion, belief.errors, load, settings, pose, states, noise)

    @cached_property
    def covariance(self) -> Array:
        """Of the state, [S, S]."""
        return np.cov(self.states)

    def narrowed(self, rng: np.random.Generator) -> "Forecaster":
        """The same as if the pose were known to about a millimetre, where the lines fit as they then will."""
        scale = np.r_[per_axis(1, 1), np.ones(self.errors.size)]
        return replace(self, states=scale[:, None] * rng.standard_normal(self.states.shape))

    def of_origin(self, covariance: Array) -> Array:
        """The covariance [..., 6, 6] of the mesh's frame, from the state's [..., S, S]."""
        carry = lever(self.part.reported(self.pose)[:3] - self.pose[:3])
        return carry @ covariance[..., :6, :6] @ carry.T

    def at_mean(self, palms: Array) -> tuple[Array, Array]:
        """The risk and the hold [M] of palms [M, 7], if the part is where it is expected."""
        states = self.states.mean(axis=1, keepdims=True)
        states[:6] = 0
        _, risk, holds, *_ = self._close(palms, states, np.zeros((len(self.noise), 1)))
        return risk, holds[:, 0]

    def forecast(self, palms: Array, count: int) -> Forecast:
        """Of palms [M, 7], on `count` particles: well over S."""
        states, info, size = self.states[:, :count], self.part.model.info, len(self.states)
        collision, risk, holds, state, predicted = self._close(palms, states, self.noise[:, :count])
        angle, std, miss = fingers(predicted).swapaxes(1, 2)
        angle = (
            angle + state.errors[BIAS] + typical_size_slopes(self.part.model)[:, None] * state.errors[SIZE]
        )
        outcomes = np.empty((len(palms), 6 + angle.shape[1], count))
        outcomes[:, :6] = geometry.deviation(state.gripped, self.pose).swapaxes(-1, -2)
        outcomes[:, 6:] = (1 - miss) * angle + miss * info.hand.closed_angle
        design = np.concatenate([states, np.ones((1, count))])
        if isinstance(self.motion, LearnedMotion):
            kept = _typical(outcomes[:, 6:], holds, info.hand.closed_angle)
            weighted = design * kept
            gram = weighted @ design.T + 1e-12 * np.eye(len(design))
            fitted = np.linalg.solve(gram, weighted @ outcomes.swapaxes(1, 2)).swapaxes(1, 2)
        else:
            kept, fitted = np.ones((len(palms), 1, count)), outcomes @ np.linalg.pinv(design)
        misfit, counts = (outcomes - fitted @ design) * kept, kept.sum(axis=2, keepdims=True)
        rows, total = np.r_[:6, size : size + angle.shape[1]], size + angle.shape[1]
        lines, noise = np.tile(np.eye(total, size), (len(palms), 1, 1)), np.zeros((len(palms), total, total))
        lines[:, rows] = fitted[..., :size]
        noise[:, rows[:, None], rows] = misfit @ misfit.swapaxes(1, 2) / np.maximum(counts - len(design), 1)
        model_variance = (std**2 * kept / counts).sum(axis=2)
        noise[:, rows[6:], rows[6:]] += reading_variance(info, self.settings, self.motion) + model_variance
        return Forecast(collision, risk, holds.mean(axis=1), counts.ravel() / count, lines, noise)

    def _close(self, palms: Array, states: Array, noise: Array) -> tuple[Array, Array, Array, State, Array]:
        before, errors = geometry.perturb(self.pose, states[:6].T), self.errors.at(states[6:])
        palm = Palm.at(palms).with_error(errors[MOUNT])
        state = State(before, self.motion.grip(before, palm, noise), palm, errors, noise[:0])
        predicted = self.part.predict(palm.to_palm(state.gripped))
        arriving = predicted if self.motion.stays_clear else self.part.predict(palm.to_palm(before))
        safe = arriving[INSIDE] * (1 - arriving[COLLISION]) * predicted[INSIDE]
        holds = safe * self.load.probability(self.part.model, self.motion, state, predicted)
        return arriving[COLLISION].mean(axis=1), 1 - safe.mean(axis=1), holds, state, predicted
