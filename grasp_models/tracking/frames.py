"""Poses from any frame into the fixed frame or the palm's, through tf or a palm pose topic."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise

import numpy as np

from grasp_models import geometry
from grasp_models.errors import GraspModelsError
from grasp_models.geometry import Array
from grasp_models.tracking.constants import LASTING, LOOK, STREAM_KEPT

# (target frame, source frame, stamp in seconds) -> source_in_target [7]. Raises FrameError, and never waits.
# An infinite stamp asks for the newest.
Lookup = Callable[[str, str, float], Array]

TIME_JUMP = 1.0  # s: a stamp this far behind the last on its own topic means that time began again


class FrameError(GraspModelsError):
    """A frame that cannot be resolved at a stamp, or not yet."""


class Frames:
    """The palm's pose is the last `add_palm` at or before a stamp; until there is one, the look-up's.

    A pose on the topic counts for `palm_timeout` seconds. tf gives none beyond its newest data, unless it is
    static. A timeout of 0 is for a robot that speaks only when it moves: the newest of either stands.
    """

    def __init__(
        self, fixed_frame: str, palm_frame: str, lookup: Lookup | None = None, palm_timeout: float = math.inf
    ) -> None:
        self._lookup, self.palm_timeout = lookup, palm_timeout
        self._stamps: list[float] = []
        self._palms: list[tuple[str, Array]] = []
        self.rename(fixed_frame, palm_frame)

    def rename(self, fixed_frame: str, palm_frame: str) -> None:
        """Use other frames, and forget the palm's poses."""
        self.fixed_frame, self.palm_frame = fixed_frame.lstrip("/"), palm_frame.lstrip("/")
        self.clear()

    def add_palm(self, stamp: float, frame: str, pose: Array) -> None:
        """Raises `PoseError` or `FrameError` for a pose that can never be used."""
        palm = (self.named(frame, "palm_pose"), geometry.as_poses(pose, "palm_pose"))
        if palm[0] == self.palm_frame != self.fixed_frame:
            raise FrameError(f"palm_pose is given in the palm's own frame; give it in '{self.fixed_frame}'")
        if self._stamps and stamp < self._stamps[-1] - TIME_JUMP:
            self.clear()
        index = bisect_right(self._stamps, stamp)
        self._stamps.insert(index, stamp)
        self._palms.insert(index, palm)
        if len(self._stamps) > 2 * STREAM_KEPT:
            del self._stamps[:STREAM_KEPT], self._palms[:STREAM_KEPT]

    def clear(self, after: float = float("-inf")) -> None:
        """Forget the palm poses stamped after a time: by default, all."""
        index = bisect_right(self._stamps, after)
        del self._stamps[index:], self._palms[index:]

    def palm_in_fixed(self, stamp: float, *, any_age: bool = False) -> Array:
        """The palm's pose [7] at a stamp. Raises `FrameError` if it is unknown, or stale."""
        if not self._stamps:
            return self._between(self.fixed_frame, self.palm_frame, stamp)
        frame, palm = self._palm_at(stamp, any_age=any_age)
        return self.in_fixed(stamp, frame, palm)

    def recent_palm(self, stamp: float) -> tuple[float, Array]:
        """A time at most `palm_timeout` before a stamp, and the palm's pose [7] then: tf lags.

        Raises `FrameError` if there is none, which is what a stale palm means for the topic and tf alike.
        """
        if self._stamps:
            stamp = max(stamp, min(self._stamps[0], stamp + self.palm_timeout))  # it may lead the fingers
            self._palm_at(stamp)
        lag = 0.0
        while lag < self.palm_timeout:
            with suppress(FrameError):
                return stamp - lag, self.palm_in_fixed(stamp - lag)
            lag = 2 * lag or LOOK
        return stamp - self.palm_timeout, self.palm_in_fixed(stamp - self.palm_timeout)

    def reported_palm(self, stamp: float) -> tuple[float, Array]:
        """As `recent_palm`, but a pose on the topic keeps its own stamp."""
        at, palm = self.recent_palm(stamp)
        if self._stamps:  # a robot that speaks only when it moves has stood still since
            at = max(
                self._stamps[bisect_right(self._stamps, at) - 1],
                -math.inf if self.palm_timeout else at - LASTING,
            )
        return at, palm

    def exact_palm(self, stamp: float) -> Array:
        """As `palm_in_fixed`, but interpolated on the topic while the palm is on the move.

        It then raises `FrameError` until the next pose has come.
        """
        palm, index = self.palm_in_fixed(stamp), bisect_right(self._stamps, stamp)
        if index < 3 or self._stamps[index - 1] == stamp:
            return palm
        (start, _, last), poses = self._stamps[index - 3 : index], self._palms[index - 3 : index]
        after = self._stamps[index] if index < len(self._stamps) else stamp
        earlier, later = (geometry.deviation(b[1], a[1]) for a, b in pairwise(poses))
        steady = (
            np.linalg.norm(later - earlier) < np.linalg.norm(earlier) / 2 and after - last <= last - start
        )
        if not steady:  # it had stopped, or jumped there
            return palm
        if index == len(self._stamps):
            if not self.palm_timeout:
                return palm
            raise FrameError(f"the palm was moving, and no palm_pose is stamped after {stamp:.3f}")
        step = geometry.deviation(self.palm_in_fixed(after), palm)
        return geometry.perturb(palm, step * (stamp - last) / (after - last))

    def palm_stamps(self, after: float, until: float) -> list[float]:
        """Those of the poses on the topic."""
        return self._stamps[bisect_right(self._stamps, after) : bisect_right(self._stamps, until)]

    def palms_between(self, start: float, end: float) -> Array:
        """[K, 7]: the palm at both stamps and at every pose on the topic between, wherever it is known."""
        palms = []
        for stamp in (start, *self.palm_stamps(start, end), end):
            with suppress(GraspModelsError):
                palms.append(self.palm_in_fixed(stamp))
        return np.reshape(palms, (-1, 7))

    def next_palm_stamp(self, stamp: float) -> float:
        """That of the first pose on the topic from `stamp` on. With tf, or no timeout, any stamp has one."""
        index = bisect_left(self._stamps, stamp)
        return self._stamps[index] if self.palm_timeout and index < len(self._stamps) else stamp

    def in_fixed(self, stamp: float, frame: str, pose: Array) -> Array:
        """Checked poses [..., 7] of `frame`, in the fixed frame."""
        if self.named(frame) == self.fixed_frame:
            return pose
        return geometry.compose(self.frame_in_fixed(stamp, frame), pose)

    def in_palm(self, stamp: float, frame: str, pose: Array) -> Array:
        """Checked poses [..., 7] of `frame`, in the palm's frame. No frame counts as the palm's."""
        frame = self.named(frame or self.palm_frame)
        if frame == self.palm_frame:
            return pose
        if not self._stamps:
            return geometry.compose(self._between(self.palm_frame, frame, stamp), pose)
        palm_frame, palm = self._palm_at(stamp)
        if frame == palm_frame:
            return geometry.relative(palm, pose)
        return geometry.relative(self.palm_in_fixed(stamp), self.in_fixed(stamp, frame, pose))

    def frame_in_fixed(self, stamp: float, frame: str) -> Array:
        frame = self.named(frame)
        if frame == self.palm_frame:
            return self.palm_in_fixed(stamp)
        try:
            return self._between(self.fixed_frame, frame, stamp)
        except FrameError:
            if not self._stamps or self._palm_at(stamp)[0] == frame:
                raise
        # A camera on the wrist, with the arm's pose on the topic only.
        on_palm = self._between(self.palm_frame, frame, stamp)
        palm_frame, palm = self._palm_at(stamp)
        return geometry.compose(
            geometry.compose(self._between(self.fixed_frame, palm_frame, stamp), palm), on_palm
        )

    def _palm_at(self, stamp: float, *, any_age: bool = False) -> tuple[str, Array]:
        if not (index := bisect_right(self._stamps, stamp)):
            raise FrameError(
                f"no palm_pose is stamped at or before {stamp:.3f}; the first is at {self._stamps[0]:.3f}"
            )
        if 0 < self.palm_timeout < stamp - self._stamps[index - 1] < math.inf and not any_age:
            raise FrameError(
                f"palm_pose is stale: the last is over palm_timeout, {self.palm_timeout:g} s, old;"
                " set that to 0 if it is sent only when the palm moves"
            )
        return self._palms[index - 1]

    def _between(self, target: str, source: str, stamp: float) -> Array:
        if target == source:
            return geometry.IDENTITY
        if self._lookup is None:
            raise FrameError(
                f"no transform from '{source}' to '{target}': there is no tf, and palm_pose gives none"
            )
        try:
            found = self._lookup(target, source, stamp)
        except FrameError:
            if self.palm_timeout:
                raise
            found = self._lookup(target, source, math.inf)
        return geometry.as_poses(found, f"transform from '{source}' to '{target}'")

    def named(self, frame: str, subject: str = "the pose") -> str:
        """A frame as it is compared. Raises `FrameError` for none."""
        if not frame:
            raise FrameError(f"{subject} has an empty frame_id; name its frame, such as '{self.fixed_frame}'")
        return frame.lstrip("/")
