"""A subscription that takes any publisher, survives any message and keeps count."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.serialization import deserialize_message

from grasp_models.io.messages import POSE_ARRAY
from grasp_models.nodes.logic import Input
from grasp_models.ros.convert import decode_pose_array, message_class

QOS_OVERRIDES = QoSOverridingOptions(
    [QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH, QoSPolicyKind.RELIABILITY, QoSPolicyKind.DURABILITY]
)
_TWINS_KEPT = 100


class Subscriber:
    """Reliable, so that a pose sent once arrives. DDS will not match that with a best-effort publisher, so
    when one appears a best-effort subscription is added, and a message that comes through both counts once.

    What the input's handler raises goes to `refuse(name, error)`.
    """

    def __init__(
        self, node: Node, name: str, source: Input, refuse: Callable[[str, Exception], object]
    ) -> None:
        self.kind, self.name, self.topic = message_class(source.type), name, node.resolve_topic_name(name)
        self.enabled = False
        self.received = 0
        self.last = 0.0  # monotonic time of the last message
        self.busy = 0.0  # seconds in the callback, in all
        self.mismatch = ""
        self._node, self._handle, self._refuse = node, source.handle, refuse
        self._decode = decode_pose_array if source.type == POSE_ARRAY else self._deserialize
        self._unpaired: tuple[deque[int], deque[int]] | None = None  # hashes, by the way they came
        self._subscription = node.create_subscription(
            self.kind,
            name,
            self._receive,
            QoSProfile(depth=source.depth),
            raw=True,
            event_callbacks=SubscriptionEventCallbacks(incompatible_qos=self._on_incompatible),
            qos_overriding_options=QOS_OVERRIDES,
        )

    def _deserialize(self, data: bytes) -> Any:
        return deserialize_message(data, self.kind)

    def _on_incompatible(self, event: Any) -> None:
        if (policy := QoSPolicyKind(int(event.last_policy_kind))) != QoSPolicyKind.RELIABILITY:
            self.mismatch = f"a publisher's {policy.name.lower()} does not match: see qos_overrides"
        elif self._unpaired is None:
            self._unpaired = (deque(maxlen=_TWINS_KEPT), deque(maxlen=_TWINS_KEPT))
            qos = QoSProfile(
                depth=self._subscription.qos_profile.depth, reliability=ReliabilityPolicy.BEST_EFFORT
            )
            self._node.create_subscription(
                self.kind, self.name, lambda data: self._receive(data, 1), qos, raw=True
            )
            self._node.get_logger().info(f"{self.topic} has a best-effort publisher: subscribed to it too")

    def _receive(self, data: Any, way: int = 0) -> None:
        if self._unpaired is not None:
            if (key := hash(data)) in (twins := self._unpaired[1 - way]):
                twins.remove(key)
                return
            self._unpaired[way].append(key)
        self.received += 1
        self.last = time.monotonic()
        if self.enabled:
            try:
                self._handle(self._decode(data))
            except Exception as error:
                self._refuse(self.name, error)
            self.busy += time.monotonic() - self.last
