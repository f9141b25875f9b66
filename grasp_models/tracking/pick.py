"""One pick after another: which episode runs, and what the hand does with its part.

Each method takes an event whose poses are in the fixed frame, steps the state machine of `states.py`, and
queues the jobs that follow.

The rule behind most of them: a verdict rests on the fingers' reading, the palm's pose, the other evidence and
the settings. It is withdrawn when one of those changes or goes unknown, and given anew once all are known.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain

import numpy as np

from grasp_models import geometry
from grasp_models.calibration.errors import CalibratedErrors
from grasp_models.errors import GraspModelsError
from grasp_models.filter.body import symmetries
from grasp_models.filter.evidence import Evidence, GraspReading, Touch
from grasp_models.filter.prior import Guess
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.placing.cell import Cell
from grasp_models.planning.decision import Situation
from grasp_models.results import Estimate, Result, Taught, Verdict, Withdrawal
from grasp_models.settings import Settings
from grasp_models.tracking import plans
from grasp_models.tracking.camera import FirstGuesses
from grasp_models.tracking.constants import LASTING
from grasp_models.tracking.episode import Episode
from grasp_models.tracking.events import FingerRest
from grasp_models.tracking.jobs import Job, Jobs
from grasp_models.tracking.pushes import pushes
from grasp_models.tracking.scatter import FEWEST
from grasp_models.tracking.states import HOLDING, STILL, Hold, Phase, following
from grasp_models.tracking.surroundings import Surroundings
from grasp_models.tracking.watch import CameraWatch, Spell

_STALLED = "the fingers have stopped unevenly, short of closed_above: a larger object, or an obstacle"
_DROPPED = "the part was dropped"
_NOT_STILL = "the palm moved while the fingers closed on the part: hold it still until they stop"
_NOT_SEEN = "the fingers closed before the part was seen: open the hand and close it again"
_NO_TOUCH = "the palm has gone past where the touch was due, and none came"


@dataclass(eq=False)
class Target:
    """The part that is being tracked."""

    episode: Episode
    since: float  # the stamp of its first camera pose
    grasps: int = 0
    carried: Array = field(default_factory=geometry.IDENTITY.copy)  # the motion [7] of all carries so far
    palms: list[Array] = field(default_factory=list)  # of the last few grasps, with those carries undone
    spells: list[Spell] = field(default_factory=list)  # none while a camera's pose may replace the episode
    watches: dict[str, CameraWatch] = field(default_factory=dict)  # by the frame of a camera's poses


class Pick:
    """Raises `ConfigError` for a place file that cannot be used.

    Args:
        models: The objects that a part may be.
        settings: Checked against them.
        calibrated: Gives what is known of the robot's errors as an episode starts.
        jobs: Takes the heavy work.
    """

    def __init__(
        self,
        models: Sequence[GraspModel],
        settings: Settings,
        calibrated: Callable[[], CalibratedErrors | None],
        jobs: Jobs,
    ) -> None:
        self.models, self.settings, self.jobs, self._calibrated = list(models), settings, jobs, calibrated
        self._cell, self.around = Cell(self.models, settings), Surroundings()
        self.state, self._guesses = Phase.IDLE, FirstGuesses(self.models)
        self.target: Target | None = None  # unless the state is IDLE
        self.hold: Hold | None = None  # unless it is IDLE or OPEN

    @property
    def grasps(self) -> int:
        return self.target.grasps if self.target else 0

    @property
    def held(self) -> Hold | None:
        """The hold, unless the hand is open or empty."""
        return self.hold if self.state in HOLDING else None

    @property
    def in_fixture(self) -> bool:
        """Whether the part stays put, whatever the fingers do and whatever small moves the palm reports."""
        return self.settings.fixtured and not (self.hold and self.hold.carried)

    @property
    def rides(self) -> bool:
        """Whether the part moves with the palm."""
        return bool(self.held) and not self.in_fixture

    @property
    def wants_touch(self) -> bool:
        verdict, hold = self.jobs.told.verdict, self.hold
        return bool(
            self.state is Phase.HELD and verdict and verdict.word == "touch" and hold and hold.touched is None
        )

    @property
    def _situation(self) -> Situation:
        lifted = bool(self.settings.touch and self.held and self.held.carried)
        return Situation(self.settings, self.around.scene, self.state is Phase.HELD, lifted)

    # The episode

    def start(self, stamp: float, guess: Guess, target: Target | None = None) -> None:
        """A camera's pose starts an episode, or replaces that of an untouched `target`."""
        if target:
            target.episode = target.episode.seen_again(guess, self.settings)
        else:
            target = Target(Episode(self.models, guess, self._cell, calibrated=self._calibrated()), stamp)
        self.target = target
        self._step("guess")
        if self._guesses.add(stamp, target.episode, self.settings):
            self.jobs.add(target.episode.announce(stamp, self.settings))
            self.jobs.add_latest(self._plan(stamp))

    def restore(self, stamp: float, target: Target, *, shown: bool = True) -> None:
        """Go back to a part that a wild camera pose had ended. Its estimate and plan are `shown` again."""
        self.target, self._guesses = target, FirstGuesses(self.models)
        if shown:
            self.jobs.add(target.episode.recall(stamp), self._plan(stamp))

    def forget(self, stamp: float, reason: str) -> None:
        self.jobs.add([Withdrawal(stamp, self.grasps, reason, forgotten=True)])
        self._step("forget")
        self.target, self.hold, self.around.parts, self._guesses = None, None, None, FirstGuesses(self.models)

    def review(self, stamp: float, *, verdict: bool = True) -> None:
        """Give the `verdict` again if one stands, and the plan."""
        self.jobs.add(self._judge(stamp) if verdict else (), self._plan(stamp))

    def review_boxes(self, stamp: float) -> None:
        """The same for new obstacles, which may come faster than plans can be made."""
        self.jobs.add_latest(chain(self._judge(stamp), self._plan(stamp)))

    # Evidence

    def update(self, stamp: float, evidence: Evidence) -> None:
        """The one way to the filter, for evidence of any kind."""
        self.jobs.add(_if_any(self._updated(stamp, evidence), self._plan(stamp)))

    def measure(self, stamp: float, evidence: Evidence, palm: Array | None) -> None:
        """Evidence of the part at rest, or held with the palm there. Raises `GraspModelsError`."""
        if self.held or isinstance(evidence, Touch):
            hold = self._carry_exactly(stamp, palm)
            if isinstance(evidence, Touch):
                if hold.touched is not None:  # the arm and the wrench both report it: it counts once
                    return self.review(stamp)
                hold.touched, hold.overdue = palm, math.inf
        elif self.target is None:
            raise GraspModelsError("no part is known: send object_pose first")
        elif not self.target.spells:  # from now on, a camera's pose no longer replaces the episode
            self.target.spells.append(Spell(self.target.since, lambda: np.zeros((6, 6))))
        elif stamp < self.target.spells[-1].since:
            raise GraspModelsError("it is stamped before the fingers last let go of the part")
        return self.update(stamp, evidence)

    def teach(self, stamp: float, palm: Array | None) -> None:
        """The held part sits in its place, with the palm there. Raises `GraspModelsError`."""
        self._carry_exactly(stamp, palm)
        assert self.target and palm is not None
        self.jobs.add(self.target.episode.teach(stamp, palm, self._situation))

    def decline_to_teach(self, stamp: float, cause: str) -> None:
        index = (self.target.episode.guess.model or 0) if self.target else 0
        self.jobs.add(Taught(stamp, False, cell.taught(index), cause) for cell in [self._cell])

    def contradict(self, stamp: float, reason: str) -> None:
        """The part is not in the hand as the belief has it. Only a release ends that."""
        assert self.hold
        self._step("contradiction")
        self.hold.origin, self.hold.fault = None, reason
        self.jobs.add([Withdrawal(stamp, self.grasps, reason, forgotten=True), self._lost(stamp, reason)])

    # The fingers

    def openings(self, palm: Array) -> Array:
        """The closing angles [K] at which a rest is no grasp, with the palm there."""
        if not (planned := self.jobs.told.plans):
            return np.empty(0)
        return plans.openings_at(planned, palm, self.settings, in_reach=self.is_in_reach(palm))

    def is_in_reach(self, palm: Array, guess: Guess | None = None) -> bool:
        """Whether a part lies in a trained region of this palm: by default, the target's first guess."""
        if guess is None:
            if self.target is None:
                return False
            guess = self.target.episode.guess.moved(self.target.carried)
        model = self.models[guess.model or 0]
        in_palm = geometry.relative(palm, geometry.compose(guess.pose, symmetries(model)))
        return bool(model.predict(in_palm).in_region.any())

    def is_over_plan(self, palm: Array) -> bool:
        """Whether the hand is at or above a planned palm."""
        return any(
            plans.are_below(plan.palms, palm, self.settings).any() for plan in reversed(self.jobs.told.plans)
        )

    def grasp(self, rest: FingerRest, palm: Array, gripped: Array | None) -> None:
        """The fingers rest, at `palm`. They stopped at the palm `gripped`: None if it was moving."""
        stamp, target, earlier = rest.stamp, self.target, self.hold if rest.change != "first" else None
        self._step("doubt")
        if rest.change == "none" and (earlier is None or earlier.grasp):
            return self._resume(stamp, palm)
        if target is None or (earlier is None and rest.change == "slip"):
            return self.jobs.add([Verdict(stamp, self.grasps, "unknown", rest.fault or _NOT_SEEN)])
        held = self.held if earlier else None
        if held:
            self.follow(stamp, palm)
        if held and rest.empty and self.rides:
            verdict = Verdict(stamp, target.grasps, "empty", f"the fingers closed on nothing: {_DROPPED}")
            self.forget(stamp, _DROPPED)
            return self.jobs.add([verdict])
        if held and self.state is Phase.LOST:
            return self.jobs.add([self._lost(stamp, held.fault)])
        if not target.spells:
            target.episode = self._guesses.take(rest.closing_since) or target.episode
        # Fingers that stop before the hand has come near the part are at a pre-grasp opening.
        first = target.grasps + (earlier is None) == 1 and not held
        empty = rest.empty or (first and target.episode.is_beyond(palm if gripped is None else gripped))
        if held and held.palm is not None:
            hold, gripped = held, palm
        elif held and rest.change != "further":
            return self.refuse(rest, held.fault)
        elif gripped is None and not empty:
            return self.refuse(rest, _NOT_STILL)
        else:
            gripped = palm if gripped is None else gripped
            hold = Hold(None if held else gripped, gripped, stamp, stamp)
        # A halt on the way in was no grasp, and had nothing to slip.
        slipped = bool(
            held and (held.carried or rest.change == "slip" or not held.grasp or held.grasp.slipped)
        )
        target.grasps += earlier is None
        self.hold, hold.since = hold, stamp
        planned = (
            held.grasp.planned if held and held.grasp else plans.is_planned(self.jobs.told.plans, gripped)
        )
        hold.grasp = (
            None if rest.fault else GraspReading(gripped, rest.angles, target.grasps, slipped, planned)
        )
        target.palms = [*target.palms, geometry.relative(target.carried, gripped)][-FEWEST:]
        self._begin_spell(stamp, slipped=slipped)
        self._step("miss" if empty else "grip")
        if hold.grasp is None:
            self._step("doubt")
            return self.jobs.add([Verdict(stamp, target.grasps, "unknown", rest.fault)])
        update = self._updated(stamp, hold.grasp)
        hold.note(palm, self.settings)
        if self.rides and hold.left_behind(palm):  # the arm did not wait for the verdict
            update = _as_carried(update, self._carry(stamp, palm))
        return self.jobs.add(update, self._plan(stamp))

    def refuse(self, rest: FingerRest, cause: str) -> None:
        """The fingers rest, and the guess or the palm is unknown. Nobody knows where that leaves the part."""
        if self.target:
            self.target.grasps += self.hold is None
            self._step("doubt")
            self.hold = hold = self.held or Hold(None, None, rest.stamp, rest.stamp)
            if self.state not in (Phase.ADRIFT, Phase.LOST):
                self.jobs.add([Withdrawal(rest.stamp, self.grasps, cause, forgotten=True)])
            hold.origin, hold.grasp, hold.fault = None, None, hold.fault or cause
            self._step("refusal")
        self.jobs.add([Verdict(rest.stamp, self.grasps, "unknown", cause)])

    def stall(self, stamp: float) -> None:
        if self.target:
            self.jobs.add([self._lost(stamp, _STALLED)])

    def doubt(self, stamp: float, reason: str) -> None:
        """The fingers have moved or fallen silent."""
        self._step("doubt")
        self.jobs.add([Withdrawal(stamp, self.grasps, reason, forgotten=False)])

    def release(self, stamp: float) -> None:
        if self.hold and self.hold.carried:
            self.forget(stamp, "released after a carry")
        elif self.hold:
            self._step("release")
            self.hold = None
            self._begin_spell(stamp)

    # The palm

    def follow(self, stamp: float, palm: Array) -> None:
        """The palm was there while the fingers were closed. A held part moves with it."""
        if not (hold := self.held) or hold.palm is None or stamp < hold.looked or self.state is Phase.LOST:
            return
        hold.looked, regained = stamp, self._step("palm")
        hold.note(palm, self.settings)
        if regained or (self.rides and hold.left_behind(palm)):
            self.jobs.add(self._carry(stamp, palm))
        if regained:
            self.review(stamp)
        if self.wants_touch:
            planned = [plan for plan in self.jobs.told.plans if plan.stamp >= hold.since]
            if (past := plans.overrun(planned, palm, self.settings)) > -STILL[0] / 1000:
                hold.overdue = min(hold.overdue, stamp + LASTING)  # news of the touch may be on its way
            if past > self.settings.carry_mm / 1000 or stamp > hold.overdue:
                self.contradict(stamp, _NO_TOUCH)

    def lose_pose(self, stamp: float, reason: str) -> None:
        """The held part can no longer be followed. It may be taken anywhere until it can again."""
        if self.hold and self._step("no palm"):
            self.hold.origin = None
            self.jobs.add([Withdrawal(stamp, self.grasps, reason, forgotten=True)])

    def _step(self, event: str) -> bool:
        """Whether the event has changed the state."""
        before, self.state = self.state, following(self.state, event)
        return self.state is not before

    def _lost(self, stamp: float, reason: str) -> Verdict:
        return Verdict(stamp, self.grasps, "lost", reason, lost=True)

    def _updated(self, stamp: float, evidence: Evidence) -> Job:
        assert self.target
        update = self.target.episode.update(stamp, evidence, self._situation)
        return update if self.state is Phase.HELD else _not_held(update)

    def _judge(self, stamp: float) -> Job:
        if not (self.target and self.state in (Phase.HELD, Phase.EMPTY)):
            return ()
        verdict = self.target.episode.judge(stamp, self._situation)
        return verdict if self.held else _not_held(verdict)

    def _plan(self, stamp: float) -> Job:
        if not self.target or self.state in (Phase.BLIND, Phase.ADRIFT, Phase.LOST):
            return ()
        return self.target.episode.plan(stamp, self._situation)

    def _resume(self, stamp: float, palm: Array) -> None:
        """The readings are back after a silence, and as they were."""
        if self.hold and self.state is Phase.LOST:
            self.jobs.add([self._lost(stamp, self.hold.fault)])
        elif self.hold:
            self.follow(stamp, palm)
            self._step("grip" if self.held else "miss")
            self.jobs.add(
                self._carry(stamp, palm) if self.held else (), self._judge(stamp), self._plan(stamp)
            )

    def _carry(self, stamp: float, palm: Array) -> Job:
        """The held part's estimate at this palm."""
        assert self.target and self.hold
        hold, motion = self.hold, geometry.IDENTITY
        if self.rides:
            motion, hold.palm = hold.motion_to(palm), palm
            self.target.carried = geometry.as_poses(geometry.compose(motion, self.target.carried))
        carry = self.target.episode.carry(stamp, palm, motion)
        return carry if self.state is Phase.HELD else _not_held(carry)

    def _carry_exactly(self, stamp: float, palm: Array | None) -> Hold:
        """However small the move, and even back in time."""
        if self.state is not Phase.HELD or not (hold := self.hold) or palm is None:
            raise GraspModelsError(f"no part is known to be held: {self.state.value}")
        if stamp < hold.since:
            raise GraspModelsError(f"it is stamped {hold.since - stamp:.3g} s before the grasp counted")
        hold.note(palm, self.settings)
        self.jobs.add(self._carry(stamp, palm))
        return hold

    def _begin_spell(self, stamp: float, *, slipped: bool = False) -> None:
        """The fingers have just gripped the part or let it go. The push is worked out on demand."""
        assert self.target
        guess, released = self.target.episode.guess, self.hold is None
        found = cache(partial(pushes, guess, self.models[guess.model or 0], self.target.palms, self.settings))
        self.target.spells.append(Spell(stamp, lambda: found()[int(released)] + slipped * guess.covariance))


def _not_held(job: Job) -> Iterator[Result]:
    for result in job:
        yield replace(result, palm=None, place_palm=None) if isinstance(result, Estimate) else result


def _if_any(job: Job, then: Job) -> Iterator[Result]:
    result = None
    for result in job:
        yield result
    yield from then if result else ()


def _as_carried(update: Job, carry: Job) -> Iterator[Result]:
    """The results of `update`, with its estimate where `carry` has taken it."""
    results = list(update)
    moved = next(iter(carry), None)
    for result in results:
        if isinstance(result, Estimate) and isinstance(moved, Estimate):
            yield replace(moved, cause=result.cause)
        else:
            yield result
