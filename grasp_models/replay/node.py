"""What the two nodes do with a message before their own logic has it, for a bag in place of ROS."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from grasp_models import geometry
from grasp_models.errors import GraspModelsError
from grasp_models.geometry import Array
from grasp_models.io.bags import BagWriter
from grasp_models.io.messages import pose_of
from grasp_models.nodes.contents import Fields, Output
from grasp_models.nodes.detections import choose_detection
from grasp_models.nodes.object_frame import FrameFollower
from grasp_models.nodes.settings import load_models, split_settings
from grasp_models.nodes.stamps import Stamps
from grasp_models.replay.playback import TF_INPUTS, Playback
from grasp_models.replay.tables import FilterTable, PredictorTable
from grasp_models.tracking.frames import Frames

_TICK = 0.05  # s of the bag's time between the nodes' timers


class ReplayedNode:
    """The sources of the object's pose, a timer, and the output bag if there is one.

    Stamps are seconds, and 0 where a message has none.
    """

    name: ClassVar[str]
    sources: ClassVar[tuple[str, ...]]  # the inputs that bring an object
    outputs: ClassVar[Mapping[str, Output]]
    frames: Frames
    table: FilterTable | PredictorTable

    def __init__(self, playback: Playback, parameters: Mapping[str, Any], writer: BagWriter | None) -> None:
        self.options, self.settings = split_settings(parameters)
        self.models = load_models(self.options)
        self.playback, self.writer = playback, writer
        self.inputs = {*self.sources, "palm_pose", f"{self.name}/candidates"}
        self.stamps = Stamps(lambda: playback.now_ns)
        self._follower, self._ticked = FrameFollower(playback.tf.newest), -math.inf

    def take(self, name: str, message: Any) -> None:
        """Any message of the bag. One that the node would refuse is counted, and changes nothing."""
        now = self.stamps.clock()
        if (due := now >= self._ticked + _TICK) or name in TF_INPUTS:
            self._ticked = now if due else self._ticked
            if frame := self.options.object_frame.lstrip("/"):
                self._follow(frame, now)
            self.tick(now)
        if name in self.inputs:
            try:
                self.on_message(name, message)
            except GraspModelsError as error:
                self.refuse(str(error))

    def finish(self) -> None:
        """End the waits that the end of the bag cut short."""
        for step in (0, 1, 2):
            self.tick(self.stamps.clock() + step * (self.settings.transform_timeout + 1))

    def on_message(self, name: str, message: Any) -> None:
        stamp, frame = self.stamps.seconds(message.header), message.header.frame_id
        if name == "object_pose":
            self.on_object(stamp, frame, pose_of(message.pose))
        elif name == "object_pose_with_covariance":
            self.on_object(stamp, frame, pose_of(message.pose.pose), message.pose.covariance)
        elif name == "palm_pose":
            self.on_palm(stamp, frame, pose_of(message.pose))
        elif name == "detections":
            self._on_detections(message)
        else:
            self.on_candidates(stamp, frame, np.reshape([pose_of(pose) for pose in message.poses], (-1, 7)))

    def on_object(self, stamp: float, frame: str, pose: Array, covariance: Array | None = None) -> None:
        raise NotImplementedError

    def on_palm(self, stamp: float, frame: str, pose: Array) -> None:
        raise NotImplementedError

    def on_candidates(self, stamp: float, frame: str, poses: Array) -> None:
        raise NotImplementedError

    def tick(self, now: float) -> None:
        """A transform has come, or time has passed."""
        raise NotImplementedError

    def touched(self) -> Array | None:
        return None

    def problems(self) -> list[str]:
        """What the node's diagnostics would complain of now."""
        return [f"object_frame: {self._follower.fault}"] if self._follower.fault else []

    def refuse(self, cause: str) -> None:
        self.playback.refused.add(f"{self.name}: {cause}")

    def publish(self, name: str, fields: Fields, time_ns: int) -> None:
        if self.writer:
            topic, output = self.playback.resolve(f"{self.name}/{name}"), self.outputs[name]
            self.writer.write(topic, output.type, time_ns, fields, latched=output.latched)

    def _follow(self, frame: str, now: float) -> None:
        if (stamp := self._follower.poll(frame, self.frames, now)) is not None:
            self.on_object(stamp, frame, geometry.IDENTITY)

    def _on_detections(self, message: Any) -> None:
        wanted = self.options.detection_class
        if chosen := choose_detection(message, wanted, self.frames, self.models[0], self.touched()):
            head, pose, covariance = chosen
            self.on_object(self.stamps.seconds(head), head.frame_id, pose, covariance)
