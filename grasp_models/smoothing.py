"""Sequential smoothing: a curve y = Σ cᵢ φ(|x - zᵢ| / h) with fixed centres, learned point by point.

The four methods are those of Tarasenko and Tarkhov, "A comparative analysis of basis functions in
sequential data smoothing algorithms". Each lowers the squared error over all points so far. The paper
revisits the stored residuals for that; here the running sums A = Σ w φφᵀ and b = Σ w φ y stand in for
them, since the error's slope along the weights is A c - b. So a point costs constant time and memory,
and shrinking both sums before each point forgets old ones.

    nearest     the exact step of the nearest centre's weight
    pair        the exact step of the two weights around the point
    shared      one exact step, shared between those two in proportion to closeness
    regression  all weights at once: linear regression

Several inputs get one curve each, and the curves are added.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from grasp_models.geometry import Array

METHODS = ("nearest", "pair", "shared", "regression")
STEPPED_METHODS = ("nearest", "shared")  # can take a preset step in place of the exact one
_BLOCK = 4096  # points whose basis values are held at once
_NEGLIGIBLE = 1e-12


def _ramp(values: Array, power: int) -> Array:
    return np.maximum(values, 0.0) ** power


# Of the distance in centre spacings: the B-splines of degree 1 to 3, and a Gaussian one spacing wide.
BASES: dict[str, Callable[[Array], Array]] = {
    "triangle": lambda d: _ramp(1 - d, 1),
    "parabola": lambda d: (_ramp(1.5 - d, 2) - 3 * _ramp(0.5 - d, 2)) / 2,
    "cubic": lambda d: (_ramp(2 - d, 3) - 4 * _ramp(1 - d, 3)) / 6,
    "gaussian": lambda d: np.exp(-np.square(d)) / np.sqrt(np.pi),
}


@dataclass(frozen=True, eq=False)
class Basis:
    """`count` evenly spaced functions over each input's interval. Beyond its ends a curve is level."""

    shape: str
    count: int
    low: Array  # [D]
    high: Array  # [D]

    @property
    def size(self) -> int:
        return self.count * len(self.low)

    def locate(self, x: Array) -> Array:
        """Points [N, D] in centre spacings from the first centre."""
        # Smooth bases are too low at their outermost centres, so those stand a little outside the interval.
        margin = 0.0 if self.shape == "triangle" else 0.45
        share = np.clip((x - self.low) / (self.high - self.low), 0, 1)
        return margin + share * (self.count - 1 - 2 * margin)

    def values(self, x: Array) -> Array:
        """φ at points [N, D], as [N, size]."""
        distances = np.abs(self.locate(x)[..., None] - np.arange(self.count))
        return BASES[self.shape](distances).reshape(len(x), self.size)

    def roughness(self) -> Array:
        """R with cᵀ R c the sum of the weights' squared second differences, which is 0 for a line."""
        second = np.diff(np.eye(self.count), 2, axis=0)
        return np.kron(np.eye(len(self.low)), second.T @ second)


class Smoother:
    """The running state of one method.

    `forgetting` is the share of its weight that a point keeps with each later one. `prior` [size, size]
    adds cᵀ prior c to the error of `regression`, and is never forgotten. With a `horizon` of points, the
    stepped methods move by (1 - n / T)² of the latest residual, T = horizon + 5 count, and keep no sums;
    past the horizon that share stays as it is.
    """

    def __init__(
        self,
        basis: Basis,
        method: str = "regression",
        *,
        forgetting: float = 1.0,
        prior: Array | None = None,
        horizon: int | None = None,
    ) -> None:
        self.basis, self.method, self.forgetting, self.horizon = basis, method, forgetting, horizon
        self.prior = np.zeros((basis.size, basis.size)) if prior is None else prior
        self.clear()

    def clear(self) -> None:
        """Forget every point."""
        self.weights: Array = np.zeros(self.basis.size)
        self.gram: Array = np.zeros_like(self.prior)  # A
        self.moments: Array = np.zeros(self.basis.size)  # b
        self.seen = 0

    def predict(self, x: Array) -> Array:
        """The curve at points [N, D]."""
        blocks = range(0, max(len(x), 1), _BLOCK)
        return np.concatenate([self.basis.values(x[at : at + _BLOCK]) @ self.weights for at in blocks])

    def learn(self, x: Array, y: Array, trust: Array) -> None:
        """Take points [N, D], their targets [N] and their weights in the error [N], in order."""
        for at in range(0, len(x), _BLOCK):
            block = x[at : at + _BLOCK], y[at : at + _BLOCK], trust[at : at + _BLOCK]
            if self.method == "regression":
                self._add(self.basis.values(block[0]), *block[1:])
            else:
                self._step_through(*block)
        if self.method == "regression":
            self.weights = np.linalg.lstsq(self.gram + self.prior, self.moments, rcond=_NEGLIGIBLE)[0]

    def _add(self, values: Array, y: Array, trust: Array) -> None:
        """Many points into the sums at once, each aged by the points after it."""
        aged = values.T * (trust * self.forgetting ** np.arange(len(y) - 1, -1, -1))
        kept = self.forgetting ** len(y)
        self.gram = kept * self.gram + aged @ values
        self.moments = kept * self.moments + aged @ y
        self.seen += len(y)

    def _step_through(self, x: Array, y: Array, trust: Array) -> None:
        places = self.basis.locate(x)
        lefts = np.minimum(places.astype(int), self.basis.count - 2)
        shares = places - lefts  # the right neighbour's closeness
        if self.method == "nearest":
            shares = np.round(shares)
        lefts += self.basis.count * np.arange(x.shape[1])
        values = self.basis.values(x)
        points = zip(values, y.tolist(), trust.tolist(), lefts.tolist(), shares.tolist(), strict=True)
        for row, target, weight, point_lefts, point_shares in points:
            self.seen += 1
            if self.horizon is None:
                if self.forgetting < 1:
                    self.gram *= self.forgetting
                    self.moments *= self.forgetting
                weighted = row * weight
                self.gram += weighted[:, None] * row
                self.moments += weighted * target
            for left, share in zip(point_lefts, point_shares, strict=True):
                if self.horizon is None:
                    steps = self._exact_steps(left, share)
                else:
                    rate = (1 - min(self.seen, self.horizon) / (self.horizon + 5 * self.basis.count)) ** 2
                    step = min(rate * weight, 1.0) * (target - row @ self.weights)
                    steps = step * (1 - share), step * share
                self.weights[left] += steps[0]
                self.weights[left + 1] += steps[1]

    def _exact_steps(self, left: int, share: float) -> tuple[float, float]:
        """The changes of two neighbouring weights that lower the error most. Names are the paper's."""
        rows = self.gram[left : left + 2]
        q0, q1 = (self.moments[left : left + 2] - rows @ self.weights).tolist()
        (s0, p), (_, s1) = rows[:, left : left + 2].tolist()
        determinant = s0 * s1 - p * p
        if self.method == "pair" and determinant > 1e-9 * (s0 + s1) ** 2:
            return (q0 * s1 - q1 * p) / determinant, (q1 * s0 - q0 * p) / determinant
        rest = 1 - share
        curvature = rest * rest * s0 + 2 * rest * share * p + share * share * s1
        step = (rest * q0 + share * q1) / curvature if curvature > 0 else 0.0
        return step * rest, step * share
