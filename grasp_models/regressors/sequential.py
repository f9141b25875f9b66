"""Tarasenko and Tarkhov's sequential smoothing as a scikit-learn estimator. See `grasp_models.smoothing`."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from grasp_models.geometry import Array
from grasp_models.regressors.kernel import COUNT, NOT_NEGATIVE
from grasp_models.smoothing import BASES, METHODS, STEPPED_METHODS, Basis, Smoother

MAX_WEIGHTS = 2000  # the running sums are a square of this side


class SequentialSmoother(RegressorMixin, BaseEstimator):
    """A curve of one variable, learned point by point in constant time and memory.

    Given several features, it learns a curve for each and predicts their sum.

    Parameters
    ----------
    method : "nearest", "pair", "shared" or "regression"
        The paper's methods 1 to 4.
    basis : "triangle", "parabola", "cubic" or "gaussian"
    n_bases : int
        Evenly spaced basis functions per feature.
    interval : (low, high), optional
        Where they stand; beyond it the curve is level. By default, the range of the first batch.
    forgetting : float
        The share of its weight that a point keeps with each later point. The curve rests on the last
        1 / (1 - forgetting) points.
    stiffness : float
        For "regression": a penalty on the weights' second differences, which bridges gaps in the data.
    preset_steps : int, optional
        For "nearest" and "shared": use a preset step, decaying over this many points, not the exact one.
    passes : int
        How often `fit` goes through the data.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features, n_bases)
    n_samples_seen_ : int
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "method": [StrOptions(set(METHODS))],
        "basis": [StrOptions(set(BASES))],
        "n_bases": [Interval(Integral, 2, None, closed="left")],
        "interval": ["array-like", None],
        "forgetting": [Interval(Real, 0, 1, closed="right")],
        "stiffness": NOT_NEGATIVE,
        "preset_steps": [*COUNT, None],
        "passes": COUNT,
    }

    def __init__(
        self,
        method: str = "regression",
        basis: str = "triangle",
        n_bases: int = 10,
        *,
        interval: tuple[float, float] | None = None,
        forgetting: float = 1.0,
        stiffness: float = 1e-3,
        preset_steps: int | None = None,
        passes: int = 1,
    ) -> None:
        self.method = method
        self.basis = basis
        self.n_bases = n_bases
        self.interval = interval
        self.forgetting = forgetting
        self.stiffness = stiffness
        self.preset_steps = preset_steps
        self.passes = passes

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> "SequentialSmoother":
        """Start afresh, and take the rows in order."""
        points = self._checked(X, y, sample_weight, first=True)
        self._start(points[0])
        for _ in range(self.passes):
            self._learn(*points)
        return self

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "SequentialSmoother":
        """Take more rows, in order."""
        first = not hasattr(self, "smoother_")
        points = self._checked(X, y, sample_weight, first)
        if first:
            if self.interval is None and len(points[0]) == 1:
                raise ValueError("1 sample has no range: set `interval`, or start with a batch that spans it")
            self._start(points[0])
        return self._learn(*points)

    def predict(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return self.smoother_.predict(validate_data(self, X, dtype=np.float64, reset=False))

    def _checked(self, X: Any, y: Any, sample_weight: Any, first: bool) -> tuple[Array, Array, Array]:
        if not first and sample_weight is None and self._is_plain(X, y):
            return X, y, np.ones(len(y))
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, reset=first)
        trust = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
        return X[trust > 0], y[trust > 0].astype(np.float64), trust[trust > 0]

    def _is_plain(self, X: Any, y: Any) -> bool:
        """Whether arrays are sure to pass scikit-learn's checks, which cost ten times one point's update."""
        return (
            type(X) is type(y) is np.ndarray
            and X.dtype == y.dtype == np.float64
            and X.shape == (*y.shape, self.n_features_in_)
            and y.ndim == 1
            and y.size > 0
            and not hasattr(self, "feature_names_in_")
            and bool(np.isfinite(X.sum() + y.sum()))
        )

    def _start(self, X: Array) -> None:
        self._validate_params()
        if self.preset_steps and self.method not in STEPPED_METHODS:
            raise ValueError(f"preset_steps is for the methods {' and '.join(STEPPED_METHODS)}")
        if self.n_bases * X.shape[1] > MAX_WEIGHTS:
            raise ValueError(f"n_bases times the number of features exceeds the limit of {MAX_WEIGHTS}")
        if self.interval is None:
            low, high = X.min(axis=0), X.max(axis=0)
            high = np.where(high > low, high, low + np.maximum(np.abs(low), 1))
        else:
            low, high = (np.full(X.shape[1], end, dtype=float) for end in self.interval)
            if not (np.isfinite(high - low).all() and (low < high).all()):
                raise ValueError(f"interval must be (low, high) with low < high, not {self.interval}")
        basis = Basis(self.basis, self.n_bases, low, high)
        prior = self.stiffness * basis.roughness()
        self.smoother_ = Smoother(
            basis, self.method, forgetting=self.forgetting, prior=prior, horizon=self.preset_steps
        )

    def _learn(self, X: Array, y: Array, trust: Array) -> "SequentialSmoother":
        self.smoother_.learn(X, y, trust)
        self.coef_ = self.smoother_.weights.reshape(self.n_features_in_, -1).copy()
        self.n_samples_seen_ = self.smoother_.seen
        return self
