"""Both nodes on a robot: ros2 launch grasp_models robot.launch.py params_file:=my_robot.yaml"""

from pathlib import Path

from ament_index_python import PackageNotFoundError
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.substitutions import SubstitutionFailure
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import ExecutableInPackage

from launch import LaunchDescription

CONFIG = Path(__file__).parents[1] / "config"
PRESETS = sorted(path.stem.removeprefix("driver_") for path in CONFIG.glob("driver_*.yaml"))
INPUTS = (
    "joint_states",
    "object_pose",
    "object_pose_with_covariance",
    "detections",
    "palm_pose",
    "place_pose",
    "wrench",
    "obstacles",
)
FLAG = {"choices": ["true", "false", "True", "False"]}


def generate_launch_description() -> LaunchDescription:
    declare = DeclareLaunchArgument
    return LaunchDescription(
        [
            declare("params_file", default_value="", description="Your parameters; see config/robot.yaml"),
            declare("model", default_value="", description="A model file or name; overrides params_file"),
            declare(
                "driver", default_value="", description="The hand driver's preset", choices=["", *PRESETS]
            ),
            declare("namespace", default_value="", description="Of both nodes and their topics"),
            declare("use_sim_time", default_value="false", description="Follow /clock", **FLAG),
            declare("replaying", default_value="false", description="The inputs come from a bag", **FLAG),
            declare("rviz", default_value="false", description="Also start RViz", **FLAG),
            declare("log_level", default_value="info", description="debug, info, warn or error"),
            *(
                declare(name, default_value=name, description=f"The topic to use for {name}")
                for name in INPUTS
            ),
            OpaqueFunction(function=_nodes),
        ]
    )


def _nodes(context) -> list[Node]:
    given = context.launch_configurations
    files = [CONFIG / f"driver_{given['driver']}.yaml"] if given["driver"] else []
    files += [Path(given["params_file"]).expanduser()] if given["params_file"] else []
    if missing := [str(file) for file in files if not file.is_file()]:  # launch_ros would only warn
        raise FileNotFoundError(f"params_file: no such file: {missing[0]}")
    clock = [{"use_sim_time": True}] if given["use_sim_time"].lower() == "true" else []
    model = [{"model": ParameterValue(given["model"], value_type=str)}] if given["model"] else []
    bag = [{"replaying": True}] if given["replaying"].lower() == "true" else []
    # With a namespace, even an empty one, launch_ros files these under the node's full name, which wins.
    shared = {"namespace": given["namespace"], "output": "screen"}
    nodes = [
        Node(
            package="grasp_models",
            executable=name,
            name=name,
            parameters=[*map(str, files), *clock, *model, *bag],
            remappings=[(topic, given[topic]) for topic in INPUTS if given[topic] != topic],
            ros_arguments=["--log-level", given["log_level"]],
            on_exit=Shutdown(),
            **shared,
        )
        for name in ("grasp_predictor", "pose_filter")
    ]
    if given["rviz"].lower() == "true":
        view = ["-d", str(CONFIG / "grasp_models.rviz")]
        nodes.append(Node(executable=_rviz(context), arguments=view, parameters=clock, **shared))
    return nodes


def _rviz(context) -> str:
    """Found before any node starts: launch does not stop those that are starting when it fails."""
    try:
        return ExecutableInPackage("rviz2", "rviz2").perform(context)
    except (PackageNotFoundError, SubstitutionFailure):
        raise FileNotFoundError("rviz:=true needs the package rviz2, which is not installed") from None
