"""The closings of a hand in a bag: where the fingers came to rest, and where the object was then."""

import math
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from grasp_models import geometry
from grasp_models.errors import BagError, GraspModelsError
from grasp_models.geometry import Array
from grasp_models.io.messages import pose_of
from grasp_models.metadata import HandInfo
from grasp_models.nodes.object_frame import FrameFollower
from grasp_models.nodes.stamps import Stamps
from grasp_models.replay.playback import Playback
from grasp_models.settings import Settings
from grasp_models.tracking.detection import FingerEvent, GraspDetector
from grasp_models.tracking.frames import TIME_JUMP, FrameError, Frames
from grasp_models.tracking.joints import JointReader
from grasp_models.tracking.travel import Angles, unit

_WAIT = 2.0  # s for late poses and transforms
_POSES_KEPT = 10_000


@dataclass
class Rest:
    """The fingers at rest, once in a closing."""

    event: FingerEvent
    since: float  # the last release: earlier poses are of an object that has been touched since
    fault: str
    pose: Array = field(default_factory=lambda: np.full(7, np.nan))
    palm: Array | None = None
    until: float = math.inf  # when the fingers moved on: later poses are not of this rest

    def reach(self, pivot: Array) -> float:
        """From the palm to the point `pivot` [3] of the object, in metres."""
        return float(np.linalg.norm(geometry.transform(self.pose, pivot)))


@dataclass
class Closing:
    rests: list[Rest] = field(default_factory=list)
    outcome: float = math.nan


class ClosingRecorder:
    """The object is at `fixture` [7] in the fixed frame, or else where its tf frame or its topic shows it."""

    def __init__(
        self,
        playback: Playback,
        hand: HandInfo,
        settings: Settings,
        closed_above: float,
        object_frame: str = "",
        fixture: Array | None = None,
    ) -> None:
        self.closings: list[Closing] = []
        self.follower = FrameFollower(playback.tf.newest)
        self.joints = JointReader(hand, settings)
        self.detector = GraspDetector(settings, closed_above, hand.closed_angle, unit(hand))
        self._settings, self._stamps = settings, Stamps(lambda: playback.now_ns)
        self._fixture, self._object_frame = fixture, object_frame.lstrip("/") if fixture is None else ""
        self._frames = Frames(
            settings.fixed_frame, settings.palm_frame, playback.tf.lookup, settings.palm_timeout
        )
        self._poses: deque[tuple[float, str, Array]] = deque(maxlen=_POSES_KEPT)
        self._anchored = True  # whether the last of those has been put into the fixed frame
        self._unplaced: list[tuple[float, Rest]] = []  # with the time of recording
        self._closing: Closing | None = None
        self._now = self._released = -math.inf

    def take(self, name: str, message: Any) -> None:
        if self._unplaced:
            self.place_rests(self._stamps.clock() - _WAIT)
        if self._object_frame:
            stamp = self.follower.poll(self._object_frame, self._frames, self._stamps.clock())
            if stamp is not None:
                self._see(stamp, self._object_frame, geometry.IDENTITY)
        if name == "joint_states":
            if (angles := self.joints.read(message.name, message.position.tolist())) is not None:
                self._on_angles(self._stamps.of_joints(message.header, has_fingers=True), angles)
        elif name == "grasp_outcome":
            if not 0 <= message.data < math.inf:
                raise BagError(f"grasp_outcome is {message.data}; it must be 0 or more")
            if closing := self._closing or (self.closings[-1] if self.closings else None):
                closing.outcome = float(message.data)
        elif name == "palm_pose":
            stamp = self._stamps.or_now(self._stamps.seconds(message.header))
            self._frames.add_palm(stamp, message.header.frame_id, pose_of(message.pose))
        elif name in ("tracked_pose", "object_pose"):
            frame = message.header.frame_id.lstrip("/") or self._frames.palm_frame
            self._see(
                self._stamps.seconds(message.header), frame, geometry.as_poses(pose_of(message.pose), name)
            )

    def place_rests(self, recorded_before: float, until: float = math.inf) -> None:
        """Find the object's pose for the rests that have waited long enough, from poses up to `until`."""
        while self._unplaced and self._unplaced[0][0] <= recorded_before:
            rest = self._unplaced.pop(0)[1]
            try:
                rest.palm = self._frames.palm_in_fixed(rest.event.stamp)
            except GraspModelsError:
                rest.palm = None
            try:
                rest.pose = self._object_in_palm(rest, until)
            except GraspModelsError as error:
                rest.fault = rest.fault or str(error)

    def _see(self, stamp: float, frame: str, pose: Array) -> None:
        self._poses.append((self._stamps.or_now(stamp), frame, pose))
        self._anchored = False

    def _anchor(self) -> None:
        """The hand hides the object, maybe for longer than the transforms of its last pose are kept."""
        self._anchored, (stamp, frame, pose) = True, self._poses[-1]
        with suppress(GraspModelsError):
            self._poses[-1] = (stamp, self._frames.fixed_frame, self._frames.in_fixed(stamp, frame, pose))

    def _on_angles(self, stamp: float, angles: Angles) -> None:
        if stamp < self._now - TIME_JUMP:
            self.place_rests(math.inf)
            self.detector.restart()
            self._poses.clear()
            self._closing, self._released = None, -math.inf
        elif stamp < self._now:
            return
        if not self._anchored and self._poses and stamp > self._poses[-1][0] + _WAIT:
            self._anchor()
        self._now, event = stamp, self.detector.feed(stamp, angles)
        if self.detector.closing_since is None:
            self._closing = None
        elif self._closing is None:
            self._closing = Closing()
        if event and event.kind == "opened":
            self.place_rests(math.inf, until=stamp)
            self._released = stamp
        elif event and event.kind == "slipped":
            if self._closing and self._closing.rests:
                self._closing.rests[-1].until = stamp
        elif event and self._closing:
            if not self._closing.rests:
                self.closings.append(self._closing)
            rest = Rest(
                event, self._released, self.joints.range_fault(event.angles) or self.joints.spread_fault()
            )
            self._closing.rests.append(rest)
            self._unplaced.append((self._stamps.clock(), rest))

    def _object_in_palm(self, rest: Rest, until: float) -> Array:
        """From the pose seen nearest to the rest. Fingers push an object, so an earlier one comes last."""
        settled = rest.event.stamp
        if self._fixture is not None:
            return self._frames.in_palm(settled, self._frames.fixed_frame, self._fixture)
        began = settled - self._settings.settle_time
        fresh = [seen for seen in self._poses if rest.since <= seen[0] <= min(until, rest.until)]
        if not fresh:
            raise FrameError(f"no object pose between the last release and the grasp at {settled:.2f} s")
        stamp, frame, pose = min(
            fresh, key=lambda seen: (seen[0] < began, seen[0] > settled, abs(seen[0] - settled))
        )
        if stamp >= began or (rest.palm is None and frame == self._frames.palm_frame):
            return self._frames.in_palm(stamp, frame, pose)
        return geometry.relative(
            self._frames.palm_in_fixed(settled), self._frames.in_fixed(stamp, frame, pose)
        )
