"""What the fingers' readings mean for the part. `Fingers` gives these, and `Timeline` takes them."""

from typing import Literal, NamedTuple

from grasp_models.geometry import Array

OPENED = "the hand opened"

# How a rest follows the last one of the same closing: the readings only paused, every finger closed further
# as after a halt on the way in, or they moved in any other way.
Change = Literal["first", "none", "further", "slip"]


class GripStamps(NamedTuple):
    """When the fingers closed on the part: the stamps of three readings, in order."""

    loose: float  # the last at which they cannot have held it
    tight: float  # the next one
    stopped: float  # the first at their final angles


class FingerRest(NamedTuple):
    """The closed fingers are at rest. With a `fault`, their angles are no measurement."""

    stamp: float
    angles: Array  # [F], calibrated
    change: Change
    closing_since: float  # when they came within reach of the part
    grip: GripStamps
    empty: bool
    fault: str


class Doubt(NamedTuple):
    """The last rest or stall no longer describes the fingers."""

    stamp: float
    reason: str


class Release(NamedTuple):
    stamp: float


class Stall(NamedTuple):
    """The fingers have stopped unevenly, short of any grasp."""

    stamp: float


Event = FingerRest | Doubt | Release | Stall
