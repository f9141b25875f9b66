"""The particle filter over the part's pose and the robot's constant errors. It knows nothing of fingers."""

from dataclasses import dataclass, replace

import numpy as np

from grasp_models.filter.errors import ConstantErrors
from grasp_models.filter.history import Gaussian, History, State, Step, expectations
from grasp_models.filter.particles import Particles, resample
from grasp_models.filter.sampler import anneal, reweighted
from grasp_models.geometry import Array

# Draws of a new step for each particle. They cost one step, where a move costs them all; and from a Gaussian
# start they are independent, and find the minor modes that a camera's wide prior leaves.
_CHILDREN, _FIRST_CHILDREN = 3, 6
FEWEST_PARTICLES = 300  # that are distinct, below which regressions on them have too few


@dataclass(frozen=True, eq=False)
class ParticleFilter:
    """Immutable. Its N particles have equal weights, and poses are in the fixed frame."""

    history: History
    poses: Array  # [N, 7] where the part rests now
    u: Array  # [U, N] of the constant errors
    checkpoints: tuple[Gaussian, ...]  # the belief before each remembered step, and now
    particles: Particles | None = None  # None before the first step, as is
    state: State | None = None  # that step's

    @classmethod
    def start(
        cls,
        pose: Array,
        covariance: Array,
        errors: ConstantErrors,
        palm_std: Array,
        count: int,
        rng: np.random.Generator,
        slopes: Array | float = 0.0,
    ) -> "ParticleFilter":
        """A filter at its prior.

        Args:
            pose: The part's, [7].
            covariance: Of its deviation, [6, 6].
            errors: The prior of the constant errors.
            palm_std: Of the error [6] that the palm has anew at each step, m and rad.
            count: Of the particles.
            slopes: [6, U] of the pose by the errors' u, as when it rests on a table whose height is off.
        """
        prior = Gaussian.about(pose, covariance, errors, slopes)
        history = History(prior, errors, np.diag(palm_std)[:, palm_std > 0])
        return cls(history, *prior.at(rng.standard_normal((6 + errors.size, count))), (prior,))

    @property
    def errors(self) -> Array:
        """[E, N]."""
        return self.history.errors.at(self.u)

    def update(
        self, step: Step, memory: int, count: int, rng: np.random.Generator
    ) -> tuple["ParticleFilter", float]:
        """The filter of `count` particles after a step, and the log density of that step's measurements.

        The moves revisit the last `memory` steps, this one included.
        """
        earlier = self._remembering(memory - 1)
        history = earlier.history.extended(step)
        particles = earlier._propagate(history, count, rng)
        # The moves would pull the particles towards the Gaussian that stands for the forgotten steps, which
        # has no room for a rare jam beside a sharp peak. Where enough particles fit, they are left alone.
        enough = (
            reweighted(history, particles, count, max(FEWEST_PARTICLES, count // 3), rng)
            if memory == 1
            else None
        )
        particles, log_evidence = enough or anneal(history, particles, count, rng)
        *_, state = history.states(particles.z)
        poses, u = state.resting(step.motion), history.start.at(particles.z[: history.edges[0]])[1]
        checkpoints = (*earlier.checkpoints, Gaussian.fit(poses, u))
        return ParticleFilter(history, poses, u, checkpoints, particles, state), log_evidence

    def _remembering(self, count: int) -> "ParticleFilter":
        """The same with its last steps only. The Gaussian that was fitted before them stands for the rest."""
        dropped = len(self.history.steps) - count
        if dropped <= 0 or self.particles is None:
            return self
        old, start, particles = self.history, self.checkpoints[dropped], None
        if count:
            state = list(old.states(self.particles.z))[dropped]
            z = np.concatenate([start.whiten(state.before, self.u), self.particles.z[old.edges[dropped] :]])
            particles = Particles(z, self.particles.gripped, self.particles.expected[dropped:])
        history = replace(old, start=start, steps=old.steps[dropped:])
        return replace(self, history=history, checkpoints=self.checkpoints[dropped:], particles=particles)

    def _propagate(self, history: History, count: int, rng: np.random.Generator) -> Particles:
        """Draws of the history with its new last step, before that step's measurements."""
        if self.particles is None:
            children = _FIRST_CHILDREN if history.start.is_prior else _CHILDREN
            z = rng.standard_normal(
                (history.edges[-1], max(count * children, _FIRST_CHILDREN * FEWEST_PARTICLES))
            )
            if not history.start.is_prior:
                z[: history.edges[0]] = history.start.whiten(self.poses, self.u)[
                    :, np.arange(z.shape[1]) % len(self.poses)
                ]
            return Particles.at(history, z)
        step = history.steps[-1]
        parents = resample(
            np.ones(len(self.poses)), count * (_CHILDREN if step.motion.grip_noise else 1), rng
        )
        kept = self.particles.take(parents)
        z = np.concatenate([kept.z, rng.standard_normal((history.edges[-1] - len(kept.z), len(parents)))])
        state = history.advance(len(history.steps) - 1, self.poses[parents], self.errors[:, parents], z)
        return Particles(z, state.gripped.T, [*kept.expected, expectations(step, state)])
