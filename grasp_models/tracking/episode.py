"""One object, from its first guess until it is forgotten: all the heavy work of the tracker."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from grasp_models import geometry
from grasp_models.calibration.errors import CalibratedErrors
from grasp_models.filter.belief import Belief
from grasp_models.filter.likelihood import Grasp
from grasp_models.filter.modes import summarise
from grasp_models.filter.prior import Guess, separation, turn_covariance
from grasp_models.filter.pushes import nudge_covariances
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.planning.planner import Planner
from grasp_models.planning.verdict import judge, outside_mass
from grasp_models.results import Estimate, Result
from grasp_models.settings import Settings

_START, _UPDATE, _SUMMARY, _PLAN = range(4)  # random streams: planning or not changes no estimate


class Episode:
    """The belief stays in the frame where the episode began; `_carried` maps that to the fixed frame."""

    def __init__(
        self, models: Sequence[GraspModel], guess: Guess, calibrated: CalibratedErrors | None = None
    ) -> None:
        self.models, self.guess, self._calibrated = models, guess, calibrated
        self._belief: Belief | None = None
        self._before: Belief | None = None  # the last grasp
        self._carried: Array = geometry.IDENTITY
        self._estimate: Estimate | None = None
        self._number = 0

    def seen_again(self, guess: Guess, settings: Settings) -> "Episode":
        """Before the first grasp: a new episode from this camera pose and any sharper earlier ones. Cheap."""
        return Episode(self.models, guess, self._calibrated)

    def separation(self, guess: Guess, grasps: int, settings: Settings) -> float:
        """Standard deviations from the first guess to a camera pose, allowing for that many pushes. Cheap."""
        spread = self.guess.covariance + min(grasps, 10) * nudge_covariances(settings)[-1]
        return separation(guess.pose, Guess(self.guess.pose, spread), self.models[0])

    def announce(self, stamp: float, settings: Settings) -> Iterator[Result]:
        """The first guess as an estimate."""
        self._estimate = self._first_estimate(stamp, settings)
        yield self._estimate

    def grasp(
        self,
        stamp: float,
        number: int,
        palm: Array,
        angles: Array,
        settings: Settings,
        *,
        slipped: bool = False,
    ) -> Iterator[Result]:
        """The estimate and verdict after a grasp. The last grasp's `number` again replaces its reading.

        With `slipped`, the part may have moved in the hand since that reading.
        """
        if number != self._number or self._before is None:
            self._before, self._number = self._started(settings), number
        grasp = Grasp(geometry.relative(self._carried, palm), angles)
        self._belief = self._before.update(grasp, settings, self._random(settings, _UPDATE))
        estimate = _moved(self._summary(self._belief, stamp, settings), self._carried)
        self._estimate = replace(estimate, palm=palm, angles=angles)
        yield self._estimate
        yield judge(self._belief, angles, settings, stamp, number)

    def judge(self, stamp: float, settings: Settings) -> Iterator[Result]:
        """The verdict on the last grasp again, under these settings."""
        if self._belief and self._estimate and self._estimate.angles is not None:
            yield judge(self._belief, self._estimate.angles, settings, stamp, self._number)

    def carry(self, stamp: float, palm: Array, motion: Array) -> Iterator[Result]:
        """The held object follows the palm's `motion` in the fixed frame."""
        self._carried = geometry.as_poses(geometry.compose(motion, self._carried))
        if self._estimate is not None:
            self._estimate = replace(_moved(self._estimate, motion), stamp=stamp, cause="carry", palm=palm)
            yield self._estimate

    def recall(self, stamp: float) -> Iterator[Result]:
        """The last estimate again."""
        if self._estimate is not None:
            yield replace(self._estimate, stamp=stamp, cause="carry", palm=None)

    def plan(self, stamp: float, offered: Array | None, settings: Settings) -> Iterator[Result]:
        if settings.plan_goal != "off":
            estimate = self._estimate or self._first_estimate(stamp, settings)
            rng = self._random(settings, _PLAN)
            deviations = rng.permutation(geometry.deviation(estimate.particles, estimate.pose))
            deviations += self._started(settings).pushes(len(deviations), rng)
            yield Planner(estimate.model, settings, estimate.pose, deviations).plan(
                stamp, estimate.palm, offered, rng
            )

    def _first_estimate(self, stamp: float, settings: Settings) -> Estimate:
        belief = self._started(settings)
        track, objects = belief.accounts[0].track, belief.objects.tolist()
        return Estimate(
            stamp=stamp,
            cause="guess",
            grasp=0,
            model=track.model,
            pose=track.anchor,
            covariance=track.beliefs[0].covariance,
            mass=objects[0],
            outside=0.0,
            objects=tuple(objects),
            particles=track.poses(),
        )

    def _started(self, settings: Settings) -> Belief:
        if self._belief is None:
            self._belief = Belief.start(self.models, self.guess, settings, self._random(settings, _START))
        return self._belief

    def _random(self, settings: Settings, stream: int) -> np.random.Generator:
        return np.random.default_rng([settings.seed, self._number, stream])

    def _summary(self, belief: Belief, stamp: float, settings: Settings) -> Estimate:
        """Over the accounts of the likeliest object: the others' poses are those of other meshes."""
        objects, rng = belief.objects, self._random(settings, _SUMMARY)
        likeliest = int(objects.argmax())
        clouds = [(a.track.poses(), np.exp(a.log_weight)) for a in belief.accounts if a.object == likeliest]
        pose, mass, covariance, particles = summarise(clouds, rng)
        return Estimate(
            stamp=stamp,
            cause="grasp",
            grasp=self._number,
            model=self.models[likeliest],
            pose=pose,
            covariance=covariance,
            mass=mass,
            outside=outside_mass(belief),
            objects=tuple(objects.tolist()),
            particles=particles,
        )


def _moved(estimate: Estimate, motion: Array) -> Estimate:
    return replace(
        estimate,
        pose=geometry.compose(motion, estimate.pose),
        covariance=turn_covariance(estimate.covariance, motion[3:]),
        particles=geometry.compose(motion, estimate.particles),
    )
