"""Ways of choosing the columns that an LS²-SVM keeps. Each returns at most `size` row indices."""

from collections.abc import Callable

import numpy as np
from sklearn.utils import gen_batches

from grasp_models.regressors.lssvm_system import System

_BISECTIONS, _BLOCK = 6, 64
_PRUNED_SHARE = 0.1  # of the remaining rows, in each round


def row_echelon(system: System, size: int, tol: float) -> np.ndarray:
    """Gaussian elimination with partial pivoting, which skips a column whose pivot is `tol` or less.

    If more than `size` columns pass, the tolerance is raised until about that many do.
    """
    kept, too_high = _pivot_columns(system, size + 1, tol), 1.0
    for _ in range(_BISECTIONS if len(kept) > size else 0):
        middle = np.sqrt(tol * too_high)
        if len(columns := _pivot_columns(system, size + 1, middle)) >= size:
            kept, tol = columns, middle
        else:
            too_high = middle
    return kept[:size]


def _pivot_columns(system: System, most: int, tol: float) -> np.ndarray:
    multipliers, pivot_rows = np.empty((2, most, len(system)))
    kept: list[int] = []
    for block in gen_batches(len(system), _BLOCK):  # one product eliminates the earlier blocks' pivots
        start = len(kept)
        reduced = system.kernel(block).T - pivot_rows[:start, block].T @ multipliers[:start]
        for column, rest in enumerate(reduced, block.start):
            done = len(kept)
            rest -= pivot_rows[start:done, column] @ multipliers[start:done]
            pivot = int(np.abs(rest).argmax())
            if done < most and (abs(rest[pivot]) > tol or not kept):
                multipliers[done] = rest / rest[pivot]
                pivot_rows[done] = (
                    system.kernel([pivot])[:, 0] - multipliers[:done, pivot] @ pivot_rows[:done]
                )
                kept.append(column)
        if len(kept) == most:
            break
    return np.array(kept)


def pruning(system: System, size: int, tol: float, sign: int = 1) -> np.ndarray:
    """Refit the plain LS-SVM again and again without the rows of smallest |α|, which it fits best."""
    kept = np.arange(len(system))
    while len(kept) > size:
        alpha = system[kept].solver(np.arange(len(kept)))(system.targets[kept])[0]
        count = max(size, int((1 - _PRUNED_SHARE) * len(kept)))
        kept = kept[np.argsort(-sign * np.linalg.norm(alpha, axis=1), kind="stable")[:count]]
    return kept


def inverse_pruning(system: System, size: int, tol: float) -> np.ndarray:
    """Pruning that drops the rows of largest |α|, which are the noisiest."""
    return pruning(system, size, tol, sign=-1)


def feature_vectors(system: System, size: int, tol: float) -> np.ndarray:
    """Add the row that the chosen ones span worst in feature space, until all are spanned to within `tol`."""
    factor, unexplained = np.empty((size, len(system))), np.ones(len(system))
    kept: list[int] = []
    while len(kept) < size and (not kept or unexplained.max() > tol):
        done, row = len(kept), int(unexplained.argmax())
        column = system.kernel([row])[:, 0] - factor[:done, row] @ factor[:done]
        factor[done] = column / np.sqrt(unexplained[row])
        unexplained -= factor[done] ** 2
        kept.append(row)
    return np.array(kept)


def fixed_size(system: System, size: int, tol: float) -> np.ndarray:
    """Exactly `size` rows, each added to raise their quadratic Rényi entropy, -log mean(K), the most."""
    kept, crowding = np.empty(size, int), np.zeros(len(system))
    for step in range(size):
        kept[step] = crowding.argmin()
        crowding += system.kernel(kept[step : step + 1])[:, 0]
        crowding[kept[step]] = np.inf
    return kept


CHOICES: dict[str, Callable[[System, int, float], np.ndarray]] = {
    choice.__name__: choice for choice in (row_echelon, pruning, inverse_pruning, feature_vectors, fixed_size)
}
