"""The remembered grasps, as one function from standard normal noise to what every sensor should have read.

A particle is a vector z of that noise: first the pose and the constant errors at the start, then for each
step the palm's error and the motion's noise. Its prior is N(0, I) whatever the motion models do.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.filter.errors import MOUNT, ConstantErrors
from grasp_models.filter.motion.model import MotionModel
from grasp_models.filter.palm import Palm
from grasp_models.filter.sensors.model import SensorModel
from grasp_models.geometry import Array

_JITTER = 1e-12  # m² and rad²: keeps a covariance positive definite


class Step(NamedTuple):
    """The hand closes at `palm`, which moves the part; then each sensor measures."""

    motion: MotionModel
    palm: Palm
    sensors: tuple[SensorModel, ...]


class State(NamedTuple):
    """N particles at one step. Poses [N, 7] are in the fixed frame."""

    before: Array
    gripped: Array
    palm: Palm  # with each particle's error
    errors: Array  # [E, N]
    release_noise: Array

    def resting(self, motion: MotionModel) -> Array:
        return motion.release(self.before, self.gripped, self.palm, self.release_noise)


@dataclass(frozen=True, eq=False)
class Gaussian:
    """Over the pose's deviation from `pose` [7], then the constant errors' u: [6 + U]."""

    pose: Array
    mean: Array  # [6 + U, 1]
    factor: Array  # [6 + U, 6 + U]

    @classmethod
    def about(
        cls, pose: Array, covariance: Array, errors: ConstantErrors, slopes: Array | float = 0.0
    ) -> "Gaussian":
        """A pose's covariance [6, 6], the errors at their prior, and its `slopes` [6, U] by their u."""
        factor = np.eye(6 + errors.size)
        factor[:6, 6:] = slopes
        own = covariance - factor[:6, 6:] @ factor[:6, 6:].T
        factor[:6, :6] = np.linalg.cholesky(own + _JITTER * np.eye(6))
        return cls(pose, np.zeros((len(factor), 1)), factor)

    @classmethod
    def fit(cls, poses: Array, u: Array) -> "Gaussian":
        """To particles: poses [N, 7] and u [U, N]."""
        pose = geometry.mean_pose(poses)
        points = np.concatenate([geometry.deviation(poses, pose).T, u])
        covariance = np.cov(points) + _JITTER * np.eye(len(points))
        return cls(pose, points.mean(axis=1, keepdims=True), np.linalg.cholesky(covariance))

    @property
    def is_prior(self) -> bool:
        """Whether it was made by `about`, and so holds no measurement."""
        return not self.mean.any()

    @property
    def covariance(self) -> Array:
        """Of the pose, [6, 6]."""
        return self.factor[:6] @ self.factor[:6].T

    def at(self, z: Array) -> tuple[Array, Array]:
        """Poses [N, 7] and u [U, N] at standard normal z [6 + U, N]."""
        points = self.mean + self.factor @ z
        return geometry.perturb(self.pose, points[:6].T), points[6:]

    def whiten(self, poses: Array, u: Array) -> Array:
        """The inverse of `at`."""
        points = np.concatenate([geometry.deviation(poses, self.pose).T, u])
        return np.linalg.inv(self.factor) @ (points - self.mean)


@dataclass(frozen=True, eq=False)
class History:
    start: Gaussian  # before the first step
    errors: ConstantErrors
    palm_error: Array  # [6, P]: each step's error of the palm is this times P numbers of z
    steps: tuple[Step, ...] = ()

    @cached_property
    def edges(self) -> list[int]:
        """Where each step's noise begins in z, and where the last one's ends."""
        sizes = [self.palm_error.shape[1] + s.motion.grip_noise + s.motion.release_noise for s in self.steps]
        return np.cumsum([len(self.start.mean), *sizes]).tolist()

    def extended(self, step: Step) -> "History":
        return replace(self, steps=(*self.steps, step))

    def states(self, z: Array, shift: Array | float = 0.0) -> Iterator[State]:
        """The particles z [D, N] at each step. `shift` is added to their constant errors."""
        poses, u = self.start.at(z[: self.edges[0]])
        errors = self.errors.at(u) + shift
        for index, step in enumerate(self.steps):
            yield (state := self.advance(index, poses, errors, z))
            if index + 1 < len(self.steps):
                poses = state.resting(step.motion)

    def advance(self, index: int, poses: Array, errors: Array, z: Array) -> State:
        """One step, from where the part rests before it."""
        step, noise = self.steps[index], z[self.edges[index] : self.edges[index + 1]]
        grip = self.palm_error.shape[1]
        release = grip + step.motion.grip_noise
        palm = step.palm.with_error(errors[MOUNT] + self.palm_error @ noise[:grip])
        return State(poses, step.motion.grip(poses, palm, noise[grip:release]), palm, errors, noise[release:])

    def causes(self, index: int) -> np.ndarray:
        """The rows of z that a step's measurements depend on. Earlier palms' errors hardly reach them."""
        palm, edges = self.palm_error.shape[1], self.edges
        earlier = [np.arange(edges[k] + palm, edges[k + 1]) for k in range(index)]
        own = np.arange(edges[index], edges[index + 1] - self.steps[index].motion.release_noise)
        return np.concatenate([np.arange(edges[0]), *earlier, own])


def expectations(step: Step, state: State) -> list[Array]:
    """What each of a step's sensors expects."""
    return [sensor.expect(state.gripped, state.palm, state.errors) for sensor in step.sensors]
