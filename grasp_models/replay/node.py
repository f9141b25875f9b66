"""What the two nodes do with a message before their own logic has it, for a bag in place of ROS."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np

from grasp_models import geometry
from grasp_models.errors import GraspModelsError
from grasp_models.estimation.frames import FrameError, Frames
from grasp_models.geometry import Array
from grasp_models.io.bags import BagWriter
from grasp_models.io.messages import NANOSECONDS, pose_of, stamp_ns
from grasp_models.replay.playback import TF_INPUTS, Playback
from grasp_models.replay.tables import FilterTable, PredictorTable
from grasp_models.serving.contents import (
    Fields,
    Output,
)
from grasp_models.serving.detections import choose_detection
from grasp_models.serving.settings import load_models, split_settings

_TICK = 0.05  # s of the bag's time between the nodes' timers


class ReplayedNode:
    """What both share: the sources of the object's pose, a timer, and the output bag if there is one."""

    name: ClassVar[str]
    sources: ClassVar[tuple[str, ...]]  # the inputs that bring an object
    outputs: ClassVar[Mapping[str, Output]]
    frames: Frames
    table: FilterTable | PredictorTable

    def __init__(self, playback: Playback, parameters: Mapping[str, Any], writer: BagWriter | None) -> None:
        self.options, self.settings = split_settings(parameters)
        self.models = load_models(self.options)
        self.playback, self.writer = playback, writer
        self.inputs = {*self.sources, "palm_pose", f"{self.name}/candidates", *TF_INPUTS}
        self._ticked, self._frame_stamp = -math.inf, math.nan

    def take(self, name: str, message: Any) -> None:
        """Any message of the bag. One that the node would refuse is counted, and changes nothing."""
        if name in self.inputs and name not in TF_INPUTS:
            try:
                self.on_message(name, message)
            except GraspModelsError as error:
                self.refuse(str(error))
        now = self.playback.now_ns / NANOSECONDS
        if (due := now >= self._ticked + _TICK) or name in TF_INPUTS:
            self._ticked = now if due else self._ticked
            if self.options.object_frame:
                self._follow_frame(self.options.object_frame.lstrip("/"), due)
            self.tick(now)

    def finish(self) -> None:
        """End the waits that the end of the bag cut short."""
        for step in (0, 1, 2):
            self.tick(self.playback.now_ns / NANOSECONDS + step * (self.settings.transform_timeout + 1))

    def on_message(self, name: str, message: Any) -> None:
        head = message.header
        if name == "object_pose":
            self.on_object(head, pose_of(message.pose))
        elif name == "object_pose_with_covariance":
            self.on_object(head, pose_of(message.pose.pose), message.pose.covariance)
        elif name == "palm_pose":
            self.on_palm(self.playback.stamp(head), head.frame_id, pose_of(message.pose))
        elif name == "detections":
            choice = choose_detection(
                message, self.options.detection_class, self.frames, self.models[0], self.touched()
            )
            if choice:
                self.on_object(*choice)
        else:
            self.on_candidates(head, np.array([pose_of(pose) for pose in message.poses]).reshape(-1, 7))

    def on_object(self, head: Any, pose: Array, covariance: Array | None = None) -> None:
        self.see(self.stamp_or_latest(head), head.frame_id, pose, covariance)

    def see(self, stamp: float, frame: str, pose: Array, covariance: Array | None) -> None:
        """The object's pose. The stamp is infinite where there is none."""
        raise NotImplementedError

    def on_palm(self, stamp: float, frame: str, pose: Array) -> None:
        raise NotImplementedError

    def on_candidates(self, head: Any, poses: Array) -> None:
        raise NotImplementedError

    def tick(self, now: float) -> None:
        raise NotImplementedError

    def touched(self) -> Array | None:
        return None

    def problems(self) -> list[str]:
        """What the node's diagnostics would complain of now."""
        if name := self.options.object_frame.lstrip("/"):
            try:
                self._newest(name)
            except FrameError as error:
                return [f"object_frame: {error}"]
        return []

    def stamp_or_latest(self, head: Any) -> float:
        return self.playback.stamp(head) if stamp_ns(head) else math.inf

    def refuse(self, cause: str) -> None:
        self.playback.refused.add(f"{self.name}: {cause}")

    def publish(self, name: str, fields: Fields, time_ns: int) -> None:
        if self.writer:
            topic, output = self.playback.resolve(f"{self.name}/{name}"), self.outputs[name]
            self.writer.write(topic, output.type, time_ns, fields, latched=output.latched)

    def _newest(self, frame: str) -> float:
        with suppress(FrameError):
            return self.playback.tf.latest(self.frames.fixed_frame, frame)
        return self.playback.tf.latest(self.frames.palm_frame, frame)

    def _follow_frame(self, frame: str, due: bool) -> None:
        with suppress(FrameError):
            stamp = self._newest(frame)
            if stamp != self._frame_stamp or (due and stamp == math.inf):
                self._frame_stamp = stamp
                self.see(stamp, frame, geometry.IDENTITY, None)
