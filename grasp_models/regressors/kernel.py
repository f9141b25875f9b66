"""What every kernel model here has in common: y(x) = Σⱼ wⱼ exp(-γ |x - cⱼ|²) + b.

The methods differ only in how they choose the centres c and the weights w. All outputs share one set of
centres, so the kernel is evaluated once for all of them, here and in the exported graph.
"""

from collections.abc import Iterable, Iterator
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import blas
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import gen_batches
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from grasp_models.geometry import Array

POSITIVE = [Interval(Real, 0, None, closed="neither")]
NOT_NEGATIVE = [Interval(Real, 0, None, closed="left")]
COUNT = [Interval(Integral, 1, None, closed="left")]
GAMMA = [*POSITIVE, StrOptions({"scale"})]

_BLOCK_ENTRIES = 1 << 22
_SMALLEST_EXPONENT = -80.0  # products of smaller entries would be denormal, which is many times slower


def gaussian_kernel(rows: Array, centres: Array, gamma: float) -> Array:
    """[N, M], from one matrix product and no other array of that size."""
    origin = centres.mean(axis=0) if len(centres) else 0.0  # keeps the digits of data far from zero
    x, c = rows - origin, centres - origin
    left = np.column_stack([2 * x, -np.sum(x**2, axis=1), -np.ones(len(x))])
    right = np.column_stack([c, np.ones(len(c)), np.sum(c**2, axis=1)])
    exponent = (gamma * left) @ right.T
    return np.exp(np.clip(exponent, _SMALLEST_EXPONENT, 0, out=exponent), out=exponent)


def kernel_blocks(rows: Array, centres: Array, gamma: float) -> Iterator[tuple[slice, Array]]:
    """The kernel matrix a few rows at a time, in bounded memory."""
    for block in gen_batches(len(rows), max(1, _BLOCK_ENTRIES // max(1, len(centres)))):
        yield block, gaussian_kernel(rows[block], centres, gamma)


def normal_equations(
    blocks: Iterable[tuple[slice, Array]], width: int, targets: Array
) -> tuple[Array, Array]:
    """ΦᵀΦ [M, M] and Φᵀt [M, T], from Φ a few rows at a time."""
    gram, products = np.zeros((width, width), order="F"), np.zeros((width, targets.shape[1]))
    for block, basis in blocks:
        gram = blas.dsyrk(1.0, basis.T, beta=1.0, c=gram, overwrite_c=True)  # the upper triangle, in place
        products += basis.T @ targets[block]
    for column in range(width):
        gram[column:, column] = gram[column, column:]
    return gram.T, products


def candidate_rows(rows: int, most: int) -> np.ndarray:
    """The rows that may become centres: all of them, or a fixed random sample, as a stride could alias."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])


class KernelModel(BaseEstimator):
    """A fitted model has `centres_` [M, F], `weights_` [M, T], `intercept_` [T] and `gamma_`."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]]
    gamma: float | str
    centres_: Array
    weights_: Array
    intercept_: Array
    gamma_: float

    def _set_gamma(self, X: Array) -> None:
        self.gamma_ = 1 / (float(X.var(axis=0).sum()) or 1.0) if self.gamma == "scale" else float(self.gamma)

    def _share_centres(self, X: Array, rows: list[np.ndarray], weights: list[Array]) -> None:
        """Merge each output's own centres, given as rows of X, and their weights."""
        shared = np.unique(np.concatenate(rows))
        self.centres_, self.weights_ = X[shared], np.zeros((len(shared), len(rows)))
        for output, (own, values) in enumerate(zip(rows, weights, strict=True)):
            self.weights_[np.searchsorted(shared, own), output] = values

    def _checked(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)

    def _outputs(self, X: Array) -> Array:
        blocks = kernel_blocks(X, self.centres_, self.gamma_)
        return np.concatenate([kernel @ self.weights_ for _, kernel in blocks]) + self.intercept_


class KernelRegressor(MultiOutputMixin, RegressorMixin, KernelModel):
    """A kernel model of one target [N] or of several [N, T]."""

    def predict(self, X: ArrayLike) -> Any:
        return self._like_targets(self._outputs(self._checked(X)))

    def _training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        """X [N, F] and y [N, T], in float64."""
        self._validate_params()
        rows, targets = validate_data(self, X, y, dtype=np.float64, multi_output=True, y_numeric=True)
        self._flat_target = targets.ndim == 1
        return rows, np.asarray(targets, np.float64).reshape(len(rows), -1)

    def _like_targets(self, values: Array) -> Array:
        return values[:, 0] if self._flat_target else values
