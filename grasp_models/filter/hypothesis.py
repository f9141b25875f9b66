"""One hypothesis about an episode: which object it is, where it started, and how it moves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.filter.history import Step
from grasp_models.filter.modes import breadth
from grasp_models.filter.motion.model import FIXED, MotionModel
from grasp_models.filter.motion.nudge import Slip, region_std
from grasp_models.filter.palm import Palm
from grasp_models.filter.part import Part
from grasp_models.filter.particle_filter import ParticleFilter
from grasp_models.filter.prior import Guess
from grasp_models.filter.sensors.camera import CameraSensor
from grasp_models.filter.sensors.fingers import FingerSensor, Fit
from grasp_models.filter.sensors.model import SensorModel
from grasp_models.geometry import Array
from grasp_models.settings import Settings, per_axis

_SAME_PALM = per_axis(0.5, 0.3)  # so near, a model makes the same error and a driver rounds the same way
_LIKELY = 5  # poses at which a new grasp's sensor is set up
_FEWEST = 300  # particles, below which the proposal's regressions have too few


class View(NamedTuple):
    """A camera's pose, with the belief that it is weighed against: see `CameraSensor.of`."""

    seen: Guess
    belief: Guess
    independent: bool


class Grasp(NamedTuple):
    palm: Array  # [7]
    angles: Array  # [F]
    slipped: bool = False  # the part may have shifted in the closed hand
    views: tuple[View, ...] = ()  # of the held part


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """Immutable. Each update adds the log density of its measurements to `log_weight`."""

    part: Part
    object: int  # index of its model
    motion: MotionModel
    filter: ParticleFilter
    log_weight: float
    off_table: bool = False
    fault: str = ""  # why no verdict can rest on it
    probation: int = 0  # grasps that must still fit before it is trusted
    fit: Fit | None = None  # of the last grasp
    # The density of its readings if the pose were unknown. Those that nothing foretold cannot surprise: -inf.
    log_unexplained: float = -np.inf

    @property
    def faulty(self) -> float:
        return self.fit.faulty if self.fit else 0.0

    def poses(self, part: Part, *, held: bool) -> Array:
        """The particles [N, 7] of that `part`'s frame: in the last grasp, or at rest after it."""
        poses = state.gripped if (state := self.filter.state) and held else self.filter.poses
        return poses if part is self.part else geometry.compose(self.part.reported(poses), part.frame)

    def grasped(self, grasp: Grasp, settings: Settings, rng: np.random.Generator) -> "Hypothesis":
        if fit := self._repeated(grasp, settings):
            return replace(self, fit=fit, log_unexplained=-np.inf)
        # A slip takes the part part of the way to the region's edge; past that, it has left the hand.
        motion = Slip(self.motion, region_std(self.part.model.info) / 2) if grasp.slipped else self.motion
        palm, foreseen = Palm.at(grasp.palm), self.motion.foreseen()
        poses = self.filter.poses[:: -(-len(self.filter.poses) // _LIKELY)]
        likely = palm.to_palm(foreseen.grip(poses, palm, np.zeros((foreseen.grip_noise, len(poses)))))
        fingers = FingerSensor(self.part, grasp.angles, likely, motion, settings)
        updated = self._updated(Step(motion, palm, (fingers, *self._cameras(grasp.views))), settings, rng)
        assert updated.filter.particles
        fit = fingers.explain(updated.filter.particles.expected[-1][0])
        probation = max(0, self.probation - (fit.faulty < 0.5))
        surprising = np.log(fingers.unexplained) if fingers.believed else -np.inf
        return replace(updated, fit=fit, probation=probation, log_unexplained=surprising)

    def seen(self, view: View, settings: Settings, rng: np.random.Generator) -> "Hypothesis":
        """After a view of the part at rest."""
        return self._updated(Step(FIXED, Palm.at(geometry.IDENTITY), self._cameras([view])), settings, rng)

    def _cameras(self, views: Sequence[View]) -> tuple[SensorModel, ...]:
        sensors = (CameraSensor.of(self.part, v.seen, v.belief, independent=v.independent) for v in views)
        return tuple(filter(None, sensors))

    def _updated(self, step: Step, settings: Settings, rng: np.random.Generator) -> "Hypothesis":
        # A narrow belief is nearly Gaussian, and needs fewer particles.
        share = self.motion.particle_share or min(breadth(self.filter.checkpoints[-1].covariance) ** 1.5, 1)
        count = max(round(settings.max_particles * share), settings.max_particles // 5, _FEWEST)
        updated, log_evidence = self.filter.update(step, self.motion.memory, count, rng)
        return replace(self, filter=updated, log_weight=self.log_weight + log_evidence)

    def _repeated(self, grasp: Grasp, settings: Settings) -> Fit | None:
        """The fit of a remembered grasp of a fixed part that this one repeats. It is no news."""
        steps, particles = self.filter.history.steps, self.filter.particles
        if particles is None or grasp.slipped or grasp.views:
            return None
        for step, expected in zip(reversed(steps), reversed(particles.expected), strict=True):
            if self.motion is not FIXED or step.motion is not FIXED:
                break
            if (
                step.sensors
                and isinstance(fingers := step.sensors[0], FingerSensor)
                and (np.abs(fingers.angles - grasp.angles) < 5 * settings.reading_std).all()
                and (np.abs(geometry.deviation(step.palm.pose, grasp.palm)) < _SAME_PALM).all()
            ):
                return fingers.explain(expected[0])
        return None
