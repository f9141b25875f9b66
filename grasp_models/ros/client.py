"""A blocking client of `pose_filter`, for pick scripts."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseArray, PoseWithCovarianceStamped
from rcl_interfaces.srv import GetParameters, SetParametersAtomically
from rclpy.experimental import EventsExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.io.messages import pose_of, stamp_ns

LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_TOPICS = {"verdict": DiagnosticArray, "pose": PoseWithCovarianceStamped, "next_grasps": PoseArray}
_ASK_AGAIN = 3.0  # s
_SERVICES: dict[str, Any] = {
    "update": Trigger,
    "reset": Trigger,
    "get_parameters": GetParameters,
    "set_parameters_atomically": SetParametersAtomically,
}


@dataclass(frozen=True, eq=False)
class Outcome:
    """What the filter made of one grasp. Poses are in its fixed frame."""

    verdict: str  # lift, regrasp, lost, empty or unknown
    reason: str
    grasp: int = 0
    probability: float = 0.0
    pose: Array | None = None  # [7] of the object; None if the grasp was no measurement
    covariance: Array | None = None  # [6, 6]
    next_grasp: Array | None = None  # [7] of the palm; None if the planner has none


@contextmanager
def spinning_node(name: str) -> Iterator[Node]:
    """Start ROS, and spin a new node on another thread. Ctrl-C raises `KeyboardInterrupt` as usual."""
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node, executor, done = Node(name), EventsExecutor(), threading.Event()
    executor.add_node(node)

    def spin() -> None:
        while not done.is_set():
            executor.spin_once(0.1)

    thread = threading.Thread(target=spin)
    thread.start()
    try:
        yield node
    finally:
        done.set()
        thread.join()
        executor.shutdown()
        node.destroy_node()
        rclpy.try_shutdown()


class FilterClient:
    """Its calls block, so `node` must be spinning on another thread. They raise `TimeoutError`."""

    def __init__(self, node: Node, name: str = "pose_filter", timeout: float = 30.0) -> None:
        self._name, self._timeout = name, timeout
        self._changed = threading.Condition()
        self._latest: dict[str, Any] = {}
        self._subscriptions = [
            node.create_subscription(kind, f"{name}/{topic}", partial(self._keep, topic), LATCHED)
            for topic, kind in _TOPICS.items()
        ]
        self._clients = {each: node.create_client(kind, f"{name}/{each}") for each, kind in _SERVICES.items()}

    def reset(self) -> None:
        """Start on a new part. This also waits for the filter to be up."""
        self._wait(lambda: all(each.get_publisher_count() for each in self._subscriptions), "topics")
        if not (reply := self._call("reset")).success:
            raise ConfigError(f"{self._name}: {reply.message}")

    def set_parameters(self, **values: Any) -> None:
        given = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        if not (result := self._call("set_parameters_atomically", parameters=given).result).successful:
            raise ConfigError(f"{self._name}: {result.reason}")

    def update(self) -> Outcome:
        """Call it once the hand has been told to close: it waits for the fingers to settle."""
        word, _, rest = self._call("update").message.partition(": ")
        reason, _, stamped = rest.partition(" (stamp ")
        if word == "unknown":
            return Outcome(word, reason)
        stamp = int(stamped.split()[0])  # of all messages of this grasp, which may arrive after the reply
        values = {pair.key: pair.value for pair in self._since("verdict", stamp).status[0].values}
        if "spread_mm" not in values:
            return Outcome(word, reason, int(values["grasp"]))
        estimate = self._since("pose", stamp).pose
        palms = self._since("next_grasps", stamp).poses if self._plans() else []
        return Outcome(
            word,
            reason,
            int(values["grasp"]),
            float(values["probability"]),
            pose_of(estimate.pose),
            np.reshape(estimate.covariance, (6, 6)),
            pose_of(palms[0]) if palms else None,
        )

    def _plans(self) -> bool:
        (goal,) = self._call("get_parameters", names=["plan_goal"]).values
        return goal.string_value not in ("off", "")  # ROS reads a bare `off` as false

    def _keep(self, topic: str, message: Any) -> None:
        self._latest[topic] = message
        self._notify()

    def _notify(self, *_: Any) -> None:
        with self._changed:
            self._changed.notify_all()

    def _since(self, topic: str, stamp: int) -> Any:
        self._wait(lambda: topic in self._latest and stamp_ns(self._latest[topic].header) >= stamp, topic)
        return self._latest[topic]

    def _call(self, service: str, **request: Any) -> Any:
        """Fast DDS drops the reply to a client not yet discovered, so a quick request is repeated."""
        client = self._clients[service]
        self._wait(client.service_is_ready, f"{service} service")

        def ask() -> Any:
            future = client.call_async(_SERVICES[service].Request(**request))
            future.add_done_callback(self._notify)
            return future

        future = ask()
        if service != "update" and not self._comes(future.done, min(_ASK_AGAIN, self._timeout)):
            future = ask()
        self._wait(future.done, f"reply to {service}")
        return future.result()

    def _wait(self, condition: Callable[[], Any], what: str) -> None:
        if not self._comes(condition, self._timeout):
            raise TimeoutError(f"no {what} from {self._name} in {self._timeout:g} s; see /diagnostics")

    def _comes(self, condition: Callable[[], Any], seconds: float) -> bool:
        with self._changed:  # discovery notifies nobody, so it is polled
            return any(self._changed.wait_for(condition, 0.05) for _ in range(1 + int(seconds / 0.05)))
