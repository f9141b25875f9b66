"""A driver's joint messages as finger angles: merged by name, with signs and offsets applied."""

import math
from collections.abc import Sequence

import numpy as np

from grasp_models.errors import GraspModelsError
from grasp_models.geometry import Array
from grasp_models.metadata import HandInfo
from grasp_models.settings import Settings
from grasp_models.tracking.constants import KEPT
from grasp_models.tracking.travel import Angles, Thresholds, unit

_WIDER = 1 / 8  # of the travel: a hand may open further than its URDF, as a Robotiq 2F-140 does by a ninth


class JointError(GraspModelsError):
    """A joint message that cannot be read."""


class JointReader:
    """A joint's position is its offset + its sign × the closing angle, which is 0 for the open hand.

    Plain Python, as it sees every message of a whole robot.
    """

    def __init__(self, hand: HandInfo, settings: Settings) -> None:
        self.names = tuple(settings.joint_names or hand.joint_names)
        self.signs, self.offsets = _signs_and_offsets(hand, settings, len(self.names))
        self._hand, self._tolerance = hand, settings.spread_tolerance
        self._overtravel = Thresholds.of(settings, hand.closed_angle).overtravel
        self._axes = [  # where the driver's zero lies beyond the model's open hand, that stretch reads 0
            (name, offset, sign, -_WIDER * hand.closed_angle if offset * sign > 0 else 0.0)
            for name, offset, sign in zip(self.names, self.offsets, self.signs, strict=True)
        ]
        self._spread = _expected_spread(hand, settings)
        self._needs_spread = bool(settings.spread_joints)
        self._wanted = {*self.names, *self._spread}
        self._positions: dict[str, float] = {}
        self._fresh: set[str] = set()
        self._seen: set[str] = set()  # other joints too, for the message that names them

    def read(self, names: Sequence[str], positions: Sequence[float]) -> Angles | None:
        """The angles, each time that all have been sent anew. Raises `JointError`."""
        if len(self._positions) < len(self._wanted) and len(self._seen) < KEPT:
            self._seen.update(names[:KEPT])
        if not len(positions) or self._wanted.isdisjoint(names):
            return None
        if len(names) != len(positions):
            raise JointError(f"joint_states: {len(names)} names but {len(positions)} positions")
        found = {
            name: float(value) for name, value in zip(names, positions, strict=True) if name in self._wanted
        }
        for name, position in found.items():
            if not abs(position) < 1e6:
                raise JointError(f"joint_states: the position of {name} is {position}")
        self._positions.update(found)
        self._fresh.update(found)
        if not self._fresh.issuperset(self.names):
            return None
        self._fresh.clear()
        return tuple(
            0.0 if widest <= (angle := (self._positions[name] - offset) / sign) < 0 else angle
            for name, offset, sign, widest in self._axes
        )

    def to_positions(self, angles: Array) -> Array:
        """The robot's own joint positions at finger angles [..., F]."""
        return np.asarray(angles, float) * self.signs + self.offsets

    @property
    def spread(self) -> dict[str, float]:
        """The last positions of the joints that must stay as they were in training."""
        return {name: self._positions[name] for name in self._spread if name in self._positions}

    def missing(self) -> str:
        """Which closing joints no message has named yet, or ''."""
        if not (absent := [name for name in self.names if name not in self._positions]):
            return ""
        seen = ", ".join(sorted(self._seen)) or "none"
        return f"no position yet for {', '.join(absent)} (joints seen: {seen}); check joint_names"

    def range_fault(self, angles: Sequence[float]) -> str:
        """Why these angles cannot be this hand's, or ''."""
        closed = self._hand.closed_angle
        for name, angle in zip(self.names, angles, strict=True):
            if not -self._overtravel <= angle <= closed + self._overtravel:
                return (
                    f"{name} is at a closing angle of {angle:.3g} {unit(self._hand)}, outside the model's "
                    f"0 to {closed:.3g}; check joint_signs and joint_offsets"
                )
        return ""

    def spread_fault(self) -> str:
        """Why the hand's shape is not the model's, or ''."""
        for name, allowed in self._spread.items():
            if (position := self._positions.get(name)) is None:
                if self._needs_spread:
                    return f"no position yet for the spread joint {name}; check spread_joints"
            elif min(abs(position - expected) for expected in allowed) > self._tolerance:
                return f"{name} is at {position:.3g} rad, but the model was trained with {allowed[0]:.3g}"
        return ""


def _signs_and_offsets(hand: HandInfo, settings: Settings, count: int) -> tuple[Angles, Angles]:
    """The settings count from the hand's widest, so a driver's preset also serves a grip from inside."""

    def from_other_end(signs: Angles, offsets: Angles) -> tuple[Angles, Angles]:
        ends = (offset + sign * hand.closed_angle for sign, offset in zip(signs, offsets, strict=True))
        return (tuple(-sign for sign in signs), tuple(ends)) if hand.inside else (signs, offsets)

    signs, offsets = from_other_end(tuple(hand.ratios), tuple(hand.open_positions) or (0.0,) * count)
    return from_other_end(settings.joint_signs or signs, settings.joint_offsets or offsets)


def _expected_spread(hand: HandInfo, settings: Settings) -> dict[str, tuple[float, ...]]:
    if settings.spread_positions:
        pairs = zip(settings.spread_joints, settings.spread_positions, strict=True)
        return {name: (position,) for name, position in pairs}
    widest = max(map(math.fabs, hand.preshape.values()), default=0.0)  # for a driver's own name and sign
    return {
        name: (hand.preshape[name],) if name in hand.preshape else (widest, -widest)
        for name in settings.spread_joints or hand.preshape
    }
