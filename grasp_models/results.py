"""What the tracker hands back. Stamps are seconds; poses are in the fixed frame."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.twins import Twins

Word = Literal["lift", "regrasp", "touch", "lost", "empty", "unknown"]
Cause = Literal["guess", "grasp", "view", "touch", "measurement", "carry"]


class Misfit(NamedTuple):
    """A part's readings as a Gaussian likelihood of the constant errors e: -eᵀ information e / 2 + pull·e."""

    information: Array  # [E, E]
    pull: Array  # [E]
    prior: Array  # [E, E] their covariance by the settings and the calibration


@dataclass(frozen=True, eq=False)
class Estimate:
    """Where the object is: after a first `guess`, a `grasp`, a camera's `view`, a `touch` or any other
    `measurement`, or in a `carry`.
    """

    stamp: float
    cause: Cause
    grasp: int  # of the episode, from 1; 0 for a guess
    model: GraspModel  # of the likeliest object
    pose: Array  # [7] the heaviest mode
    covariance: Array  # [6, 6] of the whole belief, about `pose`
    mass: float  # of that mode
    outside: float  # mass that the last grasp had outside the trained regions
    objects: tuple[float, ...]  # probability of each model
    particles: Array  # [N, 7], of equal weight
    palm: Array | None = None  # [7] while the object is held
    angles: Array | None = None  # [F] of that grasp, as the model counts them
    note: str = ""  # how the part contradicts the table, if it does
    misfit: Callable[[], Misfit] | None = None  # for the check over successive parts; computed when called
    place_palm: Array | None = None  # [7] puts the held part in the taught place, within the tolerance

    def __post_init__(self) -> None:
        if self.palm is None:  # only a part that is known to be held can be placed
            object.__setattr__(self, "place_palm", None)

    @property
    def in_hand(self) -> tuple[Array, Array] | None:
        """The pose [7] and its covariance [6, 6] in the palm's frame; None unless the object is held."""
        if self.palm is None:
            return None
        back = geometry.invert(self.palm)
        return geometry.compose(back, self.pose), geometry.turn_covariance(self.covariance, back[3:])

    def palm_to_place(self, place: Array) -> Array | None:
        """The palm pose [7] that puts the held object at `place` [7] of the fixed frame; None unless held.

        Of the poses that do so for a symmetric part, it is the one that turns the hand least.
        """
        if self.palm is None:
            return None
        place = geometry.as_poses(place, "place_pose")
        alike = Twins.of(self.model.info.object).nearest(place, self.pose)
        return geometry.compose(alike, geometry.relative(self.pose, self.palm))


@dataclass(frozen=True)
class Verdict:
    """Whether to lift. One for every grasp, right after its estimate if it has one."""

    stamp: float
    grasp: int
    word: Word
    reason: str
    probability: float = 0.0  # that the grasp holds
    stability: float = 0.0
    stable_probability: float = 0.0
    lost: bool = False
    tolerance_probability: float = (
        0.0  # that the pose is within the tolerance; 1 for a measured grasp without one
    )


@dataclass(frozen=True)
class Withdrawal:
    """The last verdict no longer stands. With `forgotten`, neither do the last estimate and plan.

    They come again if the cause passes, as a stale palm or silent fingers may.
    """

    stamp: float
    grasp: int
    reason: str
    forgotten: bool


@dataclass(frozen=True, eq=False)
class Plan:
    """Palm poses to try next, best first. With none, `reason` says why."""

    stamp: float
    palms: Array  # [M, 7]
    scores: Array  # [M]: the chance of a good placement less the costs, or the share of the variance removed
    reason: str = ""
    # [M]: the closing angle with which to approach each grasp. For a touch, the hand stays as it is.
    openings: Array = field(default_factory=lambda: np.empty(0))
    # [M, 3]: for a touch, the direction in which to move from the palm; zeros for a grasp.
    directions: Array = field(default_factory=lambda: np.empty((0, 3)))
    # [M] m: for a touch, the farthest to move; 0 for a grasp.
    travels: Array = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True)
class Taught:
    """The reply to `Tracker.teach_place`."""

    stamp: float
    accepted: bool
    parts: int  # that the place now rests on
    message: str


@dataclass(frozen=True)
class Answer:
    """The reply to every `Tracker.request_update` that is waiting."""

    verdict: Verdict


Result = Estimate | Verdict | Withdrawal | Plan | Answer | Taught
