"""Plays a bag into live nodes, with its clock: `python -m grasp_models.ros.player BAG`.

Unlike `ros2 bag play`, it waits for the nodes to listen, and leaves out their own recorded outputs.
"""

import argparse
import signal
import sys
import time
from contextlib import suppress
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

import rclpy
from rclpy.duration import Duration
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import remove_ros_args
from rosgraph_msgs.msg import Clock

from grasp_models.arguments import bounded
from grasp_models.io.messages import NANOSECONDS, header
from grasp_models.ros.convert import build, message_class
from grasp_models.ros.runner import exit_status

if TYPE_CHECKING:
    from grasp_models.io.bags import BagReader

_NODES = ("grasp_predictor", "pose_filter")
_PRIVATE_INPUTS = ("candidates", "calls", "place_query")
_NOT_PLAYED = ("/clock", "/diagnostics", "/rosout", "/parameter_events")
_CLOCK_PERIOD = NANOSECONDS // 50
_PATIENCE = 60.0  # s
_LOOKS = 6  # in a row, since a node that changes a topic's type is briefly without its subscription
_BULKY = ("Image", "PointCloud2")


def play(node: Node, bag: "BagReader", rate: float = 1.0, loop: bool = False) -> None:
    publishers = _publishers(node, bag)
    clock = node.create_publisher(Clock, "/clock", 10)
    _wait_for_nodes(node, publishers)
    while True:
        start, ticked = None, -_CLOCK_PERIOD
        for topic, time_ns, data in bag.raw(publishers):
            start = start or (time.monotonic(), time_ns)
            time.sleep(max(0, start[0] + (time_ns - start[1]) / NANOSECONDS / rate - time.monotonic()))
            if time_ns >= ticked + _CLOCK_PERIOD:
                clock.publish(build(Clock, {"clock": header(ticked := time_ns)["stamp"]}))
            publishers[topic].publish(bytes(data))
        if not loop:
            break
    for publisher in publishers.values():
        publisher.wait_for_all_acked(Duration(seconds=5))


def _publishers(node: Node, bag: "BagReader") -> dict[str, Any]:
    """Reliable and latched, which every kind of subscription matches."""
    publishers = {}
    for name, topic in bag.topics.items():
        path = PurePosixPath(name)
        if (path.parent.name in _NODES and path.name not in _PRIVATE_INPUTS) or name in _NOT_PLAYED:
            continue
        depth = 2 if topic.type.endswith(_BULKY) else 1000
        qos = QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        try:
            publishers[name] = node.create_publisher(message_class(topic.type), name, qos)
        except (ImportError, AttributeError):
            node.get_logger().info(f"leaving out {name}: {topic.type} is not installed")
        except InvalidTopicNameException:
            node.get_logger().info(f"leaving out {name}: ROS 2 does not allow that name")
    if not publishers:
        raise bag.error("nothing in it can be played")
    return publishers


def _wait_for_nodes(node: Node, publishers: dict[str, Any]) -> None:
    """A node's last subscription is to its candidates; by then it has the others."""

    def listening() -> bool:
        topics = [name for name, _ in node.get_topic_names_and_types() if node.count_subscribers(name)]
        return all(any(name.endswith(f"/{each}/candidates") for name in topics) for each in _NODES) and all(
            each.get_subscription_count() >= node.count_subscribers(each.topic_name)
            for each in publishers.values()
        )

    deadline, ready = time.monotonic() + _PATIENCE, 0
    while (ready := ready + 1 if listening() else 0) < _LOOKS:
        if time.monotonic() > deadline:
            raise TimeoutError(f"{' and '.join(_NODES)} did not both start listening in {_PATIENCE:g} s")
        time.sleep(0.05)


def _play_file(path: str, rate: float, loop: bool) -> None:
    with suppress(KeyboardInterrupt):
        from grasp_models.io.bags import BagReader  # which needs an extra

        with BagReader(path) as bag:
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
            play(rclpy.create_node("bag_player"), bag, rate, loop)
    rclpy.try_shutdown()


def main() -> int:
    parser = argparse.ArgumentParser(prog="bag_player", description="Play a bag into both nodes.")
    parser.add_argument("bag")
    parser.add_argument("--rate", type=bounded(float, 0.01, 1000), default=1.0, help="times real time")
    parser.add_argument("--loop", choices=("true", "false"), default="false", type=str.lower)
    args = parser.parse_args(remove_ros_args(sys.argv)[1:])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return exit_status(lambda: _play_file(args.bag, args.rate, args.loop == "true"))


if __name__ == "__main__":
    sys.exit(main())
