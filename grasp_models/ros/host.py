"""What a node's logic sees of ROS: its clocks, publishers, tf and log."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from rclpy.event_handler import PublisherEventCallbacks
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile

from grasp_models.io.messages import FLOAT, JOINT_STATE
from grasp_models.nodes.contents import Fields, Output, output_of
from grasp_models.nodes.stamps import Stamps
from grasp_models.ros.convert import fill, message_class
from grasp_models.ros.diagnostics import Journal
from grasp_models.ros.inputs import QOS_OVERRIDES


class LiveHost:
    """A `nodes.logic.Host`."""

    publishes = True

    def __init__(self, node: Node, journal: Journal, outputs: Mapping[str, Output]) -> None:
        self.stamps = Stamps(lambda: node.get_clock().now().nanoseconds)
        self.tf: Any = None
        self._node, self._journal, self._outputs = node, journal, outputs
        self._publishers = {f"~/{name}": self._advertise(f"~/{name}") for name in outputs}
        self._spoken: set[str] = set()
        self._reused = {  # streams whose messages all name the same fields
            f"~/{name}": message_class(output.type)()
            for name, output in outputs.items()
            if output.type in (JOINT_STATE, FLOAT)
        }

    def start_tf(self, on_data: Callable[[], None]) -> None:
        try:
            from grasp_models.ros.tf import TfLookup
        except ModuleNotFoundError as error:
            self.log(f"{error.name} is not installed: frames come from palm_pose alone")
        else:
            self.tf = TfLookup(self._node, self.stamps, on_data, self._journal.warn)

    def defer(self, job: Callable[[], None]) -> None:
        if executor := self._node.executor:
            executor.create_task(job)

    def steady(self) -> float:
        return time.monotonic()

    def publish(self, topic: str, fields: Fields) -> None:
        if (publisher := self._publishers.get(topic)) is None:  # /tf, which few nodes send
            publisher = self._publishers[topic] = self._advertise(topic)
        kind: Any = publisher.msg_type
        publisher.publish(fill(self._reused.get(topic) or kind(), fields))
        self._spoken.add(topic)

    def unlatch(self, topic: str) -> None:
        """DDS forgets a latched message only with its publisher."""
        if topic in self._spoken:
            self._spoken.remove(topic)
            old, self._publishers[topic] = self._publishers[topic], self._advertise(topic)
            self._node.destroy_publisher(old)

    def refuse(self, subject: str, error: Exception) -> object:
        return self._journal.refuse(subject, error)

    def refusal(self, subject: str) -> str:
        return self._journal.recent(subject)

    def log(self, line: str) -> None:
        self._node.get_logger().info(line)

    def _advertise(self, topic: str) -> Publisher:
        output = output_of(topic, self._outputs)
        return advertise(self._node, message_class(output.type), topic, latched=output.latched)


def advertise(node: Node, kind: Any, topic: str, *, latched: bool = False, depth: int = 100) -> Publisher:
    qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL) if latched else depth
    # Under the events executor, destroying a publisher that has event callbacks can crash rclpy.
    events = PublisherEventCallbacks(use_default_callbacks=not latched)
    overrides = None if topic == "/tf" else QOS_OVERRIDES
    return node.create_publisher(kind, topic, qos, qos_overriding_options=overrides, event_callbacks=events)
