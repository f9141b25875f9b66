"""Which episode is running: the camera starts one, and may end one by seeing the object elsewhere."""

import math
from collections import deque
from collections.abc import Iterator
from itertools import chain

from grasp_models.filter.prior import Guess, separation
from grasp_models.filter.pushes import nudge_covariances
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.results import Result, Verdict, Withdrawal
from grasp_models.settings import Settings
from grasp_models.tracking.episode import Episode
from grasp_models.tracking.jobs import Jobs

_JUMP, _SHIFT = 4.0, 1.0  # standard deviations of the guess: another place, and worth a new plan
_PUSHES = 10  # that widen the guess, at most
_REPLAN_PERIOD = 0.5  # s
_GLITCH = 0.5  # s: a camera pose that jumps and is back within this time was wrong
_OVERTAKING = 100  # camera poses that may arrive ahead of the joint readings of their time
_STALLED = "the fingers have stopped unevenly, short of closed_above: a larger object, or an obstacle"


class Subject:
    """The object being tracked. Its methods are cheap: they queue an episode's work on `jobs`."""

    def __init__(self, settings: Settings, jobs: Jobs) -> None:
        self.settings, self._jobs = settings, jobs
        self.models: list[GraspModel] = []
        self.offered: Array | None = None  # the user's candidate palms
        self.episode: Episode | None = None
        self.grasps = 0
        self._guesses: deque[tuple[float, Episode]] = deque(maxlen=_OVERTAKING)  # before the first grasp
        self._shown: tuple[float, Episode] | None = None  # the guess that was last announced, and when
        self._displaced: tuple[float, Episode, int] | None = None  # by a camera jump: when, what, its grasps

    def see(self, stamp: float, guess: Guess) -> None:
        """A camera pose replaces the first guess until a grasp counts. After that only a jump matters."""
        if self.episode and self.grasps:
            if self._separation(guess, self.episode, self.grasps) <= _JUMP:
                return
            displaced = (stamp, self.episode, self.grasps)
            self.forget(stamp, "the camera saw the object move")
            self._displaced = displaced
        elif (
            (old := self._displaced)
            and stamp < old[0] + _GLITCH
            and self._separation(guess, *old[1:]) <= _JUMP
        ):
            self.episode, self.grasps, self._displaced, self._shown = old[1], old[2], None, None
            self._jobs.add(old[1].recall(stamp))
            self.plan(stamp)
            return
        self.episode = Episode(self.models, guess)
        self._guesses.append((stamp, self.episode))
        shown_at, shown = self._shown or (-math.inf, None)
        moved = self._separation(guess, shown, 0) if shown else math.inf
        if moved > _JUMP or (moved > _SHIFT and stamp - shown_at >= _REPLAN_PERIOD):
            self._shown = (stamp, self.episode)
            self._jobs.add(self._announce(stamp, self.episode, self.offered, self.settings))

    def fix_guess(self, closing: float) -> None:
        """Start from the last camera pose before the fingers closed in, whatever the order of arrival."""
        earlier = [seen for seen in reversed(self._guesses) if seen[0] <= closing]
        if earlier and not self.grasps:
            self.episode = max(earlier, key=lambda seen: seen[0])[1]
        self._guesses.clear()

    def grasp(self, stamp: float, palm: Array, angles: Array, *, revised: bool) -> None:
        if self.episode:
            self.grasps += not (revised and self.grasps)
            update = self.episode.grasp(stamp, self.grasps, palm, angles, self.settings)
            self._jobs.add(chain(update, self.episode.plan(stamp, self.offered, self.settings)))

    def refuse_grasp(self, stamp: float, reason: str, *, revised: bool) -> None:
        self.grasps += bool(self.episode) and not revised
        self._jobs.add([Verdict(stamp, self.grasps, "unknown", reason)])

    def stall(self, stamp: float) -> None:
        if self.episode:
            self._jobs.add([Verdict(stamp, self.grasps, "lost", _STALLED, lost=True)])

    def carry(self, stamp: float, palm: Array, motion: Array) -> None:
        if self.episode:
            self._jobs.add(self.episode.carry(stamp, palm, motion))

    def plan(self, stamp: float) -> None:
        if self.episode:
            self._jobs.add(self.episode.plan(stamp, self.offered, self.settings))

    def withdraw(self, stamp: float, reason: str) -> None:
        self._jobs.withdraw(Withdrawal(stamp, self.grasps, reason, forgotten=False))

    def forget(self, stamp: float, reason: str) -> None:
        self._jobs.withdraw(Withdrawal(stamp, self.grasps, reason, forgotten=True))
        self.episode, self.grasps, self._shown, self._displaced = None, 0, None, None
        self._guesses.clear()

    def _separation(self, guess: Guess, episode: Episode, grasps: int) -> float:
        spread = episode.guess.covariance + min(grasps, _PUSHES) * nudge_covariances(self.settings)[-1]
        return separation(guess.pose, Guess(episode.guess.pose, spread), self.models[0])

    def _announce(
        self, stamp: float, episode: Episode, offered: Array | None, settings: Settings
    ) -> Iterator[Result]:
        yield from episode.announce(stamp, settings)
        shown = self._shown
        if shown and shown[1] is episode:  # a camera that flickers between places must not queue up plans
            yield from episode.plan(stamp, offered, settings)
