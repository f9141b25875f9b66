"""Nodes as real processes, and a peer that talks to them over DDS. Every wait is for a condition.

Importing this module skips the importing test module where rclpy is missing.
"""

import itertools
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

rclpy = pytest.importorskip("rclpy", reason="rclpy is not installed")

from diagnostic_msgs.msg import DiagnosticArray  # noqa: E402
from geometry_msgs.msg import PoseStamped  # noqa: E402
from lifecycle_msgs.srv import ChangeState, GetState  # noqa: E402
from rcl_interfaces.srv import SetParametersAtomically  # noqa: E402
from rclpy.experimental import EventsExecutor  # noqa: E402
from rclpy.parameter import Parameter  # noqa: E402
from rclpy.signals import SignalHandlerOptions  # noqa: E402

from grasp_models.demo.processes import node_command  # noqa: E402
from grasp_models.io.messages import header, pose_fields, stamp_ns  # noqa: E402
from grasp_models.ros.convert import build  # noqa: E402

PATIENCE = 90  # s, for a loaded machine
ROOT = Path(__file__).parents[2]
_numbers = itertools.count()


class Process:
    """A child with its output in a file. As a context manager it is stopped with Ctrl-C."""

    def __init__(self, command, **options):
        self._output = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115
        path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        environment = {**os.environ, "PYTHONPATH": path, "PYTHONUNBUFFERED": "1"}
        self.popen = subprocess.Popen(
            list(map(str, command)), stdout=self._output, stderr=subprocess.STDOUT, env=environment, **options
        )

    @property
    def log(self):
        return Path(self._output.name).read_text()

    def wait(self):
        return self.popen.wait(2 * PATIENCE)

    def stop(self, number=signal.SIGINT):
        self.popen.send_signal(number)
        try:
            return self.popen.wait(PATIENCE)
        finally:
            self.popen.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        print(self.log[-6000:])


class Peer:
    """A node in a namespace of its own, which it shares with the nodes that it starts."""

    def __init__(self, namespace=None):
        self.namespace = namespace or f"/test_{os.getpid()}_{next(_numbers)}"
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node("peer", namespace=self.namespace, context=self._context)
        self._executor = EventsExecutor(context=self._context)
        self._executor.add_node(self.node)
        self.processes, self._publishers, self._clients, self._diagnostics = [], {}, {}, {}
        self._confirmed = set()
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        statuses = [process.stop() for process in self.processes]
        logs = "".join(process.log for process in self.processes)
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()
        assert not any(statuses) and "Traceback" not in logs, logs

    def start(self, module, *ros_arguments, **parameters):
        """Start a node, such as `grasp_models.ros.filter_node`. It must end cleanly."""
        values = {
            name: str(value) if isinstance(value, Path) else value for name, value in parameters.items()
        }
        command = node_command(module, values, "-r", f"__ns:={self.namespace}", *map(str, ros_arguments))
        self.processes.append(Process(command))
        return self.processes[-1]

    def until(self, condition, what="the condition", repeat=None):
        """Spin until `condition()` is true, and return its value. `repeat` is called ten times a second."""
        deadline, repeat_at = time.monotonic() + PATIENCE, 0
        while not (value := condition()):
            if time.monotonic() > deadline or any(each.popen.poll() for each in self.processes):
                logs = "".join(process.log[-4000:] for process in self.processes)
                pytest.fail(f"waited in vain for {what}\n{logs}")
            if repeat and time.monotonic() > repeat_at:
                repeat_at = time.monotonic() + 0.1
                repeat()
            self._executor.spin_once(0.02)
        return value

    def listen(self, kind, topic, qos=1000):
        """A list that the topic's messages join, from when this returns."""

        def owners():
            found = self.node.get_publishers_info_by_topic(subscription.topic_name)
            names = {f"{each.node_namespace.rstrip('/')}/{each.node_name}" for each in found}
            return None if "UNKNOWN" in "".join(names) else names - {self.node.get_fully_qualified_name()}

        received = []
        subscription = self.node.create_subscription(kind, topic, received.append, qos)
        for owner in self.until(owners, f"a publisher of {topic}"):
            self._discovered_by(owner)
        return received

    def _discovered_by(self, node):
        """Discovery is in order: a node that answers a new client knows of all earlier endpoints too."""
        self._clients.pop(f"{node}/get_state", None)
        self.state(node)

    def publisher(self, kind, topic, qos=5000, listeners=1):
        if topic not in self._publishers:
            self._publishers[topic] = self.node.create_publisher(kind, topic, qos)
        self.until(
            lambda: self._publishers[topic].get_subscription_count() >= listeners, f"a listener on {topic}"
        )
        return self._publishers[topic]

    def send(self, kind, topic, fields):
        self.publisher(kind, topic).publish(build(kind, fields))
        self.delivered()

    def send_pose(self, topic, stamp_ns, frame, pose):
        """Any seven numbers, however wrong."""
        message = build(PoseStamped, {"header": header(stamp_ns, frame)})
        fill_pose(message.pose, pose)
        self.publisher(PoseStamped, topic).publish(message)
        self.delivered()

    def delivered(self):
        """Wait for the first messages of new publishers, which discovery may hold up while later ones on
        other topics overtake them. After that, messages on one host arrive in the order of sending.
        """
        for topic in self._publishers.keys() - self._confirmed:
            assert self._publishers[topic].wait_for_all_acked(rclpy.duration.Duration(seconds=PATIENCE))
            self._confirmed.add(topic)

    def call_async(self, kind, service, request=None):
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
            if kind is not GetState:
                self._discovered_by(service.rsplit("/", 1)[0])
        self.until(self._clients[service].service_is_ready, service)
        return self._clients[service].call_async(request or kind.Request())

    def call(self, kind, service, request=None):
        return self.until(self.call_async(kind, service, request).result, f"the reply of {service}")

    def state(self, node):
        """Fast DDS drops the reply to a client that it has not discovered yet, so it may ask again."""
        asked = [self.call_async(GetState, f"{node}/get_state")]

        def again():
            asked.append(self._clients[f"{node}/get_state"].call_async(GetState.Request()))

        reply = self.until(lambda: next((each.result() for each in asked if each.done()), None), node, again)
        return reply.current_state.label

    def change_state(self, node, **transition):
        request = build(ChangeState.Request, {"transition": transition})
        return self.call(ChangeState, f"{node}/change_state", request).success

    def set(self, node, **values):
        given = [Parameter(n, value=str(v) if isinstance(v, Path) else v) for n, v in values.items()]
        request = SetParametersAtomically.Request(parameters=[each.to_parameter_msg() for each in given])
        return self.call(SetParametersAtomically, f"{node}/set_parameters_atomically", request).result

    def diagnosis(self, node, subject, words="", repeat=None):
        """The node's status on a subject, once its message holds these words."""
        name = f"{self.namespace}/{node}: {subject}".lstrip("/")

        def found():
            status = self._diagnostics.get(name)
            return status if status and words in status.message else None

        return self.until(found, f"'{words}' in {name}", repeat)

    def logged(self, words):
        self.until(lambda: any(words in process.log for process in self.processes), f"'{words}' in the log")

    def _on_diagnostics(self, message):
        self._diagnostics.update((status.name, status) for status in message.status)


def fill_pose(message, pose):
    for part, values in pose_fields(np.array(pose, float)).items():
        for axis, value in values.items():
            setattr(getattr(message, part), axis, float(value))
    return message


def values_of(status):
    return {pair.key: pair.value for pair in status.values}


def stamped(messages, stamp):
    """The last of the messages with this stamp in nanoseconds, or None."""
    return next((each for each in reversed(messages) if stamp_ns(each.header) == stamp), None)
