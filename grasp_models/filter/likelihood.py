"""How likely a grasp's three readings are, at a pose of the object.

A finger either misses, and reads the closed angle, or touches, and reads the model's contact angle within
the model's error at that pose and the sensor's noise and rounding. With a small chance one finger, or the
whole grasp, reads anything that training ever saw; so does a pose outside the trained regions. The
open hand did not collide, or there would be no reading.

Real readings fit a model better than that broad spread, so a step between the two would pull the belief
inside and leave it sure of a wrong pose. The step is therefore kept away from the belief: the model is
believed, with a growing error, well past the edge, and not at all for a grasp that is expected outside.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.filter.prediction import (
    ANGLE,
    COLLISION,
    INSIDE,
    MISS,
    STD,
    TRUST,
    Views,
    beyond,
    predict,
)
from grasp_models.geometry import Array
from grasp_models.metadata import ModelInfo
from grasp_models.model import GraspModel

FAULTY_GRASP = 0.01
_FAULTY_FINGER = 0.003
# The model's error as two Gaussians, in units of `contact_std`; 90% of it lies within ±1.645.
_CORE, _TAIL, _TAIL_SHARE = 0.8, 2.5, 0.12
_MISS_STD = 0.008  # rad: the least spread of a real finger's end stop
_ROUGHNESS = 0.75  # of a model's median error: its errors have slopes of their own, which are no evidence
_SKIRT, _SKIRT_STD = 1.0, 0.08  # half widths beyond a region where trust ends; rad of error there
_EXPECTED_OUTSIDE = 0.35  # half widths
# A shoved object ends up jammed where contacts change, which is where a model is at its worst (rad), and
# often against the palm, where the open hand would have collided.
_JAMMED_STD, _JAMMED_COLLISION = 0.02, 0.5
_DOUBT = 0.002  # no probability from a model is taken as nearer to 0 or 1


class Grasp(NamedTuple):
    palm: Array  # [7]
    angles: Array  # [3]
    modelled: bool = True  # whether the model is believed at all

    def expecting(self, model: GraspModel, pose: Array) -> "Grasp":
        """The same, of an object that is expected at `pose`."""
        out = beyond(model, geometry.relative(self.palm, pose)[None])[0]
        return self._replace(modelled=bool(out < _EXPECTED_OUTSIDE))


class Fit(NamedTuple):
    """How one grasp's readings fit the particles."""

    predicted: Array  # [14, N]
    explained: Array  # [N] the chance that the model explains all three
    faulty: float  # the chance that it explains none


def broad_density(info: ModelInfo, angles: Array, variance: float) -> Array:
    """Of each reading [..., 3] among all those of training, per radian."""
    closed, readings = info.hand.closed_angle, info.readings
    density, miss_rate = np.array(readings.contact_density), np.array(readings.miss_rate)
    bins = np.clip((angles / closed * density.shape[1]).astype(int), 0, density.shape[1] - 1)
    miss_rate = np.clip(miss_rate, _DOUBT, 1 - _DOUBT)
    contact = np.maximum(density[np.arange(3), bins], 0.05 / closed)
    return (1 - miss_rate) * contact + miss_rate * _at_stop(angles, closed, variance)


def _at_stop(angles: Array, closed: float, variance: Array | float) -> Array:
    return _normal(np.minimum(angles - closed, 0) ** 2, variance + _MISS_STD**2)


def _normal(squares: Array, variance: Array | float) -> Array:
    precision = 1 / variance
    return np.exp(np.maximum(-0.5 * squares * precision, -30)) * (precision / (2 * np.pi)) ** 0.5


class GraspMeasurements:
    """The sampler's `Measurements` for grasps of one object. States are deviations from `anchor`."""

    def __init__(
        self,
        model: GraspModel,
        anchor: Array,
        grasps: Sequence[Grasp],
        reading_std: float,
        shoved: bool = False,
    ) -> None:
        rough = _ROUGHNESS * model.info.errors.get("finger_median", 0.0)
        self._model, self._variance = model, reading_std**2 + rough**2 + shoved * _JAMMED_STD**2
        self._collides = _JAMMED_COLLISION if shoved else 1.0
        self._views = Views(anchor, np.array([grasp.palm for grasp in grasps]))
        self._modelled = np.array([[grasp.modelled] for grasp in grasps], np.float32)
        angles = np.array([grasp.angles for grasp in grasps])
        self._angles = angles.T[..., None].astype(np.float32)  # [3, K, 1]
        self._broad = broad_density(model.info, angles, self._variance).T[..., None].astype(np.float32)
        self._anything = self._broad.prod(axis=0) * np.float32(
            1 - min(model.info.readings.collision_rate, 0.9)
        )

    @property
    def unexplained(self) -> float:
        """The density of the last grasp's readings if nothing is known of the pose."""
        return float(self._anything[-1, 0])

    def predict(self, states: Array) -> Array:
        poses = self._views.poses(states, -len(states))
        predicted = predict(self._model, poses)
        grasps, particles = np.nonzero(predicted[INSIDE] == 0)
        if len(grasps):
            out = np.minimum(beyond(self._model, poses[grasps, particles]), _SKIRT)
            predicted[TRUST, grasps, particles] = out < _SKIRT
            predicted[STD, grasps, particles] += _SKIRT_STD * out**2
        predicted[TRUST] *= self._modelled[-len(states) :]
        return predicted

    def log_likelihood(self, predicted: Array, blur: float) -> Array:
        touch, miss, stray = self._fingers(predicted, blur)
        return np.log(self._grasp(predicted, touch + miss + stray))

    def residuals(self, predicted: Array, blur: float) -> tuple[Array, Array, Array]:
        touch, miss, stray = self._fingers(predicted, blur)
        fingers = touch + miss + stray
        related = touch / fingers * (self._inside(predicted, fingers) / self._grasp(predicted, fingers))
        count = predicted.shape[1]
        return (
            predicted[ANGLE] - self._angles[:, -count:],
            self._noise(count, blur) + predicted[STD] ** 2,
            related,
        )

    def explain(self, predicted: Array) -> Fit:
        """The last grasp's."""
        predicted = predicted[:, -1:]
        touch, miss, stray = self._fingers(predicted, 0.0)
        whole = self._grasp(predicted, touch + miss + stray)
        explained = self._inside(predicted, touch + miss) / whole
        return Fit(predicted[:, 0], explained[0], float(np.mean(FAULTY_GRASP * self._anything[-1] / whole)))

    def _noise(self, count: int, blur: float) -> Array:
        variance = np.full((count, 1), self._variance, np.float32)
        variance[-1] += blur**2
        return variance

    def _fingers(self, predicted: Array, blur: float) -> tuple[Array, Array, Array]:
        """Each finger's density, [3, k, N], in its three parts."""
        count = predicted.shape[1]
        angles, noise = self._angles[:, -count:], self._noise(count, blur)
        squares, error = (predicted[ANGLE] - angles) ** 2, predicted[STD] ** 2
        touch = (1 - _TAIL_SHARE) * _normal(squares, noise + _CORE**2 * error)
        touch += _TAIL_SHARE * _normal(squares, noise + _TAIL**2 * error)
        missing = predicted[MISS]
        stop = _at_stop(angles, self._model.info.hand.closed_angle, noise)
        return (1 + _DOUBT - missing) * touch, missing * stop, _FAULTY_FINGER * self._broad[:, -count:]

    def _inside(self, predicted: Array, fingers: Array) -> Array:
        free = (1 + 10 * _DOUBT - self._collides * predicted[COLLISION]) * predicted[TRUST]
        return fingers[0] * fingers[1] * fingers[2] * free

    def _grasp(self, predicted: Array, fingers: Array) -> Array:
        anything = self._anything[-predicted.shape[1] :]
        return self._inside(predicted, fingers) + (1 + FAULTY_GRASP - predicted[TRUST]) * anything
