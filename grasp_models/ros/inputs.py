"""A subscription that takes any publisher, survives any message and keeps count."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.serialization import deserialize_message

from grasp_models.io.messages import POSE_ARRAY, POSE_STAMPED
from grasp_models.nodes.logic import Input
from grasp_models.ros.convert import decode_pose_array, decode_pose_stamped, is_installed, message_class

QOS_OVERRIDES = QoSOverridingOptions(
    [QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH, QoSPolicyKind.RELIABILITY, QoSPolicyKind.DURABILITY]
)
_REPEATS_KEPT = 100
_DECODERS: dict[str, Callable[[bytes], Any]] = {
    POSE_ARRAY: decode_pose_array,
    POSE_STAMPED: decode_pose_stamped,
}


class Subscriber:
    """Reliable, so that a pose sent once arrives. `adapt` fits it to the publishers that there are.

    DDS will not match it with a best-effort publisher, or give it an earlier latched message. So further
    subscriptions are added, and a message that comes through several counts once. A node can have only one
    type on a topic, so for another of the input's types the subscriptions are replaced.

    What the input's handler raises goes to `refuse(name, error)`.
    """

    def __init__(
        self, node: Node, name: str, source: Input, refuse: Callable[[str, Exception], object]
    ) -> None:
        self.name, self.topic = name, node.resolve_topic_name(name)
        self.types = list(filter(is_installed, source.handlers))
        self.enabled = False
        self.received = 0
        self.last = 0.0  # monotonic time of the last message
        self.busy = 0.0  # seconds in the callback, in all
        self.mismatch = ""
        self._node, self._source, self._refuse = node, source, refuse
        self._subscriptions: dict[str, Any] = {}  # by their way: first, best-effort or latched
        self._expected: dict[str, deque[int]] = {}  # hashes of the messages that another way has brought
        self._use(source.type)
        self._subscribe("first", QoSProfile(depth=source.depth))

    def adapt(self) -> None:
        """Call it several times a second."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        offers = [each.qos_profile for each in publishers if each.topic_type == self._type]
        if not offers and (others := {each.topic_type for each in publishers}.intersection(self.types)):
            for subscription in self._subscriptions.values():
                self._node.destroy_subscription(subscription)
            self._subscriptions, self._expected = {}, {}
            self._use(min(others))
            return  # the executor lets go of them only after this call
        depth = self._source.depth
        if not self._subscriptions:
            self._subscribe("first", QoSProfile(depth=depth))
        asked, self.mismatch = self._subscriptions["first"].qos_profile, ""
        for offer in offers:
            latched, wants_latched = (
                q.durability == DurabilityPolicy.TRANSIENT_LOCAL for q in (offer, asked)
            )
            if wants_latched and not latched:
                self.mismatch = "a publisher's durability does not match: see qos_overrides"
            elif offer.reliability == ReliabilityPolicy.BEST_EFFORT != asked.reliability:
                self._subscribe("best-effort", QoSProfile(depth=asked.depth, reliability=offer.reliability))
            elif self._source.lasting and latched and not wants_latched:
                self._subscribe("latched", QoSProfile(depth=asked.depth, durability=offer.durability))

    def _use(self, kind: str) -> None:
        self._type, self._class, self._handle = kind, message_class(kind), self._source.handlers[kind]
        self._decode = _DECODERS.get(kind) or partial(deserialize_message, message_type=self._class)

    def _subscribe(self, way: str, qos: QoSProfile) -> None:
        if way in self._subscriptions:
            return
        self._subscriptions[way] = self._node.create_subscription(
            self._class,
            self.name,
            partial(self._receive, way),
            qos,
            raw=True,
            # Under the events executor, destroying one that has event callbacks can crash rclpy.
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            qos_overriding_options=QOS_OVERRIDES if way == "first" else None,
        )
        self._expected[way] = deque(maxlen=_REPEATS_KEPT)
        if way != "first":
            self._node.get_logger().info(f"{self.topic} has a {way} publisher: subscribed to it too")

    def _is_repeat(self, way: str, key: int) -> bool:
        if key in self._expected[way]:
            self._expected[way].remove(key)
            return True
        for other in self._expected.keys() - {way}:
            self._expected[other].append(key)
        return False

    def _receive(self, way: str, data: Any) -> None:
        if len(self._expected) > 1 and self._is_repeat(way, hash(data)):
            return
        self.received += 1
        self.last = time.monotonic()
        if self.enabled or self._source.lasting:
            try:
                self._handle(self._decode(data))
            except Exception as error:
                self._refuse(self.name, error)
            self.busy += time.monotonic() - self.last
