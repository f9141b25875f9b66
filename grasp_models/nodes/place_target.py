"""Where `place_pose` says that parts should go."""

import math
from contextlib import suppress

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.tracking.frames import FrameError, Frames, Lookup

_RIGID = 1e-6  # m and rad


class PlaceTarget:
    """A pose that stays in its frame, such as a tray's, and moves with it.

    A camera's frame only says from where the place was seen. A pose in one is fixed at its stamp, and so is
    one in any frame that rides on the palm.

    Raises `PoseError`, or `FrameError` if the frame is not known at `stamp`, which may be infinite.
    """

    def __init__(self, stamp: float, frame: str, pose: Array, frames: Frames, lookup: Lookup | None) -> None:
        self._frames, self._lookup = frames, lookup
        self._frame, self._in_frame = frames.named(frame, "place_pose"), geometry.as_poses(pose, "place_pose")
        self._at_stamp = frames.in_fixed(stamp, frame, self._in_frame)
        self._on_palm = self._frame_in_palm(stamp)
        is_camera = "camera" in frame.lower() or "optical" in frame.lower()
        self.follows = not is_camera and self._frame not in (frames.fixed_frame, frames.palm_frame)

    def in_fixed(self) -> Array:
        """The place [7] as it is now. Raises `FrameError` if its frame has left tf."""
        if not self.follows:
            return self._at_stamp
        if self._on_palm is not None and (on_palm := self._frame_in_palm(math.inf)) is not None:
            if np.abs(geometry.deviation(on_palm, self._on_palm)).max() < _RIGID:
                return self._at_stamp
            self._on_palm = None
        return self._frames.in_fixed(math.inf, self._frame, self._in_frame)

    def _frame_in_palm(self, stamp: float) -> Array | None:
        with suppress(FrameError):
            return self._lookup(self._frames.palm_frame, self._frame, stamp) if self._lookup else None
        return None
