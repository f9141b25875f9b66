"""Sparse Bayesian linear regression by fast marginal likelihood (Tipping and Faul, 2003).

Each basis function φᵢ has a prior variance vᵢ, so that the targets t have covariance C = σ²I + Σ vᵢ φᵢφᵢᵀ.
With S = ΦᵀC⁻¹Φ and Q = ΦᵀC⁻¹t, the best vᵢ given all others has a closed form, and is 0 for most.
Adding, deleting and re-estimating a function are then one move: a rank-one change of S and Q.

Making each move on all N functions is bound by memory traffic. Here a round makes many moves on a small
working set, the functions in use and the most promising others, and matrix products then bring the rest up
to date. That also clears rounding errors, and is when the noise is re-estimated.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, cholesky, lapack

from grasp_models.geometry import Array

_CANDIDATES = 256  # unused functions in a working set
_LEAST_NOISE = 1e-6  # of the targets' variance
_LEAST_NOVELTY = 1e-10  # share of a function that must lie outside the span of those in use
_FIRST_NOISE = 0.01


class Posterior(NamedTuple):
    used: np.ndarray  # [M] indices of the basis functions
    mean: Array  # [M]
    covariance: Array  # [M, M]
    noise: float  # variance
    rounds: int
    converged: bool


def fit_sparse_bayes(gram: Array, projection: Array, target: Array, tol: float, max_rounds: int) -> Posterior:
    """Fit a centred target t, given ΦᵀΦ and Φᵀt, until no move gains `tol` in log likelihood."""
    target_std = float(target.std())
    if target_std == 0:
        return Posterior(np.zeros(0, int), np.zeros(0), np.zeros((0, 0)), 0.0, 0, True)
    state = _State(gram, projection / target_std, len(target))
    rounds, converged = 0, False
    while rounds < max_rounds and not converged:
        rounds += 1
        moves = state.improve(tol)
        converged = state.update_noise() < tol and moves == 0
    variance = target_std**2
    return Posterior(
        state.used,
        state.mean * target_std,
        state.covariance * variance,
        variance / state.beta,
        rounds,
        converged,
    )


def _best_moves(s: Array, q: Array, variance: Array, least_s: Array) -> tuple[Array, Array]:
    """Each function's best prior variance, and twice the log likelihood that moving there would gain."""
    share = np.maximum(1 - variance * s, 1e-14)  # dividing by it leaves the function itself out of C
    s, q2 = s / share, (q / share) ** 2
    novel = s > least_s
    s = np.maximum(s, least_s)
    best = np.minimum(np.maximum(q2 - s, 0) / s**2, 1 / least_s)
    best = np.where(novel, best, np.minimum(best, variance))
    new, old = 1 + best * s, 1 + variance * s
    return best, q2 * (best - variance) / (new * old) - np.log(new / old)


class _State:
    """The functions in use, their prior variances, and the posterior of their weights."""

    def __init__(self, gram: Array, projection: Array, rows: int) -> None:
        """Of a target with unit variance, so that tᵀt is `rows`."""
        self.gram, self.projection, self.rows = gram, projection, rows
        self.energy = np.diag(gram).copy()
        self.used, self.variance = np.zeros(0, int), np.zeros(0)
        self.beta = 1 / _FIRST_NOISE  # the noise's precision
        self._solve()

    @property
    def covariance(self) -> Array:
        return self.whitener.T @ self.whitener

    def improve(self, tol: float) -> int:
        """One round of moves. Returns how many were made."""
        cross = self.gram[self.used]
        q = self.beta * (self.projection - self.mean @ cross)
        whitened = blas.dtrmm(self.beta, self.whitener, cross.T, side=1, lower=1, trans_a=1, overwrite_b=1)
        least_s = _LEAST_NOVELTY * self.beta * self.energy
        s = self.beta * self.energy - np.einsum("ij,ij->i", whitened, whitened)
        gain = _best_moves(s, q, np.zeros(len(s)), least_s)[1]
        gain[self.used] = 0
        new = _spread_choice(gain, 2 * tol)
        working = np.concatenate([self.used, new])
        variance = np.concatenate([self.variance, np.zeros(len(new))])
        q[self.used] = self.mean / self.variance
        moves = _make_moves(self._working_s(new, whitened[new]), q[working], variance, least_s[working], tol)
        self.used, self.variance = working[variance > 0], variance[variance > 0]
        self._solve()
        return moves

    def update_noise(self) -> float:
        """Re-estimate the noise. Returns about how much log likelihood that gained."""
        fitted = self.gram[np.ix_(self.used, self.used)] @ self.mean
        squared_error = self.rows - self.mean @ (2 * self.projection[self.used] - fitted)
        determined = np.sum(1 - np.einsum("ij,ij->j", self.whitener, self.whitener) / self.variance)
        freedom = max(self.rows - determined, 1e-6)
        before, self.beta = self.beta, 1 / max(squared_error / freedom, _LEAST_NOISE)
        self.variance = np.minimum(self.variance, 1 / (_LEAST_NOVELTY * self.beta * self.energy[self.used]))
        self._solve()
        return float(freedom / 4 * np.log(self.beta / before) ** 2)

    def _solve(self) -> None:
        precision = self.beta * self.gram[np.ix_(self.used, self.used)] + np.diag(1 / self.variance)
        factor = cholesky(precision, lower=True, check_finite=False) if len(self.used) else precision
        self.whitener = lapack.dtrtri(factor, lower=1)[0] if len(self.used) else precision
        self.mean = self.whitener.T @ (self.whitener @ (self.beta * self.projection[self.used]))

    def _working_s(self, new: np.ndarray, whitened: Array) -> Array:
        """S over the used and the new functions, each block in the form that cancels least."""
        alpha = 1 / self.variance
        used = np.diag(alpha) - alpha[:, None] * self.covariance * alpha
        cross = whitened @ self.whitener * alpha
        unused = self.beta * self.gram[np.ix_(new, new)] - whitened @ whitened.T
        return np.block([[used, cross.T], [cross, unused]])


def _spread_choice(gain: Array, least: float) -> np.ndarray:
    """The best functions and a sample of the other useful ones, since the best are often near copies."""
    ranked = np.argsort(-gain, kind="stable")[: np.count_nonzero(gain > least)]
    best, rest = np.split(ranked, [_CANDIDATES // 2])
    return np.concatenate([best, rest[:: 1 + len(rest) // (_CANDIDATES // 2)]])


def _make_moves(s_matrix: Array, q: Array, variance: Array, least_s: Array, tol: float) -> int:
    """Greedy moves that change `variance` in place. Only the columns of S that they need are updated."""
    if not len(q):
        return 0
    most = 16 + min(2 * int(np.count_nonzero(variance)), 600)  # each move costs more than the one before
    columns, steps, s = np.empty((most, len(q))), np.empty(most), np.diag(s_matrix).copy()
    for move in range(most):
        best, gain = _best_moves(s, q, variance, least_s)
        gain[(best == 0) & (variance > 0)] += np.inf  # deleting first keeps the model small
        index = gain.argmax()
        if move == 0:  # once gains are this small, functions outside the working set have better ones
            enough = max(2 * tol, 0.001 * gain[np.isfinite(gain)].max(initial=0))
        if gain[index] <= enough:
            return move
        column = s_matrix[index] - (steps[:move] * columns[:move, index]) @ columns[:move]
        change = best[index] - variance[index]
        step = change / max(1 + change * s[index], 1e-14)
        s -= step * column**2
        q -= step * q[index] * column
        columns[move], steps[move], variance[index] = column, step, best[index]
    return most
