"""Evidence with Gaussian errors: the easy way to add a sensor."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from grasp_models import geometry
from grasp_models.filter.evidence.base import Context, Evidence
from grasp_models.filter.palm import Palm
from grasp_models.filter.sensors.model import Residuals, SensorModel
from grasp_models.geometry import Array
from grasp_models.results import Cause

_FAULT_SPAN = 1000  # standard deviations, over which a faulty number may lie anywhere


class Measurement(Evidence):
    """Subclass it, write `residuals`, and pass an instance to `Tracker.update`.

    One that fits no pose of the belief is taken for a fault. The pose then stays, and the verdict is `lost`.
    """

    cause: ClassVar[Cause] = "measurement"

    @abstractmethod
    def residuals(self, poses: Array) -> Array:
        """Expected minus measured, in standard deviations: [N], or [M, N] for M numbers.

        Args:
            poses: [N, 7] of the part's mesh in the fixed frame, at the measurement's stamp.
        """

    def sensor(self, context: Context) -> SensorModel:
        return GaussianSensor(lambda poses, _: self.residuals(poses), context)


class GaussianSensor(SensorModel):
    """`residuals(poses, errors)` is as `Measurement.residuals`, and also gets the constant errors [E, N]."""

    def __init__(self, residuals: Callable[[Array, Array], Array], context: Context) -> None:
        self._residuals, self._body, self._carried = residuals, context.body, context.carried
        self._fault = context.settings.fault_probability

    def expect(self, poses: Array, palm: Palm, errors: Array) -> Array:
        found = self._residuals(geometry.compose(self._carried, self._body.reported(poses)), errors)
        return np.nan_to_num(np.reshape(found, (-1, len(poses))), nan=_FAULT_SPAN).clip(-1e6, 1e6)

    def log_likelihood(self, expected: Array, blur: float) -> Array:
        return np.logaddexp(self._log_sound(expected, blur), self._log_fault(expected))

    def residuals(self, expected: Array, blur: float) -> Residuals:
        related = np.exp(self._log_sound(expected, blur) - self.log_likelihood(expected, blur))
        return super().residuals(expected, blur)._replace(related=np.broadcast_to(related, expected.shape))

    def faulty(self, expected: Array) -> float:
        return float(np.exp(self._log_fault(expected) - self.log_likelihood(expected, 0.0)).mean())

    def _log_sound(self, expected: Array, blur: float) -> Array:
        return np.log1p(-self._fault) + super().log_likelihood(expected, blur)

    def _log_fault(self, expected: Array) -> float:
        return float(np.log(self._fault) - len(expected) * np.log(_FAULT_SPAN))
