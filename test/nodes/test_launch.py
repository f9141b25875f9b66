"""The installed package under the real launch, launch_ros and ros2cli."""

import os
import shutil
import sys

import pytest
from support.ros import ROOT, Peer, Process, values_of

# isort: split
from diagnostic_msgs.msg import DiagnosticArray
from support.toy_model import palm_for

from grasp_models import geometry
from grasp_models.io import messages
from grasp_models.io.bags import write_bag
from grasp_models.io.messages import header, pose_fields
from grasp_models.metadata import FINGERS
from grasp_models.ros.client import LATCHED

for package in (
    "launch_ros",
    "ros2launch",
    "ros2topic",
    "ros2param",
    "ros2lifecycle",
    "ros2run",
    "colcon_core",
):
    pytest.importorskip(package, reason=f"{package} is not installed")

ROS2 = [sys.executable, "-c", "import sys, ros2cli.cli; sys.exit(ros2cli.cli.main())"]
LAUNCH = [*ROS2, "launch", "--noninteractive", "grasp_models"]
NO_DAEMON = ["--no-daemon", "--spin-time", "1"]


@pytest.fixture(scope="module", autouse=True)
def installed(tmp_path_factory):
    """Built by colcon from a copy, and put on the paths as `source install/setup.sh` would."""
    workspace = tmp_path_factory.mktemp("workspace")
    shutil.copytree(
        ROOT, workspace / "src", ignore=shutil.ignore_patterns(".*", "build", "install", "*.egg-info")
    )
    with Process([sys.executable, "-m", "colcon", "build"], cwd=workspace) as build:
        assert build.wait() == 0
    prefix = workspace / "install" / "grasp_models"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AMENT_PREFIX_PATH", str(prefix), prepend=os.pathsep)
        patch.setenv("PYTHONPATH", str(next(prefix.glob("lib/python*/*-packages"))), prepend=os.pathsep)
        patch.setenv("ROS_LOG_DIR", str(workspace / "log"))
        yield


def ros2(*arguments):
    """Without its daemon, the command may give up before it has discovered the node."""
    for _ in range(20):
        with Process([*ROS2, *arguments]) as process:
            status = process.wait()
        if "Node not found" not in process.log:
            break
    assert status == 0
    return process.log


def test_ros2_run_finds_the_executables():
    assert "barrett" in ros2("run", "grasp_models", "grasp-models", "info", "barrett_mug1")
    assert {"grasp_predictor", "pose_filter"} <= set(ros2("pkg", "executables", "grasp_models").split())


@pytest.mark.parametrize("name", ["robot", "demo", "bag"])
def test_every_launch_argument_is_described(name):
    listing = ros2("launch", "grasp_models", f"{name}.launch.py", "--show-args")
    assert "'rviz'" in listing and "no description given" not in listing


def test_the_robot_launch_answers_topic_param_and_lifecycle(peer, toy):
    arguments = [f"model:={toy}", "driver:=kinova", f"namespace:={peer.namespace}", "object_pose:=/dope/pose"]
    predictor, pose_filter = f"{peer.namespace}/grasp_predictor", f"{peer.namespace}/pose_filter"
    with Process(
        [*LAUNCH, "robot.launch.py", f"params_file:={ROOT}/config/robot.yaml", *arguments]
    ) as launch:
        assert peer.state("grasp_predictor") == peer.state("pose_filter") == "active"
        assert "0.4" in ros2("param", "get", *NO_DAEMON, pose_filter, "settle_time")
        assert "successful" in ros2("param", "set", *NO_DAEMON, pose_filter, "prior_mm", "5")
        assert "prior_mm: 5" in ros2("param", "dump", *NO_DAEMON, pose_filter)
        assert "successful" in ros2("lifecycle", "set", *NO_DAEMON, pose_filter, "deactivate")
        assert peer.state("pose_filter") == "inactive"
        pose = "{header: {frame_id: palm}, pose: {position: {z: 0.15}}}"
        with Process([*ROS2, "topic", "pub", "-r", "5", "/dope/pose", "geometry_msgs/msg/PoseStamped", pose]):
            topic = [f"{predictor}/joint_states", "sensor_msgs/msg/JointState"]
            answer = ros2("topic", "echo", "--no-daemon", "--once", *topic)
        assert "j2n6s300_joint_finger_1" in answer and answer.count("- 1.39999") == 3
    assert launch.log.count("process has finished cleanly") == 2 and "Traceback" not in launch.log


def test_the_model_argument_overrides_a_nodes_own_section_of_the_file(toy, tmp_path):
    (file := tmp_path / "robot.yaml").write_text("pose_filter: {ros__parameters: {model: absent.onnx}}")
    arguments = [f"params_file:={file}", "driver:=kinova", f"model:={toy}"]
    with Peer("/") as peer, Process([*LAUNCH, "robot.launch.py", *arguments]):
        assert peer.state("pose_filter") == "active"


def test_a_missing_bag_stops_the_launch(toy):
    with Process([*LAUNCH, "bag.launch.py", "bag:=absent", f"model:={toy}"]) as launch:
        launch.wait()
    assert "bag_player: absent" in launch.log


def test_a_missing_parameter_file_stops_the_launch():
    with Process([*LAUNCH, "robot.launch.py", "params_file:=absent.yaml"]) as launch:
        assert launch.wait() != 0 and "no such file: absent.yaml" in launch.log


@pytest.mark.skipif(bool(shutil.which("rviz2")), reason="rviz2 is installed")
def test_a_missing_rviz_stops_the_launch_before_any_node_starts(toy):
    with Process([*LAUNCH, "robot.launch.py", f"model:={toy}", "rviz:=true"]) as launch:
        assert launch.wait() != 0 and "needs the package rviz2" in launch.log
    assert "process started" not in launch.log


def test_the_demo_launch_lifts_the_mug(tmp_path):
    domain = f"domain_id:={os.environ['ROS_DOMAIN_ID']}"
    with Process([*LAUNCH, "demo.launch.py", "grasps:=2", domain], cwd=tmp_path) as launch:
        assert launch.wait() == 0 and "Lifted" in launch.log


def test_the_bag_launch_plays_a_loop_and_starts_afresh_each_time(toy, tmp_path):
    with write_bag(tmp_path / "bag") as bag:
        for step in range(100):
            head = header(time := 5_000_000_000 + step * 20_000_000, "world")
            for name, pose in (
                ("/object_pose", geometry.IDENTITY),
                ("/palm_pose", palm_for(geometry.IDENTITY)),
            ):
                bag.write(name, messages.POSE_STAMPED, time, {"header": head, "pose": pose_fields(pose)})
            joints = {"header": head, "name": FINGERS, "position": [1.4 * (step > 50)] * 3}
            bag.write("/joint_states", messages.JOINT_STATE, time, joints)
    arguments = [
        f"bag:={tmp_path}/bag",
        f"model:={toy}",
        "loop:=true",
        f"domain_id:={os.environ['ROS_DOMAIN_ID']}",
    ]
    with Peer() as peer, Process([*LAUNCH, "bag.launch.py", *arguments]):
        verdicts = peer.listen(DiagnosticArray, "/pose_filter/verdict", LATCHED)

        def grasps():
            said = (values_of(each.status[0]) for each in verdicts)
            return [each["grasp"] for each in said if "spread_mm" in each]

        peer.until(lambda: len(grasps()) >= 3)
    assert set(grasps()) == {"1"}
