"""A radial basis function network grown by orthogonal least squares (Chen, Cowan and Grant, 1991).

Each step adds the training row whose unit most lowers the squared error of all outputs together, once all
weights are refitted. That is a Cholesky factorisation of the units' Gram matrix, pivoted by that gain.
"""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from grasp_models.geometry import Array
from grasp_models.regressors.kernel import (
    COUNT,
    GAMMA,
    NOT_NEGATIVE,
    POSITIVE,
    KernelRegressor,
    candidate_rows,
    kernel_blocks,
    normal_equations,
)


def gamma_from_spread(spread: float) -> float:
    """MATLAB's spread is the distance at which a unit answers one half."""
    return float(np.log(2) / spread**2)


class RBFN(KernelRegressor):
    """Gaussian units added one by one, and shared by all outputs.

    gamma: of the kernel exp(-gamma d²); "scale" is one over the rows' total variance.
    max_units, goal: growth ends at this many units, or at this mean squared error on the training rows.
    alpha: the penalty on the squared weights.
    max_candidates: the most rows considered as centres. Memory is 8 bytes × candidates².
    """

    _parameter_constraints: ClassVar = {
        "gamma": GAMMA,
        "max_units": COUNT,
        "goal": NOT_NEGATIVE,
        "alpha": POSITIVE,
        "max_candidates": COUNT,
    }

    def __init__(
        self,
        *,
        gamma: float | str = "scale",
        max_units: int = 200,
        goal: float = 0.0,
        alpha: float = 1e-6,
        max_candidates: int = 2000,
    ) -> None:
        self.gamma = gamma
        self.max_units = max_units
        self.goal = goal
        self.alpha = alpha
        self.max_candidates = max_candidates

    def fit(self, X: ArrayLike, y: ArrayLike) -> "RBFN":
        rows, targets = self._training_data(X, y)
        self._set_gamma(rows)
        candidates = rows[candidate_rows(len(rows), self.max_candidates)]
        centred = targets - targets.mean(axis=0)
        means, gram, products = self._moments(rows, candidates, centred)
        units, self.weights_ = self._grow(gram, products, np.sum(centred**2) - self.goal * centred.size)
        self.centres_ = candidates[units]
        self.intercept_ = targets.mean(axis=0) - means[units] @ self.weights_
        return self

    def _moments(self, rows: Array, candidates: Array, targets: Array) -> tuple[Array, Array, Array]:
        """Each unit's mean, and the centred units' products with each other and with the targets."""
        means = sum(k.sum(axis=0) for _, k in kernel_blocks(rows, candidates, self.gamma_)) / len(rows)
        centred = ((block, k - means) for block, k in kernel_blocks(rows, candidates, self.gamma_))
        gram, products = normal_equations(centred, len(candidates), targets)
        gram[np.diag_indices_from(gram)] += self.alpha
        return np.asarray(means), gram, products

    def _grow(self, gram: Array, products: Array, excess_error: float) -> tuple[list[int], Array]:
        most = min(self.max_units, len(gram))
        factor, explained = np.empty((most, len(gram))), np.empty((most, products.shape[1]))
        energy, rounding = np.diag(gram).copy(), 1e-12 * np.diag(gram)  # of what the chosen units leave
        units: list[int] = []
        for step in range(most):
            gain = np.einsum("ij,ij->i", products, products) / np.where(energy > rounding, energy, np.inf)
            unit = int(gain.argmax())
            if excess_error <= 0 or gain[unit] == 0:
                break
            norm = np.sqrt(energy[unit])
            factor[step] = (gram[unit] - factor[:step, unit] @ factor[:step]) / norm
            explained[step] = products[unit] / norm
            products -= np.outer(factor[step], explained[step])
            energy -= factor[step] ** 2
            energy[unit] = 0
            excess_error -= gain[unit]
            units.append(unit)
        if not units:
            return units, explained[:0]
        return units, solve_triangular(factor[: len(units), units], explained[: len(units)])
