"""Recording the demo as a bag."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from rclpy.node import Node

from grasp_models.io.bags import write_bag
from grasp_models.io.files import PathArg
from grasp_models.nodes.contents import FILTER_OUTPUTS, PREDICTOR_OUTPUTS
from grasp_models.ros.client import LATCHED
from grasp_models.ros.convert import message_class, type_name


class Recorder:
    """Keeps the robot's topics {name: class} and the nodes' results in memory: a demo is a few megabytes."""

    def __init__(self, node: Node, topics: Mapping[str, Any]) -> None:
        self._clock = node.get_clock()
        self._messages: list[tuple[str, str, int, bytes]] = []
        kinds = dict(topics)
        for owner, outputs in (("grasp_predictor", PREDICTOR_OUTPUTS), ("pose_filter", FILTER_OUTPUTS)):
            kinds |= {f"{owner}/{name}": message_class(output.type) for name, output in outputs.items()}
        self._latched = {f"/pose_filter/{name}" for name, output in FILTER_OUTPUTS.items() if output.latched}
        for name, kind in kinds.items():
            keep = partial(self._keep, f"/{name}", type_name(kind))
            node.create_subscription(
                kind, name, keep, LATCHED if f"/{name}" in self._latched else 1000, raw=True
            )

    def write(self, path: PathArg) -> None:
        with write_bag(path) as bag:
            for topic, kind, time_ns, data in self._messages.copy():
                bag.write_raw(topic, kind, time_ns, data, latched=topic in self._latched)

    def _keep(self, topic: str, kind: str, data: bytes) -> None:
        self._messages.append((topic, kind, self._clock.now().nanoseconds, data))
