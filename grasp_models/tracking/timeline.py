"""Puts inputs in the order of their stamps and in the fixed frame, and hands them to the pick.

Topics overtake each other and tf lags, so an input may have to wait. The end of a verdict never does.
"""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import numpy as np

from grasp_models.errors import GraspModelsError
from grasp_models.filter.evidence import Evidence, Touch
from grasp_models.geometry import Array
from grasp_models.planning.limits import Boxes
from grasp_models.tracking.constants import LOOK
from grasp_models.tracking.events import OPENED, Doubt, Event, FingerRest, Release, Stall
from grasp_models.tracking.fingers import Fingers
from grasp_models.tracking.frames import TIME_JUMP, FrameError, Frames
from grasp_models.tracking.inbox import Inbox
from grasp_models.tracking.pick import Pick
from grasp_models.tracking.plans import touch_direction
from grasp_models.tracking.sight import Image, Sight
from grasp_models.tracking.states import STILL, Phase, apart
from grasp_models.tracking.wrench import ContactFinder

NO_GUESS = "no first guess: send object_pose while the hand is open"
_CARRY_PERIOD = 0.1  # s between the estimates of a carry


class Timeline:
    def __init__(self, pick: Pick, fingers: Fingers, frames: Frames) -> None:
        self.frames = frames
        self.problems: dict[str, str] = {}  # why the last input of each kind was given up
        # Views of a held part wait apart, so that they hold up nothing else.
        self._inbox, self._views = Inbox(0), Inbox(0)
        self._untouched_since = -math.inf  # the last release or reset
        self._ignored: Image | None = None  # the last one that did not count
        self._rests_waiting = 0  # in the inbox, so that the pick does not know of them yet
        self._followed = self._felt = -math.inf  # the last looks at the palm, for a carry and for a touch
        self._contacts = ContactFinder()
        self.serve(pick, fingers)

    def serve(self, pick: Pick, fingers: Fingers) -> None:
        """Use these from now on."""
        self.pick, self.fingers, self._sight = pick, fingers, Sight(pick)

    @property
    def waiting(self) -> bool:
        return bool(self._inbox or self._views)

    @property
    def undecided(self) -> bool:
        """Whether a grasp, or an input that is owed a reply, is still waiting."""
        return bool(self._rests_waiting) or self._inbox.owes_reply

    def retry(self, now: float | None = None) -> None:
        """`now` is on any one clock."""
        for inbox in (self._inbox, self._views):
            inbox.timeout = self.pick.settings.transform_timeout
            inbox.retry(now)

    def in_turn(self, action: Callable[[], None]) -> None:
        """Do this after every input that is waiting, or once a restart has dropped them."""
        self._inbox.add(action, lambda _: action(), owed=True)

    def restart(self, stamp: float, reason: str, untouched_since: float | None = None) -> None:
        """Forget the part and all that waits but obstacles. Images count again from `untouched_since`."""
        self.pick.forget(stamp, reason)
        self._views.clear()
        self.problems = {subject: text for subject, text in self.problems.items() if subject == "obstacles"}
        self._rests_waiting, self._followed = 0, -math.inf
        self._inbox.clear(reason)
        if untouched_since is not None:
            self._untouched_since = untouched_since

    # The camera and the scene

    def on_image(self, image: Image) -> None:
        pick, stamp, give_up = self.pick, image.stamp, partial(self.problems.__setitem__, "object_pose")
        if stamp >= self._untouched_since and (self.fingers.leave_alone(stamp) or pick.target is None):
            overtaken = pick.target is None and self._rests_waiting > 0  # by its grasp, which waits for it
            self._inbox.add(partial(self._see, image), give_up, first=overtaken)
            return
        self._ignored = image
        if pick.target and pick.grasps and not self._rests_waiting:
            # A part in a fixture lies as it did all along, and one in the hand as it did at the last rest.
            since = pick.held.since if pick.held else math.inf
            if stamp >= (pick.target.since if pick.in_fixture else since):
                self._views.add(partial(self._view, image), give_up)

    def replay_image(self, stamp: float) -> None:
        """The fingers changed or time began again at `stamp`. The last image may have overtaken that news."""
        ignored, self._ignored = self._ignored, None
        if ignored and abs(ignored.stamp - stamp) < TIME_JUMP:
            self.on_image(ignored)

    def on_candidates(self, stamp: float, frame: str, palms: Array | None) -> None:
        def offer() -> None:
            pick = self.pick
            pick.around.offered = None if palms is None else self.frames.in_fixed(stamp, frame, palms)
            self.problems.pop("candidates", None)
            pick.around.refresh(pick.models, pick.settings)
            pick.review(stamp, verdict=pick.settings.touch)

        self._inbox.add(offer, partial(self.problems.__setitem__, "candidates"))

    def on_obstacles(self, stamp: float, frame: str, boxes: Boxes | None) -> None:
        def place() -> None:
            pick = self.pick
            pick.around.obstacles = boxes and boxes._replace(
                poses=self.frames.in_fixed(stamp, frame, boxes.poses)
            )
            self.problems.pop("obstacles", None)
            if pick.around.refresh(pick.models, pick.settings) and not self._sight.reconsider(stamp):
                pick.review_boxes(stamp)

        self._inbox.add(place, partial(self.problems.__setitem__, "obstacles"), lasting=True)

    def _see(self, image: Image) -> None:
        camera, hidden = self.frames.frame_in_fixed(image.stamp, image.frame), False
        if image.several:
            with suppress(GraspModelsError):
                hidden = self.pick.is_over_plan(self.frames.recent_palm(image.stamp)[1])
        self._sight.see(image, camera, hand_is_over=hidden)
        self.problems.pop("object_pose", None)

    def _view(self, image: Image) -> None:
        palm = self.frames.palm_in_fixed(image.stamp) if self.pick.rides else None
        self._sight.view(image, self.frames.frame_in_fixed(image.stamp, image.frame), palm)
        self.problems.pop("object_pose", None)

    # Touches, other measurements and teaching

    def on_evidence(self, stamp: float, evidence: Evidence) -> None:
        if not (self.fingers.leave_alone(stamp) or self.fingers.detector.steady):
            raise GraspModelsError("no part is known to be held or at rest: the fingers are moving or silent")
        self._at_palm(
            stamp, partial(self._measure, stamp, evidence), partial(self.problems.__setitem__, "evidence")
        )

    def on_teaching(self, stamp: float) -> None:
        self._at_palm(stamp, partial(self.pick.teach, stamp), partial(self.pick.decline_to_teach, stamp))

    def on_force(self, stamp: float, frame: str, force: Array) -> None:
        if not self.pick.wants_touch:
            self._contacts.clear()
            return
        self._contacts.add(stamp, frame, force)
        if abs(stamp - self._felt) < LOOK:
            return
        self._felt = stamp
        with suppress(FrameError):  # a palm that stays unknown ends the verdict
            at, palm = self.frames.reported_palm(stamp)
            if (direction := touch_direction(self.pick.jobs.told.plans, palm)) is not None and (
                found := self._contacts.look(at, palm, direction, self.pick.settings.touch_force)
            ):
                touch = partial(self._measure, found[0], Touch(), found[1])
                self._inbox.add(touch, partial(self.problems.__setitem__, "evidence"))

    def _at_palm(
        self, stamp: float, act: Callable[[Array | None], None], give_up: Callable[[str], None]
    ) -> None:
        """Act with the palm of that stamp if a part is held. Errors are raised, unless it has to wait."""

        def attempt() -> None:
            act(self.frames.exact_palm(stamp) if self.pick.state is Phase.HELD else None)

        if not (self._inbox and (self._rests_waiting or self.pick.state is Phase.HELD)):
            with suppress(FrameError):
                return attempt()
        return self._inbox.add(attempt, give_up, owed=True)

    def _measure(self, stamp: float, evidence: Evidence, palm: Array | None) -> None:
        self.pick.measure(stamp, evidence, palm)
        self.problems.pop("evidence", None)

    # The fingers

    def openings(self, stamp: float) -> Array:
        """The closing angles [K] at which a rest at that stamp is no grasp."""
        try:
            return self.pick.openings(self.frames.recent_palm(stamp)[1])
        except GraspModelsError:
            return np.empty(0)

    def on_fingers(self, events: Iterable[Event]) -> None:
        for event in events:
            self._views.clear()
            match event:
                case FingerRest():
                    self._rests_waiting += 1
                    self._inbox.add(partial(self._grasp, event), partial(self._refuse, event))
                    self.replay_image(event.stamp)
                case Doubt(stamp, reason):
                    self._doubt(stamp, reason)
                case Stall(stamp):
                    self._inbox.add(partial(self.pick.stall, stamp))
                case Release(stamp):
                    self._doubt(stamp, OPENED)
                    self._inbox.add(partial(self._release, stamp), partial(self._release_blindly, stamp))
                    self._untouched_since = stamp
                    self.replay_image(stamp)

    def on_logged(self, rest: FingerRest, palm: Array) -> None:
        """A whole grasp at this palm, closed and opened again."""
        self._rests_waiting += 1
        self._inbox.add(partial(self._grasp, rest, palm), partial(self._refuse, rest))
        self._inbox.add(partial(self.pick.doubt, rest.stamp, OPENED))
        self._inbox.add(partial(self.pick.release, rest.stamp))
        self._untouched_since = rest.stamp

    def still_closed(self, stamp: float) -> None:
        """The fingers are closed at `stamp`: only for such times is the palm's pose that of a carry."""
        if not self.pick.held or self._rests_waiting or stamp < self._followed + _CARRY_PERIOD:
            return
        self._followed = stamp
        try:
            at, palm = self.frames.recent_palm(stamp)
        except GraspModelsError as error:
            self.pick.lose_pose(stamp, f"the palm's pose is unknown: {error}")
        else:
            self._note_palms(at)
            self.pick.follow(at, palm)

    def still_silent(self, stamp: float, reason: str) -> None:
        """Nothing is known of the fingers at `stamp`. A held part's pose stands while the palm does."""
        if self.pick.state is not Phase.UNSURE or not (hold := self.pick.held):
            return
        with suppress(GraspModelsError):
            if not hold.left_behind(self.frames.recent_palm(stamp)[1]):
                return
        self.pick.lose_pose(hold.looked, f"{reason}, and the palm has moved or is unknown")

    def _doubt(self, stamp: float, reason: str) -> None:
        self.pick.doubt(stamp, reason)
        if self._inbox:  # and of the verdict that a waiting grasp is yet to get
            self._inbox.add(partial(self.pick.doubt, stamp, reason))

    def _grasp(self, rest: FingerRest, logged_palm: Array | None = None) -> None:
        if self.pick.around.neighbours and rest.change == "first" and not rest.empty:
            at = self.frames.palm_in_fixed(rest.stamp) if logged_palm is None else logged_palm
            self._sight.follow_hand(rest.closing_since, at)
        if self.pick.target is None and not rest.fault and rest.change != "none":
            raise FrameError(self.problems.get("object_pose", NO_GUESS))  # it may be on its way
        palm = self.frames.palm_in_fixed(rest.stamp) if logged_palm is None else logged_palm
        gripped = self._palm_at_grip(rest, palm) if logged_palm is None else palm
        self._rests_waiting -= 1
        self._note_palms(rest.stamp)
        self._sight.drop_wild(rest.closing_since, palm)
        self.pick.grasp(rest, palm, gripped)
        if self.pick.target is None and rest.empty:  # dropped: earlier poses are of the part in the hand
            self._untouched_since = rest.stamp

    def _palm_at_grip(self, rest: FingerRest, palm: Array) -> Array | None:
        """Where it was as the fingers stopped, or None if it moved as they closed on the part."""
        frames, (loose, tight, stopped) = self.frames, rest.grip
        after = min(frames.next_palm_stamp(stopped), rest.stamp)
        try:
            if not apart(frames.palms_between(tight, rest.stamp), palm, *STILL):
                return frames.palms_between(after, rest.stamp)[0]
            gripped = frames.palm_in_fixed(max(loose, stopped - LOOK))
        except FrameError:
            return None
        return None if apart(frames.palms_between(loose, after), gripped, *STILL) else gripped

    def _refuse(self, rest: FingerRest, cause: str) -> None:
        self._rests_waiting -= 1
        self.pick.refuse(rest, cause)

    def _note_palms(self, until: float) -> None:
        """Every pose on the topic counts: a part that is lifted and put back has been carried."""
        if (
            (hold := self.pick.held)
            and hold.looked < until
            and (not hold.carried or hold.touched is not None)
        ):
            hold.note(self.frames.palms_between(hold.looked, until), self.pick.settings)

    def _release(self, stamp: float) -> None:
        if hold := self.pick.held:
            before = max(math.nextafter(stamp, -math.inf), hold.looked)
            palm = self.frames.palm_in_fixed(before)
            self._note_palms(before)
            self.pick.follow(before, palm)
        self.pick.release(stamp)

    def _release_blindly(self, stamp: float, cause: str) -> None:
        self.pick.forget(stamp, f"released, but {cause}")
