"""Least squares that wild rows do not move, even a third of them: reweighting on the scale of the median."""

import numpy as np

from grasp_models.geometry import Array

MEDIAN_SQUARE = 0.455  # of a standard normal
_REACH = 6.0  # standard deviations along each axis, at which a row keeps a quarter of its weight
_ROUNDS = 2


def fit_lines(inputs: Array, targets: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Regress targets [..., N, D] on inputs [..., N, P], which may be none, with row weights [..., N].

    Returns:
        The slopes [..., P, D]; the fit [..., 1, D] where the inputs are at their weighted mean; and the
        residuals [..., N, D], widened for the numbers that were fitted.
    """
    shares = (weights / weights.sum(axis=-1, keepdims=True))[..., None, :]
    inputs = inputs - shares @ inputs
    scales = np.sqrt(shares @ inputs**2) + 1e-12
    design = np.concatenate([inputs / scales, np.ones((*inputs.shape[:-1], 1))], axis=-1)
    ridge, residuals = 1e-6 * np.eye(design.shape[-1]), targets - median(targets)
    for _ in range(_ROUNDS):
        squares = residuals**2
        distances = squares @ (MEDIAN_SQUARE / (median(squares) + 1e-14)).swapaxes(-1, -2)
        weighted = design.swapaxes(-1, -2) * (shares / (1 + distances.swapaxes(-1, -2) / _REACH**2) ** 2)
        lines = np.linalg.solve(weighted @ design + ridge, weighted @ targets)
        residuals = targets - design @ lines
    spare = np.maximum(1 - design.shape[-1] * (shares**2).sum(axis=-1, keepdims=True), 1 / 4)
    return lines[..., :-1, :] / scales.swapaxes(-1, -2), lines[..., -1:, :], residuals / np.sqrt(spare)


def middle(points: Array, weights: Array) -> Array:
    """The centre [..., 1, D] of the bulk of points [..., N, D]."""
    return fit_lines(points[..., :0], points, weights)[1]


def median(rows: Array) -> Array:
    """[..., 1, D] of rows [..., N, D]. Sorting is several times faster than NumPy's median."""
    return np.sort(rows.swapaxes(-1, -2))[..., None, :, rows.shape[-2] // 2]
