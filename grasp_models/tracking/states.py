"""What the hand is doing with the part: one state machine, and the data of a closed hand."""

import math
from dataclasses import dataclass
from enum import Enum

import numpy as np

from grasp_models import geometry
from grasp_models.filter.evidence import GraspReading
from grasp_models.geometry import Array
from grasp_models.settings import Settings

STILL = (0.5, 0.3)  # mm and degrees by which the reports of an arm at rest differ


class Phase(Enum):
    """The states. A verdict on the grasp stands in `EMPTY` and `HELD` alone."""

    IDLE = "no part is known"
    OPEN = "the hand is open"
    EMPTY = "the fingers rest on nothing"
    CLOSING = "the empty fingers have moved or fallen silent"
    HELD = "the part is held"
    UNSURE = "the fingers have moved, fallen silent or given a faulty reading"
    BLIND = "the palm's pose is unknown"
    ADRIFT = "the palm's pose is unknown, and the fingers' reading does not count"
    LOST = "the part is not where the hand should have it"


# state -> event -> next state. An event that a state does not list leaves it as it is.
_RESTS = {"grip": Phase.HELD, "miss": Phase.EMPTY, "refusal": Phase.ADRIFT}
TRANSITIONS: dict[Phase, dict[str, Phase]] = {
    Phase.IDLE: {"guess": Phase.OPEN},
    Phase.OPEN: _RESTS,
    Phase.EMPTY: {"doubt": Phase.CLOSING},
    Phase.CLOSING: {**_RESTS, "release": Phase.OPEN},
    Phase.HELD: {"doubt": Phase.UNSURE, "no palm": Phase.BLIND, "contradiction": Phase.LOST},
    Phase.UNSURE: {**_RESTS, "no palm": Phase.ADRIFT, "release": Phase.OPEN},
    Phase.BLIND: {"doubt": Phase.ADRIFT, "palm": Phase.HELD},
    Phase.ADRIFT: {"grip": Phase.HELD, "palm": Phase.UNSURE},
    Phase.LOST: {},
}
HOLDING = {Phase.HELD, Phase.UNSURE, Phase.BLIND, Phase.ADRIFT, Phase.LOST}


def following(state: Phase, event: str) -> Phase:
    """The state after an event. `forget` leads from every state to `IDLE`."""
    return Phase.IDLE if event == "forget" else TRANSITIONS[state].get(event, state)


@dataclass
class Hold:
    """Where the palm has taken the part since the fingers closed. Poses are [7], in the fixed frame."""

    origin: Array | None  # the palm at the grasp; None once the part has left that place, or may have
    palm: Array | None  # to which the belief has been carried; None if the grasp's was not known
    since: float  # the stamp of the fingers' last rest
    looked: float  # and of the palm's last pose
    grasp: GraspReading | None = None  # that rest, if it was a measurement
    fault: str = ""  # why it was refused, or the part is lost
    overdue: float = math.inf  # the stamp by which a touch must have come
    touched: Array | None = None  # the palm at the last touch, until it has left there

    @property
    def carried(self) -> bool:
        return self.origin is None

    def note(self, palms: Array, settings: Settings) -> None:
        """The palm has been at these poses [..., 7]."""
        if self.origin is not None and apart(palms, self.origin, settings.carry_mm, settings.carry_deg):
            self.origin = None
        if self.touched is not None and apart(palms, self.touched, settings.carry_mm, settings.carry_deg):
            self.touched = None

    def left_behind(self, palm: Array) -> bool:
        """Whether the palm is noticeably away from where the belief has it."""
        return self.palm is not None and apart(palm, self.palm, *STILL)

    def motion_to(self, palm: Array) -> Array:
        """The part's motion [7] in the fixed frame, from where the belief has the palm to this pose."""
        return geometry.IDENTITY if self.palm is None else geometry.compose(palm, geometry.invert(self.palm))


def apart(poses: Array, pose: Array, mm: float, deg: float) -> bool:
    """Whether any of `poses` [..., 7] is further than `mm` or `deg` from `pose` [7]."""
    if np.array_equal(poses, pose):
        return False
    metres, radians = geometry.distance(poses, pose)
    return bool((metres > mm / 1000).any() or (radians > np.radians(deg)).any())
