"""What the tracker hands back. Stamps are seconds; poses are in the fixed frame."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.model import GraspModel

Word = Literal["lift", "regrasp", "lost", "empty", "unknown"]


class Misfit(NamedTuple):
    """A part's readings as a Gaussian likelihood of the constant errors e: -eᵀ information e / 2 + pull·e."""

    information: Array  # [E, E]
    pull: Array  # [E]
    prior: Array  # [E, E] their covariance by the settings and the calibration


@dataclass(frozen=True, eq=False)
class Estimate:
    """Where the object is: after a first `guess`, a `grasp` or a camera's `view`, or in a `carry`."""

    stamp: float
    cause: Literal["guess", "grasp", "view", "carry"]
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

    @property
    def in_hand(self) -> tuple[Array, Array] | None:
        """The pose [7] and its covariance [6, 6] in the palm's frame; None unless the object is held."""
        if self.palm is None:
            return None
        back = geometry.invert(self.palm)
        return geometry.compose(back, self.pose), geometry.turn_covariance(self.covariance, back[3:])

    def palm_to_place(self, place: Array) -> Array | None:
        """The palm pose [7] that puts the held object at `place` [7], in that pose's frame."""
        if self.palm is None:
            return None
        return geometry.compose(
            geometry.as_poses(place, "place_pose"), geometry.relative(self.pose, self.palm)
        )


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
    scores: Array  # [M]: the chance to hold, or the share of the pose's variance that the grasp removes
    reason: str = ""


@dataclass(frozen=True)
class Answer:
    """The reply to every `Tracker.request_update` that is waiting."""

    verdict: Verdict


Result = Estimate | Verdict | Withdrawal | Plan | Answer
