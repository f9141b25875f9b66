"""Particles of equal weight, with what each sensor expects of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from grasp_models.filter.history import History, expectations
from grasp_models.filter.sensors.model import SensorModel
from grasp_models.geometry import Array


@dataclass(frozen=True, eq=False)
class Particles:
    z: Array  # [D, N] the noise of a `History`
    gripped: Array  # [7, N] the pose at its last step
    expected: list[list[Array]]  # [R, N] for each sensor of each step

    @classmethod
    def at(cls, history: History, z: Array) -> "Particles":
        states = list(history.states(z))
        return cls(z, states[-1].gripped.T, list(map(expectations, history.steps, states)))

    def __len__(self) -> int:
        return self.z.shape[1]

    def take(self, chosen: np.ndarray) -> "Particles":
        return self._combine(self, lambda mine, _: mine.take(chosen, axis=1))

    def where(self, replaced: np.ndarray, other: "Particles") -> "Particles":
        """With those of `other` where `replaced` [N] is true."""
        return self._combine(other, lambda mine, theirs: np.where(replaced, theirs, mine))

    def measurements(self, history: History, blur: float) -> Iterator[tuple[int, SensorModel, Array, float]]:
        """Each one's step, sensor, expectation and blur. Only the last step is blurred."""
        for index, (step, expected) in enumerate(zip(history.steps, self.expected, strict=True)):
            for sensor, each in zip(step.sensors, expected, strict=True):
                yield index, sensor, each, blur * (index == len(history.steps) - 1)

    def log_likelihood(self, history: History, blur: float, first: int = 0) -> Array:
        """Of the measurements from the step `first` on, [N]."""
        total = np.zeros(len(self))
        for index, sensor, expected, own_blur in self.measurements(history, blur):
            if index >= first:
                total += sensor.log_likelihood(expected, own_blur)
        return total

    def _combine(self, other: "Particles", pick: Callable[[Array, Array], Array]) -> "Particles":
        expected = [list(map(pick, *step)) for step in zip(self.expected, other.expected, strict=True)]
        return Particles(pick(self.z, other.z), pick(self.gripped, other.gripped), expected)


def resample(weights: Array, count: int, rng: np.random.Generator) -> np.ndarray:
    """Systematic resampling: indices."""
    edges = np.cumsum(weights, dtype=float)
    return np.searchsorted(edges[:-1], (rng.random() + np.arange(count)) * (edges[-1] / count))
