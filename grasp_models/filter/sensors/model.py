"""What the filter asks of a sensor model."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from grasp_models.filter.palm import Palm
from grasp_models.geometry import Array


class Residuals(NamedTuple):
    """A measurement's M numbers as nearly Gaussian errors, each [M, N]. They only shape the proposals."""

    value: Array  # expected minus measured
    variance: Array
    related: Array  # the chance that the two relate at all: 0 for an outlier


class SensorModel(ABC):
    """One measurement. `blur` adds noise of that many times the sensor's own, for annealing.

    A Gaussian sensor need only write `expect`, and return its errors in standard deviations.
    """

    @abstractmethod
    def expect(self, poses: Array, palm: Palm, errors: Array) -> Array:
        """Whatever the other methods need, [R, N], at poses [N, 7] in the fixed frame and constant errors
        [E, N]. It is computed once for each state.
        """

    def faulty(self, expected: Array) -> float:
        """The chance that the measurement is a fault, given the posterior's particles."""
        return 0.0

    def residuals(self, expected: Array, blur: float) -> Residuals:
        return Residuals(expected, np.full(expected.shape, 1 + blur**2), np.ones(expected.shape))

    def log_likelihood(self, expected: Array, blur: float) -> Array:
        """The log density [N] of the measurement."""
        return -0.5 * (expected**2 / (1 + blur**2) + np.log(2 * np.pi * (1 + blur**2))).sum(axis=0)
