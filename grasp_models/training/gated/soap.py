"""SOAP (Vyas et al. 2024): Adam, run in the eigenbasis of each weight matrix's gradient covariances.

On networks this small a step costs little more than Adam's, and far fewer are needed. Optax does not have it.
A network's matrices are padded to one size and stacked, which about halves the time to compile.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from grasp_models.geometry import Array
from grasp_models.training.gated.compiling import quick_jit

Weights = list[jax.Array] | list[Array]  # matrices
Shapes = tuple[tuple[int, ...], ...]
Loss = Callable[[Weights, jax.Array, jax.Array], jax.Array]

ROUND = 25  # steps between updates of the bases
_MOMENTUM, _MEMORY = 0.95, 0.99
_WARM_UP, _COOL_DOWN = 0.03, 0.8  # shares of the run


class Schedule(NamedTuple):
    steps: int
    rate: float
    decay: float = 0.0  # decoupled, per unit of rate
    prior: float = 0.0  # factor of the squared weights, biases left out, in the loss


class SoapState(NamedTuple):
    """Each field is a stack with one matrix for each of the network's."""

    weights: jax.Array
    momentum: jax.Array
    power: jax.Array  # mean squared gradient, in the bases
    left: jax.Array  # mean of G Gᵀ
    right: jax.Array  # mean of Gᵀ G
    left_basis: jax.Array
    right_basis: jax.Array


class Soap:
    """Trains a network's matrices, one round of steps at a time. A `brief` run is compiled in haste."""

    def __init__(self, weights: list[Array], loss: Loss, schedule: Schedule, brief: bool = False) -> None:
        self._steps = _BRIEF_STEPS if brief else _STEPS
        self._loss, self._schedule, self._done = loss, schedule, 0
        self._shapes = tuple(matrix.shape for matrix in weights)
        size = np.max(self._shapes, axis=0)
        stack = np.array([np.pad(w, [(0, spare) for spare in size - w.shape]) for w in weights], np.float32)
        bases = [np.tile(np.eye(n, dtype=np.float32), (len(stack), 1, 1)) for n in size]
        self._state = SoapState(
            *jax.device_put([stack, 0 * stack, 0 * stack, 0 * bases[0], 0 * bases[1], *bases])
        )

    @property
    def weights(self) -> list[Array]:
        return _unstack(np.asarray(self._state.weights), self._shapes)

    def advance(self, inputs: Array, targets: Array) -> None:
        """One round, on batches [ROUND, B, ...]."""
        jax.block_until_ready(self._state)  # or batches would queue up, and Ctrl-C would wait for them
        state = self._steps(
            self._state, self._loss, self._shapes, inputs, targets, self._done, self._schedule
        )
        self._state, self._done = _turn_bases(state), self._done + len(inputs)


def _unstack(stack: Any, shapes: Shapes) -> list[Any]:
    return [stack[index, :rows, :columns] for index, (rows, columns) in enumerate(shapes)]


def _steps(
    state: SoapState, loss: Loss, shapes: Shapes, inputs: Array, targets: Array, done: int, schedule: Schedule
) -> SoapState:
    not_bias = np.arange(state.weights.shape[1])[:, None] < np.array(shapes)[:, :1, None] - 1

    def step(state: SoapState, batch: tuple[Any, ...]) -> tuple[SoapState, None]:
        x, y, count = batch
        gradient = jax.grad(lambda stack: loss(_unstack(stack, shapes), x, y))(state.weights)
        gradient += 2 * schedule.prior * not_bias * state.weights
        gradient /= jnp.maximum(jnp.sqrt(jnp.sum(gradient**2)), 1)
        share = count / (schedule.steps + 1)
        rate = schedule.rate * jnp.minimum(jnp.minimum(share / _WARM_UP, 1), (1 - share) / _COOL_DOWN)
        return _update(state, gradient, count, rate, schedule.decay), None

    return jax.lax.scan(step, state, (inputs, targets, done + 1.0 + jnp.arange(len(inputs))))[0]


_STEPS, _BRIEF_STEPS = (jit(_steps, static_argnums=(1, 2)) for jit in (jax.jit, quick_jit))


def _update(s: SoapState, gradient: jax.Array, count: jax.Array, rate: jax.Array, decay: float) -> SoapState:
    momentum = s.momentum + (1 - _MOMENTUM) * (gradient - s.momentum)
    power = s.power + (1 - _MEMORY) * ((s.left_basis.mT @ gradient @ s.right_basis) ** 2 - s.power)
    turned = s.left_basis.mT @ momentum @ s.right_basis / (1 - _MOMENTUM**count)
    change = s.left_basis @ (turned / (jnp.sqrt(power / (1 - _MEMORY**count)) + 1e-8)) @ s.right_basis.mT
    return s._replace(
        weights=s.weights - rate * (change + decay * s.weights),
        momentum=momentum,
        power=power,
        left=s.left + (1 - _MEMORY) * (gradient @ gradient.mT - s.left),
        right=s.right + (1 - _MEMORY) * (gradient.mT @ gradient - s.right),
    )


@quick_jit
@jax.vmap
def _turn_bases(s: SoapState) -> SoapState:
    """One step of orthogonal iteration towards the eigenvectors, the strongest first."""

    def turn(covariance: jax.Array, basis: jax.Array) -> tuple[jax.Array, jax.Array]:
        image = covariance @ basis
        order = jnp.argsort(-(basis * image).sum(axis=0))
        return jnp.linalg.qr((image + 1e-20 * basis)[:, order])[0], order

    (left, rows), (right, columns) = turn(s.left, s.left_basis), turn(s.right, s.right_basis)
    return s._replace(power=s.power[rows][:, columns], left_basis=left, right_basis=right)
