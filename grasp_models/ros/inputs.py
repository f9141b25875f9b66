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

QOS_OVERRIDES = QoSOverridingOptions(
    [QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH, QoSPolicyKind.RELIABILITY, QoSPolicyKind.DURABILITY]
)
_TWINS_KEPT = 100


class Input:
    """Reliable, so that a pose sent once arrives. DDS will not match that with a best-effort publisher, so
    when one appears a best-effort subscription is added, and a message that comes through both counts once.

    `callback` gets the message, or its bytes if `raw`. What it raises goes to `refuse(name, error)`.
    """

    def __init__(
        self,
        node: Node,
        kind: Any,
        name: str,
        callback: Callable[[Any], None],
        refuse: Callable[[str, Exception], object],
        *,
        depth: int,
        raw: bool,
    ) -> None:
        self.kind, self.name, self.topic = kind, name, node.resolve_topic_name(name)
        self.enabled = False
        self.received = 0
        self.last = 0.0  # monotonic time of the last message
        self.busy = 0.0  # seconds in the callback, in all
        self.mismatch = ""
        self._node, self._callback, self._refuse, self._raw = node, callback, refuse, raw
        self._unpaired: tuple[deque[int], deque[int]] | None = None  # hashes, by the way they came
        self._subscription = node.create_subscription(
            kind,
            name,
            self._receive,
            QoSProfile(depth=depth),
            raw=True,
            event_callbacks=SubscriptionEventCallbacks(incompatible_qos=self._on_incompatible),
            qos_overriding_options=QOS_OVERRIDES,
        )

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
                self._callback(data if self._raw else deserialize_message(data, self.kind))
            except Exception as error:
                self._refuse(self.name, error)
            self.busy += time.monotonic() - self.last
