"""How likely a grasp's readings are, at a pose of the part.

A finger either misses, and reads the closed angle, or touches, and reads the model's contact angle within the
model's error at that pose and the sensor's noise and rounding. With `fault_probability` the whole grasp, and
with the same chance some one finger, reads anything that training ever saw; so does a pose outside the
trained regions. The open hand did not collide, or there would be no reading.

Real readings fit a model better than that broad density, so a step between the two would pull the belief
inside and leave it sure of a wrong pose. The step is therefore kept away from the belief: the model is
believed, with a growing error, for a half width past the edge, and not at all for a grasp expected outside.
"""

from typing import NamedTuple

import numpy as np

from grasp_models.filter.body import COLLISION, INSIDE, TRUST, Body, fingers
from grasp_models.filter.errors import BIAS, SIZE
from grasp_models.filter.motion.holding import give_of
from grasp_models.filter.motion.model import MotionModel
from grasp_models.filter.palm import Palm
from grasp_models.filter.sensors.model import Residuals, SensorModel
from grasp_models.filter.sensors.size import size_slopes
from grasp_models.geometry import Array
from grasp_models.metadata import ModelInfo
from grasp_models.model import GraspModel
from grasp_models.settings import Settings

# A model's error as two Gaussians, in units of `contact_std`. Together they hold 90% within ±1.645, as that
# output is defined to, and follow Student's t with three degrees of freedom out to its 99% point.
_CORE, _TAIL, _TAIL_SHARE = 0.8, 2.5, 0.12
_FORCE_STD = 0.17  # of the grip's force from grasp to grasp, as a share: 30% either way at most
_EXTRAPOLATION = 0.03  # of the travel: a network's error a half width outside its region
_EXPECTED_OUTSIDE = 1 / 3  # half widths, from which a camera's error reaches the end of trust


class Fit(NamedTuple):
    """How one grasp's readings fit the particles."""

    predicted: Array  # [5 + 3F, N]
    explained: Array  # [N] the chance that the model explains every reading
    faulty: float  # the chance that it explains none


def reading_variance(model: GraspModel, settings: Settings, motion: MotionModel) -> float:
    """Of a reading about its contact angle, beside `contact_std`.

    The model's median error counts once more: its errors have slopes of their own, which are no evidence.
    """
    give = _FORCE_STD * np.sqrt(2) * give_of(model, settings).mean()  # it is as uncertain as it is large
    return float(
        settings.reading_std**2
        + model.info.errors.get("finger_median", 0.0) ** 2
        + motion.reading_std**2
        + give**2
    )


def stop_variance(settings: Settings) -> float:
    """Of a missing finger's reading below the closed angle: a driver's last step may fall short of it."""
    return settings.reading_std**2 + settings.joint_resolution**2 + settings.joint_bias**2


def predict_readings(body: Body, in_palm: Array, errors: Array, size_slopes: Array) -> Array:
    """`Body.predict` at poses [..., N, 7], with contact angles as a robot with errors [E, N] reads them."""
    predicted = body.predict(in_palm)
    np.moveaxis(fingers(predicted)[0], 0, -2)[:] += errors[BIAS] + size_slopes[:, None] * errors[SIZE]
    return predicted


def draw_readings(predicted: Array, variance: float, closed_angle: float, normal: Array) -> Array:
    """Readings [..., N, F] about `predict_readings`, from standard normal [N, F] and `reading_variance`."""
    angle, std, miss = np.moveaxis(fingers(predicted), 1, -1)
    return np.where(miss < 0.5, angle, closed_angle) + np.sqrt(variance + std**2) * normal


class FingerSensor(SensorModel):
    """The readings `angles` [F] of one grasp.

    `likely` [K, 7] are a few likely poses of the part in the palm.
    """

    def __init__(
        self, body: Body, angles: Array, likely: Array, motion: MotionModel, settings: Settings
    ) -> None:
        info, fault = body.model.info, settings.fault_probability
        self.angles, self._body, self._closed = angles, body, info.hand.closed_angle
        self._readings = angles[:, None].astype(np.float32)
        self._variance, self._stop_variance = (
            reading_variance(body.model, settings, motion),
            stop_variance(settings),
        )
        self._faulty_grasp, self._faulty_finger = fault, fault / len(angles)
        # One reading cannot tell a part that has jammed askew from jaws that have paused short of it.
        self._pause = (
            settings.pause_probability / self._closed * (len(angles) == 1 and not motion.stays_clear)
        )
        self._collides = (1 - fault) * motion.stays_clear  # no model's word is surer than a reading
        self.believed = bool(np.median(body.beyond(likely)) < _EXPECTED_OUTSIDE)
        self._size_slopes = size_slopes(body, likely)
        self._broad = self._broad_density(info).astype(np.float32)
        # The density of these readings if nothing is known of the pose.
        self.unexplained = float(self._broad.prod()) * (1 - self._collides * info.readings.collision_rate)

    def expect(self, poses: Array, palm: Palm, errors: Array) -> Array:
        in_palm = palm.to_palm(poses)
        predicted = predict_readings(self._body, in_palm, errors, self._size_slopes)
        std = fingers(predicted)[1]
        if not self.believed:
            predicted[TRUST] = 0
        elif len(outside := np.flatnonzero(predicted[INSIDE] == 0)):
            distance = np.minimum(self._body.beyond(in_palm[outside]), 1)
            predicted[TRUST, outside] = distance < 1
            std[:, outside] += _EXTRAPOLATION * self._closed * distance**2
        return predicted

    def log_likelihood(self, expected: Array, blur: float) -> Array:
        touch, miss, stray = self._fingers(expected, blur)
        return np.log(self._modelled(expected, touch + miss + stray) + self._unmodelled(expected))

    def residuals(self, expected: Array, blur: float) -> Residuals:
        touch, miss, stray = self._fingers(expected, blur)
        each, (angle, std, _) = touch + miss + stray, fingers(expected)
        modelled = self._modelled(expected, each)
        related = touch / each * (modelled / (modelled + self._unmodelled(expected)))
        return Residuals(angle - self._readings, self._variance * (1 + blur**2) + std**2, related)

    def explain(self, expected: Array) -> Fit:
        touch, miss, stray = self._fingers(expected, 0.0)
        whole = self._modelled(expected, touch + miss + stray) + self._unmodelled(expected)
        faulty = float(np.mean(self._faulty_grasp * self.unexplained / whole))
        return Fit(expected, self._modelled(expected, touch + miss) / whole, faulty)

    def contacts(self, expected: Array) -> tuple[Array, Array, Array]:
        """Residuals and variances [F, N], however large, and whether model and reading agree on a contact."""
        value, variance, _ = self.residuals(expected, 0.0)
        short = self._readings < self._closed - 3 * self._stop_variance**0.5
        return (
            value,
            variance,
            short & (fingers(expected)[2] < 0.5) & (expected[TRUST] * expected[INSIDE] > 0),
        )

    def _fingers(self, expected: Array, blur: float) -> tuple[Array, Array, Array]:
        """Each finger's density [F, N] in its three parts: a contact, a miss and a fault."""
        angle, std, missing = fingers(expected)
        squares, error, noise = (angle - self._readings) ** 2, std**2, self._variance * (1 + blur**2)
        touch = (1 - _TAIL_SHARE) * _normal(squares, noise + _CORE**2 * error)
        touch += _TAIL_SHARE * _normal(squares, noise + _TAIL**2 * error)
        sound, stop = 1 - self._faulty_finger, self._at_stop(self._variance * blur**2)
        return sound * (1 - missing) * touch, (sound * stop) * missing, self._faulty_finger * self._broad

    def _modelled(self, expected: Array, each: Array) -> Array:
        free = (1 - self._collides * expected[COLLISION]) * expected[TRUST]
        return (1 - self._faulty_grasp) * each.prod(axis=0) * free

    def _unmodelled(self, expected: Array) -> Array:
        wild = (1 - (1 - self._faulty_grasp) * expected[TRUST].astype(float)) * self.unexplained
        return wild + self._pause * (self._readings[0] < fingers(expected)[0, 0]) if self._pause else wild

    def _at_stop(self, blur_variance: float) -> Array:
        return _normal(np.minimum(self._readings - self._closed, 0) ** 2, self._stop_variance + blur_variance)

    def _broad_density(self, info: ModelInfo) -> Array:
        """Of each reading [F, 1] among all those of training."""
        density, miss_rate = np.array(info.readings.contact_density), np.array(info.readings.miss_rate)
        bins = np.clip((self.angles / self._closed * density.shape[1]).astype(int), 0, density.shape[1] - 1)
        miss_rate = np.clip(miss_rate, self._faulty_finger, 1 - self._faulty_finger)[:, None]
        contact = density[np.arange(len(bins)), bins, None]
        return (1 - miss_rate) * contact + miss_rate * self._at_stop(0.0)


def _normal(squares: Array, variance: Array | float) -> Array:
    precision = 1 / variance
    return np.exp(np.maximum(-0.5 * squares * precision, -30)) * (precision / (2 * np.pi)) ** 0.5
