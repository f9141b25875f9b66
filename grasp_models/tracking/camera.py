"""Which of a camera's poses are news. A camera repeats itself thirty times a second, and few of them are."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from grasp_models.filter.prior import CONTRADICTION, Guess
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.settings import Settings
from grasp_models.tracking.constants import KEPT, LASTING
from grasp_models.tracking.episode import Episode

_SHARPER, _MUCH_SHARPER = 0.9, 0.5  # of a variance. Few halvings fit between a coarse and a sharp view

T = TypeVar("T")


def entry(cameras: dict[str, T], name: str, make: Callable[[], T]) -> T:
    """What is kept of a camera. The oldest make room, in case every image names a new frame."""
    if name not in cameras:
        if len(cameras) >= KEPT:
            del cameras[next(iter(cameras))]
        cameras[name] = make()
    return cameras[name]


def same_class(episode: Episode, guess: Guess) -> bool:
    """A pose with no class is of the first model's frame."""
    return (guess.model or 0) == (episode.guess.model or 0)


def distance(episode: Episode, guess: Guess, grasps: int, settings: Settings) -> float:
    """Standard deviations from an episode's part to a camera pose. Another class is another part."""
    return episode.separation(guess, grasps, settings) if same_class(episode, guess) else math.inf


class Repeats:
    """Thins one stream of poses by their stamps and contents alone, never by how busy the worker is.

    With `every_jump`, a stream that flickers between places is not thinned.
    """

    def __init__(self, models: Sequence[GraspModel], *, every_jump: bool = False) -> None:
        self._models, self._every_jump = models, every_jump
        self._last: Episode | None = None  # of the last pose that passed
        self._stamp, self._jumped = -math.inf, False
        self._sharpest: Array = np.full(6, np.inf)  # variances

    def is_news(self, stamp: float, guess: Guess, settings: Settings) -> bool:
        moved = distance(self._last, guess, 0, settings) if self._last else math.inf
        variances, due = np.diag(guess.covariance), stamp - self._stamp >= LASTING
        jumped = moved > CONTRADICTION and (self._every_jump or not self._jumped)
        sharper = (variances < self._sharpest * (_SHARPER if due else _MUCH_SHARPER)).any()
        if not (jumped or sharper or (due and moved > 1)):  # a move within the error changes no plan
            return False
        self._jumped = moved > CONTRADICTION and self._last is not None
        self._last, self._stamp = Episode(self._models, guess), stamp
        self._sharpest = (
            variances if moved > CONTRADICTION and self._every_jump else np.minimum(self._sharpest, variances)
        )
        return True


class FirstGuesses:
    """The episodes that the camera's poses would start, until a grasp chooses one."""

    def __init__(self, models: Sequence[GraspModel]) -> None:
        self._episodes: deque[tuple[float, Episode]] = deque(maxlen=KEPT)
        self._repeats = Repeats(models, every_jump=True)

    def add(self, stamp: float, episode: Episode, settings: Settings) -> bool:
        """Whether it is worth an estimate and a plan."""
        self._episodes.append((stamp, episode))
        return self._repeats.is_news(stamp, episode.guess, settings)

    def take(self, closing_since: float) -> Episode | None:
        """That of the last pose before the fingers closed in, whatever the order of arrival."""
        earlier = [seen for seen in reversed(self._episodes) if seen[0] <= closing_since]
        self._episodes.clear()
        return max(earlier, key=lambda seen: seen[0])[1] if earlier else None
