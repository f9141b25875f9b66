"""Relevance vector regression (Tipping, 2001): a sparse kernel model with a predictive variance."""

import warnings
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from grasp_models.geometry import Array
from grasp_models.regressors.kernel import (
    COUNT,
    GAMMA,
    POSITIVE,
    KernelRegressor,
    candidate_rows,
    kernel_blocks,
    normal_equations,
)
from grasp_models.regressors.sparse_bayes import Posterior, fit_sparse_bayes


class RVR(KernelRegressor):
    """One relevance vector machine per output. It finds the noise and the number of vectors itself.

    gamma: of the kernel exp(-gamma d²); "scale" is one over the rows' total variance.
    tol: the fit ends when no single change gains this much log marginal likelihood.
    max_iter: the most rounds of changes.
    max_candidates: the most rows considered as vectors. Memory is 8 bytes × candidates².

    Besides those of every kernel model, a fit sets `noise_std_` [T], `n_vectors_` [T] and `n_iter_`.
    """

    _parameter_constraints: ClassVar = {
        "gamma": GAMMA,
        "tol": POSITIVE,
        "max_iter": COUNT,
        "max_candidates": COUNT,
    }

    def __init__(
        self,
        *,
        gamma: float | str = "scale",
        tol: float = 1e-3,
        max_iter: int = 1000,
        max_candidates: int = 5000,
    ) -> None:
        self.gamma = gamma
        self.tol = tol
        self.max_iter = max_iter
        self.max_candidates = max_candidates

    def fit(self, X: ArrayLike, y: ArrayLike) -> "RVR":
        rows, targets = self._training_data(X, y)
        self._set_gamma(rows)
        candidates = rows[candidate_rows(len(rows), self.max_candidates)]
        centred = targets - targets.mean(axis=0)
        basis = (  # the intercept is one more basis function
            (block, np.column_stack([kernel, np.ones(len(kernel))]))
            for block, kernel in kernel_blocks(rows, candidates, self.gamma_)
        )
        gram, products = normal_equations(basis, len(candidates) + 1, centred)
        fits = [
            fit_sparse_bayes(gram, projection, target, self.tol, self.max_iter)
            for projection, target in zip(products.T, centred.T, strict=True)
        ]
        if not all(fit.converged for fit in fits):
            warnings.warn(f"RVR did not converge in {self.max_iter} rounds", ConvergenceWarning, stacklevel=2)
        self._keep(candidates, fits, targets.mean(axis=0))
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The mean, and with `return_std` also the standard deviation of a new reading, noise included."""
        if not return_std:
            return super().predict(X)
        rows = self._checked(X)
        variance = np.tile(self.noise_std_**2, (len(rows), 1))
        for output, (vectors, is_vector, covariance) in enumerate(self._posteriors):
            for block, kernel in kernel_blocks(rows, vectors, self.gamma_):
                basis = np.ones((len(kernel), len(is_vector)))
                basis[:, is_vector] = kernel
                variance[block, output] += np.einsum("ij,ij->i", basis @ covariance, basis).clip(0)
        return self._like_targets(self._outputs(rows)), self._like_targets(np.sqrt(variance))

    def _keep(self, candidates: Array, fits: list[Posterior], means: Array) -> None:
        pairs = [(fit, fit.used < len(candidates)) for fit in fits]
        self._share_centres(candidates, [f.used[v] for f, v in pairs], [f.mean[v] for f, v in pairs])
        self.intercept_ = means + [fit.mean[~is_vector].sum() for fit, is_vector in pairs]
        self.noise_std_ = np.sqrt([fit.noise for fit in fits])
        self.n_vectors_ = np.count_nonzero(self.weights_, axis=0)
        self.n_iter_ = max(fit.rounds for fit in fits)
        self._posteriors = [(candidates[f.used[v]], v, f.covariance) for f, v in pairs]
