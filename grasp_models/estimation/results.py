"""What the tracker hands back. Stamps are seconds; poses are in the fixed frame."""

from dataclasses import dataclass
from typing import Literal

from grasp_models.geometry import Array
from grasp_models.model import GraspModel

Word = Literal["lift", "regrasp", "lost", "empty", "unknown"]


@dataclass(frozen=True, eq=False)
class Estimate:
    """Where the object is: after a first `guess`, after a `grasp`, or as a `carry` moves it."""

    stamp: float
    cause: Literal["guess", "grasp", "carry"]
    grasp: int  # of the episode, from 1; 0 for a guess
    model: GraspModel  # of the likeliest object
    pose: Array  # [7] the heaviest mode
    covariance: Array  # [6, 6] of the whole belief, about `pose`
    mass: float  # of that mode
    outside: float  # mass that the last grasp had outside the trained regions
    objects: tuple[float, ...]  # probability of each model
    particles: Array  # [N, 7], of equal weight
    palm: Array | None = None  # [7] while the object is held
    angles: Array | None = None  # [3] of that grasp, as the model counts them


@dataclass(frozen=True)
class Verdict:
    """Whether to lift. One for every grasp, right after its estimate if it has one."""

    stamp: float
    grasp: int
    word: Word
    reason: str
    probability: float = 0.0  # that stability exceeds the margin
    stability: float = 0.0
    stable_probability: float = 0.0
    lost: bool = False


@dataclass(frozen=True)
class Withdrawal:
    """The last verdict no longer stands. With `forgotten`, neither do the last estimate and plan."""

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
