"""One part through the cell: grasp and touch until `lift`, then place it or teach its place."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.ros.outcome import FingerReadings, Outcome

if TYPE_CHECKING:
    from grasp_models.ros.client import FilterClient

End = Literal["placed", "taught", "left", "held", "stopped"]

_POLL, _REST = 0.02, 0.1  # s between looks at the fingers, and for which they must stay where they were sent
_ARRIVED = 0.04  # of the travel: a driver's zero and scale are off by less
_SAME_PLACE = 0.002  # m by which the place may change while the hand goes to hover over it
_MOST_APPROACHES = 5


class Robot(Protocol):
    """An arm and a hand. Each method returns whether it succeeded; all but true stops the cycle."""

    def move_to(self, palm: Array) -> bool:
        """Bring the palm to a pose [7] of the fixed frame, and return once it is there.

        Moves to and from a hover are short, and should be straight.
        """

    def close(self) -> bool:
        """Start closing the hand fully, and keep pressing. It need not wait."""

    def open(self, positions: Mapping[str, float]) -> bool:
        """Start moving the fingers to these positions of the driver's joints, by name. It need not wait."""

    def move_until_contact(self, direction: Array, travel: float) -> bool:
        """Move slowly along a unit vector [3], by `travel` metres at most, and stop at a contact.

        It returns false if there was none. It is called only if the filter's `touch` is set.
        """


@dataclass(frozen=True)
class Report:
    """How a cycle ended. It is true if the part was `placed` or `taught`.

    Otherwise `reason` says why. The part was `left` where it lay, with the hand open above it; or it is still
    `held`, as far as anyone knows; or the robot failed and was `stopped` where it was.
    """

    end: End
    reason: str = ""
    actions: int = 0  # grasps and touches

    def __bool__(self) -> bool:
        return self.end in ("placed", "taught")

    def __str__(self) -> str:
        return f"{self.end}: {self.reason}" if self.reason else self.end


class _CycleEnd(Exception):
    def __init__(self, end: End, reason: str) -> None:
        self.end, self.reason = end, reason


@dataclass
class Cycle:
    """The arguments are those of `FilterClient.run`. It serves for one part."""

    client: "FilterClient"
    robot: Robot
    place: Array | None
    jog: Callable[[], object] | None
    always_teach: bool
    hover: Array  # [3]
    actions: range  # the fewest and the most
    finger_timeout: float
    watch: Callable[[Outcome], object]

    def __post_init__(self) -> None:
        self._palm: Array | None = None  # where the hand was last sent
        self._opening = 0.0  # of the last approach
        self._lifted, self._done = False, 0

    def run(self, *, reset: bool) -> Report:
        try:
            if self._readings().gripping:
                raise _CycleEnd("held", "the hand is closed on something: open it first")
            if reset:
                self.client.reset()
            outcome = self._pick()
            if self.always_teach or (outcome.to_teach and self.place is None):
                return Report("taught", self._teach(), self._done)
            self._place()
            return Report("placed", "", self._done)
        except _CycleEnd as ended:
            return Report(ended.end, ended.reason, self._done)

    def _pick(self) -> Outcome:
        try:
            outcome = self.client.first_outcome()
        except TimeoutError as error:
            raise _CycleEnd("left", str(error)) from None
        while not self._is_done(outcome):
            if (palm := outcome.next_grasp) is None:
                raise self._give_up(*[outcome.reason] * bool(self._done), outcome.no_grasp_reason)
            if self._done >= self.actions.stop:
                raise self._give_up(f"no lift in {self._done} actions", outcome.reason)
            if outcome.direction is not None:
                outcome = self._touch(palm, outcome.direction, outcome.travel)
            elif self._lifted:
                raise self._give_up(outcome.reason)
            else:
                outcome = self._grasp(palm, outcome.opening)
            self.watch(outcome)
            if outcome.verdict == "unknown" and outcome.pose is None:  # its plan is from before
                raise self._give_up(outcome.reason)
        return outcome

    def _is_done(self, outcome: Outcome) -> bool:
        enough = self._done >= self.actions.start or self._lifted or outcome.next_grasp is None
        return outcome.verdict == "lift" and enough

    def _grasp(self, palm: Array, opening: float) -> Outcome:
        if self._palm is not None:
            self._let_go()
        self._move(self._above(palm))
        self._opening = opening
        before = self._open().angles
        self._move(palm)
        self._done += 1
        self._require(self.robot.close(), "the hand did not take the command to close")
        self._await_fingers(lambda now: (now.angles - before).max() > 2 * now.noise)  # else `update` says why
        return self.client.update()

    def _touch(self, start: Array, direction: Array, travel: float) -> Outcome:
        self._lift()
        self._move(self._above(start))
        self._move(start)
        if (outcome := self.client.update()).verdict != "touch":  # it slipped on the way
            return outcome
        self._done += 1
        touched = self.robot.move_until_contact(direction, travel)
        self._require(touched, f"the touch failed, or met nothing in {1000 * travel:.0f} mm")
        counted, message = self.client.touch()
        self._move(start)
        if not counted:
            raise self._give_up(message)
        return self.client.update()

    def _teach(self) -> str:
        if self.jog is None:
            raise self._give_up("the place must be taught with this part, and no `jog` was given")
        self._lift()
        if not self.jog():
            raise self._give_up("the part was not jogged into its place")
        accepted, message = self.client.teach_place()
        outcome = self.client.current()  # which has the part where it was taught
        if not accepted or outcome.pose is None or outcome.pose_in_hand is None:
            raise self._give_up(message)
        self._palm = geometry.compose(outcome.pose, geometry.invert(outcome.pose_in_hand))
        self._let_go()
        return message

    def _place(self) -> None:
        goal = self._place_palm()  # before the part leaves the table
        self._lift()
        for _ in range(_MOST_APPROACHES):
            self._move(self._above(goal))
            aimed, goal = goal, self._place_palm()
            if np.abs(geometry.deviation(goal, aimed) * [1, 1, 1, 0.1, 0.1, 0.1]).max() < _SAME_PLACE:
                break
        else:
            raise self._give_up("the place keeps moving")
        self._move(goal)
        self._place_palm()  # a part that jammed on the way in has slipped
        self._let_go()

    def _place_palm(self) -> Array:
        """Only while `lift` stands."""
        if (outcome := self.client.update()).verdict != "lift":
            raise self._give_up(outcome.reason)
        own = outcome.place_palm, outcome.no_place_reason
        palm, why = own if self.place is None else self.client.ask_place(self.place)
        if palm is None:
            raise self._give_up(why)
        return palm

    def _give_up(self, *reasons: str) -> _CycleEnd:
        """A part on the table is let go. One in the air is kept, since nobody has said where to put it."""
        if self._palm is not None and not self._lifted:
            self._let_go()
        return _CycleEnd("held" if self._lifted else "left", "; ".join(dict.fromkeys(filter(None, reasons))))

    def _lift(self) -> None:
        assert self._palm is not None
        self._lifted = True
        self._move(self._above(self._palm))

    def _let_go(self) -> None:
        assert self._palm is not None
        self._open(releasing=True)
        self._move(self._above(self._palm))

    def _open(self, *, releasing: bool = False) -> FingerReadings:
        """A driver may report success while the fingers still move, so only their readings count."""
        since, start = time.monotonic(), self._readings()
        positions, resting = start.positions(self._opening), start.angles
        self._require(self.robot.open(positions), "the hand did not take the command to open")

        def arrived(now: FingerReadings) -> bool:
            nonlocal since, resting
            near = np.abs(now.angles - self._opening).max() <= max(_ARRIVED * now.closed_angle, now.noise)
            if not near or (releasing and now.gripping) or np.abs(now.angles - resting).max() > now.noise:
                since, resting = time.monotonic(), now.angles
            return time.monotonic() >= since + _REST

        if (readings := self._await_fingers(arrived)) is None:
            listed = ", ".join(f"{name} {position:.3g}" for name, position in positions.items())
            raise _CycleEnd("stopped", f"the fingers did not reach {listed} in {self.finger_timeout:g} s")
        return readings

    def _await_fingers(self, condition: Callable[[FingerReadings], bool]) -> FingerReadings | None:
        deadline = time.monotonic() + self.finger_timeout
        while not condition(readings := self._readings()):
            if time.monotonic() > deadline:
                return None
            time.sleep(_POLL)
        return readings

    def _readings(self) -> FingerReadings:
        deadline = time.monotonic() + self.finger_timeout
        while (readings := self.client.readings()).fault:
            if time.monotonic() > deadline:
                raise _CycleEnd("stopped", readings.fault)
            time.sleep(_POLL)
        return readings

    def _move(self, palm: Array) -> None:
        where = ", ".join(f"{each:.3f}" for each in palm[:3])
        self._require(self.robot.move_to(palm.copy()), f"the move to ({where}) failed")
        self._palm = palm

    def _above(self, palm: Array) -> Array:
        return geometry.join(palm[:3] + self.hover, palm[3:])

    @staticmethod
    def _require(succeeded: object, reason: str) -> None:
        if not succeeded:
            raise _CycleEnd("stopped", reason)
