"""A blocking client of `pose_filter`, for pick scripts."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from diagnostic_msgs.srv import SelfTest
from geometry_msgs.msg import PoseStamped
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
from grasp_models.io.messages import header, pose_fields, stamp_ns
from grasp_models.ros.convert import build
from grasp_models.ros.cycle import Cycle, Report, Robot
from grasp_models.ros.executor import EventsExecutor
from grasp_models.ros.outcome import FingerReadings, Outcome, numbers_of, values_of

LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # for the latched topics
_ASK_AGAIN, _QUERY_AGAIN, _POLL = 3.0, 0.25, 0.05  # s
_SERVICES: dict[str, Any] = {
    "outcome": SelfTest,
    "current_outcome": SelfTest,
    "readings": SelfTest,
    "reset": Trigger,
    "touch": Trigger,
    "teach_place": Trigger,
    "set_parameters_atomically": SetParametersAtomically,
}
_ASKED_ONCE = ("outcome", "touch", "teach_place")  # they take long, or count each call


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
        self._queries = node.create_publisher(PoseStamped, f"{name}/place_query", 10)
        self._asked = 0  # the stamp of the last query
        self._answer: Any = None
        node.create_subscription(DiagnosticArray, f"{name}/place_answer", self._on_answer, 10)

    def reset(self) -> None:
        """Start on a new part. This also waits for the filter to be up."""
        if not (reply := self._call("reset")).success:
            raise ConfigError(f"{self._name}: {reply.message}")

    def set_parameters(self, **values: Any) -> None:
        """Set all of the filter's parameters that are named, or raise `ConfigError` and set none."""
        given = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        if not (result := self._call("set_parameters_atomically", parameters=given).result).successful:
            raise ConfigError(f"{self._name}: {result.reason}")

    def run(
        self,
        robot: Robot,
        *,
        place: ArrayLike | None = None,
        jog: Callable[[], object] | None = None,
        teach: bool = False,
        reset: bool = True,
        hover: ArrayLike = (0.0, 0.0, 0.1),
        min_actions: int = 1,
        max_actions: int = 10,
        finger_timeout: float = 5.0,
        watch: Callable[[Outcome], object] = lambda _: None,
    ) -> Report:
        """Pick one part, touch it off if the filter asks, and place it. The report says why if it did not.

        Args:
            robot: The arm and the hand.
            place: Where the part goes, [7] in the fixed frame. None: the taught place, or `place_pose`.
            jog: Called with the part lifted, if the place is to be taught with it. It returns true once an
                operator has jogged the part into its place.
            teach: Teach with this part even if the place is known well enough.
            reset: Forget the last part first, and wait for a new pose from the camera.
            hover: From each grasp, touch or place to the point from which the hand comes and goes, [3] in m.
            min_actions: Grasp again after a `lift`, until there have been this many actions.
            max_actions: The most grasps and touches.
            finger_timeout: Seconds for the fingers to open, or to start closing.
            watch: Called with the outcome of each grasp and touch.
        """
        target = None if place is None else geometry.as_poses(place, "place")
        if (offset := np.array(hover, float)).shape != (3,) or not np.isfinite(offset).all():
            raise ConfigError(f"hover must be three numbers of metres, not {hover!r}")
        if teach and (jog is None or place is not None):
            raise ConfigError("teach needs a jog, and no place")
        actions = range(min_actions, max(min_actions, max_actions))
        return Cycle(self, robot, target, jog, teach, offset, actions, finger_timeout, watch).run(reset=reset)

    def first_outcome(self) -> Outcome:
        """Wait until the camera has seen the part. The outcome holds the first grasp to try."""
        deadline = time.monotonic() + self._timeout
        while (plan := (reply := self._call("current_outcome")).status[2]).level == plan.STALE:
            if time.monotonic() > deadline:
                raise self._late("first guess")
            time.sleep(_POLL)
        return Outcome.of(reply)

    def first_grasp(self) -> Array | None:
        """The palm pose [7] of `first_outcome`. If it is None, `current().no_grasp_reason` says why."""
        return self.first_outcome().next_grasp

    def touch(self) -> tuple[bool, str]:
        """The held part is touching, with the arm at rest. Returns whether that counted, and the verdict."""
        reply = self._call("touch")
        return reply.success, reply.message

    def teach_place(self) -> tuple[bool, str]:
        """The held part now sits where parts belong. Returns whether it was accepted, and why."""
        reply = self._call("teach_place")
        return reply.success, reply.message

    def update(self) -> Outcome:
        """Call it once the hand has been told to close: it waits for the fingers to settle."""
        return Outcome.of(self._call("outcome"))

    def current(self) -> Outcome:
        """What stands now, without waiting for a grasp. A withdrawn verdict is `unknown`, with the reason."""
        return Outcome.of(self._call("current_outcome"))

    def readings(self) -> FingerReadings:
        """Where the fingers are now."""
        return FingerReadings.of(self._call("readings"))

    def palm_to_place(self, place: ArrayLike) -> Array | None:
        """The palm pose [7] that puts the held part at `place` [7] of the fixed frame.

        It is None unless the part is held now and can be put there; `ask_place` says why.
        """
        return self.ask_place(place)[0]

    def ask_place(self, place: ArrayLike) -> tuple[Array | None, str]:
        """As `palm_to_place`, with the reason for None. The filter's own place stays as it is."""
        stamp, self._answer = time.time_ns(), None
        query = build(
            PoseStamped, {"header": header(stamp), "pose": pose_fields(geometry.as_poses(place, "place"))}
        )
        self._asked, deadline = stamp, time.monotonic() + self._timeout
        while (answer := self._answer) is None:
            if time.monotonic() > deadline:
                raise self._late("answer to place_query")
            self._queries.publish(query)  # again, if discovery has lost it or its answer
            self._comes(lambda: self._answer, _QUERY_AGAIN)
        return numbers_of(values_of(answer)), answer.message

    def _on_answer(self, message: DiagnosticArray) -> None:
        if stamp_ns(message.header) == self._asked:
            self._answer = message.status[0]
            self._replied.set()

    def _call(self, service: str, **request: Any) -> Any:
        """Fast DDS drops the reply to a client not yet discovered, so a quick request is repeated."""
        client = self._clients[service]
        if service in _ASKED_ONCE and not self._known:
            self.current()
        if not self._comes(client.service_is_ready, self._timeout):
            raise self._late(f"{service} service")

        def ask() -> Any:
            future = client.call_async(_SERVICES[service].Request(**request))
            future.add_done_callback(lambda _: self._replied.set())
            return future

        future = ask()
        if service not in _ASKED_ONCE and not self._comes(future.done, min(_ASK_AGAIN, self._timeout)):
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
