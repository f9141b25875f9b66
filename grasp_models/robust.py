"""Least squares that a few wild rows do not move: iterated reweighting by Student's t."""

import numpy as np

from grasp_models.geometry import Array

_DEGREES_OF_FREEDOM = 4
_ROUNDS = 3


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
    ridge, trust, width = 1e-6 * np.eye(design.shape[-1]), shares, targets.shape[-1]
    for _ in range(_ROUNDS):
        weighted = design.swapaxes(-1, -2) * trust
        lines = np.linalg.solve(weighted @ design + ridge, weighted @ targets)
        residuals = targets - design @ lines
        squares = residuals**2
        distances = squares @ (1 / (trust @ squares + 1e-18)).swapaxes(-1, -2)
        trust = shares * (_DEGREES_OF_FREEDOM + width) / (_DEGREES_OF_FREEDOM + distances.swapaxes(-1, -2))
        trust = trust / trust.sum(axis=-1, keepdims=True)
    spare = np.maximum(1 - design.shape[-1] * (shares**2).sum(axis=-1, keepdims=True), 0.25)
    return lines[..., :-1, :] / scales.swapaxes(-1, -2), lines[..., -1:, :], residuals / np.sqrt(spare)


def middle(points: Array, weights: Array) -> Array:
    """The centre [..., 1, D] of the bulk of points [..., N, D]."""
    return fit_lines(points[..., :0], points, weights)[1]
