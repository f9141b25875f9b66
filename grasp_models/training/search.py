"""The search for a method's settings: cross-validated error, summed over tables, descended step by step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from grasp_models.geometry import Array
from grasp_models.training.methods import CLASSIC, Settings, fit_estimator
from grasp_models.travel import travel_scale

_LEAST_GAIN = 0.02  # a smaller drop in the error is not worth another round


@dataclass(frozen=True, eq=False)
class Split:
    """Rows to fit and rows to test on, as indices into inputs and scaled targets."""

    inputs: Array
    targets: Array
    scales: Array
    fit: np.ndarray
    test: np.ndarray

    def predict(self, method: str, settings: Settings, seed: int) -> Array:
        """Scaled predictions for the test rows."""
        estimator = fit_estimator(method, settings, self.inputs[self.fit], self.targets[self.fit], seed)
        return estimator.predict(self.inputs[self.test].astype(np.float64))

    def loss(self, method: str, settings: Settings, seed: int) -> float:
        """The thesis' measure: MSE over angles in radians and stability from 0 to 1."""
        errors = self.predict(method, settings, seed).clip(0, 1) - self.targets[self.test]
        radians = self.scales[:-1] / travel_scale(self.scales[0])
        return float(np.mean((errors * [*radians, 1]) ** 2))


def search(method: str, losses: Callable[[Sequence[Settings]], Sequence[float]]) -> Settings:
    """Walk each setting along its grid while the loss falls, until no single step helps.

    That visits about ten of a grid's hundred points. `losses` scores several settings at once.
    """
    best, grids = CLASSIC[method].start, CLASSIC[method].grids
    seen: dict[str, float] = {}
    moved = True
    while moved:
        moved = False
        for name, grid in grids.items():
            while True:
                place = grid.index(best[name])
                near = [{**best, name: value} for value in grid[max(place - 1, 0) : place + 2]]
                new = [settings for settings in near if repr(settings) not in seen]
                seen.update(zip(map(repr, new), losses(new), strict=True))
                step = min(near, key=lambda settings: seen[repr(settings)])
                if seen[repr(step)] >= (1 - _LEAST_GAIN) * seen[repr(best)]:
                    break
                best, moved = step, True
    return best
