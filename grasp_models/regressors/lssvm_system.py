"""The LS-SVM equations with some of their columns deleted (Valyon, 2007).

    [ 0   1ᵀ               ] [ b ]   [ 0 ]
    [ 1   K + diag(1 / Cv) ] [ α ] = [ y ]

A column is a kernel centre, and a row is what one example demands, with weight v. Keeping every row of a few
columns gives a sparse model that still heeds all the data. With all columns it is the weighted LS-SVM.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import qr, solve_triangular

from grasp_models.geometry import Array
from grasp_models.regressors.kernel import gaussian_kernel


@dataclass(frozen=True, eq=False)
class System:
    rows: Array  # [N, F]
    targets: Array  # [N, T]
    weights: Array  # [N], above 0
    gamma: float
    C: float

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: np.ndarray) -> "System":
        return replace(self, rows=self.rows[rows], targets=self.targets[rows], weights=self.weights[rows])

    def kernel(self, columns: np.ndarray | list[int] | slice) -> Array:
        """[N, M]."""
        return gaussian_kernel(self.rows, self.rows[columns], self.gamma)

    def solver(self, columns: np.ndarray) -> Callable[[Array], tuple[Array, Array]]:
        """A function from targets [N, T] to the weighted least-squares α [M, T] and b [T]."""
        matrix = np.ones((1 + len(self), 1 + len(columns)), order="F")
        matrix[0, 0], matrix[1:, 1:] = 0, self.kernel(columns)
        matrix[1 + columns, 1 + np.arange(len(columns))] += 1 / (self.C * self.weights[columns])
        scale = np.sqrt(np.append(self.weights.mean(), self.weights))[:, None]
        matrix *= scale
        basis, triangle = qr(matrix, mode="economic", overwrite_a=True)

        def solve(targets: Array) -> tuple[Array, Array]:
            offset = self.weights @ targets / self.weights.sum()
            solution = solve_triangular(triangle, basis[1:].T @ (scale[1:] * (targets - offset)))
            return solution[1:], solution[0] + offset

        return solve
