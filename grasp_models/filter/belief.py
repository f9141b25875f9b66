"""The whole belief: rival hypotheses, each a particle filter, weighted by their evidence.

There is one for each object that might be there, each way it may stand, and each motion that it might have.
When a reading surprises them all, wider ones join them, in which the object has been moved. The old ones stay
and take the reading for a fault. The next grasps decide, so one faulty reading costs little and a moved
object is found again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from grasp_models.filter.errors import ConstantErrors
from grasp_models.filter.evidence.base import Located
from grasp_models.filter.hypothesis import Hypothesis
from grasp_models.filter.motion.choice import motion_models
from grasp_models.filter.motion.nudge import region_std
from grasp_models.filter.particle_filter import ParticleFilter
from grasp_models.filter.particles import resample
from grasp_models.filter.prior import Guess, lever, placed_alike
from grasp_models.filter.table import with_near_twins
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.settings import Settings, per_axis

# Each hypothesis costs a filter, so these say which are worth one.
_LEAST_STANCE = 0.05  # probability
_LEAST_MOVED = 2e-3  # odds, at their most favourable
_NEGLIGIBLE = 5e-4  # odds against the heaviest
_MOST_PER_OBJECT = 4

_FIRST_ODDS = 0.5  # the most that "moved" starts with: one reading alone never overturns the belief
_CONFIRMING_GRASPS = 3  # any object fits one or two grasps at some pose


@dataclass(frozen=True, eq=False)
class Belief:
    """Immutable. `hypotheses` are sorted, heaviest first, and their weights sum to 1."""

    models: Sequence[GraspModel]
    errors: ConstantErrors
    hypotheses: tuple[Hypothesis, ...]
    lost: float = 0.0  # the chance that the last readings fit no trusted hypothesis

    @classmethod
    def start(
        cls,
        models: Sequence[GraspModel],
        guess: Guess,
        errors: ConstantErrors,
        settings: Settings,
        rng: np.random.Generator,
    ) -> "Belief":
        """A guess that names its model is of that object. One that does not is of the first, or of any."""
        belief = cls(models, errors, ())
        objects = range(len(models)) if guess.model is None else [guess.model]
        return belief._of(list(belief._new(guess, objects, _LEAST_STANCE, settings, rng)))

    @property
    def weights(self) -> Array:
        return np.exp([each.log_weight for each in self.hypotheses])

    @property
    def objects(self) -> Array:
        """The probability of each model."""
        indices = [each.object for each in self.hypotheses]
        return np.bincount(indices, self.weights, len(self.models)).astype(float)

    @property
    def off_table(self) -> float:
        """The probability that the part stands higher or lower than the table."""
        return float(self.weights @ [each.stance.off_table for each in self.hypotheses])

    def flip_doubt(self, settings: Settings) -> float:
        """How much is left of the doubt about which way round the part lies: 1 at first, if there is any.

        Below 1 - p, the readings would have shown a flipped part with about the probability p.
        """
        share, first = (
            float(self.weights @ [each.stance.flipped for each in self.hypotheses]),
            settings.flip_probability,
        )
        return min(min(share, 1 - share) / min(first, 1 - first), 1.0) if share else 0.0

    def likeliest(self) -> list[Hypothesis]:
        """The hypotheses of the likeliest object. The others' poses are those of other meshes."""
        index = self.objects.argmax()
        return [each for each in self.hypotheses if each.object == index]

    def update(self, found: Sequence[Located], settings: Settings, rng: np.random.Generator) -> "Belief":
        """After evidence of one pose of the part: a grasp and all that followed in the hand, or any other."""
        stayed, moved = [each.update(found, settings, rng) for each in self.hypotheses], []
        log_prior = np.log(settings.moved_probability)
        if len(found) == 1 and log_prior + stayed[0].log_unexplained - _total(stayed) > np.log(_LEAST_MOVED):
            moved = _scaled(self._moved(settings, rng), log_prior)
            moved = [each.update(found, settings, rng) for each in moved]
        everything = _scaled(stayed + moved, -_total(stayed + moved))
        lost = sum(np.exp(each.log_weight) * (1.0 if each.probation else each.faulty) for each in everything)
        if moved:
            stayed += _scaled(moved, min(0.0, _total(stayed) - _total(moved) + np.log(_FIRST_ODDS)))
        return replace(self._of(stayed), lost=float(lost))

    def sample(self, count: int, rng: np.random.Generator, *, held: bool) -> tuple[Array, Array]:
        """Poses [N, 7] of the likeliest hypothesis' body and their constant errors [E, N], shuffled."""
        best, *_ = rivals = self.likeliest()
        weights = [np.full(len(h.filter.poses), np.exp(h.log_weight) / len(h.filter.poses)) for h in rivals]
        chosen = rng.permutation(resample(np.concatenate(weights), count, rng))
        poses = np.concatenate([each.poses(best.body, held=held) for each in rivals])
        return poses[chosen], np.concatenate([each.filter.errors for each in rivals], axis=1)[:, chosen]

    def _moved(self, settings: Settings, rng: np.random.Generator) -> list[Hypothesis]:
        """Any object, near the heaviest hypothesis: as far as half of its belief stays within the region."""
        best = self.hypotheses[0]
        now, search = best.filter.checkpoints[-1], np.diag((0.75 * region_std(best.body.model.info)) ** 2)
        pose = best.body.reported(now.pose)
        carry = lever(pose[:3] - now.pose[:3])
        guess = Guess(pose, carry @ (now.covariance + search) @ carry.T, "touch", best.object)
        # A reading that surprises is as likely to come from a wrong table as from a right one.
        either = replace(settings, off_table_probability=0.5 * bool(settings.off_table_probability))
        found = list(self._new(guess, range(len(self.models)), 0.0, either, rng))
        # A part that is being shoved may be anywhere already.
        shoved = {each.object for each in self.hypotheses if each.motion.scatters}
        found = [each for each in found if not (each.motion.scatters and each.object in shoved)]
        return [replace(each, probation=_CONFIRMING_GRASPS) for each in _scaled(found, -_total(found))]

    def _new(
        self, guess: Guess, objects: Sequence[int], least: float, settings: Settings, rng: np.random.Generator
    ) -> Iterator[Hypothesis]:
        """One for each of the objects, each stance that has the `least` probability, and each motion."""
        palm_std = per_axis(settings.palm_mm, settings.palm_deg)
        for index in objects:
            own = placed_alike(guess, self.models[guess.model or 0], self.models[index])
            for stance in with_near_twins(own, self.models[index], self.errors, settings):
                if np.exp(stance.log_weight) >= least or not stance.off_table:
                    start = ParticleFilter.start(
                        stance.pose,
                        stance.covariance,
                        self.errors,
                        palm_std,
                        settings.max_particles,
                        rng,
                        stance.slopes,
                    )
                    motions = motion_models(stance.body, settings)
                    share = stance.log_weight - np.log(len(motions))
                    yield from (Hypothesis(stance, index, each, start, share) for each in motions)

    def _of(self, hypotheses: list[Hypothesis]) -> "Belief":
        """The belief of the heaviest of these."""
        kept = sorted(hypotheses, key=lambda each: -each.log_weight)[: len(self.models) * _MOST_PER_OBJECT]
        kept = [each for each in kept if each.log_weight > kept[0].log_weight + np.log(_NEGLIGIBLE)]
        return replace(self, hypotheses=tuple(_scaled(kept, -_total(kept))))


def _total(hypotheses: list[Hypothesis]) -> float:
    return float(np.logaddexp.reduce([each.log_weight for each in hypotheses]))


def _scaled(hypotheses: list[Hypothesis], log_factor: float) -> list[Hypothesis]:
    return [replace(each, log_weight=each.log_weight + log_factor) for each in hypotheses]
