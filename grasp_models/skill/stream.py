"""A skill run reading by reading, with the preparation that its demonstrations had."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from grasp_models.geometry import Array
from grasp_models.skill.decimation import DELAY, MAX_GAP, RATE, WINDOW, decimate, ticks_until
from grasp_models.skill.model import SkillModel
from grasp_models.skill.rest import REST_TICKS


class SkillStream:
    """Memory is bounded. After a gap in the stamps or a jump back it starts afresh, and counts `restarts`."""

    def __init__(self, model: SkillModel) -> None:
        self.model, self.restarts = model, 0
        self._times: list[float] = []  # since `_origin`
        self._readings: list[Sequence[float]] = []
        self._origin, self._tick = 0.0, 0
        self._recent = np.empty((len(model.info.joint_names), REST_TICKS))
        self._state: Array | None = None

    def feed(self, stamp: float, positions: Sequence[float]) -> list[tuple[float, Array, Array]]:
        """(stamp, filtered positions, expected efforts) of each 50 Hz tick that this reading completes."""
        if not self._times or abs(stamp - self._origin - self._times[-1]) > MAX_GAP:
            self._start(stamp, positions)
        elif stamp - self._origin <= self._times[-1]:
            return []
        self._times.append(stamp - self._origin)
        self._readings.append(positions)
        first, self._tick = self._tick, ticks_until(self._times[-1])
        if first == self._tick:
            return []
        filtered = decimate(np.array(self._times), np.array(self._readings), first, self._tick)
        spent = max(bisect_left(self._times, self._tick / RATE - WINDOW) - 1, 0)
        del self._times[:spent], self._readings[:spent]
        return [
            (self._origin + tick / RATE - DELAY, row, self._step(row))
            for tick, row in enumerate(filtered, first)
        ]

    def _start(self, stamp: float, positions: Sequence[float]) -> None:
        self.restarts += bool(self._times)
        self._times, self._readings = [], []
        self._origin, self._tick, self._state = stamp, 0, None
        self._recent[:] = np.array(positions)[:, None]

    def _step(self, positions: Array) -> Array:
        self._recent[:, :-1], self._recent[:, -1] = self._recent[:, 1:], positions
        resting = self.model.info.open_hand.rests(self._recent)
        efforts, self._state = self.model.run(positions[None], None if resting else self._state)
        return efforts[0]
