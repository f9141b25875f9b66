"""A node's logic on a bag in place of ROS."""

import math
from collections.abc import Mapping
from typing import Any

from grasp_models.errors import GraspModelsError
from grasp_models.io.bags import BagWriter
from grasp_models.nodes.contents import OK, Fields, output_of
from grasp_models.nodes.grasp_predictor import GraspPredictor
from grasp_models.nodes.logic import TICK
from grasp_models.nodes.pose_filter import PoseFilter
from grasp_models.nodes.stamps import Stamps
from grasp_models.replay.playback import TF_INPUTS, Playback, Tally
from grasp_models.replay.tables import FilterTable, PredictorTable

_DIAGNOSE = 1.0  # s of the bag's time between looks at the diagnostics


class ReplayedNode:
    """A `nodes.logic.Host` whose clocks are the bag's time of recording.

    `table` gets the results, and `writer` the messages if there is one.
    """

    defer = None
    table: FilterTable | PredictorTable

    def __init__(
        self,
        kind: type[PoseFilter | GraspPredictor],
        playback: Playback,
        parameters: Mapping[str, Any],
        writer: BagWriter | None,
    ) -> None:
        self.name, self.tf, self.publishes = kind.name, playback.tf, writer is not None
        self.stamps = Stamps(lambda: playback.now_ns)
        self._playback, self._writer = playback, writer
        self._overtime = 0.0  # s after the end of the bag
        self._ticked, self._diagnosed = -math.inf, math.inf
        self._said = Tally()
        self.logic = logic = kind(self)
        values = {item.name: parameters.get(item.name) for item in kind.parameters} | {"replaying": True}
        logic.load(values, values)
        logic.active = True
        self.inputs = {self._named(name): each for name, each in logic.inputs.items()}
        self.sources = [self._named(name) for name in kind.sources]
        if isinstance(logic, PoseFilter):
            self.table = FilterTable(logic.models[0])
            logic.on_result = self.table.add
        else:
            self.table = PredictorTable(len(logic.models[0].info.hand.joint_names))
            logic.on_scores = self.table.add

    def take(self, name: str, message: Any) -> None:
        """Any message of the bag. One that the node would refuse is counted, and changes nothing."""
        try:
            if not self._ticked <= (now := self.stamps.clock()) < self._ticked + TICK:
                self._tick(now)
            elif name in TF_INPUTS:
                self.logic.on_transforms()
        except GraspModelsError as error:
            self.refuse("node", error)
        if name in self.inputs:
            try:
                self.inputs[name].handlers[self._playback.types[name]](message)
            except GraspModelsError as error:
                self.refuse(name, error)

    def finish(self) -> None:
        """End the waits that the end of the bag cut short."""
        self.logic.tick()
        for step in (1, 2):
            self._overtime = step * (self.logic.settings.transform_timeout + 1)
            self.logic.retry()
        self._overtime = 0.0
        self._diagnose()

    def problems(self) -> list[str]:
        """What the node's diagnostics have complained of. Without any result, all that they say now."""
        if len(self.table):
            return self._said.lines(counted=False)
        findings = list(self.logic.findings())
        faults = [each for each in findings if each.level != OK]
        return [
            f"{each.subject}: {each.message}"
            for each in faults or [each for each in findings if each.subject == "hand"]
        ]

    def steady(self) -> float:
        return self.stamps.clock() + self._overtime

    def publish(self, topic: str, fields: Fields) -> None:
        if self._writer:
            name, output = self._playback.resolve(self._named(topic)), output_of(topic, self.logic.outputs)
            self._writer.write(name, output.type, self._playback.now_ns, fields, latched=output.latched)

    def unlatch(self, topic: str) -> None:
        """A bag has no way to say so. Its verdict does."""

    def refuse(self, subject: str, error: Exception) -> None:
        if not isinstance(error, GraspModelsError):
            raise error
        self._playback.refused.add(f"{self.name}: {error}")

    def refusal(self, subject: str) -> str:
        """The playback lists them all."""
        return ""

    def log(self, line: str) -> None:
        """The table has all that a node would log."""

    def _named(self, topic: str) -> str:
        return topic.replace("~", self.name)

    def _tick(self, now: float) -> None:
        self._ticked, self._diagnosed = now, min(self._diagnosed, now)
        self.logic.tick()
        if now >= self._diagnosed + _DIAGNOSE:
            self._diagnosed = now
            self._diagnose()

    def _diagnose(self) -> None:
        """Between two parts there is no first guess, and that is no fault."""
        for subject, level, message, _ in self.logic.findings():
            if level != OK and not message.startswith("no first guess"):
                self._said.add(f"{subject}: {message}", f"at {self.stamps.now():.1f} s, ")
