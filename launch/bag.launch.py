"""Both nodes on a recorded bag, in its time: ros2 launch grasp_models bag.launch.py bag:=B model:=M"""

from pathlib import Path

from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    SetEnvironmentVariable,
    Shutdown,
    UnsetEnvironmentVariable,
)
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    options = [part for name in ("rate", "loop") for part in (f"--{name}", LaunchConfiguration(name))]
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="An MCAP or sqlite3 bag"),
            DeclareLaunchArgument("rate", default_value="1.0", description="Times real time"),
            DeclareLaunchArgument("loop", default_value="false", description="Start again at the end"),
            DeclareLaunchArgument("domain_id", default_value="88", description="Apart from any real robot's"),
            # A robot's bag may hold its commands, which must never reach the robot again.
            SetEnvironmentVariable("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST"),
            SetEnvironmentVariable("ROS_DOMAIN_ID", LaunchConfiguration("domain_id")),
            *map(UnsetEnvironmentVariable, ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER")),
            IncludeLaunchDescription(
                str(Path(__file__).parent / "robot.launch.py"),
                launch_arguments={"use_sim_time": "true", "replaying": "true"}.items(),
            ),
            Node(
                package="grasp_models",
                executable="bag_player",
                arguments=[LaunchConfiguration("bag"), *options],
                output="screen",
                on_exit=lambda event, _: Shutdown() if event.returncode else None,
            ),
        ]
    )
