"""A node that the benchmarks of live nodes talk through, on loopback."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import psutil
import rclpy
from rclpy.experimental import EventsExecutor

from grasp_models.demo.processes import isolate, node_command, running

MODEL = "barrett_mug1"


class Bench:
    def __init__(self, stack: ExitStack) -> None:
        self.node, self._executor, self._stack = rclpy.create_node("bench"), EventsExecutor(), stack
        self._executor.add_node(self.node)
        stack.callback(self._executor.shutdown)

    def run(self, command: list[str]) -> psutil.Process:
        return psutil.Process(self._stack.enter_context(running(command)).pid)

    def start(self, module: str, **parameters: Any) -> psutil.Process:
        return self.run(node_command(module, {"model": MODEL, **parameters}, "--log-level", "error"))

    def publisher(self, kind: Any, topic: str) -> Any:
        publisher = self.node.create_publisher(kind, topic, 5000)
        self.until(publisher.get_subscription_count)
        return publisher

    def listen(self, kind: Any, topic: str, callback: Callable[[Any], None], raw: bool = False) -> None:
        self.until(self.node.create_subscription(kind, topic, callback, 5000, raw=raw).get_publisher_count)

    def until(self, condition: Callable[[], Any], seconds: float = 60) -> None:
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError("a node did not answer")
            self._executor.spin_once(0.05)

    def spin_to(self, moment: float) -> None:
        while (left := moment - time.perf_counter()) > 0:
            self._executor.spin_once(left)


@contextmanager
def bench() -> Iterator[Bench]:
    isolate()
    rclpy.init()
    with ExitStack() as stack:
        stack.callback(rclpy.try_shutdown)
        yield Bench(stack)


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])
