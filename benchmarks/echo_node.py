"""The baseline of `topics`: a bare rclpy node that sends back what it gets. Usage: echo_node NAME."""

import sys
from contextlib import suppress

import rclpy
from geometry_msgs.msg import PoseArray, PoseStamped
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.experimental import EventsExecutor
from std_srvs.srv import Trigger

if __name__ == "__main__":
    rclpy.init()
    node = rclpy.create_node(name := sys.argv[1])
    node.create_subscription(
        PoseStamped, "~/in", node.create_publisher(PoseStamped, "~/out", 100).publish, 1000
    )
    many = node.create_publisher(PoseArray, "~/many_out", 10)
    node.create_subscription(PoseArray, "~/many_in", many.publish, 10, raw=True)
    node.create_service(Trigger, "~/trigger", lambda _, response: response)
    executor = EventsExecutor() if name == "events_echo" else SingleThreadedExecutor()
    executor.add_node(node)
    with suppress(KeyboardInterrupt, ExternalShutdownException, RuntimeError):
        while True:
            executor.spin_once(0.5 if name == "events_echo" else None)
