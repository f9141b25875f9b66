"""rclpy's events executor. It takes a quarter of the default's time per message, and keeps their order."""

import rclpy  # noqa: F401  # without it, the error is that ROS is not sourced

from grasp_models.errors import GraspModelsError

try:
    from rclpy.experimental import EventsExecutor
except ImportError:
    raise GraspModelsError(
        "needs ROS 2 Jazzy, Kilted or Lyrical, with rclpy 7.1.5 or later; Humble and Iron are not supported."
        " See docs/guides/install.md"
    ) from None

__all__ = ["EventsExecutor"]
