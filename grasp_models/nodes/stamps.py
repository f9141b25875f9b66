"""Message stamps as seconds, and the time of the data."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from grasp_models.io.messages import NANOSECONDS, stamp_ns

CLOCKS_AGREE = 2.0  # s
_REMEMBERED = 8192


class Stamps:
    """A stamp of 0 is none. `clock_ns` is the node's clock, or a bag's time of recording.

    Seconds in a float lose a few hundred nanoseconds, which tf and exact synchronisers do not forgive, so the
    recent stamps are remembered whole.
    """

    def __init__(self, clock_ns: Callable[[], int]) -> None:
        self._clock_ns = clock_ns
        self._exact: OrderedDict[float, int] = OrderedDict()
        self._followed: tuple[float, float] | None = None  # a stamp, and the clock when it came
        self._fingers_seen = False

    def seconds(self, header: Any) -> float:
        return self.remember(stamp_ns(header))

    def remember(self, exact: int) -> float:
        self._exact[seconds := exact / NANOSECONDS] = exact
        if len(self._exact) > _REMEMBERED:
            self._exact.popitem(last=False)
        return seconds

    def nanoseconds(self, seconds: float) -> int:
        return self._exact.get(seconds) or round(seconds * NANOSECONDS)

    def clock(self) -> float:
        return self._clock_ns() / NANOSECONDS

    def of_joints(self, header: Any, has_fingers: bool) -> float:
        """A joint message's stamp, or the clock's time. The fingers set the time of the data."""
        stamp = self.seconds(header) or self.clock()
        if has_fingers:
            self._fingers_seen = True
            self.follow(stamp)
        return stamp

    def or_now(self, stamp: float) -> float:
        """Any other input's stamp, or `now`. It sets the time of the data until the fingers are seen."""
        if stamp and not self._fingers_seen:
            self.follow(stamp)
        return stamp or self.now()

    def follow(self, stamp: float) -> None:
        """Take the time of the data from this stamp."""
        self._followed = (stamp, self.clock())

    @property
    def followed(self) -> float:
        return self._followed[0] if self._followed else 0.0

    @property
    def lag(self) -> float:
        """Seconds by which the data is behind the clock."""
        return self._followed[1] - self._followed[0] if self._followed else 0.0

    def now(self) -> float:
        """The stamp for an event without one: the clock's time, unless the data keeps another."""
        if self._followed is None:
            return self.clock()
        return self._followed[0] if abs(self.lag) > CLOCKS_AGREE else max(self._followed[0], self.clock())
