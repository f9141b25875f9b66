"""The yardstick of `topics`: a bare rclpy node that sends each pose back. Usage: echo_node NAME."""

import sys
from contextlib import suppress

import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.experimental import EventsExecutor

if __name__ == "__main__":
    rclpy.init()
    node = rclpy.create_node(name := sys.argv[1])
    node.create_subscription(
        PoseStamped, f"{name}/in", node.create_publisher(PoseStamped, "~/out", 100).publish, 1000
    )
    executor = EventsExecutor() if name == "events_echo" else SingleThreadedExecutor()
    executor.add_node(node)
    with suppress(KeyboardInterrupt, ExternalShutdownException, RuntimeError):
        while True:
            executor.spin_once(0.5 if name == "events_echo" else None)
