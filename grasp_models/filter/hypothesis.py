"""One hypothesis about an episode: which object it is, where it started, and how it moves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from grasp_models import geometry
from grasp_models.filter.body import Body
from grasp_models.filter.evidence.base import Context, Located
from grasp_models.filter.history import Step
from grasp_models.filter.modes import breadth
from grasp_models.filter.motion.model import FIXED, MotionModel
from grasp_models.filter.palm import Palm
from grasp_models.filter.particle_filter import FEWEST_PARTICLES, ParticleFilter
from grasp_models.filter.sensors.fingers import FingerSensor, Fit
from grasp_models.filter.table import Stance
from grasp_models.geometry import Array
from grasp_models.settings import Settings, per_axis

_SAME_PALM = per_axis(0.5, 0.3)  # so near, a model makes the same error and a driver rounds the same way
_LIKELY = 5  # poses at which the sensors are set up


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """Immutable. Each update adds the log density of its evidence to `log_weight`."""

    stance: Stance
    object: int  # index of its model
    motion: MotionModel
    filter: ParticleFilter
    log_weight: float
    probation: int = 0  # grasps that must still fit before it is trusted
    fit: Fit | None = None  # of the last grasp
    faulty: float = 0.0  # the chance that the last evidence is a fault
    # The log density of a new grasp's readings if the pose were unknown. It is -inf where the model had no
    # prediction to be surprised about.
    log_unexplained: float = -np.inf

    @property
    def body(self) -> Body:
        return self.stance.body

    def poses(self, body: Body, *, held: bool) -> Array:
        """The particles [N, 7] of that `body`'s frame: in the last grasp, or at rest after it."""
        poses = state.gripped if (state := self.filter.state) and held else self.filter.poses
        return poses if body is self.body else geometry.compose(self.body.reported(poses), body.frame)

    def update(self, found: Sequence[Located], settings: Settings, rng: np.random.Generator) -> "Hypothesis":
        """After evidence of one pose of the part. Only the first piece may have moved it there."""
        step = self._step(found, settings)
        if fit := self._repeated(step, settings):
            return replace(self, fit=fit, faulty=fit.faulty, log_unexplained=-np.inf)
        # A narrow belief is nearly Gaussian, and needs fewer particles.
        share = self.motion.particle_share or min(breadth(self.filter.checkpoints[-1].covariance) ** 1.5, 1)
        count = max(round(settings.max_particles * share), settings.max_particles // 5, FEWEST_PARTICLES)
        updated, log_evidence = self.filter.update(step, self.motion.memory, count, rng)
        assert updated.particles
        after = replace(
            self, filter=updated, log_weight=self.log_weight + log_evidence, log_unexplained=-np.inf
        )
        faults = [0.0]
        for sensor, expected in zip(step.sensors, updated.particles.expected[-1], strict=True):
            if isinstance(sensor, FingerSensor):
                fit = sensor.explain(expected)
                probation = max(0, self.probation - (fit.faulty < 0.5))
                unexplained = np.log(sensor.unexplained) if sensor.believed else -np.inf
                after = replace(after, fit=fit, probation=probation, log_unexplained=unexplained)
                faults[0] = fit.faulty
            else:
                faults[1:] = [sensor.faulty(expected)]
        return replace(after, faulty=max(faults))

    def _step(self, found: Sequence[Located], settings: Settings) -> Step:
        motion, palm = FIXED, Palm.at(geometry.IDENTITY)
        likely = self.filter.poses[:: -(-len(self.filter.poses) // _LIKELY)]
        if action := found[0].evidence.action(self.body, self.motion):
            motion, palm = action[0], Palm.at(geometry.relative(found[0].carried, action[1]))
            foreseen = self.motion.foreseen()
            likely = foreseen.grip(likely, palm, np.zeros((foreseen.grip_noise, len(likely))))
        sensors = (
            evidence.sensor(Context(self.body, motion, palm, likely, carried, settings))
            for evidence, carried in found
        )
        return Step(motion, palm, tuple(filter(None, sensors)))

    def _repeated(self, new: Step, settings: Settings) -> Fit | None:
        """The fit of a remembered grasp that this one repeats on a part that stayed put. It is no news."""
        steps, particles = self.filter.history.steps, self.filter.particles
        if particles is None or new.motion.grip_noise or len(new.sensors) != 1:
            return None
        for step, expected in zip(reversed(steps), reversed(particles.expected), strict=True):
            if step.motion.grip_noise:
                break
            match (*new.sensors, *step.sensors):
                case (FingerSensor() as now, FingerSensor() as then, *_) if (
                    np.abs(then.angles - now.angles) < 5 * settings.reading_std
                ).all() and (np.abs(geometry.deviation(step.palm.pose, new.palm.pose)) < _SAME_PALM).all():
                    return then.explain(expected[0])
        return None
