"""`closing_skill`: joint positions in, a skilled operator's efforts out. It commands nothing."""

import math
from array import array
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

from sensor_msgs.msg import JointState

from grasp_models.errors import ConfigError
from grasp_models.io.messages import NANOSECONDS, stamp_ns
from grasp_models.metadata import HandInfo
from grasp_models.nodes.contents import ERROR, OK, WARN
from grasp_models.ros.base import ManagedNode
from grasp_models.ros.diagnostics import Finding
from grasp_models.settings import Settings, check_fields, setting
from grasp_models.skill.decimation import MAX_GAP
from grasp_models.skill.model import SkillModel
from grasp_models.skill.stream import SkillStream
from grasp_models.tracking.joints import JointReader


@dataclass(frozen=True)
class SkillSettings:
    skill: str = setting("", "An ONNX file from `grasp-models skill`")

    def __post_init__(self) -> None:
        check_fields(self)


class ClosingSkill(ManagedNode):
    def __init__(self) -> None:
        super().__init__("closing_skill", fields(SkillSettings))
        self._efforts = self.advertise(JointState, "~/expected_efforts")
        self.subscribe(JointState, "joint_states", self._on_joints, depth=2500)
        self._message = JointState()
        self._restarts = 0  # at the last diagnostics

    def check(self, values: Mapping[str, Any]) -> None:
        SkillSettings(values["skill"])

    def load(self, values: Mapping[str, Any], changed: Collection[str]) -> None:
        if not values["skill"]:
            raise ConfigError("no skill: set the parameter `skill` to a file from `grasp-models skill`")
        self._stream, self._restarts = SkillStream(SkillModel(values["skill"])), 0
        self._message.name = names = self._stream.model.info.joint_names
        self._joints = JointReader(HandInfo(math.inf, joint_names=names), Settings())

    def findings(self) -> Iterator[Finding]:
        yield self.input_finding("joint_states", needed=True, stream=True)
        new, self._restarts = self._stream.restarts - self._restarts, self._stream.restarts
        values = {"restarts": self._restarts}
        if missing := self._joints.missing():
            yield (
                "skill",
                ERROR,
                missing.replace("joint_names", "the joints that the skill was trained on"),
                values,
            )
        elif new:
            yield "skill", WARN, f"readings came over {MAX_GAP} s apart, so its memory started afresh", values
        else:
            yield "skill", OK, "streaming", values

    def _on_joints(self, reading: JointState) -> None:
        if (positions := self._joints.read(reading.name, reading.position)) is None:
            return
        seconds = (stamp_ns(reading.header) or self.now_ns()) / NANOSECONDS
        message, stamp = self._message, self._message.header.stamp
        for moment, filtered, efforts in self._stream.feed(seconds, positions):
            stamp.sec, stamp.nanosec = divmod(max(round(moment * NANOSECONDS), 0), NANOSECONDS)
            message.position, message.effort = array("d", filtered.tolist()), array("d", efforts.tolist())
            self._efforts.publish(message)
