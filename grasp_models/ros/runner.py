"""Running a node as a process. Nothing heavy is imported here, so signals are caught from the start."""

import os
import signal
import sys
import traceback
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from grasp_models.errors import GraspModelsError

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run_node(module: str, name: str) -> int:
    """Spin the `Logic` class `name` of `module` until Ctrl-C or SIGTERM. Returns the exit status."""
    caught: list[int] = []
    for number in _SIGNALS:
        signal.signal(number, lambda number, _: caught.append(number))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads spin, and the matrices are small
    return exit_status(lambda: _run(module, name, caught))


def exit_status(job: Callable[[], None]) -> int:
    """Do a process' whole work. What a user can mend is said in one line."""
    try:
        job()
        return 0
    except (GraspModelsError, OSError) as error:
        cause = str(error)
    except ModuleNotFoundError as error:
        cause = f"needs {error.name}: source ROS 2, and install as in docs/guides/install.md"
    finally:
        for number in _SIGNALS:  # `ros2 launch` repeats a terminal's Ctrl-C
            signal.signal(number, signal.SIG_IGN)
    print(f"{Path(sys.argv[0]).stem}: {cause}", file=sys.stderr)
    return 1


def _run(module: str, name: str, caught: list[int]) -> None:
    from grasp_models.ros.executor import EventsExecutor  # first, as it refuses an old ROS

    # isort: split
    import rclpy
    from rclpy.exceptions import ParameterException
    from rclpy.signals import SignalHandlerOptions

    from grasp_models.ros.base import ManagedNode

    kind = getattr(import_module(module), name)
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = ManagedNode(kind)
    except (RuntimeError, ParameterException) as error:  # of a parameter, its file, a remap or a QoS override
        raise GraspModelsError(f"bad ROS arguments: {' '.join(str(error.args[0]).split())}") from None
    executor = EventsExecutor()
    executor.add_node(node)
    try:
        node.start()
        while not caught:
            _spin_once(executor, node)
    finally:
        node.finish()
        executor.shutdown()
        node.destroy_node()
        rclpy.try_shutdown()


def _spin_once(executor: Any, node: Any) -> None:
    try:
        executor.spin_once(0.5)
    except Exception:  # such as a reply to a client that has gone
        node.get_logger().error(traceback.format_exc())
