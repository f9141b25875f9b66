"""What closing and opening mean for the object: a measurement, a carry, the end of an episode."""

from functools import partial

from grasp_models.geometry import Array
from grasp_models.planning.verdict import is_empty
from grasp_models.tracking.detection import FingerEvent
from grasp_models.tracking.frames import FrameError, Frames
from grasp_models.tracking.hold import Carry, Hold
from grasp_models.tracking.inbox import Inbox
from grasp_models.tracking.subject import Subject

NO_GUESS = "no first guess: send object_pose while the hand is open"


class Grasping:
    """Finger events wait in `inbox` for the palm's pose, then act on `subject`.

    `problems` gets the reason why the palm is unknown, and gives the reason why the guess is.
    """

    def __init__(self, subject: Subject, frames: Frames, inbox: Inbox, problems: dict[str, str]) -> None:
        self._subject, self._frames, self._inbox, self._problems = subject, frames, inbox, problems
        self._hold: Hold | None = None

    def closed(self, event: FingerEvent, angles: Array, fault: str) -> None:
        """The fingers rest at calibrated `angles`. With a `fault`, they are no measurement."""
        self._inbox.add(partial(self._count, event, angles, fault), partial(self._refuse, event))

    def still_closed(self, stamp: float) -> None:
        if self._hold and not self._inbox:
            self._carry(self._hold.follow(stamp))

    def note_palm(self, stamp: float) -> None:
        if self._hold:
            self._hold.note_palm(stamp)

    def stalled(self, stamp: float) -> None:
        self._inbox.add(partial(self._subject.stall, stamp))

    def withdraw(self, stamp: float, reason: str) -> None:
        self._inbox.add(partial(self._subject.withdraw, stamp, reason))

    def opened(self, stamp: float) -> None:
        self.withdraw(stamp, "the hand opened")
        self._inbox.add(
            partial(self._release, stamp), lambda cause: self.forget(stamp, f"released, but {cause}")
        )

    def forget(self, stamp: float, reason: str) -> None:
        self._subject.forget(stamp, reason)
        self._hold = None

    def _count(self, event: FingerEvent, angles: Array, fault: str) -> None:
        subject, revised = self._subject, event.kind == "revised"
        if subject.episode is None and not fault:
            raise FrameError(self._problems.get("object_pose", NO_GUESS))  # it may be on its way
        palm = self._frames.palm_in_fixed(event.stamp)
        self._problems.pop("palm", None)
        if revised and self._hold:
            self._carry(self._hold.release(event.stamp))
        if not is_empty(angles, subject.models[0]):
            self._hold = self._hold or Hold(event.stamp, palm, self._frames, subject.settings)
        elif self._hold and not self._hold.carried:
            self._hold = None
        if fault:
            subject.refuse_grasp(event.stamp, fault, revised=revised)
        else:
            subject.grasp(event.stamp, palm, angles, revised=revised)

    def _refuse(self, event: FingerEvent, cause: str) -> None:
        if self._subject.episode:
            self._problems["palm"] = cause
            self._hold = Hold(event.stamp, None, self._frames, self._subject.settings)
        self._subject.refuse_grasp(event.stamp, cause, revised=event.kind == "revised")

    def _carry(self, carry: Carry | None) -> None:
        if carry:
            self._subject.carry(*carry)

    def _release(self, stamp: float) -> None:
        if hold := self._hold:
            self._carry(hold.release(stamp))
            self._hold = None
            if hold.carried:
                self.forget(stamp, "released after a carry")
