"""The object's pose from a tf frame, for estimators that publish nothing else."""

from collections.abc import Callable
from contextlib import suppress

from grasp_models.tracking.frames import FrameError, Frames

_STATIC_PERIOD = 0.025  # s between the sightings of a static frame, at least


class FrameFollower:
    """`newest(target, source)` is the last stamp at which tf links two frames, or 0 if it always does.

    It raises `FrameError` for frames that are not linked.
    """

    def __init__(self, newest: Callable[[str, str], float]) -> None:
        self.fault = ""
        self.seen_at = 0.0  # on `poll`'s clock
        self._newest, self._stamp = newest, -1.0

    def poll(self, frame: str, frames: Frames, now: float) -> float | None:
        """The stamp of a pose of `frame` that is new since the last call, if there is one."""
        try:
            stamp = self._last_known(frame, frames)
        except FrameError as error:
            self.fault = str(error)
            return None
        self.fault = ""
        if stamp == self._stamp and (stamp or abs(now - self.seen_at) < _STATIC_PERIOD):
            return None
        self._stamp, self.seen_at = stamp, now
        return stamp

    def _last_known(self, frame: str, frames: Frames) -> float:
        """A camera on the wrist may be linked to the palm alone."""
        try:
            return self._newest(frames.fixed_frame, frame)
        except FrameError:
            with suppress(FrameError):
                return self._newest(frames.palm_frame, frame)
            raise
