"""Both nodes and the simulated robot, on loopback: ros2 launch grasp_models demo.launch.py rviz:=true"""

from pathlib import Path

from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    SetEnvironmentVariable,
    Shutdown,
    UnsetEnvironmentVariable,
)
from launch.substitutions import LaunchConfiguration
from launch_ros.substitutions import ExecutableInPackage

from launch import LaunchDescription

SHARE = Path(__file__).parents[1]
OPTIONS = {
    "grasps": ("1", "The fewest grasps before lifting"),
    "seed": ("0", "Of the camera's error and the frictions"),
    "picture": ("demo_belief.png", "Where to save the picture of the belief"),
}


def generate_launch_description() -> LaunchDescription:
    options = [part for name in OPTIONS for part in (f"--{name}", LaunchConfiguration(name))]
    robot = [ExecutableInPackage("grasp-models", "grasp_models"), "demo", "--attach", *options]
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(n, default_value=value, description=text)
                for n, (value, text) in OPTIONS.items()
            ),
            DeclareLaunchArgument("domain_id", default_value="87", description="Apart from any real robot's"),
            SetEnvironmentVariable("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST"),
            SetEnvironmentVariable("ROS_DOMAIN_ID", LaunchConfiguration("domain_id")),
            *map(UnsetEnvironmentVariable, ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER")),
            IncludeLaunchDescription(
                str(SHARE / "launch" / "robot.launch.py"),
                launch_arguments={
                    "params_file": str(SHARE / "config" / "demo.yaml"),
                    "log_level": "error",
                }.items(),
            ),
            ExecuteProcess(cmd=robot, name="demo", output="screen", on_exit=Shutdown()),
        ]
    )
