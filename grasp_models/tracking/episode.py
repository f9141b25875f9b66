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
from grasp_models.filter.evidence import Evidence, GraspReading, View
from grasp_models.filter.evidence.base import Located
from grasp_models.filter.misfit import misfit_of
from grasp_models.filter.motion.choice import push_covariance
from grasp_models.filter.prior import (
    CONTRADICTION,
    Guess,
    fused,
    latest_or_sharper,
    separation,
)
from grasp_models.filter.sensors.camera import MOST_CAMERAS
from grasp_models.filter.table import rocking
from grasp_models.geometry import Array, turn_covariance
from grasp_models.model import GraspModel
from grasp_models.placing.cell import Cell
from grasp_models.planning.decision import Decision, Situation
from grasp_models.planning.summary import summary
from grasp_models.results import Cause, Estimate, Result, Taught, Verdict
from grasp_models.settings import Settings
from grasp_models.tracking.view_gate import ViewGate

_START, _UPDATE, _SUMMARY = range(3)  # random streams: planning or not changes no estimate
_ELSEWHERE = "a camera sees the part elsewhere than in the hand"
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
        self._gate = ViewGate(models, self._views)
        self._belief: Belief | None = None
        self._before: Belief | None = None  # the last grasp
        self._in_hand: tuple[Located, ...] = ()  # that grasp, and all evidence of the part in it
        self._grasp: GraspReading | None = None  # the same grasp, in the belief's frame
        self._contradicted = self._held = False
        self._carried: Array = geometry.IDENTITY
        self._estimate: Estimate | None = None
        self._decision: Decision | None = None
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

    def update(self, stamp: float, evidence: Evidence, situation: Situation) -> Iterator[Result]:
        """The estimate after any evidence, and the verdict on a held part. Nothing if it is no news."""
        settings, held = situation.settings, situation.held and self._held
        belief, admitted = self._started(settings), self._admitted(evidence, held, settings)
        rng = self._random(settings, _UPDATE)
        match admitted:
            case None:
                return
            case GraspReading():
                belief, held = self._grasped(admitted, settings), True
            case Evidence() if held and self._before and not self._contradicted:
                self._in_hand += (Located(admitted, self._carried),)
                belief = self._before.update(self._in_hand, settings, rng)
            case Evidence():
                belief = belief.update([Located(admitted, self._carried)], settings, rng)
            case _:
                self._contradicted = True
                belief = admitted if isinstance(admitted, Belief) else self._start(admitted, settings)
        self._held, self._touches = held, self._touches + (evidence.cause == "touch")
        self._adopt(belief, evidence.cause, stamp, settings)
        yield from self._judged(stamp, situation._replace(held=held), shown=False)

    def judge(self, stamp: float, situation: Situation) -> Iterator[Result]:
        """The verdict on the last grasp, after the estimate again if its `place_palm` has changed."""
        yield from self._judged(stamp, situation._replace(held=self._held), shown=True)

    def teach(self, stamp: float, palm: Array, situation: Situation) -> Iterator[Result]:
        """The held part, already carried to this palm, sits in its place."""
        settings, estimate = situation.settings, self._estimate
        belief, cell, verdict = (
            self._started(settings),
            self._own_cell(settings),
            self._verdict(stamp, situation),
        )
        best = belief.likeliest()[0]
        if estimate is None or verdict is None or verdict.word != "lift":
            cause = f"its verdict is {verdict.word}: {verdict.reason}" if verdict else "no part is held"
            yield Taught(
                stamp, False, cell.taught(best.object), f"only a part with lift is taught, and {cause}"
            )
            return
        poses, errors = belief.sample(len(estimate.particles), self._random(settings, _SUMMARY), held=True)
        poses = geometry.compose(self._carried, best.body.reported(poses))
        yield cell.teach(stamp, best.object, palm, estimate.pose, poses, errors, belief.errors, settings)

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

    def plan(self, stamp: float, situation: Situation) -> Iterator[Result]:
        """The next actions."""
        if situation.settings.plan_goal != "off":
            yield self.decision(stamp, situation).plan(stamp)

    def decision(self, stamp: float, situation: Situation) -> Decision:
        """Heavy. It is kept while nothing changes, since a verdict and its plan share their work."""
        settings, old = situation.settings, self._decision
        belief = self._started(settings)
        estimate = self._estimate or self._adopt(belief, "guess", stamp, settings)
        # The touches of a lifted part are planned from where it was grasped.
        carried = self._in_hand[0].carried if situation.lifted and self._in_hand else self._carried
        if not (old and old.carried is carried and old.situation.is_like(situation)):
            actions, cell = self._number + self._touches, self._own_cell(settings)
            old = self._decision = Decision(belief, estimate, self._grasp, actions, carried, cell, situation)
        return old

    def _admitted(
        self, evidence: Evidence, held: bool, settings: Settings
    ) -> Evidence | Guess | Belief | None:
        """A camera's view passes `ViewGate.admit`, and any other evidence counts as it is."""
        if not isinstance(evidence, View):
            return evidence
        summarise = partial(summary, held=held, rng=self._random(settings, _SUMMARY))
        return self._gate.admit(evidence, self._started(settings), self._carried, summarise)

    def _grasped(self, grasp: GraspReading, settings: Settings) -> Belief:
        """A grasp of the last one's number replaces its reading, and after a slip all that was seen in it."""
        if grasp.number != self._number or self._before is None or self._grasp is None:
            self._before, self._contradicted, self._in_hand = self._started(settings), False, ()
            if not self._number and (rise := self._before.hypotheses[0].stance.rise) is not None:
                self._own_cell(settings).saw(rise)
            self._number = grasp.number
        elif grasp.slipped:
            self._in_hand = ()
        self._in_hand, self._gate.displaced = (Located(grasp, self._carried), *self._in_hand[1:]), None
        self._grasp = replace(grasp, palm=geometry.relative(self._carried, grasp.palm))
        return self._before.update(self._in_hand, settings, self._random(settings, _UPDATE))

    def _verdict(self, stamp: float, situation: Situation) -> Verdict | None:
        if not self._held:
            return None
        if self._contradicted:
            return Verdict(stamp, self._number, "lost", _ELSEWHERE, lost=True)
        return replace(self.decision(stamp, situation).verdict, stamp=stamp)

    def _judged(self, stamp: float, situation: Situation, *, shown: bool) -> Iterator[Result]:
        """The estimate, unless it has been `shown` as it is, and the verdict on a held part."""
        estimate, verdict, place = self._estimate, self._verdict(stamp, situation), None
        if verdict and self._belief and situation.settings.place_file:
            lifts, biases = verdict.word == "lift", self._belief.hypotheses[0].filter.errors[BIAS]
            self._own_cell(situation.settings).part_shows(None if verdict.lost else biases)
            place = self.decision(stamp, situation).place_palm if lifts else None
        if estimate and not (shown and _is_same(estimate.place_palm, place)):
            self._estimate = replace(estimate, place_palm=place)
            yield replace(self._estimate, stamp=stamp, cause="carry") if shown else self._estimate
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
        cell = self._own_cell(settings)
        errors = cell.begin(settings, self._calibrated, guess.model or 0)
        return Belief.start(
            self.models, guess, errors, cell.trusting(settings), self._random(settings, _START)
        )

    def _adopt(self, belief: Belief, cause: Cause, stamp: float, settings: Settings) -> Estimate:
        self._belief, self._decision = belief, None
        estimate = summary(belief, self._held, self._random(settings, _SUMMARY))
        if (face := belief.likeliest()[0].motion.face) and (plane := settings.plane) is not None:
            estimate = replace(
                estimate, covariance=estimate.covariance + rocking(estimate.model, face, plane[:3])
            )
        estimate = replace(_moved(estimate, self._carried), stamp=stamp, cause=cause, grasp=self._number)
        estimate = self._own_cell(settings).with_table_offset(estimate, settings)
        if self._held and self._grasp and not self._contradicted:
            palm, angles = geometry.compose(self._carried, self._grasp.palm), self._grasp.angles
            best = belief.hypotheses[0]
            usable = best.filter.history.start.is_prior and not self._grasp.slipped
            misfit = cache(partial(misfit_of, best)) if usable else None
            estimate = replace(estimate, palm=palm, angles=angles, misfit=misfit)
        self._estimate = estimate
        return estimate

    def _random(self, settings: Settings, stream: int) -> np.random.Generator:
        return np.random.default_rng([settings.seed, self._number, stream])


def _is_same(one: Array | None, other: Array | None) -> bool:
    return one is other or (one is not None and other is not None and np.array_equal(one, other))


def _moved(estimate: Estimate, motion: Array) -> Estimate:
    if motion is geometry.IDENTITY:
        return estimate
    return replace(
        estimate,
        pose=geometry.compose(motion, estimate.pose),
        covariance=turn_covariance(estimate.covariance, motion[3:]),
        particles=geometry.compose(motion, estimate.particles),
    )
