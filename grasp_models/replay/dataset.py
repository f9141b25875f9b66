"""A grasp table from a bag of real grasps: one row for each closing that settled on the object."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.errors import BagError, GraspModelsError
from grasp_models.estimation.detection import FingerEvent, GraspDetector, closing_threshold
from grasp_models.estimation.frames import TIME_JUMP, FrameError, Frames
from grasp_models.estimation.joints import JointReader
from grasp_models.estimation.settings import Settings
from grasp_models.geometry import Array
from grasp_models.io import messages
from grasp_models.io.messages import NANOSECONDS, pose_of
from grasp_models.io.tables import MAX_ANGLE, MAX_REACH, GraspTable
from grasp_models.metadata import HandInfo
from grasp_models.model import GraspModel
from grasp_models.replay.playback import Playback, Tally

_WAIT = 2.0  # s after the fingers settle, for late poses and transforms
_POSES_KEPT = 10_000
_BEYOND_USUAL = 0.2  # m: with the object this much further off than in most grasps, it is not being grasped
_LOWEST_GRASP = 0.1  # rad, without a model
_PAUSE_SHARE = 0.5  # without a model, a rest below this share of the usual grasp's angle is a pause


class Dataset(NamedTuple):
    table: GraspTable
    joint_names: tuple[str, ...]  # of its three fingers
    left_out: list[str]  # causes, with counts


@dataclass
class _Rest:
    """The fingers at rest, once in a closing."""

    event: FingerEvent
    since: float  # the last release: earlier poses are of an object that has been touched since
    fault: str
    pose: Array = field(default_factory=lambda: np.full(7, np.nan))
    palm: Array | None = None

    @property
    def reach(self) -> float:
        return float(np.linalg.norm(self.pose[:3]))


@dataclass
class _Closing:
    rests: list[_Rest] = field(default_factory=list)
    outcome: float = math.nan


def make_dataset(
    playback: Playback,
    settings: Settings,
    model: GraspModel | None = None,
    *,
    object_frame: str = "",
    fixture: Array | None = None,
) -> Dataset:
    """Poses come from `fixture` [7] in the fixed frame, the tf frame `object_frame`, or the bag's topic.

    The angles are the hand's own readings: no calibration is applied.
    """
    if not playback.has("joint_states"):
        raise playback.missing("joint_states")
    source = []
    if fixture is None and not object_frame:
        source = [next(filter(playback.has, ("tracked_pose", "object_pose")), "")]
        if source == [""]:
            raise playback.missing("tracked_pose", ", or give --fixture or -p object_frame:=FRAME")
    if (
        outcomes := playback.bag.topics.get(playback.topics["grasp_outcome"])
    ) and outcomes.type == messages.BOOL:
        playback.types["grasp_outcome"] = messages.BOOL

    hand = model.info.hand if model else _bare_hand(playback, settings)
    recorder = _Recorder(playback, hand, settings, closing_threshold([model]) if model else _LOWEST_GRASP)
    if not source:
        frame = object_frame or settings.fixed_frame
        recorder.constant = (frame, geometry.IDENTITY if fixture is None else fixture)
    for name, message in playback.play(["joint_states", "palm_pose", "grasp_outcome", *source]):
        try:
            recorder.take(name, message)
        except GraspModelsError as error:
            playback.refused.add(str(error))
    recorder.place_rests(math.inf)
    return _tabulate(playback, recorder, settings, guess_pauses=not (model or settings.closed_above))


class _Recorder:
    def __init__(self, playback: Playback, hand: HandInfo, settings: Settings, closed_above: float) -> None:
        self.closings: list[_Closing] = []
        self.constant: tuple[str, Array] | None = None  # a frame, and the object's pose in it at all times
        self.joints, self.detector = JointReader(hand, settings), GraspDetector(settings, closed_above)
        self._playback, self._settings = playback, settings
        self._frames = Frames(settings.fixed_frame, settings.palm_frame, playback.tf.lookup)
        self._poses: deque[tuple[float, str, Array]] = deque(maxlen=_POSES_KEPT)
        self._unplaced: list[tuple[float, _Rest]] = []  # with the time of recording
        self._closing: _Closing | None = None
        self._now = self._released = -math.inf

    def take(self, name: str, message: Any) -> None:
        if self._unplaced:
            self.place_rests(self._playback.now_ns / NANOSECONDS - _WAIT)
        if name == "joint_states":
            if (angles := self.joints.read(message.name, message.position)) is not None:
                self._on_angles(self._playback.stamp(message.header), angles)
        elif name == "grasp_outcome":
            if not 0 <= message.data < math.inf:
                raise BagError(f"grasp_outcome is {message.data}; it must be 0 or more")
            if closing := self._closing or (self.closings[-1] if self.closings else None):
                closing.outcome = float(message.data)
        elif name == "palm_pose":
            stamp = self._playback.stamp(message.header)
            self._frames.add_palm(stamp, message.header.frame_id, pose_of(message.pose))
        elif name in ("tracked_pose", "object_pose"):
            frame = message.header.frame_id.lstrip("/") or self._frames.palm_frame
            pose = geometry.as_poses(pose_of(message.pose), name)
            self._poses.append((self._playback.stamp(message.header), frame, pose))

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

    def _on_angles(self, stamp: float, angles: tuple[float, float, float]) -> None:
        if stamp < self._now - TIME_JUMP:
            self.place_rests(math.inf)
            self.detector.restart()
            self._poses.clear()
            self._closing, self._released = None, -math.inf
        elif stamp < self._now:
            return
        self._now, event = stamp, self.detector.feed(stamp, angles)
        if self.detector.closing_since is None:
            self._closing = None
        elif self._closing is None:
            self._closing = _Closing()
        if event and event.kind == "opened":
            self.place_rests(math.inf, until=stamp)
            self._released = stamp
        elif event and event.kind != "slipped" and self._closing:
            if not self._closing.rests:
                self.closings.append(self._closing)
            rest = _Rest(
                event, self._released, self.joints.range_fault(event.angles) or self.joints.spread_fault()
            )
            self._closing.rests.append(rest)
            self._unplaced.append((self._playback.now_ns / NANOSECONDS, rest))

    def _object_in_palm(self, rest: _Rest, until: float) -> Array:
        """From the pose seen nearest to the rest. Fingers push an object, so an earlier one comes last."""
        settled = rest.event.stamp
        if self.constant:
            return self._frames.in_palm(settled, *self.constant)
        began = settled - self._settings.settle_time
        fresh = [seen for seen in self._poses if rest.since <= seen[0] <= until]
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


def _bare_hand(playback: Playback, settings: Settings) -> HandInfo:
    options = "--model, --params or -p joint_names:=[A,B,C]"
    names = list(settings.joint_names) or playback.bag.closing_joints(
        playback.topics["joint_states"], options
    )
    return HandInfo(MAX_ANGLE - 0.2, joint_names=names)


def _tabulate(playback: Playback, recorder: _Recorder, settings: Settings, guess_pauses: bool) -> Dataset:
    deepest = [max(np.mean(rest.event.angles) for rest in each.rests) for each in recorder.closings]
    lowest = _PAUSE_SHARE * float(np.median(deepest)) if deepest and guess_pauses else 0.0
    grasps, rows, left_out = [], [], Tally()
    for closing in recorder.closings:
        if not (rests := [rest for rest in closing.rests if not 0 <= np.mean(rest.event.angles) < lowest]):
            left_out.add(f"a pause below a mean angle of {lowest:.2f} rad; set closed_above to change that")
        elif (rest := _grasp_among(rests, settings)).fault:
            left_out.add(rest.fault)
        else:
            grasps.append((rest, closing.outcome))
    usual = float(np.median([rest.reach for rest, _ in grasps])) if grasps else 0.0
    for rest, outcome in grasps:
        if rest.reach > min(MAX_REACH, usual + _BEYOND_USUAL):
            guess = "millimetres, or the wrong frame?" if usual > MAX_REACH else "the hand closed elsewhere"
            left_out.add(f"the object is {rest.reach:.3g} m from the palm: {guess}")
        else:
            rows.append([*rest.pose, *rest.event.angles, outcome])
    if not rows:
        never = recorder.joints.missing() or "the fingers never close and settle; check joint_signs"
        causes = "; ".join([*(left_out.lines() or [never]), *playback.refused.lines()])
        raise playback.bag.error(f"no usable grasp: {causes}")
    values = np.array(rows)
    table = GraspTable(values[:, :7], values[:, 7:10], values[:, 10], np.ones(len(values), bool))
    return Dataset(table, recorder.joints.names, left_out.lines())


def _grasp_among(rests: list[_Rest], settings: Settings) -> _Rest:
    """A later rest replaces an earlier one if the palm has stayed, or has come nearer to the object.

    Otherwise the palm was lifting, and what the fingers did then is the grasp's outcome.
    """
    chosen, step = rests[0], settings.carry_mm / 1000
    for rest in rests[1:]:
        stayed = (
            chosen.palm is None or rest.palm is None or geometry.distance(rest.palm, chosen.palm)[0] <= step
        )
        if stayed or rest.reach < chosen.reach - step or math.isnan(chosen.reach):
            chosen = rest
    return chosen
