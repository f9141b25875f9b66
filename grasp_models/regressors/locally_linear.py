"""Locally linear regression: a ridge fit to each query's nearest rows, which scikit-learn does not have.

Behind `LS2SVMRegressor.transform` it is Valyon's locally linear model in the reduced kernel space.
"""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from grasp_models.geometry import Array
from grasp_models.regressors.kernel import COUNT, POSITIVE

_BLOCK_ENTRIES = 1 << 22


class LocallyLinearRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Fitting only stores the rows, so more can be added at any time with `partial_fit`.

    n_neighbors: the rows that each prediction is fitted to.
    alpha: the ridge penalty on the slopes.
    """

    _parameter_constraints: ClassVar = {"n_neighbors": COUNT, "alpha": POSITIVE}
    rows_: Array
    targets_: Array

    def __init__(self, *, n_neighbors: int = 30, alpha: float = 0.01) -> None:
        self.n_neighbors = n_neighbors
        self.alpha = alpha

    def fit(self, X: ArrayLike, y: ArrayLike) -> "LocallyLinearRegressor":
        return self._store(X, y, fresh=True)

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> "LocallyLinearRegressor":
        return self._store(X, y, fresh=not hasattr(self, "rows_"))

    def predict(self, X: ArrayLike) -> Any:
        check_is_fitted(self)
        queries = validate_data(self, X, dtype=np.float64, reset=False)
        count, targets = min(self.n_neighbors, len(self.rows_)), self.targets_.reshape(len(self.rows_), -1)
        nearest = self.index_.kneighbors(queries, count, return_distance=False)
        parts = []
        for block in gen_batches(
            len(queries), max(1, _BLOCK_ENTRIES // (count * (count + queries.shape[1])))
        ):
            x, y = self.rows_[nearest[block]], targets[nearest[block]]
            x_mean, y_mean = x.mean(axis=1, keepdims=True), y.mean(axis=1, keepdims=True)
            columns = (x - x_mean).transpose(0, 2, 1)
            duals = np.linalg.solve((x - x_mean) @ columns + self.alpha * np.eye(count), y - y_mean)
            parts.append(y_mean + (queries[block, None] - x_mean) @ columns @ duals)
        return np.concatenate(parts).reshape(len(queries), *self.targets_.shape[1:])

    def _store(self, X: ArrayLike, y: ArrayLike, fresh: bool) -> "LocallyLinearRegressor":
        self._validate_params()
        rows, targets = validate_data(
            self, X, y, dtype=np.float64, multi_output=True, y_numeric=True, reset=fresh
        )
        if not fresh:
            rows, targets = np.concatenate([self.rows_, rows]), np.concatenate([self.targets_, targets])
        self.rows_, self.targets_ = np.array(rows), np.array(targets, np.float64)
        self.index_ = NearestNeighbors().fit(self.rows_)
        return self
