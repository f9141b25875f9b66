"""The particle filter for one account of an episode: one object, and one place where it started."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.filter.likelihood import Fit, Grasp, GraspMeasurements
from grasp_models.filter.modes import breadth
from grasp_models.filter.pushes import is_loose, shove_covariance
from grasp_models.filter.sampler import Chain, Particles, assimilate, resample
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.settings import Settings, per_axis

# Grasps that the moves revisit; older ones live on as a Gaussian. Pushes blur what they said.
_FIXTURED_HISTORY, _NUDGED_HISTORY = 8, 4
_JITTER = np.diag(per_axis(0.002, 0.001) ** 2)  # keeps the chain's covariance positive definite
_SAME_PALM = per_axis(0.5, 0.3)
_CHILDREN = 3  # candidates for the new state, for each particle


class Gaussian(NamedTuple):
    mean: Array  # [6]
    covariance: Array  # [6, 6]


@dataclass(frozen=True, eq=False)
class Track:
    """Immutable. The object's pose is `perturb(anchor, deviation)`; deviations add as it is pushed."""

    model: GraspModel
    anchor: Array  # [7]
    nudge: Array  # [6, 6] covariance of each grasp's push
    deviations: Array  # [6, N] of equal weight, now
    beliefs: tuple[Gaussian, ...]  # before each remembered grasp, and now
    grasps: tuple[Grasp, ...] = ()
    history: Particles | None = None  # the object as each remembered grasp saw it
    latest: Fit | None = None  # of the last grasp

    @classmethod
    def start(
        cls,
        model: GraspModel,
        anchor: Array,
        covariance: Array,
        nudge: Array,
        count: int,
        rng: np.random.Generator,
    ) -> "Track":
        deviations = np.linalg.cholesky(covariance + _JITTER) @ rng.standard_normal((6, count))
        return cls(model, anchor, nudge, deviations, (Gaussian(np.zeros(6), covariance),))

    @property
    def faulty(self) -> float:
        return self.latest.faulty if self.latest else 0.0

    @property
    def shoved(self) -> bool:
        return is_loose(self.nudge)

    @property
    def pose(self) -> Array:
        """The mean."""
        return geometry.perturb(self.anchor, self.beliefs[-1].mean)

    def poses(self) -> Array:
        """[N, 7]."""
        return geometry.perturb(self.anchor, self.deviations.T)

    def update(
        self, grasp: Grasp, settings: Settings, rng: np.random.Generator
    ) -> tuple["Track", float, float]:
        """The track after a grasp; the log density of its readings; and that if the pose were unknown."""
        if settings.fixtured and self.history and (index := self._repeated(grasp, settings)) is not None:
            measurements = self._measurements([self.grasps[index]], settings)
            return (
                replace(self, latest=measurements.explain(self.history.predicted[:, [index]])),
                0.0,
                -np.inf,
            )
        grasp = grasp.expecting(self.model, self.pose)
        remembered = _FIXTURED_HISTORY if settings.fixtured else 1 if self.shoved else _NUDGED_HISTORY
        grasps, beliefs = (*self.grasps, grasp)[-remembered:], self.beliefs[-remembered:]
        chain, with_object = self._chains(beliefs[0], grasps, settings)
        measurements, count = self._measurements(grasps, settings), self._count(settings)
        children = 1 if settings.fixtured and self.history else _CHILDREN
        particles = self._extend(chain, measurements, len(grasps) - 1, count * children, rng)
        particles, log_evidence = assimilate(particles, chain, measurements, count, rng)
        deviations = with_object.draw_last(particles.states, rng)
        beliefs = (*beliefs, Gaussian(deviations.mean(axis=1), np.cov(deviations)))
        latest = measurements.explain(particles.predicted)
        track = Track(self.model, self.anchor, self.nudge, deviations, beliefs, grasps, particles, latest)
        return track, log_evidence, np.log(measurements.unexplained)

    def _measurements(self, grasps: Sequence[Grasp], settings: Settings) -> GraspMeasurements:
        return GraspMeasurements(self.model, self.anchor, grasps, settings.reading_std, self.shoved)

    def _repeated(self, grasp: Grasp, settings: Settings) -> int | None:
        """A remembered grasp that this one repeats. It has the same model error and rounding: no news."""
        gaps = geometry.deviation(np.array([old.palm for old in self.grasps]), grasp.palm)
        changes = np.array([old.angles for old in self.grasps]) - grasp.angles
        same = (np.abs(gaps) < _SAME_PALM).all(axis=1) & (np.abs(changes) < 5 * settings.reading_std).all(
            axis=1
        )
        return int(same.argmax()) if same.any() else None

    def _count(self, settings: Settings) -> int:
        """Fewer particles for a narrower belief."""
        if self.shoved:  # only its mean and covariance reach the next grasp
            return settings.max_particles // 3
        return round(settings.max_particles * min(max(breadth(self.beliefs[-1].covariance), 1 / 4), 1))

    def _chains(self, first: Gaussian, grasps: tuple[Grasp, ...], settings: Settings) -> tuple[Chain, Chain]:
        """The prior of what the grasps see, and the same followed by the object's own present pose."""
        count = len(grasps)
        pushes = np.minimum(np.arange(1, count + 2), count)
        push = self.nudge
        if self.shoved:
            push = push + shove_covariance(self.model.info.hand, grasps[-1].palm, settings)
        covariance = np.kron(np.minimum.outer(pushes, pushes), push)
        covariance += np.tile(first.covariance, (count + 1, count + 1)) + np.kron(np.eye(count + 1), _JITTER)
        palm_error = per_axis(settings.palm_mm, settings.palm_deg)
        for index, grasp in enumerate(grasps):
            effect = np.diag(palm_error)  # a palm that is turned sees the object shifted too
            effect[:3, 3:] = np.cross(effect[3:, 3:], self.anchor[:3] - grasp.palm[:3]).T
            covariance[6 * index : 6 * index + 6, 6 * index : 6 * index + 6] += effect @ effect.T
        whole = Chain.of(np.tile(first.mean, count + 1), covariance)
        return Chain(whole.mean[:-6], whole.factor[:-6, :-6], whole.inverse[:-6, :-6]), whole

    def _extend(
        self,
        chain: Chain,
        measurements: GraspMeasurements,
        earlier: int,
        count: int,
        rng: np.random.Generator,
    ) -> Particles:
        """Histories of `earlier` grasps and the new one. Many, as only the new state needs the model."""
        if self.history is None or not earlier:
            states = chain.draw_last(np.empty((0, 6, count)), rng)[None]
            return Particles(states, measurements.predict(states))
        kept = Particles(self.history.states[-earlier:], self.history.predicted[:, -earlier:])
        kept = kept.take(resample(np.ones(kept.states.shape[-1]), count, rng))
        new = chain.draw_last(kept.states, rng)[None]
        predicted = np.concatenate([kept.predicted, measurements.predict(new)], axis=1)
        return Particles(np.concatenate([kept.states, new]), predicted)
