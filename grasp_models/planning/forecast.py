"""What actions would do, by running the filter's own motion and sensor models on a few hundred particles.

The readings are not known yet, so the belief after them is forecast as an ensemble Kalman filter would: each
particle keeps only the part of its deviation that its own readings do not explain. Actions can then follow
one another. Particles whose readings stand out, as after a jam, are counted and dropped.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.filter.body import COLLISION, INSIDE, Body, fingers
from grasp_models.filter.errors import BIAS, MOUNT
from grasp_models.filter.evidence.touch import touch_gaps, touch_std
from grasp_models.filter.history import State
from grasp_models.filter.motion.holding import Load
from grasp_models.filter.motion.model import MotionModel
from grasp_models.filter.palm import Palm
from grasp_models.filter.sensors.fingers import draw_readings, predict_readings, reading_variance
from grasp_models.filter.sensors.size import typical_size_slopes
from grasp_models.geometry import Array
from grasp_models.robust import fit_lines, median, middle
from grasp_models.settings import Settings, per_axis

_ANCHORS = 16
_ASTRAY = 4.5  # median deviations, or three standard ones, from which a reading stands out


class Grip(NamedTuple):
    """The part in the closed hand."""

    palm: Array  # [7]
    poses: Array  # [N, 7]
    holds: Array  # [N] the chance that each stays in the lifted hand
    angle: float  # the mean closing angle
    lifted: bool = False  # it has left the table, and is not put back


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Particles of the body in the fixed frame, in random order."""

    resting: Array  # [N, 7] once the hand is open
    errors: Array  # [E, N]
    weights: Array  # [N] 1, or 0 for a dropped particle
    grip: Grip | None = None
    actions: int = 0  # so far
    forecast: bool = False  # some of them are only planned

    @cached_property
    def centre(self) -> Array:
        """[7] of the bulk of the resting poses."""
        return centre_of(self.resting, self.weights)

    def first(self, count: int) -> "Ensemble":
        """Fewer particles, for a first look."""
        grip = self.grip and self.grip._replace(poses=self.grip.poses[:count], holds=self.grip.holds[:count])
        return replace(
            self,
            resting=self.resting[:count],
            errors=self.errors[:, :count],
            weights=self.weights[:count],
            grip=grip,
        )


@dataclass(frozen=True, eq=False)
class Forecast:
    """Of M actions on one ensemble. Its particles are those after each action's readings."""

    before: Ensemble
    palms: Array  # [M, 7] that hold the part
    about: Array  # [M, 7] the middle of the held poses
    poses: Array  # [M, N, 7] held
    errors: Array  # [M, E, N]
    weights: Array  # [M, N]
    holds: Array  # [M, N]
    readings: Array  # [M, N, F]
    angles: Array  # [M] of the closed hand
    outside: Array  # [M] the chance of leaving the trained regions
    state: State | None = None  # of a grasp, as are the next two
    arrival: Array | None = None  # [M, N] the angle at which a finger first meets the part; 0: on arrival
    collision: Array | None = None  # [M, N] the chance that even the open hand meets it

    @property
    def typical(self) -> Array:
        """The share [M] of the particles that went as planned."""
        return self.weights.sum(axis=1) / self.before.weights.sum()


@dataclass(frozen=True, eq=False)
class Forecaster:
    body: Body
    motion: MotionModel
    load: Load
    settings: Settings

    def squeeze(self, now: Ensemble, palms: Array) -> Forecast:
        """Of grasps at palms [M, 7]."""
        info, settings, count = self.body.model.info, self.settings, len(now.weights)
        sizes = [6, self.motion.grip_noise, self.motion.release_noise, len(info.hand.joint_names)]
        jitter, grip, release, sensing = np.split(self._normal(now, sum(sizes)), np.cumsum(sizes[:-1]))
        error = now.errors[MOUNT] + per_axis(settings.palm_mm, settings.palm_deg)[:, None] * jitter
        palm = Palm.at(palms).with_error(error)
        gripped = np.broadcast_to(self.motion.grip(now.resting, palm, grip), (len(palms), count, 7))
        state, slopes = (
            State(now.resting, gripped, palm, now.errors, release),
            typical_size_slopes(self.body.model),
        )
        predicted = predict_readings(self.body, palm.to_palm(gripped), now.errors, slopes)
        arriving = (
            predicted
            if self.motion.stays_clear
            else predict_readings(self.body, palm.to_palm(now.resting), now.errors, slopes)
        )
        holds = arriving[INSIDE] * self.load.probability(self.body.model, self.motion, state, predicted)
        variance = reading_variance(self.body.model, settings, self.motion)
        readings = draw_readings(predicted, variance, info.hand.closed_angle, sensing.T)
        weights = _typical(readings, now.weights * (arriving[COLLISION] < 0.5), now.weights)
        angle, _, miss = fingers(arriving)
        arrival = np.where(miss < 0.5, angle, info.hand.closed_angle).min(axis=0) * (
            arriving[COLLISION] < 0.5
        )
        angles = median(readings).mean(axis=(1, 2)) - now.errors[BIAS].mean()
        found = _informed(now, palms, gripped, weights, holds, readings, angles)
        outside = 1 - np.average(arriving[INSIDE] * predicted[INSIDE], axis=1, weights=now.weights)
        return replace(found, state=state, arrival=arrival, collision=arriving[COLLISION], outside=outside)

    def shortfalls(self, now: Ensemble, palms: Array) -> Array:
        """How far [M] grasps are from sound if the part is just where it is expected: a cheap first sieve."""
        palm, pose = Palm.at(palms), now.centre[None]
        gripped = self.motion.grip(pose, palm, np.zeros((self.motion.grip_noise, 1)))
        arriving, predicted = self.body.predict(palm.to_palm(pose)), self.body.predict(palm.to_palm(gripped))
        state = State(pose, gripped, palm, now.errors[:, :1], np.zeros((0, 1)))
        safe = (arriving[INSIDE] * (1 - arriving[COLLISION]))[:, 0]
        holds = self.load.probability(self.body.model, self.motion, state, predicted)[:, 0]
        needed = self.settings.lift_probability
        return np.maximum(needed - safe * (holds if self.settings.plan_goal == "hold" else 1), 0)

    def touch(self, now: Ensemble, palms: Array, planes: np.ndarray) -> Forecast:
        """Of touches with the hand turned as at palms [M, 7], each of its index [M] in `Settings.planes`."""
        grip = now.grip
        assert grip
        readings = self.gaps(now, palms, planes) + touch_std(self.settings) * self._normal(now, 1)
        weights, held = (
            _typical(readings[..., None], now.weights + 0 * readings, now.weights),
            np.ones((len(palms), 1)),
        )
        poses = np.broadcast_to(grip.poses, (len(palms), *grip.poses.shape))
        return _informed(
            now,
            held * grip.palm,
            poses,
            weights,
            held * grip.holds,
            readings[..., None],
            held[:, 0] * grip.angle,
        )

    def gaps(self, now: Ensemble, palms: Array, planes: np.ndarray) -> Array:
        """From the held part to those planes, [M, N]."""
        grip = now.grip
        assert grip
        in_palm = geometry.relative(grip.palm, self.body.reported(grip.poses))
        model, known = self.body.model, self.settings.planes
        return np.array(
            [
                touch_gaps(model, geometry.compose(palm, in_palm), now.errors, known, plane)
                for palm, plane in zip(palms, planes, strict=True)
            ]
        )

    def after(self, forecast: Forecast, index: int) -> Ensemble:
        """The ensemble once that one of the actions is done."""
        weights, state, resting = forecast.weights[index], forecast.state, forecast.poses[index]
        grip = Grip(
            forecast.palms[index],
            resting,
            forecast.holds[index],
            float(forecast.angles[index]),
            state is None,
        )
        if state is not None and self.motion.release_noise:
            palm = replace(Palm.at(grip.palm), error=state.palm.error)
            resting = self.motion.release(state.before, state.gripped[index], palm, state.release_noise)
            resting = _unexplained(
                resting[None], resting[None, _anchor(resting)], forecast.readings[[index]], weights[None]
            )[1][0]
        return Ensemble(
            resting, forecast.errors[index], weights, grip, forecast.before.actions + 1, forecast=True
        )

    def _normal(self, now: Ensemble, rows: int) -> Array:
        """[rows, N]. Rival actions meet the same noise, so that few particles tell them apart."""
        return (
            np.random.default_rng([self.settings.seed, now.actions])
            .standard_normal((len(now.weights), rows))
            .T
        )


def centre_of(poses: Array, weights: Array) -> Array:
    """[7] of the bulk of poses [N, 7]."""
    about = poses[_anchor(poses)]
    return geometry.perturb(about, middle(geometry.deviation(poses, about), weights)[0])


def _anchor(poses: Array) -> int:
    """The index of one of poses [N, 7] that is turned as most are, and so is no rare near twin."""
    return int(np.abs(poses[:, 3:] @ poses[:_ANCHORS, 3:].T).sum(axis=0).argmax())


def _typical(readings: Array, weights: Array, otherwise: Array) -> Array:
    """The weights [M, N], with 0 where any of the readings [M, N, F] stands out."""
    gaps = np.abs(readings - median(readings))
    kept = weights * (gaps <= _ASTRAY * median(gaps)).all(axis=2)
    return np.where(kept.sum(axis=1, keepdims=True) > 2 * readings.shape[2], kept, otherwise)


def _unexplained(poses: Array, about: Array, readings: Array, weights: Array) -> tuple[Array, Array]:
    """The middle [M, 7] of poses [M, N, 7], and those with only what the readings leave unknown of them."""
    _, centres, residuals = fit_lines(readings, geometry.deviation(poses, about[:, None]), weights)
    about = geometry.perturb(about, centres[:, 0])
    return about, geometry.perturb(about[:, None], residuals)


def _informed(
    now: Ensemble, palms: Array, poses: Array, weights: Array, holds: Array, readings: Array, angles: Array
) -> Forecast:
    about, poses = _unexplained(poses, poses[:, _anchor(poses[0])], readings, weights)
    shares = (weights / weights.sum(axis=1, keepdims=True))[:, None]
    gaps = readings - shares @ readings
    weighted = gaps.swapaxes(1, 2) * shares
    slopes = np.linalg.solve(
        weighted @ gaps, weighted @ (now.errors - now.errors.mean(axis=1, keepdims=True)).T
    )
    errors = now.errors - (gaps @ slopes).swapaxes(1, 2)
    return Forecast(now, palms, about, poses, errors, weights, holds, readings, angles, np.zeros(len(palms)))
