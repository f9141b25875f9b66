"""Puts inputs in the order of their stamps and in the fixed frame, and hands them to the part.

Topics overtake each other and tf lags, so an input may have to wait. The end of a verdict never does.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from grasp_models.errors import GraspModelsError
from grasp_models.filter.prior import Guess
from grasp_models.geometry import Array
from grasp_models.tracking.events import OPENED, Doubt, Event, Release, Rest, Stall
from grasp_models.tracking.frames import TIME_JUMP, FrameError, Frames
from grasp_models.tracking.inbox import Inbox
from grasp_models.tracking.jobs import Job
from grasp_models.tracking.part import Part

NO_GUESS = "no first guess: send object_pose while the hand is open"
_CARRY_PERIOD = 0.1  # s between the estimates of a carry
_JUST_BEFORE = 1e-5  # s: still told apart in a float of today's Unix time


class Timeline:
    """`emit` gets the part's jobs, in order."""

    def __init__(self, part: Part, frames: Frames, emit: Callable[[Iterable[Job]], None]) -> None:
        self.part, self.frames, self._emit = part, frames, emit
        self.problems: dict[str, str] = {}  # why the last input of each kind was given up
        # Views of a held part wait apart, so that they hold up nothing else.
        self._inbox, self._views = Inbox(0), Inbox(0)
        self._deferred: deque[Callable[[], None]] = deque()  # by `in_turn`
        self._untouched_since = -math.inf  # the last release or reset
        self._ignored: tuple[float, str, Guess] | None = None  # the last camera pose that did not count
        self._rest: Rest | None = None  # of the fingers, until they open
        self._rests_waiting = 0  # in the inbox, so that the part does not know of them yet
        self._followed = -math.inf  # the last look at a holding palm

    @property
    def waiting(self) -> bool:
        return bool(self._inbox or self._views)

    @property
    def undecided(self) -> bool:
        """Whether a grasp, or an action that was given to `in_turn`, is still waiting."""
        return bool(self._rests_waiting or self._deferred)

    def retry(self, now: float | None = None) -> None:
        """`now` is on any one clock."""
        for inbox in (self._inbox, self._views):
            inbox.timeout = self.part.settings.transform_timeout
            inbox.retry(now)

    def in_turn(self, action: Callable[[], None]) -> None:
        """Do this after every input that is waiting, or once a restart has dropped them."""
        self._deferred.append(action)
        self._inbox.add(lambda: self._deferred.popleft()())

    def restart(self, stamp: float, reason: str, untouched_since: float | None = None) -> None:
        """Forget the part and all that waits. Camera poses count again from `untouched_since`."""
        self._inbox.clear()
        self._views.clear()
        self.problems.clear()
        self._rest, self._rests_waiting, self._followed = None, 0, -math.inf
        self._emit(self.part.forget(stamp, reason))
        while self._deferred:
            self._deferred.popleft()()
        if untouched_since is not None:
            self._untouched_since = untouched_since

    def on_camera(self, stamp: float, frame: str, guess: Guess, closing_since: float | None) -> None:
        """`closing_since` is when the fingers came within reach of the part, unless they are open."""
        part, give_up = self.part, partial(self.problems.__setitem__, "object_pose")
        if rest := self._rest:
            untouched = rest.empty and stamp >= rest.stamp
        else:
            untouched = closing_since is None or stamp <= closing_since
        if stamp >= self._untouched_since and (untouched or part.episode is None):
            overtaken = part.episode is None and self._rests_waiting > 0  # by its grasp, which waits for it
            self._inbox.add(partial(self._see, stamp, frame, guess), give_up, first=overtaken)
            return
        self._ignored = (stamp, frame, guess)
        if guess.camera and part.grasps and not self._rests_waiting and part.lies_as_at(stamp):
            self._views.add(partial(self._view, stamp, frame, guess), give_up)

    def replay_camera(self, stamp: float, closing_since: float | None = None) -> None:
        """The fingers changed or time began again at `stamp`. The last pose may have overtaken that news."""
        ignored, self._ignored = self._ignored, None
        if ignored and abs(ignored[0] - stamp) < TIME_JUMP:
            self.on_camera(*ignored, closing_since)

    def on_candidates(self, stamp: float, frame: str, palms: Array | None) -> None:
        def offer() -> None:
            self.part.offered = None if palms is None else self.frames.in_fixed(stamp, frame, palms)
            self.problems.pop("candidates", None)
            self._emit(self.part.plan(stamp))

        self._inbox.add(offer, partial(self.problems.__setitem__, "candidates"))

    def on_fingers(self, events: Iterable[Event]) -> None:
        for event in events:
            self._views.clear()
            match event:
                case Rest():
                    self._rest, self._rests_waiting = event, self._rests_waiting + 1
                    self._inbox.add(partial(self._grasp, event), partial(self._refuse, event))
                    self.replay_camera(event.stamp, event.closing_since)
                case Doubt(stamp, reason):
                    self._doubt(stamp, reason)
                case Stall(stamp):
                    self._inbox.add(partial(self._act, self.part.stall, stamp))
                case Release(stamp):
                    self._doubt(stamp, OPENED)
                    self._inbox.add(partial(self._release, stamp), partial(self._release_blindly, stamp))
                    self._rest, self._untouched_since = None, stamp
                    self.replay_camera(stamp)

    def on_logged(self, rest: Rest, palm: Array) -> None:
        """A whole grasp at this palm, closed and opened again."""
        self._rests_waiting += 1
        self._inbox.add(partial(self._grasp, rest, palm), partial(self._refuse, rest))
        self._inbox.add(partial(self._act, self.part.doubt, rest.stamp, OPENED))
        self._inbox.add(partial(self._act, self.part.release, rest.stamp))
        self._untouched_since = rest.stamp

    def still_closed(self, stamp: float) -> None:
        """The fingers are closed at `stamp`: only for such times is the palm's pose that of a carry."""
        if not self.part.held or self._rests_waiting or stamp < self._followed + _CARRY_PERIOD:
            return
        self._followed = stamp
        try:
            at, palm = self.frames.recent_palm(stamp)
        except GraspModelsError as error:
            self._emit(self.part.lose_pose(stamp, f"the palm's pose is unknown: {error}"))
        else:
            self._follow(at, palm)

    def still_silent(self, stamp: float, reason: str) -> None:
        """Nothing is known of the fingers at `stamp`. A held part's pose stands while the palm does."""
        if not (hold := self.part.held) or hold.pose_withdrawn:
            return
        with suppress(GraspModelsError):
            if not hold.left_behind(self.frames.recent_palm(stamp)[1]):
                return
        self._emit(self.part.lose_pose(hold.looked, f"{reason}, and the palm has moved or is unknown"))

    def _act(self, method: Callable[..., list[Job]], *arguments: object) -> None:
        self._emit(method(*arguments))

    def _doubt(self, stamp: float, reason: str) -> None:
        self._emit(self.part.doubt(stamp, reason))
        if self._inbox:  # and of the verdict that a waiting grasp is yet to get
            self._inbox.add(partial(self._act, self.part.doubt, stamp, reason))

    def _see(self, stamp: float, frame: str, guess: Guess) -> None:
        self._emit(self.part.see(stamp, guess.moved(self.frames.frame_in_fixed(stamp, frame))))
        self.problems.pop("object_pose", None)

    def _view(self, stamp: float, frame: str, guess: Guess) -> None:
        hold = self.part.held
        rides = hold and not hold.in_fixture(self.part.settings)
        palm = self.frames.palm_in_fixed(stamp) if rides else None
        guess = guess.moved(self.frames.frame_in_fixed(stamp, frame))
        if hold or self.part.is_near(guess):  # a late pose of another place starts nothing
            self._emit(self.part.view(stamp, guess, palm))
        self.problems.pop("object_pose", None)

    def _grasp(self, rest: Rest, palm: Array | None = None) -> None:
        if self.part.episode is None and not rest.fault and rest.change != "none":
            raise FrameError(self.problems.get("object_pose", NO_GUESS))  # it may be on its way
        palm = self.frames.palm_in_fixed(rest.stamp) if palm is None else palm
        self._rests_waiting -= 1
        self._note_palms(rest.stamp)
        self._emit(self.part.grasp(rest, palm))
        if self.part.episode is None and rest.empty:  # dropped: earlier poses are of the part in the hand
            self._untouched_since = rest.stamp

    def _refuse(self, rest: Rest, cause: str) -> None:
        self._rests_waiting -= 1
        self._emit(self.part.refuse(rest, cause))

    def _follow(self, stamp: float, palm: Array) -> None:
        self._note_palms(stamp)
        self._emit(self.part.follow(stamp, palm))

    def _note_palms(self, until: float) -> None:
        """Every pose on the topic counts: a part that is lifted and put back has been carried."""
        if (hold := self.part.held) and not hold.carried:
            for stamp in self.frames.palm_stamps(hold.looked, until):
                with suppress(GraspModelsError):
                    hold.note(self.frames.palm_in_fixed(stamp), self.part.settings)

    def _release(self, stamp: float) -> None:
        if hold := self.part.held:
            before = max(stamp - _JUST_BEFORE, hold.looked)
            self._follow(before, self.frames.palm_in_fixed(before))
        self._emit(self.part.release(stamp))

    def _release_blindly(self, stamp: float, cause: str) -> None:
        self._emit(self.part.forget(stamp, f"released, but {cause}"))
