"""`closing_skill`: joint positions in, a skilled operator's efforts out. It commands nothing."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, fields
from types import MappingProxyType
from typing import Any

from grasp_models.errors import ConfigError
from grasp_models.io.messages import JOINT_STATE, NANOSECONDS, header, stamp_ns
from grasp_models.metadata import HandInfo
from grasp_models.nodes.contents import ERROR, OK, WARN, Output
from grasp_models.nodes.logic import Finding, Host, Input, Logic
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


class ClosingSkill(Logic):
    name, parameters, uses_tf = "closing_skill", fields(SkillSettings), False
    outputs = MappingProxyType({"expected_efforts": Output(JOINT_STATE)})

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.inputs = {"joint_states": Input(JOINT_STATE, self._on_joints, depth=2500)}
        self._restarts = 0  # at the last diagnostics

    def check(self, values: Mapping[str, Any]) -> None:
        SkillSettings(values["skill"])

    def load(self, values: Mapping[str, Any], changed: Collection[str]) -> None:
        if not values["skill"]:
            raise ConfigError("no skill: set the parameter `skill` to a file from `grasp-models skill`")
        self._stream, self._restarts = SkillStream(SkillModel(values["skill"])), 0
        names = self._stream.model.info.joint_names
        self._joints = JointReader(
            HandInfo(math.inf, joint_names=names, ratios=[1.0] * len(names)), Settings()
        )

    def findings(self) -> Iterator[Finding]:
        new, self._restarts = self._stream.restarts - self._restarts, self._stream.restarts
        level, message = OK, "streaming"
        if missing := self._joints.missing():
            level, message = ERROR, missing.replace("joint_names", "the joints that the skill was trained on")
        elif new:
            level, message = WARN, f"readings came over {MAX_GAP} s apart, so its memory started afresh"
        yield Finding("skill", level, message, {"restarts": self._restarts})

    def _on_joints(self, reading: Any) -> None:
        if (positions := self._joints.read(reading.name, reading.position)) is None:
            return
        seconds = stamp_ns(reading.header) / NANOSECONDS or self.host.stamps.clock()
        for moment, filtered, efforts in self._stream.feed(seconds, positions):
            head = header(max(round(moment * NANOSECONDS), 0))
            message = {"header": head, "name": self._joints.names, "position": filtered, "effort": efforts}
            self.host.publish("~/expected_efforts", message)
