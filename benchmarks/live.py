"""A node that the benchmarks of live nodes talk through, on loopback."""

import re
import struct
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import rclpy
from rclpy.experimental import EventsExecutor
from std_srvs.srv import Trigger

from grasp_models.demo.processes import isolate, node_command, running
from grasp_models.io.messages import NANOSECONDS

MODEL = "barrett_mug1"


class Bench:
    def __init__(self, stack: ExitStack) -> None:
        self.node, self._executor, self._stack = rclpy.create_node("bench"), EventsExecutor(), stack
        self._executor.add_node(self.node)
        stack.callback(self.node.destroy_node)
        stack.callback(self._executor.shutdown)

    def run(self, command: list[str]) -> psutil.Process:
        return psutil.Process(self._stack.enter_context(running(command)).pid)

    def echo(self, name: str = "echo") -> psutil.Process:
        return self.run([sys.executable, "-m", "benchmarks.echo_node", name])

    def start(self, module: str, **parameters: Any) -> psutil.Process:
        return self.run(node_command(module, {"model": MODEL, **parameters}, "--log-level", "error"))

    def publisher(self, kind: Any, topic: str) -> Any:
        publisher = self.node.create_publisher(kind, topic, 5000)
        self.until(publisher.get_subscription_count)
        return publisher

    def listen(self, kind: Any, topic: str, callback: Callable[[Any], None], raw: bool = False) -> None:
        self.until(self.node.create_subscription(kind, topic, callback, 5000, raw=raw).get_publisher_count)

    def trigger(self, service: str, kind: Any = Trigger) -> Callable[[], float]:
        """A function that calls the service, and returns the seconds until its reply."""
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)

        def call() -> float:
            for seconds in (3, 60):  # Fast DDS drops the reply to a client not yet discovered
                sent = time.perf_counter()
                with suppress(TimeoutError):
                    self.until(client.call_async(kind.Request()).done, seconds)
                    return time.perf_counter() - sent
            raise TimeoutError(f"{service} did not answer")

        return call

    def until(self, condition: Callable[[], Any], seconds: float = 60) -> Any:
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            if time.monotonic() > deadline:
                raise TimeoutError("a node did not answer")
            self._executor.spin_once(0.01)
        return value

    def spin_to(self, moment: float) -> None:
        while (left := moment - time.perf_counter()) > 0:
            self._executor.spin_once(left)


class Link:
    """One way there and back. Messages stay serialised here, so that only the other side is timed.

    It sends `first` until an answer comes; more answers may follow.
    """

    def __init__(self, live: Bench, there: tuple[Any, str], back: tuple[Any, str], first: bytes) -> None:
        self._live, self._publisher = live, live.publisher(*there)
        self.arrivals: list[float] = []
        live.listen(*back, lambda _: self.arrivals.append(time.perf_counter()), raw=True)
        while not self.arrivals:  # until the node has discovered this subscription
            live.spin_to(self.send(first) + 0.02)

    def send(self, data: bytes) -> float:
        sent = time.perf_counter()
        self._publisher.publish(data)
        return sent

    def trip(self, data: bytes) -> float:
        self.arrivals.clear()
        sent = self.send(data)
        self._live.until(lambda: self.arrivals)
        return self.arrivals[0] - sent


def encode(frame: str, poses: np.ndarray, stamp_ns: int = 1) -> bytes:
    """A serialised `PoseStamped` of a pose [7], or `PoseArray` of [N, 7], for which rclpy takes seconds."""
    name = frame.encode() + b"\0"
    head = struct.pack("<iII", *divmod(stamp_ns, NANOSECONDS), len(name)) + name
    if poses.ndim == 2:
        head += bytes(-len(head) % 4) + struct.pack("<I", len(poses))
    return b"\0\1\0\0" + head + bytes(-len(head) % 8) + poses.astype("<f8").tobytes()


@contextmanager
def bench() -> Iterator[Bench]:
    isolate()
    rclpy.init()
    with ExitStack() as stack:
        stack.callback(rclpy.try_shutdown)
        yield Bench(stack)


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def peak_megabytes(process: psutil.Process) -> float:
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(kilobytes) / 1000
