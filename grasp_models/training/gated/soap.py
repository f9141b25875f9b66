"""SOAP (Vyas et al. 2024): Adam, run in the eigenbasis of each weight matrix's gradient covariances.

On networks this small a step costs little more than Adam's, and far fewer are needed. Optax does not have it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from grasp_models.geometry import Array

Weights = list[jax.Array] | list[Array]  # matrices
Loss = Callable[[Weights, jax.Array, jax.Array], jax.Array]

ROUND = 25  # steps between updates of the bases
_MOMENTUM, _MEMORY = 0.95, 0.99
_WARM_UP, _COOL_DOWN = 0.03, 0.8  # shares of the run


class Schedule(NamedTuple):
    steps: int
    rate: float
    decay: float = 0.0  # decoupled, per unit of rate
    prior: float = 0.0  # factor of the squared weights, biases left out, in the loss


class Matrix(NamedTuple):
    """The optimiser's state for one weight matrix."""

    weights: jax.Array | Array
    momentum: jax.Array | Array
    power: jax.Array | Array  # mean squared gradient, in the bases
    left: jax.Array | Array  # mean of G Gᵀ
    right: jax.Array | Array  # mean of Gᵀ G
    left_basis: jax.Array | Array
    right_basis: jax.Array | Array


def start(weights: Weights) -> list[Matrix]:
    state = []
    for matrix in weights:
        zeros, bases = np.zeros(matrix.shape, np.float32), [np.eye(n, dtype=np.float32) for n in matrix.shape]
        state.append(Matrix(np.float32(1) * matrix, zeros, zeros, 0 * bases[0], 0 * bases[1], *bases))
    return state


@partial(jax.jit, static_argnames="loss")
def advance(
    state: list[Matrix], loss: Loss, inputs: Array, targets: Array, done: int, schedule: Schedule
) -> list[Matrix]:
    """One round of steps, on batches [ROUND, B, ...]."""

    def objective(weights: Weights, x: jax.Array, y: jax.Array) -> jax.Array:
        return loss(weights, x, y) + schedule.prior * sum(jnp.sum(w[:-1] ** 2) for w in weights)

    def step(state: list[Matrix], batch: tuple[Any, ...]) -> tuple[list[Matrix], None]:
        x, y, count = batch
        gradients = jax.grad(objective)([matrix.weights for matrix in state], x, y)
        length = jnp.maximum(jnp.sqrt(sum(jnp.sum(g**2) for g in gradients)), 1)
        share = count / (schedule.steps + 1)
        rate = schedule.rate * jnp.minimum(jnp.minimum(share / _WARM_UP, 1), (1 - share) / _COOL_DOWN)
        pairs = zip(state, gradients, strict=True)
        return [_update(matrix, g / length, count, rate, schedule.decay) for matrix, g in pairs], None

    counts = done + 1.0 + jnp.arange(len(inputs))
    return [_turn_bases(matrix) for matrix in jax.lax.scan(step, state, (inputs, targets, counts))[0]]


def _update(m: Matrix, gradient: jax.Array, count: jax.Array, rate: jax.Array, decay: float) -> Matrix:
    momentum = m.momentum + (1 - _MOMENTUM) * (gradient - m.momentum)
    power = m.power + (1 - _MEMORY) * ((m.left_basis.T @ gradient @ m.right_basis) ** 2 - m.power)
    turned = m.left_basis.T @ momentum @ m.right_basis / (1 - _MOMENTUM**count)
    change = m.left_basis @ (turned / (jnp.sqrt(power / (1 - _MEMORY**count)) + 1e-8)) @ m.right_basis.T
    return m._replace(
        weights=m.weights - rate * (change + decay * m.weights),
        momentum=momentum,
        power=power,
        left=m.left + (1 - _MEMORY) * (gradient @ gradient.T - m.left),
        right=m.right + (1 - _MEMORY) * (gradient.T @ gradient - m.right),
    )


def _turn_bases(m: Matrix) -> Matrix:
    """One step of orthogonal iteration towards the eigenvectors, the strongest first."""

    def turn(covariance: jax.Array | Array, basis: jax.Array | Array) -> tuple[jax.Array, jax.Array]:
        image = covariance @ basis
        order = jnp.argsort(-(basis * image).sum(axis=0))
        return jnp.linalg.qr((image + 1e-20 * basis)[:, order])[0], order

    (left, rows), (right, columns) = turn(m.left, m.left_basis), turn(m.right, m.right_basis)
    return m._replace(power=m.power[rows][:, columns], left_basis=left, right_basis=right)
