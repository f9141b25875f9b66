"""Whether the hand's driver is alive. Only a usable reading of every finger, newly stamped, says so."""

import math
from collections.abc import Iterable

from grasp_models.settings import Settings
from grasp_models.tracking.constants import PATIENCE

_LAPSE_SETTLINGS = 4  # settle times of silence, if that is longer: a very slow driver needs a long one


class Pulse:
    """Silence is timed on the caller's clock, and on the stamps of messages that bring no reading."""

    def __init__(self, settings: Settings) -> None:
        self.limit = max(PATIENCE, _LAPSE_SETTLINGS * settings.settle_time)
        self.complaint = f"no joint reading for {self.limit:g} s"
        self.silence = 0.0  # s since the last sign of life, as far as is known
        self._stamps: dict[str, float] = {}  # of each finger's last message
        self._beat = -math.inf  # the oldest of those, at the last sign of life
        self._heard_at: float | None = None  # on the caller's clock: the first tick since

    @property
    def silent(self) -> bool:
        return self.silence >= self.limit

    def hear(self, stamp: float, fingers: Iterable[str], *, complete: bool) -> None:
        """A message named these fingers. With `complete`, it rounded off a usable reading of them all."""
        self._stamps.update(dict.fromkeys(fingers, stamp))
        if complete and (oldest := min(self._stamps.values())) > self._beat:
            self._beat, self._heard_at, self.silence = oldest, None, 0.0
        elif self._beat > -math.inf:
            self.silence = max(self.silence, stamp - self._beat)

    def tick(self, now: float) -> None:
        if self._beat > -math.inf:
            self._heard_at = now if self._heard_at is None else min(self._heard_at, now)
            self.silence = max(self.silence, now - self._heard_at)
