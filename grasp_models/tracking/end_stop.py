"""Notices a hand whose fingers stop short of its model's closed angle.

Such a hand never reads as empty, and each finger that misses reads as a contact. Its highest reading gives it
away: it comes again and again, either with the other fingers anywhere, or with all of them deeper than the
object lets them go. The same grasp repeated in a fixture does neither.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.tracking.constants import KEPT
from grasp_models.tracking.scatter import FEWEST
from grasp_models.tracking.travel import deepest_grasp, unit

_NEAR = 0.75  # of the travel: a URDF's limit is seldom further off, and contacts are common below it


class EndStop:
    """`noise` is the most by which two readings of one angle differ."""

    def __init__(self, models: Sequence[GraspModel], noise: float) -> None:
        self.problem = ""
        self._hand, self._deepest, self._noise = models[0].info.hand, deepest_grasp(models), noise
        self._rests: deque[Array] = deque(maxlen=KEPT)  # those near the closed angle
        self._kept_last = False

    def add(self, angles: Array, *, replaces: bool) -> None:
        """The angles [F] at which a closing ended."""
        closed = self._hand.closed_angle
        if replaces and self._kept_last:
            self._rests.pop()
        self._kept_last = angles.max() > _NEAR * closed
        if not self._kept_last:
            return
        self._rests.append(angles)
        rests = np.array(self._rests)
        top = rests.max()
        pile = rests[rests.max(axis=1) > top - self._noise]
        stop = float(np.median(pile.max(axis=1)))
        empty = np.count_nonzero(pile.min(axis=1) > self._deepest)
        varied = 1 + np.count_nonzero(np.diff(np.sort(pile.min(axis=1))) > self._noise)
        self.problem = ""
        if top < closed - self._noise and max(empty, varied) >= FEWEST:
            self.problem = (
                f"readings pile up at {stop:.3g} {unit(self._hand)}, short of the model's closed angle,"
                f" {closed:.3g}: if that is where the empty hand stops, make it the hand file's closed_angle"
                " and build again, or `empty` never comes"
            )
