"""Message stamps as seconds, and the time of the data."""

from collections import OrderedDict
from typing import Any

from rclpy.clock import Clock

from grasp_models.geometry import Array
from grasp_models.io.messages import NANOSECONDS, stamp_ns
from grasp_models.ros.convert import decode_poses

CLOCKS_AGREE = 2.0  # s
_REMEMBERED = 8192


class Stamps:
    """Seconds in a float lose a few hundred nanoseconds, which tf and exact synchronisers do not forgive,
    so the recent stamps are remembered whole.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._exact: OrderedDict[float, int] = OrderedDict()
        self._followed: tuple[float, float] | None = None  # a stamp, and the clock when it came

    def seconds(self, header: Any) -> float:
        """0 for a message without a stamp."""
        return self._remember(stamp_ns(header))

    def decode(self, data: bytes, *, many: bool = False) -> tuple[float, str, Array]:
        """`decode_poses`, with the stamp in seconds."""
        exact, frame, poses = decode_poses(data, many=many)
        return self._remember(exact), frame, poses

    def nanoseconds(self, seconds: float) -> int:
        return self._exact.get(seconds) or round(seconds * NANOSECONDS)

    def clock(self) -> float:
        return self._clock.now().nanoseconds / NANOSECONDS

    def follow(self, stamp: float) -> None:
        """Take the time of the data from this stamp."""
        self._followed = (stamp, self.clock())

    @property
    def followed(self) -> float:
        return self._followed[0] if self._followed else 0.0

    @property
    def lag(self) -> float:
        """Seconds by which the data is behind the node's clock."""
        return self._followed[1] - self._followed[0] if self._followed else 0.0

    def now(self) -> float:
        """The stamp for an event without one: the clock's time, unless the data keeps another."""
        if self._followed is None:
            return self.clock()
        return self._followed[0] if abs(self.lag) > CLOCKS_AGREE else max(self._followed[0], self.clock())

    def _remember(self, exact: int) -> float:
        self._exact[seconds := exact / NANOSECONDS] = exact
        if len(self._exact) > _REMEMBERED:
            self._exact.popitem(last=False)
        return seconds
