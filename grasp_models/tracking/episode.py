"""One object, from its first guess until it is forgotten: all the heavy work of the tracker."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Literal

import numpy as np

from grasp_models import geometry
from grasp_models.calibration.errors import CalibratedErrors
from grasp_models.filter.belief import Belief
from grasp_models.filter.errors import ConstantErrors
from grasp_models.filter.hypothesis import Grasp, View
from grasp_models.filter.misfit import misfit_of
from grasp_models.filter.motion.choice import push_covariance
from grasp_models.filter.part import symmetries
from grasp_models.filter.prior import CONTRADICTION, Guess, fused, latest_or_sharper, news, separation
from grasp_models.filter.sensors.camera import MOST_CAMERAS, Cameras
from grasp_models.geometry import Array, turn_covariance
from grasp_models.model import GraspModel
from grasp_models.planning.decision import Decision
from grasp_models.planning.summary import summary
from grasp_models.results import Estimate, Result, Verdict
from grasp_models.settings import Settings

_START, _UPDATE, _SUMMARY, _DECISION = range(4)  # random streams: planning or not changes no estimate
_MOST_PUSHES = 10  # that widen the guess: a part that is pushed further has left the hand's reach


class Episode:
    """The belief stays in the frame where the episode began; `_carried` maps that to the fixed frame.

    The methods that yield results are heavy, and belong to one thread. The others are cheap, and read only
    what the episode was made with.
    """

    def __init__(
        self,
        models: Sequence[GraspModel],
        guess: Guess,
        calibrated: CalibratedErrors | None = None,
        others: Sequence[Guess] = (),
    ) -> None:
        """`others` are other cameras' views of the same part, which has not moved since."""
        self.models, self._calibrated, self._views = models, calibrated, (guess, *others)
        self._model = models[guess.model or 0]
        self.guess = fused(self._views, self._model)
        self._cameras = Cameras(self._views)
        self._belief: Belief | None = None
        self._before: Belief | None = None  # the last grasp
        self._grasp: Grasp | None = None  # the last one, in the belief's frame
        self._displaced: Belief | None = None  # by a view that contradicted it
        self._contradicted = self._held = False
        self._carried: Array = geometry.IDENTITY
        self._estimate: Estimate | None = None
        self._decision: Decision | None = None
        self._offered: Array | None = None
        self._number = 0

    def seen_again(self, guess: Guess, settings: Settings) -> "Episode":
        """Before the first grasp: a new episode from this camera pose and any sharper earlier ones."""
        others = []
        for view in self._views if guess.model == self.guess.model else ():
            if separation(guess, view, self._model) > CONTRADICTION:
                continue
            if guess.camera and view.camera and guess.camera != view.camera:
                others.append(view)
            else:
                guess = latest_or_sharper(guess, view, self._model)
        others = [view for view in others if view.camera != guess.camera]
        return Episode(self.models, guess, self._calibrated, others[: MOST_CAMERAS - 1])

    def separation(self, guess: Guess, grasps: int, settings: Settings) -> float:
        """Standard deviations from the first guess to a camera pose, allowing for that many pushes."""
        pushes = min(grasps, _MOST_PUSHES) * push_covariance(self._model, settings)
        return separation(guess, self.guess, self._model, pushes)

    def is_beyond(self, palm: Array) -> bool:
        """Whether the first guess is too far from a palm for its fingers: over twice any region's extent."""
        seen = geometry.relative(palm, geometry.compose(self.guess.pose, symmetries(self._model)))
        return all(
            (np.abs(each.to_unit(seen)[:, :3]).max(axis=1) > 2).all() for each in self._model.info.regions
        )

    def announce(self, stamp: float, settings: Settings) -> Iterator[Result]:
        """The first guess as an estimate."""
        yield self._adopt(self._started(settings), "guess", stamp, settings)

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
        grasp = Grasp(geometry.relative(self._carried, palm), angles, slipped)
        if number != self._number or self._before is None or self._grasp is None:
            self._before, self._number, self._contradicted = self._started(settings), number, False
        else:
            grasp = grasp._replace(
                slipped=slipped or self._grasp.slipped, views=() if slipped else self._grasp.views
            )
        self._grasp, self._held, self._displaced = grasp, True, None
        belief = self._before.grasped(grasp, settings, self._random(settings, _UPDATE))
        yield self._adopt(belief, "grasp", stamp, settings)
        yield from self.judge(stamp, settings)

    def see(self, stamp: float, guess: Guess, settings: Settings, *, held: bool) -> Iterator[Result]:
        """A camera's pose after the first grasp, of the part in the hand or at rest.

        Nothing if it is no news.
        """
        seen, belief = guess.moved(geometry.invert(self._carried)), self._started(settings)
        held, rng = held and self._held, self._random(settings, _UPDATE)
        known, model = self._known(belief, held, settings), belief.likeliest()[0].part.model
        independent = self._cameras.is_independent(seen)
        view = View(seen, known, independent)
        if separation(seen, known, model) > CONTRADICTION + 1:  # of many frames, some reach four by chance
            belief, self._contradicted = self._relocated(belief, seen, held, settings), True
        elif not independent and not len(news(seen.covariance, known.covariance)[0]):
            return
        elif held and self._grasp and self._before and not self._contradicted:
            self._grasp = self._grasp._replace(views=(*self._grasp.views, view))
            belief = self._before.grasped(self._grasp, settings, rng)
        else:
            belief = belief.seen(view, settings, rng)
        self._cameras.add(seen)
        self._held = held
        yield self._adopt(belief, "view", stamp, settings)
        yield from self.judge(stamp, settings)

    def judge(self, stamp: float, settings: Settings) -> Iterator[Result]:
        """The verdict on the last grasp, under these settings."""
        if self._held and self._contradicted:
            yield Verdict(
                stamp, self._number, "lost", "a camera sees the part elsewhere than in the hand", lost=True
            )
        elif self._held:
            yield self._decided(stamp, settings).verdict(stamp)

    def carry(self, stamp: float, palm: Array, motion: Array) -> Iterator[Result]:
        """The held object follows the palm's `motion` in the fixed frame."""
        if self._contradicted:  # it is not in the hand
            return
        self._carried = geometry.as_poses(geometry.compose(motion, self._carried))
        if self._estimate is not None:
            self._estimate = replace(_moved(self._estimate, motion), stamp=stamp, cause="carry", palm=palm)
            yield self._estimate

    def recall(self, stamp: float) -> Iterator[Result]:
        """The last estimate again."""
        if self._estimate is not None:
            yield replace(self._estimate, stamp=stamp, cause="carry", palm=None)

    def plan(self, stamp: float, offered: Array | None, settings: Settings) -> Iterator[Result]:
        """The next grasps, chosen among the palms `offered` [M, 7] if there are any."""
        self._offered = offered
        if settings.plan_goal != "off":
            yield self._decided(stamp, settings).plan(stamp)

    def _started(self, settings: Settings) -> Belief:
        if self._belief is None:
            self._belief = self._start(self.guess, settings)
        return self._belief

    def _start(self, guess: Guess, settings: Settings) -> Belief:
        errors = ConstantErrors.of(settings, len(self._model.info.hand.joint_names), self._calibrated)
        return Belief.start(self.models, guess, errors, settings, self._random(settings, _START))

    def _relocated(self, belief: Belief, seen: Guess, held: bool, settings: Settings) -> Belief:
        """The belief from a view that contradicts this one. If the view before was the wild one, the old."""
        old, self._displaced = self._displaced, belief
        if old and separation(seen, self._known(old, held, settings), self._model) <= CONTRADICTION:
            return old
        return self._start(seen, settings)

    def _known(self, belief: Belief, held: bool, settings: Settings) -> Guess:
        known = summary(belief, held, self._random(settings, _SUMMARY))
        return Guess(known.pose, known.covariance, "touch")

    def _adopt(
        self, belief: Belief, cause: Literal["guess", "grasp", "view"], stamp: float, settings: Settings
    ) -> Estimate:
        self._belief = belief
        estimate = _moved(summary(belief, self._held, self._random(settings, _SUMMARY)), self._carried)
        estimate = replace(estimate, stamp=stamp, cause=cause, grasp=self._number)
        if self._held and self._grasp and not self._contradicted:
            palm, angles = geometry.compose(self._carried, self._grasp.palm), self._grasp.angles
            best = belief.hypotheses[0]
            usable = best.filter.history.start.is_prior and not self._grasp.slipped
            misfit = cache(partial(misfit_of, best)) if usable else None
            estimate = replace(estimate, palm=palm, angles=angles, misfit=misfit)
        self._estimate = estimate
        return estimate

    def _decided(self, stamp: float, settings: Settings) -> Decision:
        """Kept while nothing changes, since a verdict and its plan share their work."""
        belief, old = self._started(settings), self._decision
        estimate = self._estimate or self._adopt(belief, "guess", stamp, settings)
        if not (
            old and old.estimate is estimate and old.offered is self._offered and old.settings == settings
        ):
            seed = [settings.seed, self._number, _DECISION]
            old = self._decision = Decision(
                belief, estimate, self._grasp, self._carried, self._offered, settings, seed
            )
        return old

    def _random(self, settings: Settings, stream: int) -> np.random.Generator:
        return np.random.default_rng([settings.seed, self._number, stream])


def _moved(estimate: Estimate, motion: Array) -> Estimate:
    if motion is geometry.IDENTITY:
        return estimate
    return replace(
        estimate,
        pose=geometry.compose(motion, estimate.pose),
        covariance=turn_covariance(estimate.covariance, motion[3:]),
        particles=geometry.compose(motion, estimate.particles),
    )
