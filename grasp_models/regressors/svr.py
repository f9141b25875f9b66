"""scikit-learn's support vector regression for several outputs, with their support vectors merged."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.svm import SVR

from grasp_models.regressors.kernel import GAMMA, NOT_NEGATIVE, POSITIVE, KernelRegressor, gaussian_kernel

_MOST_PRECOMPUTED_ROWS = 6000  # a kernel matrix of 290 MB


class SharedSVR(KernelRegressor):
    """One `sklearn.svm.SVR` per output, with a Gaussian kernel. `C`, `epsilon` and `tol` are `SVR`'s.

    gamma: of the kernel exp(-gamma d²). "scale" is one over the rows' total variance, which is `SVR`'s own
        "scale" only where all features have the same mean.
    """

    _parameter_constraints: ClassVar = {
        "gamma": GAMMA,
        "C": POSITIVE,
        "epsilon": NOT_NEGATIVE,
        "tol": POSITIVE,
    }

    def __init__(
        self, *, gamma: float | str = "scale", C: float = 1.0, epsilon: float = 0.1, tol: float = 1e-3
    ) -> None:
        self.gamma = gamma
        self.C = C
        self.epsilon = epsilon
        self.tol = tol

    def fit(self, X: ArrayLike, y: ArrayLike) -> "SharedSVR":
        rows, targets = self._training_data(X, y)
        self._set_gamma(rows)
        kernel, inputs = "rbf", rows
        if len(rows) <= _MOST_PRECOMPUTED_ROWS:  # once for all outputs, and far faster than libsvm's own
            kernel, inputs = "precomputed", gaussian_kernel(rows, rows, self.gamma_)
        settings = {**self.get_params(), "gamma": self.gamma_, "kernel": kernel, "cache_size": 500}
        fits = [SVR(**settings).fit(inputs, target) for target in targets.T]
        self._share_centres(rows, [fit.support_ for fit in fits], [fit.dual_coef_[0] for fit in fits])
        self.intercept_ = np.array([fit.intercept_[0] for fit in fits])
        return self
