"""How likely a grasp's three readings are, at a pose of the object.

A finger either misses, and reads the closed angle, or touches, and reads the model's contact angle within
the model's error at that pose and the sensor's noise and rounding. With a small chance one finger, or the
whole grasp, reads anything that training ever saw; so does a pose outside the trained regions. The
open hand did not collide, or there would be no reading.

Across the edge of a region the score fades from the model, with a growing error, to that broad spread.
With a step instead, every reading would pull the belief across the edge and leave it sure of a wrong pose.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.estimation.prior import symmetries
from grasp_models.geometry import Array
from grasp_models.metadata import ModelInfo
from grasp_models.model import GraspModel

FAULTY_GRASP = 0.01
_FAULTY_FINGER = 0.003
# The model's error as two Gaussians, in units of `contact_std`; 90% of it lies within ±1.645.
_CORE, _TAIL, _TAIL_SHARE = 0.8, 2.5, 0.12
_MISS_STD = 0.008  # rad: the least spread of a real finger's end stop
_SKIRT, _SKIRT_STD = 0.6, 0.04  # half widths beyond a region where trust ends; rad of error there
_DOUBT = 0.002  # no probability from a model is taken as nearer to 0 or 1

# Rows of a `predicted` array [14, K, N].
_OUTPUTS = (
    *("contact_angles", "contact_std", "miss_probability"),
    *("collision_probability", "in_region", "stability", "stable_probability"),
)
ANGLE, STD, MISS = slice(0, 3), slice(3, 6), slice(6, 9)
COLLISION, INSIDE, STABILITY, STABLE, TRUST = range(9, 14)


class Grasp(NamedTuple):
    palm: Array  # [7]
    angles: Array  # [3]


class Fit(NamedTuple):
    """How one grasp's readings fit the particles."""

    predicted: Array  # [14, N]
    explained: Array  # [N] the chance that the model explains all three
    faulty: float  # the chance that it explains none


def predict_states(model: GraspModel, anchor: Array, palms: Array, states: Array) -> Array:
    """The model's outputs [14, K, N] for palms [K, 7] and deviations from `anchor`, [K or 1, 6, N]."""
    return _predict(model, _in_palms(*_pose_maps(anchor, palms), states))


def _pose_maps(anchor: Array, palms: Array) -> tuple[Array, Array]:
    """The object in each palm is linear in a deviation's shift and quaternion: [K, 7, 7] and [K, 1, 3]."""
    back = geometry.invert(palms)[:, 3:]
    maps = np.zeros((len(palms), 7, 7), np.float32)
    maps[:, :3, :3] = geometry.to_matrix(palms[:, 3:])
    maps[:, 3:, 3:] = geometry.quaternion_product(
        back[:, None], geometry.quaternion_product(np.eye(4), anchor[3:])
    )
    return maps, geometry.rotate(back, anchor[:3] - palms[:, :3])[:, None].astype(np.float32)


def _in_palms(maps: Array, origins: Array, states: Array) -> Array:
    """Poses [K, N, 7]."""
    parts = np.empty((len(states), 7, states.shape[-1]), np.float32)
    parts[:, :6] = states
    angle = np.sqrt(np.einsum("kin,kin->kn", parts[:, 3:6], parts[:, 3:6])) + np.float32(1e-20)
    parts[:, 3:6] *= (np.sin(angle / 2) / angle)[:, None]
    parts[:, 6] = np.cos(angle / 2)
    poses = parts.swapaxes(1, 2) @ maps
    poses[..., :3] += origins
    return poses


def _predict(model: GraspModel, poses: Array) -> Array:
    predicted = np.empty((14, poses.shape[0] * poses.shape[1]), np.float32)
    np.concatenate([output.T for output in model.run(poses, _OUTPUTS, check=False)], out=predicted[:TRUST])
    predicted[TRUST] = predicted[INSIDE]
    if not np.isfinite(predicted).all():  # a foreign model, far from its training: count that as outside
        predicted[:, ~np.isfinite(predicted).all(axis=0)] = 0
    return predicted.reshape(14, *poses.shape[:2])


def _beyond(model: GraspModel, poses: Array) -> Array:
    """How far poses [N, 7] are outside the nearest region, in its half widths."""
    twins = (
        geometry.compose(poses, symmetries(model)[:, None]) if model.info.object.symmetries else poses[None]
    )
    return (
        np.min([np.abs(region.to_unit(twins)).max(axis=2) for region in model.info.regions], axis=(0, 1)) - 1
    )


def broad_density(info: ModelInfo, angles: Array, reading_std: float) -> Array:
    """Of each reading [..., 3] among all those of training, per radian."""
    closed, readings = info.hand.closed_angle, info.readings
    density, miss_rate = np.array(readings.contact_density), np.array(readings.miss_rate)
    bins = np.clip((angles / closed * density.shape[1]).astype(int), 0, density.shape[1] - 1)
    miss_rate = np.clip(miss_rate, _DOUBT, 1 - _DOUBT)
    contact = np.maximum(density[np.arange(3), bins], 0.05 / closed)
    return (1 - miss_rate) * contact + miss_rate * _at_stop(angles, closed, reading_std**2)


def _at_stop(angles: Array, closed: float, variance: Array | float) -> Array:
    return _normal(np.minimum(angles - closed, 0) ** 2, variance + _MISS_STD**2)


def _normal(squares: Array, variance: Array | float) -> Array:
    precision = 1 / variance
    return np.exp(np.maximum(-0.5 * squares * precision, -30)) * (precision / (2 * np.pi)) ** 0.5


class GraspMeasurements:
    """The sampler's `Measurements` for grasps of one object. States are deviations from `anchor`."""

    def __init__(self, model: GraspModel, anchor: Array, grasps: Sequence[Grasp], reading_std: float) -> None:
        self._model, self._variance = model, reading_std**2
        self._maps, self._origins = _pose_maps(anchor, np.array([grasp.palm for grasp in grasps]))
        angles = np.array([grasp.angles for grasp in grasps])
        self._angles = angles.T[..., None].astype(np.float32)  # [3, K, 1]
        self._broad = broad_density(model.info, angles, reading_std).T[..., None].astype(np.float32)
        self._anything = self._broad.prod(axis=0) * np.float32(
            1 - min(model.info.readings.collision_rate, 0.9)
        )

    @property
    def unexplained(self) -> float:
        """The density of the last grasp's readings if nothing is known of the pose."""
        return float(self._anything[-1, 0])

    def predict(self, states: Array) -> Array:
        poses = _in_palms(self._maps[-len(states) :], self._origins[-len(states) :], states)
        predicted = _predict(self._model, poses)
        grasps, particles = np.nonzero(predicted[INSIDE] == 0)
        if len(grasps):
            out = np.clip(_beyond(self._model, poses[grasps, particles]) / _SKIRT, 0, 1)
            predicted[TRUST, grasps, particles] = 1 - out
            predicted[STD, grasps, particles] += _SKIRT_STD * out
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
        free = (1 + 10 * _DOUBT - predicted[COLLISION]) * predicted[TRUST]
        return fingers[0] * fingers[1] * fingers[2] * free

    def _grasp(self, predicted: Array, fingers: Array) -> Array:
        anything = self._anything[-predicted.shape[1] :]
        return self._inside(predicted, fingers) + (1 + FAULTY_GRASP - predicted[TRUST]) * anything
