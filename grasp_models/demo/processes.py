"""Nodes as child processes, kept apart from any real robot."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

PREDICTOR, FILTER = "grasp_models.ros.predictor_node", "grasp_models.ros.filter_node"


def isolate() -> None:
    """Keep this process' and its children's DDS on loopback, in a domain of their own. Call before rclpy."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    taken = os.environ.get("ROS_DOMAIN_ID")
    os.environ["ROS_DOMAIN_ID"] = next(d for n in (0, 1) if (d := str(1 + (os.getpid() + n) % 100)) != taken)
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)


def node_command(module: str, parameters: Mapping[str, Any], *ros_arguments: str) -> list[str]:
    """The command line of a node. JSON is the YAML that ROS reads values as."""
    pairs = [f"{name}:={json.dumps(value, ensure_ascii=False)}" for name, value in parameters.items()]
    options = [part for pair in pairs for part in ("-p", pair)]
    return [sys.executable, "-m", module, "--ros-args", *ros_arguments, *options]


@contextmanager
def running(command: list[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    process = subprocess.Popen(command, **options)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
