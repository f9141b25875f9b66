"""One object, from its first guess until it is forgotten: all the heavy work of the tracker."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from grasp_models import geometry
from grasp_models.calibration.errors import CalibratedErrors
from grasp_models.filter.belief import Belief
from grasp_models.filter.body import symmetries
from grasp_models.filter.errors import BIAS
from grasp_models.filter.evidence import Evidence, Grasp, View
from grasp_models.filter.evidence.base import Located
from grasp_models.filter.misfit import misfit_of
from grasp_models.filter.motion.choice import push_covariance
from grasp_models.filter.prior import (
    CONTRADICTION,
    Guess,
    fused,
    latest_or_sharper,
    news,
    placed_alike,
    separation,
)
from grasp_models.filter.sensors.camera import MOST_CAMERAS, Cameras
from grasp_models.geometry import Array, turn_covariance
from grasp_models.model import GraspModel
from grasp_models.placing.cell import Cell
from grasp_models.planning.decision import Decision, Progress
from grasp_models.planning.limits import Scene
from grasp_models.planning.summary import summary
from grasp_models.results import Cause, Estimate, Result, Taught, Verdict
from grasp_models.settings import Settings

_START, _UPDATE, _SUMMARY = range(3)  # random streams: planning or not changes no estimate
_MOST_PUSHES = 10  # that widen the guess: a part that is pushed further has left the hand's reach


class Episode:
    """The belief stays in the frame where the episode began; `_carried` maps that to the fixed frame.

    The mounting's error is in the palm's own frame, so it goes along with a rigid carry as it should.

    The methods that yield results are heavy, and belong to one thread. The others are cheap, and read only
    what the episode was made with.
    """

    def __init__(
        self,
        models: Sequence[GraspModel],
        guess: Guess,
        cell: Cell | None = None,
        others: Sequence[Guess] = (),
        *,
        calibrated: CalibratedErrors | None = None,
    ) -> None:
        """`others` are other cameras' views of the same part, which has not moved since.

        Without a `cell`, nothing is known from earlier parts.
        """
        self.models, self._cell, self._calibrated, self._views = models, cell, calibrated, (guess, *others)
        self._model = models[guess.model or 0]
        self.guess = fused(self._views, self._model)
        self._cameras = Cameras(self._views)
        self._belief: Belief | None = None
        self._before: Belief | None = None  # the last grasp
        self._in_hand: tuple[Located, ...] = ()  # that grasp, and all evidence of the part in it
        self._grasp: Grasp | None = None  # the same grasp, in the belief's frame
        self._displaced: Belief | None = None  # by a view that contradicted it
        self._contradicted = self._held = False
        self._carried: Array = geometry.IDENTITY
        self._estimate: Estimate | None = None
        self._decision: Decision | None = None
        self._scene = Scene()
        self._number = self._touches = 0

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
        return Episode(
            self.models, guess, self._cell, others[: MOST_CAMERAS - 1], calibrated=self._calibrated
        )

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

    def update(
        self,
        stamp: float,
        evidence: Evidence,
        settings: Settings,
        *,
        held: bool = True,
        scene: Scene | None = None,
    ) -> Iterator[Result]:
        """The estimate after any evidence, and the verdict if the part is `held`. Nothing if it is no news."""
        self._scene = self._scene if scene is None else scene
        belief, rng = self._started(settings), self._random(settings, _UPDATE)
        if isinstance(evidence, Grasp):
            belief, held = self._grasped(evidence, settings), True
        else:
            held = held and self._held
            if isinstance(evidence, View):
                evidence, relocated = (
                    self._weighed(evidence, held, settings),
                    self._relocated(evidence, held, settings),
                )
                if not (relocated or evidence.independent or _adds_to(evidence, self._carried)):
                    return
                self._cameras.add(evidence.seen.moved(geometry.invert(self._carried)))
            found = Located(evidence, self._carried)
            self._touches += evidence.cause == "touch"
            if isinstance(evidence, View) and relocated:
                belief, self._contradicted = relocated, True
            elif held and self._before and not self._contradicted:
                self._in_hand += (found,)
                belief = self._before.update(self._in_hand, settings, rng)
            else:
                belief = belief.update([found], settings, rng)
        self._held = held
        self._adopt(belief, evidence.cause, stamp, settings)
        yield from self._judged(stamp, settings, shown=False)

    def judge(self, stamp: float, settings: Settings, scene: Scene | None = None) -> Iterator[Result]:
        """The verdict on the last grasp, after the estimate again if its `place_palm` has changed."""
        self._scene = self._scene if scene is None else scene
        yield from self._judged(stamp, settings, shown=True)

    def teach(self, stamp: float, palm: Array, settings: Settings) -> Iterator[Result]:
        """The held part, already carried to this palm, sits in its place."""
        belief, cell, estimate = self._started(settings), self._own_cell(settings), self._estimate
        best = belief.likeliest()[0]
        verdict = (
            self._decided(stamp, settings).verdict(stamp) if self._held and not self._contradicted else None
        )
        if estimate is None or verdict is None or verdict.word != "lift":
            cause = f"its verdict is {verdict.word}: {verdict.reason}" if verdict else "no part is held"
            yield Taught(
                stamp, False, cell.taught(best.object), f"only a part with lift can be taught, and {cause}"
            )
            return
        poses, errors = belief.sample(len(estimate.particles), self._random(settings, _SUMMARY), held=True)
        poses = geometry.compose(self._carried, best.body.reported(poses))
        yield cell.teach(stamp, best.object, palm, estimate.pose, poses, errors, belief.errors, settings)
        self._decision = None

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

    def plan(self, stamp: float, scene: Scene, settings: Settings) -> Iterator[Result]:
        """The next actions."""
        self._scene = scene
        if settings.plan_goal != "off":
            yield self._decided(stamp, settings).plan(stamp)

    def chance_to_fit(self, settings: Settings) -> float:
        """That the part meets the tolerance after the plan's sequence, if that goes as planned."""
        return self._decided(0.0, settings).chance_to_fit()

    def _grasped(self, grasp: Grasp, settings: Settings) -> Belief:
        """A grasp of the last one's number replaces its reading, and after a slip all that was seen in it."""
        if grasp.number != self._number or self._before is None or self._grasp is None:
            self._before, self._contradicted, self._in_hand = self._started(settings), False, ()
            if not self._number and (rise := self._before.hypotheses[0].stance.rise) is not None:
                self._own_cell(settings).saw(rise)
            self._number = grasp.number
        else:
            self._in_hand = () if grasp.slipped else self._in_hand
            grasp = replace(grasp, slipped=grasp.slipped or self._grasp.slipped)
        self._in_hand, self._displaced = (Located(grasp, self._carried), *self._in_hand[1:]), None
        self._grasp = replace(grasp, palm=geometry.relative(self._carried, grasp.palm))
        return self._before.update(self._in_hand, settings, self._random(settings, _UPDATE))

    def _weighed(self, view: View, held: bool, settings: Settings) -> View:
        """The view with what the belief already holds. One without a class is of the first model's frame."""
        model, belief = self.models[view.seen.model or 0], self._started(settings)
        known = placed_alike(self._known(belief, held, settings), belief.likeliest()[0].body.model, model)
        independent = self._cameras.is_independent(view.seen.moved(geometry.invert(self._carried)))
        return View(view.seen, known, independent, model)

    def _relocated(self, view: View, held: bool, settings: Settings) -> Belief | None:
        """The belief from a view that contradicts this one. If the view before was the wild one, the old."""
        seen, model = view.seen.moved(geometry.invert(self._carried)), self.models[view.seen.model or 0]

        def apart(belief: Belief) -> float:
            known = placed_alike(self._known(belief, held, settings), belief.likeliest()[0].body.model, model)
            return separation(seen, known, model)

        if apart(self._started(settings)) <= CONTRADICTION + 1:  # of many frames, some reach four by chance
            return None
        old, self._displaced = self._displaced, self._belief
        return old if old and apart(old) <= CONTRADICTION else self._start(seen, settings)

    def _judged(self, stamp: float, settings: Settings, *, shown: bool) -> Iterator[Result]:
        """The estimate, unless it has been `shown` as it is, and the verdict on a held part."""
        estimate, verdict, place = self._estimate, None, None
        if self._held and self._contradicted:
            verdict = Verdict(
                stamp, self._number, "lost", "a camera sees the part elsewhere than in the hand", lost=True
            )
        elif self._held:
            decision = self._decided(stamp, settings)
            verdict, place = decision.verdict(stamp), decision.place_palm if settings.place_file else None
            if settings.place_file and self._belief:
                lifted = verdict.word == "lift"
                self._own_cell(settings).part_shows(
                    self._belief.hypotheses[0].filter.errors[BIAS] if lifted else None
                )
        if estimate and not (shown and np.array_equal(estimate.place_palm, place)):  # type: ignore[arg-type]
            self._estimate = replace(
                estimate, place_palm=place, **({"stamp": stamp, "cause": "carry"} if shown else {})
            )  # type: ignore[arg-type]
            yield self._estimate
        if verdict:
            yield verdict

    def _own_cell(self, settings: Settings) -> Cell:
        self._cell = self._cell or Cell(self.models, settings)
        return self._cell

    def _started(self, settings: Settings) -> Belief:
        if self._belief is None:
            self._belief = self._start(self.guess, settings)
        return self._belief

    def _start(self, guess: Guess, settings: Settings) -> Belief:
        errors = self._own_cell(settings).begin(settings, self._calibrated, guess.model or 0)
        return Belief.start(self.models, guess, errors, settings, self._random(settings, _START))

    def _known(self, belief: Belief, held: bool, settings: Settings) -> Guess:
        known = summary(belief, held, self._random(settings, _SUMMARY))
        return Guess(known.pose, known.covariance, "touch")

    def _adopt(self, belief: Belief, cause: Cause, stamp: float, settings: Settings) -> Estimate:
        self._belief, self._decision = belief, None
        estimate = _moved(summary(belief, self._held, self._random(settings, _SUMMARY)), self._carried)
        estimate = replace(estimate, stamp=stamp, cause=cause, grasp=self._number)
        estimate = self._own_cell(settings).with_table_offset(estimate, settings)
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
        # A part that is lifted for a touch is planned for from where it was grasped.
        lifted = self._held and any(each.evidence.cause == "touch" for each in self._in_hand)
        lifted = lifted or (
            self._held
            and old is not None
            and self._grasp is not None
            and not self._contradicted
            and settings.touch
            and old.verdict(stamp).word == "touch"
            and self._carried is not self._in_hand[0].carried
            and geometry.distance(self._carried, self._in_hand[0].carried)[0] > settings.carry_mm / 1000
        )
        carried = self._in_hand[0].carried if lifted else self._carried
        progress = Progress(
            self._grasp,
            self._held and not self._contradicted,
            self._number + self._touches,
            bool(lifted),
            carried,
        )
        same = (
            old
            and old.settings == settings
            and old.progress.carried is carried
            and all(map(_is, old.scene, self._scene))
        )
        if old is None or not same:
            old = self._decision = Decision(
                belief, estimate, progress, self._own_cell(settings), self._scene, settings
            )
        return old

    def _random(self, settings: Settings, stream: int) -> np.random.Generator:
        return np.random.default_rng([settings.seed, self._number, stream])


def _is(one: object, other: object) -> bool:
    return one is other


def _adds_to(view: View, carried: Array) -> bool:
    assert view.known
    return bool(len(news(view.seen.moved(geometry.invert(carried)).covariance, view.known.covariance)[0]))


def _moved(estimate: Estimate, motion: Array) -> Estimate:
    if motion is geometry.IDENTITY:
        return estimate
    return replace(
        estimate,
        pose=geometry.compose(motion, estimate.pose),
        covariance=turn_covariance(estimate.covariance, motion[3:]),
        particles=geometry.compose(motion, estimate.particles),
    )
