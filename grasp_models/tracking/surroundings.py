"""What is around the part: the palms that the arm can reach, obstacles, and a detector's other parts."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from grasp_models import geometry
from grasp_models.filter.prior import CONTRADICTION, JITTER, Guess
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.planning.choice import boxes_of
from grasp_models.planning.limits import Boxes, Scene
from grasp_models.settings import Settings

# To a cube's faces, edges and corners. A box's reach along them is the same however its axes are named.
_WAYS = np.array([np.divide(way, np.linalg.norm(way)) for way in product((-1, 0, 1), repeat=3) if any(way)])


class Surroundings:
    """All poses are in the fixed frame."""

    def __init__(self) -> None:
        self.offered: Array | None = None  # [M, 7] the user's candidate palms
        self.obstacles: Boxes | None = None  # the user's
        self.parts: list[Guess] | None = None  # in the last image of several, until the part is forgotten
        self.neighbours: list[Guess] = []  # the other parts
        self.scene = Scene()  # the palms and all boxes, as of the last `refresh`
        self._noticed = np.empty((0, len(_WAYS)))  # the boxes' reaches at their last real change

    def refresh(self, models: Sequence[GraspModel], settings: Settings) -> bool:
        """Renew `scene`, and say whether a box has come, gone, or moved by more than its own error."""
        boxes = boxes_of(self.neighbours, models)
        if self.obstacles:
            boxes = Boxes(*map(np.concatenate, zip(boxes, self.obstacles, strict=True)))
        self.scene = Scene(self.offered, boxes if len(boxes.poses) else None)
        spans = np.abs(_WAYS @ geometry.to_matrix(boxes.poses[:, 3:])) @ boxes.sizes[..., None]
        reaches, error = boxes.poses[:, :3] @ _WAYS.T + spans[..., 0] / 2, settings.obstacle_mm / 1000
        if _covers(reaches, self._noticed, error) and _covers(self._noticed, reaches, error):
            return False
        self._noticed = reaches
        return True

    def match(
        self, guesses: Sequence[Guess], own: Guess, models: Sequence[GraspModel]
    ) -> tuple[list[int], list[Guess]]:
        """Pair a detector's poses with the neighbours, beside which the tracked part should be at `own`.

        Returns:
            The indices of the poses that are no neighbour's, the nearest to `own` first; and the neighbours
            that have no pose.
        """
        seen, known = (boxes_of(each, models).poses[:, :3] for each in (guesses, [own, *self.neighbours]))
        gaps = np.linalg.norm(seen[:, None] - known, axis=2)
        gate = CONTRADICTION * np.sqrt(np.diag(own.covariance + JITTER)[:3].max())
        owners = np.where(gaps.min(axis=1) <= gate, gaps.argmin(axis=1), 0)
        missing = [each for index, each in enumerate(self.neighbours, 1) if index not in owners]
        return sorted(np.flatnonzero(owners == 0).tolist(), key=lambda index: gaps[index, 0]), missing


def _covers(reaches: Array, others: Array, error: float) -> bool:
    """Whether each of `others` [K, 26] is within `error` of one of `reaches` [M, 26]."""
    if not (len(reaches) and len(others)):
        return not len(others)
    reaches, others = reaches - others[0], others - others[0]  # small numbers, far from a map's origin too
    nearest = ((reaches**2).sum(axis=1) - 2 * others @ reaches.T).argmin(axis=1)
    return np.allclose(reaches[nearest], others, rtol=0, atol=error + np.finfo(np.float32).eps)
