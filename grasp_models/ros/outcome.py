"""The filter's replies, as a client reads them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from grasp_models.geometry import Array
from grasp_models.nodes.contents import COVARIANCE, DIRECTION, POSE, TEACH


@dataclass(frozen=True, eq=False)
class Outcome:
    """What the filter made of one grasp or touch. A pose is x, y, z in metres, then qx, qy, qz, qw."""

    verdict: str  # lift, regrasp, touch, lost, empty or unknown
    reason: str
    grasp: int = 0
    probability: float = 0.0  # that the grasp holds
    pose: Array | None = None  # [7] of the object in the fixed frame; None if the grasp was no measurement
    covariance: Array | None = None  # [6, 6]
    next_grasp: Array | None = None  # [7] of the palm for the next grasp or touch; None if there is none
    tolerance_probability: float = 0.0  # that the pose is within the tolerance
    pose_in_hand: Array | None = None  # [7] of the object in the palm's frame; None unless it is held
    object: str = ""  # the name of the likeliest model
    no_grasp_reason: str = ""  # why `next_grasp` is None
    opening: float = 0.0  # the closing angle with which to approach `next_grasp`
    direction: Array | None = None  # [3] in which to move from `next_grasp`; None unless that is a touch
    travel: float = 0.0  # m, the farthest to move that way
    place_palm: Array | None = None  # [7] puts the part in the taught place, or at `place_pose`
    no_place_reason: str = ""  # why `place_palm` is None

    @property
    def to_teach(self) -> bool:
        """Whether the part is to be lifted only so that it can be jogged into its place and taught."""
        return self.no_place_reason == TEACH

    @classmethod
    def of(cls, reply: Any) -> "Outcome":
        """From the reply of `~/outcome` or `~/current_outcome`."""
        verdict, pose, action, in_hand, place = map(values_of, reply.status)
        covariance, travel = numbers_of(pose, COVARIANCE), float(action.get("travel", 0))
        return cls(
            verdict["verdict"],
            verdict["reason"],
            int(verdict["grasp"]),
            float(verdict["probability"]),
            numbers_of(pose),
            None if covariance is None else covariance.reshape(6, 6),
            numbers_of(action),
            float(verdict["tolerance_probability"]),
            numbers_of(in_hand),
            verdict.get("object", ""),
            reply.status[2].message,
            float(action.get("opening", 0)),
            numbers_of(action, DIRECTION) if travel else None,
            travel,
            numbers_of(place),
            reply.status[4].message,
        )


@dataclass(frozen=True, eq=False)
class FingerReadings:
    """The hand as the filter last read it. A joint's position is offset + sign × closing angle."""

    fault: str  # why there are no readings, or ''
    gripping: bool  # the fingers have closed on something, and not opened since
    names: tuple[str, ...]
    angles: Array  # [F]
    signs: Array  # [F]
    offsets: Array  # [F]
    closed_angle: float
    noise: float  # two readings of a finger at rest differ by less

    def positions(self, angle: float) -> dict[str, float]:
        """The driver's joint positions, by name, with every finger at a closing angle."""
        return dict(zip(self.names, (self.offsets + self.signs * angle).tolist(), strict=True))

    @classmethod
    def of(cls, reply: Any) -> "FingerReadings":
        """From the reply of `~/readings`."""
        keys = ("angle", "sign", "offset", "closed_angle", "noise")
        rows = [[float(values_of(each)[key]) for key in keys] for each in reply.status]
        angles, signs, offsets, closed, noise = np.reshape(rows, (-1, len(keys))).T
        names, fault = tuple(each.name for each in reply.status), "" if rows else reply.id
        return cls(
            fault,
            reply.id == "gripping",
            names,
            angles,
            signs,
            offsets,
            closed.max(initial=0),
            noise.max(initial=0),
        )


def values_of(status: Any) -> dict[str, str]:
    return {pair.key: pair.value for pair in status.values}


def numbers_of(values: dict[str, str], keys: tuple[str, ...] = POSE) -> Array | None:
    return np.array([float(values[key]) for key in keys]) if values else None
