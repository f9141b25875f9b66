"""A blocking client of `pose_filter`, for pick scripts."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.srv import SelfTest
from numpy.typing import ArrayLike
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from grasp_models import geometry
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.nodes.contents import COVARIANCE, POSE
from grasp_models.ros.executor import EventsExecutor

LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # for the latched topics
_ASK_AGAIN, _POLL = 3.0, 0.05  # s
_SERVICES: dict[str, Any] = {
    "outcome": SelfTest,
    "current_outcome": SelfTest,
    "reset": Trigger,
    "set_parameters_atomically": SetParametersAtomically,
}


@dataclass(frozen=True, eq=False)
class Outcome:
    """What the filter made of one grasp. A pose is x, y, z in metres, then qx, qy, qz, qw."""

    verdict: str  # lift, regrasp, lost, empty or unknown
    reason: str
    grasp: int = 0
    probability: float = 0.0  # that the grasp holds
    pose: Array | None = None  # [7] of the object in the fixed frame; None if the grasp was no measurement
    covariance: Array | None = None  # [6, 6]
    next_grasp: Array | None = None  # [7] of the palm in the fixed frame; None if the planner has none
    tolerance_probability: float = 0.0  # that the pose is within `tolerance_mm` and `tolerance_deg`
    pose_in_hand: Array | None = None  # [7] of the object in the palm's frame; None unless it is held
    object: str = ""  # the name of the likeliest model
    no_grasp_reason: str = ""  # why `next_grasp` is None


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
    """Talks to the filter node called `name`.

    Its calls block, so `node` must be spinning on another thread. After `timeout` seconds without a reply
    they raise `TimeoutError`.
    """

    def __init__(self, node: Node, name: str = "pose_filter", timeout: float = 30.0) -> None:
        self._name, self._timeout = name, timeout
        self._replied = threading.Event()
        self._known = False  # the filter has discovered this client
        self._clients = {each: node.create_client(kind, f"{name}/{each}") for each, kind in _SERVICES.items()}

    def reset(self) -> None:
        """Start on a new part. This also waits for the filter to be up."""
        if not (reply := self._call("reset")).success:
            raise ConfigError(f"{self._name}: {reply.message}")

    def set_parameters(self, **values: Any) -> None:
        """Set all of the filter's parameters that are named, or raise `ConfigError` and set none."""
        given = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        if not (result := self._call("set_parameters_atomically", parameters=given).result).successful:
            raise ConfigError(f"{self._name}: {result.reason}")

    def first_grasp(self) -> Array | None:
        """Wait until the camera has seen the part, and return the palm pose [7] to try, in the fixed frame.

        It is None if the planner has no grasp; `current().no_grasp_reason` then says why.
        """
        deadline = time.monotonic() + self._timeout
        while (plan := (reply := self._call("current_outcome")).status[2]).level == plan.STALE:
            if time.monotonic() > deadline:
                raise self._late("first guess")
            time.sleep(_POLL)
        return _outcome(reply).next_grasp

    def update(self) -> Outcome:
        """Call it once the hand has been told to close: it waits for the fingers to settle."""
        if not self._known:
            self.current()
        return _outcome(self._call("outcome"))

    def current(self) -> Outcome:
        """What stands now, without waiting for a grasp. A withdrawn verdict is `unknown`, with the reason."""
        return _outcome(self._call("current_outcome"))

    def palm_to_place(self, place: ArrayLike) -> Array | None:
        """The palm pose [7] that puts the held part at `place` [7], in that pose's frame.

        It is None unless the part is held now.
        """
        target, in_hand = geometry.as_poses(place, "place"), self.current().pose_in_hand
        return None if in_hand is None else geometry.compose(target, geometry.invert(in_hand))

    def _call(self, service: str, **request: Any) -> Any:
        """Fast DDS drops the reply to a client not yet discovered, so a quick request is repeated."""
        client = self._clients[service]
        if not self._comes(client.service_is_ready, self._timeout):
            raise self._late(f"{service} service")

        def ask() -> Any:
            future = client.call_async(_SERVICES[service].Request(**request))
            future.add_done_callback(lambda _: self._replied.set())
            return future

        future = ask()
        if service != "outcome" and not self._comes(future.done, min(_ASK_AGAIN, self._timeout)):
            future = ask()
        if not self._comes(future.done, self._timeout):
            raise self._late(f"reply to {service}")
        self._known = True
        return future.result()

    def _comes(self, condition: Callable[[], Any], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            self._replied.wait(_POLL)  # discovery notifies nobody, so it is polled
            self._replied.clear()
        return bool(condition())

    def _late(self, what: str) -> TimeoutError:
        return TimeoutError(f"no {what} from {self._name} in {self._timeout:g} s; see /diagnostics")


def _outcome(reply: Any) -> Outcome:
    verdict, pose, next_grasp, in_hand, _ = ({v.key: v.value for v in each.values} for each in reply.status)

    def numbers(values: dict[str, str], keys: tuple[str, ...] = POSE) -> Array | None:
        return np.array([float(values[key]) for key in keys]) if values else None

    covariance = numbers(pose, COVARIANCE)
    return Outcome(
        verdict["verdict"],
        verdict["reason"],
        int(verdict["grasp"]),
        float(verdict["probability"]),
        numbers(pose),
        None if covariance is None else covariance.reshape(6, 6),
        numbers(next_grasp),
        float(verdict["tolerance_probability"]),
        numbers(in_hand),
        verdict.get("object", ""),
        reply.status[2].message,
    )
