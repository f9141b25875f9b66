"""Which of a camera's poses are news. A camera repeats itself thirty times a second, and few of them are."""

import math
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from grasp_models.filter.prior import Guess
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.results import Result
from grasp_models.settings import Settings
from grasp_models.tracking.episode import Episode
from grasp_models.tracking.jobs import Job

JUMP = 4.0  # standard deviations: noise in three axes passes this once in a thousand frames
_SHIFT = 1.0  # standard deviations: a smaller move changes no plan
_PERIOD = 0.5  # s between poses that are only somewhat new: about what a plan takes on a slow computer
_SHARPER, _MUCH_SHARPER = 0.9, 0.5  # of a variance. Few halvings fit between a coarse and a sharp view
_CAMERAS = 32  # remembered at once
_OVERTAKING = 100  # poses that may arrive ahead of the joint readings of their time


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
        variances, due = np.diag(guess.covariance), stamp - self._stamp >= _PERIOD
        jumped = moved > JUMP and (self._every_jump or not self._jumped)
        sharper = (variances < self._sharpest * (_SHARPER if due else _MUCH_SHARPER)).any()
        if not (jumped or sharper or (due and moved > _SHIFT)):
            return False
        self._jumped = moved > JUMP and self._last is not None
        self._last, self._stamp = Episode(self._models, guess), stamp
        self._sharpest = (
            variances if moved > JUMP and self._every_jump else np.minimum(self._sharpest, variances)
        )
        return True


class Views:
    """`Repeats` for each camera, while the part stays as it is."""

    def __init__(self, models: Sequence[GraspModel]) -> None:
        self._models = models
        self._cameras: dict[str, Repeats] = {}

    def is_news(self, stamp: float, guess: Guess, settings: Settings) -> bool:
        if guess.camera not in self._cameras:
            if len(self._cameras) >= _CAMERAS:
                del self._cameras[next(iter(self._cameras))]
            self._cameras[guess.camera] = Repeats(self._models)
        return self._cameras[guess.camera].is_news(stamp, guess, settings)


class FirstGuesses:
    """The episodes that the camera's poses would start, until a grasp chooses one."""

    def __init__(self, models: Sequence[GraspModel]) -> None:
        self._episodes: deque[tuple[float, Episode]] = deque(maxlen=_OVERTAKING)
        self._repeats = Repeats(models, every_jump=True)
        self._announced: Episode | None = None

    def add(self, stamp: float, episode: Episode, settings: Settings) -> bool:
        """Whether it is worth an estimate and a plan."""
        self._episodes.append((stamp, episode))
        if news := self._repeats.is_news(stamp, episode.guess, settings):
            self._announced = episode
        return news

    def unless_replaced(self, episode: Episode, plan: Job) -> Iterator[Result]:
        """The worker's one look back: a camera that flickers between places must not queue up plans."""
        if self._announced is episode:
            yield from plan

    def take(self, closing_since: float) -> Episode | None:
        """That of the last pose before the fingers closed in, whatever the order of arrival."""
        earlier = [seen for seen in reversed(self._episodes) if seen[0] <= closing_since]
        self._episodes.clear()
        return max(earlier, key=lambda seen: seen[0])[1] if earlier else None
