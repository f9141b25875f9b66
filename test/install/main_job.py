"""The README's main job through an installed wheel. Only `.ci/install` runs this."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.rig import Rig
from support.ros import Peer, Process

# isort: split
from sensor_msgs.msg import JointState

import grasp_models
from benchmarks.robot_bag import Robot
from grasp_models import GraspModel, geometry
from grasp_models.io.bags import write_bag
from grasp_models.io.csv_file import write_csv
from grasp_models.io.tables import POSE, finger_columns, named_columns

BIN = Path(sys.executable).parent
ASSETS = Path(__file__).parents[3] / "shared" / "assets"
PART = geometry.as_poses([0.5, 0.1, 0.2, 0, 0, 0, 1])
KINOVA = """
urdf: {}
palm: hand
closed_angle: 1.396
fingers:
  finger_1: {{joint_finger_1: 1.0, joint_finger_tip_1: 0.5}}
  finger_2: {{joint_finger_2: 1.0, joint_finger_tip_2: 0.5}}
  finger_3: {{joint_finger_3: 1.0, joint_finger_tip_3: 0.5}}
"""


def command(*words):
    subprocess.run([BIN / "grasp-models", *map(str, words)], check=True)


def metres_off(table):
    (row,) = csv.DictReader(table.read_text().splitlines())
    return np.linalg.norm([float(row[axis]) for axis in "xyz"] - PART[:3])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The Kinova and a scanned bottle; without the reference data, the built-in hand and mug."""
    folder = tmp_path_factory.mktemp("job")
    hand, part = "barrett", "mug1"
    if ASSETS.is_dir():
        hand, part = folder / "hand.yaml", ASSETS / "objects/mustard_bottle.obj"
        hand.write_text(KINOVA.format(ASSETS / "hands/kinova_3f/kinova_3f.urdf"))
    effort = os.environ.get("EFFORT", 0.002)
    command("build", "--hand", hand, "--object", part, "--effort", effort, "-o", folder / "part.onnx")
    return folder / "part.onnx"


@pytest.fixture(scope="module")
def grasp(built):
    """The palm, the joints' names and their readings at the middle of the region."""
    model = GraspModel(built)
    centre = model.info.regions[0].centre
    palm = geometry.compose(PART, geometry.invert(centre))
    return palm, model.info.hand.joint_names, model.predict(centre).joint_angles[0].astype(float)


def test_the_package_is_the_installed_one():
    assert Path(grasp_models.__file__).is_relative_to(sys.prefix)
    assert np.__version__.startswith("1." if sys.version_info < (3, 13) else "2.")


def test_both_nodes_answer(built, grasp):
    palm, names, angles = grasp
    with Peer() as peer:
        for name in ("grasp_predictor", "pose_filter"):
            arguments = ["--ros-args", "-r", f"__ns:={peer.namespace}", "-p", f"model:={built}"]
            peer.processes.append(Process([BIN / name, *arguments]))
        answers, rig = peer.listen(JointState, "grasp_predictor/joint_states"), Rig(peer, names)
        peer.until(lambda: answers, "a prediction", repeat=lambda: (rig.move(palm), rig.see(PART)))
        np.testing.assert_allclose(answers[-1].position, angles, atol=1e-3)
        pose, _ = rig.estimate(rig.grasp(palm, angles))
    assert geometry.distance(pose, PART)[0] < 0.015


def test_replay_finds_the_part(built, grasp, tmp_path):
    palm, names, angles = grasp
    with write_bag(tmp_path / "run") as bag:
        robot = Robot(bag, names)
        robot.seen = PART
        robot.grasp(palm, angles)
    command("replay", built, tmp_path / "run", "-o", tmp_path / "out.csv")
    assert metres_off(tmp_path / "out.csv") < 0.015


def test_localize_finds_the_part(built, grasp, tmp_path):
    palm, _, angles = grasp
    poses = named_columns(POSE, PART[None], "guess_") | named_columns(POSE, palm[None], "palm_")
    write_csv(
        tmp_path / "log.csv", {"episode": ["a"], **poses, **named_columns(finger_columns(3), angles[None])}
    )
    command("localize", built, tmp_path / "log.csv", "-o", tmp_path / "out.csv")
    assert metres_off(tmp_path / "out.csv") < 0.015
