"""The part being tracked: which episode runs, and what the hand does with it.

Each method takes an event whose poses are in the fixed frame, changes this state, and returns the jobs that
follow. It is cheap, and never looks at a job's outcome.

The rule behind most of them: a verdict rests on the fingers' reading, the palm's pose, the views and the
settings. It is withdrawn when one of those changes or goes unknown, and given anew once all are known again.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from grasp_models import geometry
from grasp_models.calibration.errors import CalibratedErrors
from grasp_models.filter.evidence import Grasp, View
from grasp_models.filter.prior import Guess
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.placing.cell import Cell
from grasp_models.planning.limits import Scene
from grasp_models.results import Estimate, Result, Verdict, Withdrawal
from grasp_models.settings import Settings
from grasp_models.tracking.camera import JUMP, FirstGuesses, Views, distance, same_class
from grasp_models.tracking.episode import Episode
from grasp_models.tracking.events import Rest
from grasp_models.tracking.hold import Hold
from grasp_models.tracking.jobs import Job

_GLITCH = 0.5  # s: a camera pose that jumps and is back sooner than a part can be swapped was wrong
_STALLED = "the fingers have stopped unevenly, short of closed_above: a larger object, or an obstacle"
_DROPPED = "the part was dropped"


class _Displaced(NamedTuple):
    """An episode that a camera's jump ended."""

    stamp: float
    episode: Episode
    grasps: int


class Part:
    """`calibrated` gives what is known of the robot's errors as an episode starts."""

    def __init__(
        self,
        models: Sequence[GraspModel],
        settings: Settings,
        calibrated: Callable[[], CalibratedErrors | None],
    ) -> None:
        self.models, self.settings, self._calibrated = list(models), settings, calibrated
        self.cell = Cell(models, settings)
        self.offered: Array | None = None  # the user's candidate palms
        self._clear()

    def _clear(self) -> None:
        self.episode: Episode | None = None
        self.grasps = 0
        self.hold: Hold | None = None
        self._seen_since = math.inf  # the stamp of this part's first camera pose
        self._guesses, self._views = FirstGuesses(self.models), Views(self.models)
        self._displaced: _Displaced | None = None

    @property
    def held(self) -> Hold | None:
        """The hold, unless the hand is open or empty."""
        return self.hold if self.hold and not self.hold.empty else None

    # The camera

    def is_near(self, guess: Guess) -> bool:
        """Whether a camera pose may be of this part, where the episode has it."""
        return bool(self.episode and distance(self.episode, guess, self.grasps, self.settings) <= JUMP)

    def lies_as_at(self, stamp: float) -> bool:
        """Whether the touched part lies as it did at `stamp`: in a fixture, or in the hand."""
        if self.hold.in_fixture(self.settings) if self.hold else self.settings.fixtured:
            return stamp >= self._seen_since
        return bool(self.held and stamp >= self.held.since)

    def see(self, stamp: float, guess: Guess) -> list[Job]:
        """A pose of the untouched part: a first guess, evidence, or the sign of another part."""
        episode, old = self.episode, self._displaced
        if old and (self.grasps or stamp >= old.stamp + _GLITCH):
            old = self._displaced = None
        if episode and self.is_near(guess):
            if self.grasps:
                return self.view(stamp, guess)
            return self._start(stamp, episode.seen_again(guess, self.settings))
        if old and distance(old.episode, guess, old.grasps, self.settings) <= JUMP:
            self._displaced = None
            if not old.grasps:
                return self._start(stamp, old.episode.seen_again(guess, self.settings))
            self._clear()
            self.episode, self.grasps, self._seen_since = old.episode, old.grasps, stamp
            return [old.episode.recall(stamp), *self.plan(stamp)]
        jobs, displaced = [], old or (_Displaced(stamp, episode, self.grasps) if episode else None)
        if episode and self.grasps:
            seen = "the object move" if same_class(episode, guess) else "another part"
            jobs = self.forget(stamp, f"the camera saw {seen}")
        self._displaced, self._seen_since = displaced, stamp
        return jobs + self._start(
            stamp, Episode(self.models, guess, self.cell, calibrated=self._calibrated())
        )

    def view(self, stamp: float, guess: Guess, palm: Array | None = None) -> list[Job]:
        """Evidence, if it has its own covariance. `palm` is the one at `stamp`, if the part rides on it."""
        episode, hold, where_still = self.episode, self.held, guess
        if not (episode and self.grasps and guess.camera and same_class(episode, guess)):
            return []
        if hold and not hold.trusted:
            return []
        if hold and palm is not None and not hold.in_fixture(self.settings):
            where_still = guess.moved(geometry.invert(palm))
            guess = guess.moved(geometry.invert(hold.motion_to(palm)))
        if not self._views.is_news(stamp, where_still, self.settings):
            return []
        if hold:  # the estimate is of the part where the belief has it
            stamp = hold.looked if palm is not None and hold.left_behind(palm) else max(stamp, hold.looked)
        seen = episode.update(stamp, View(guess), self.settings, held=bool(hold))
        return [_if_any(seen if hold else _not_held(seen), chain(*self.plan(stamp)))]

    # The fingers

    def grasp(self, rest: Rest, palm: Array) -> list[Job]:
        """The fingers rest, with the palm there."""
        stamp, earlier = rest.stamp, self.hold if rest.change != "first" else None
        if rest.change == "none" and (earlier is None or earlier.measured):
            return self._resume(stamp, palm)
        if earlier is None and not self.grasps:
            self.episode = self._guesses.take(rest.closing_since) or self.episode
        if self.episode is None:
            return [[Verdict(stamp, 0, "unknown", rest.fault)]]
        jobs = self.follow(stamp, palm) if earlier else []
        hold = self.hold = earlier or Hold(palm, palm, stamp, stamp)
        self.grasps += earlier is None
        if earlier and rest.empty and not hold.empty and not hold.in_fixture(self.settings):
            verdict = Verdict(stamp, self.grasps, "empty", f"the fingers closed on nothing: {_DROPPED}")
            return [*self.forget(stamp, _DROPPED), [verdict]]
        if earlier and not hold.empty:  # a halt on the way in was no grasp, and had nothing to slip
            hold.slipped = hold.slipped or hold.carried or rest.change == "slip"
        # Fingers that stop before the hand has come near the part are at a pre-grasp opening.
        empty = rest.empty or (
            self.grasps == 1 and (hold.empty or not earlier) and self.episode.is_beyond(palm)
        )
        if hold.empty or hold.start is None:
            hold.start, hold.palm, hold.pose_withdrawn = palm, palm, False
        hold.since, hold.empty, hold.measured, hold.steady = stamp, empty, not rest.fault, True
        self._views = Views(self.models)
        if rest.fault:
            return [*jobs, [Verdict(stamp, self.grasps, "unknown", rest.fault)]]
        update = self.episode.update(
            stamp, Grasp(palm, rest.angles, self.grasps, hold.slipped), self.settings
        )
        return [*jobs, chain(_not_held(update) if empty else update, *self.plan(stamp))]

    def refuse(self, rest: Rest, cause: str) -> list[Job]:
        """The fingers rest, and the guess or the palm is unknown. Nobody knows where that leaves the part."""
        if self.episode:
            self.grasps += self.hold is None
            self.hold = self.hold or Hold(None, None, rest.stamp, rest.stamp)
            self.hold.empty = self.hold.measured = False
        return [*self.lose_pose(rest.stamp, cause), [Verdict(rest.stamp, self.grasps, "unknown", cause)]]

    def stall(self, stamp: float) -> list[Job]:
        return [[Verdict(stamp, self.grasps, "lost", _STALLED, lost=True)]] if self.episode else []

    def doubt(self, stamp: float, reason: str) -> list[Job]:
        """The fingers have moved or fallen silent."""
        if self.hold:
            self.hold.steady = False
        return [[Withdrawal(stamp, self.grasps, reason, forgotten=False)]]

    def release(self, stamp: float) -> list[Job]:
        if self.hold and self.hold.carried:
            return self.forget(stamp, "released after a carry")
        self.hold, self._views = None, Views(self.models)
        return []

    # The palm

    def follow(self, stamp: float, palm: Array) -> list[Job]:
        """The palm was there while the fingers were closed. A held part moves with it."""
        if not (self.episode and (hold := self.held)) or hold.palm is None or stamp < hold.looked:
            return []
        hold.note(palm, self.settings)
        hold.looked, regained, hold.pose_withdrawn = stamp, hold.pose_withdrawn, False
        if not regained and (hold.in_fixture(self.settings) or not hold.left_behind(palm)):
            return []
        return self._show(stamp, palm) + (self.judge(stamp) if regained else [])

    def lose_pose(self, stamp: float, reason: str) -> list[Job]:
        """The held part can no longer be followed. It may be taken anywhere until it can again."""
        if not (hold := self.held) or hold.pose_withdrawn:
            return []
        hold.pose_withdrawn = hold.carried = True
        return [[Withdrawal(stamp, self.grasps, reason, forgotten=True)]]

    # Anything else

    def judge(self, stamp: float) -> list[Job]:
        """The verdict again, if one stands, and the plan."""
        if not (self.episode and self.hold and self.hold.trusted):
            return self.plan(stamp)
        return [chain(self.episode.judge(stamp, self.settings), *self.plan(stamp))]

    def plan(self, stamp: float) -> list[Job]:
        if self.episode is None or (self.hold and self.hold.pose_withdrawn):
            return []
        return [self.episode.plan(stamp, Scene(self.offered), self.settings)]

    def forget(self, stamp: float, reason: str) -> list[Job]:
        withdrawal = Withdrawal(stamp, self.grasps, reason, forgotten=True)
        self._clear()
        return [[withdrawal]]

    def _start(self, stamp: float, episode: Episode) -> list[Job]:
        self.episode = episode
        if not self._guesses.add(stamp, episode, self.settings):
            return []
        plan = self._guesses.unless_replaced(episode, chain(*self.plan(stamp)))
        return [chain(episode.announce(stamp, self.settings), plan)]

    def _resume(self, stamp: float, palm: Array) -> list[Job]:
        """The readings are back after a silence, and as they were."""
        if not (hold := self.hold):
            return []
        jobs = self.follow(stamp, palm)
        hold.steady = True
        return jobs + (self._show(stamp, palm) if self.held else []) + self.judge(stamp)

    def _show(self, stamp: float, palm: Array) -> list[Job]:
        """The held part's estimate at this palm."""
        assert self.episode and self.hold
        hold, motion = self.hold, geometry.IDENTITY
        if not hold.in_fixture(self.settings):
            motion, hold.palm = hold.motion_to(palm), palm
        carry = self.episode.carry(stamp, palm, motion)
        return [carry if hold.trusted else _not_held(carry)]


def _not_held(job: Job) -> Iterator[Result]:
    for result in job:
        yield replace(result, palm=None) if isinstance(result, Estimate) else result


def _if_any(job: Job, then: Job) -> Iterator[Result]:
    results = list(job)
    yield from results
    yield from then if results else ()
