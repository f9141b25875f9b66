"""Detectors that publish a `PoseArray`, a `Detection2DArray`, or a covariance that is none."""

import csv
from pathlib import Path

import numpy as np
import pytest
from support.toy_model import CENTRE, palm_for, toy_angles

from benchmarks.robot_bag import Robot
from grasp_models import geometry
from grasp_models.io import messages
from grasp_models.io.bags import write_bag
from grasp_models.io.messages import pose_fields
from grasp_models.nodes.detections import stated_covariance

BAGS = Path(__file__).parents[1] / "data" / "detectors"
TRUTH = geometry.as_poses([0.5, -0.2, 0.1, 0.1, 0.2, -0.3, 0.9])


@pytest.mark.parametrize(
    ("bag", "remap"),
    [
        ("pose_array_detector", "object_pose:=/camera/poses"),
        ("detection_2d_array", "detections:=/camera/detections"),
    ],
)
def test_a_good_grasp_of_the_flange_is_lifted_where_it_lies(run, bag, remap):
    options = f"--node pose_filter -p on_table:=true -p support_plane:=[0.0,0.0,1.0,0.0] -r {remap}"
    assert run(f"replay parallel_flange -o out.csv {options}", BAGS / f"{bag}.mcap")[0] == 0
    (row,) = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert row["verdict"] == "lift" and abs(float(row["x"]) - 0.5) < 0.005 and abs(float(row["y"])) < 0.003


def record(name, pose):
    with write_bag(name) as bag:
        robot = Robot(bag)
        robot.send(
            "detections", messages.DETECTIONS_2D, {"detections": [{"results": [{"pose": pose}]}]}, "world"
        )
        robot.grasp(palm_for(TRUTH), toy_angles(CENTRE))


def test_an_identity_matrix_gives_the_results_of_no_covariance(run):
    record("none", {"pose": pose_fields(TRUTH)})
    record("identity", {"pose": pose_fields(TRUTH), "covariance": np.eye(6)})
    assert (
        run("replay toy.onnx none -o none.csv")[0] == run("replay toy.onnx identity -o identity.csv")[0] == 0
    )
    assert Path("none.csv").read_text() == Path("identity.csv").read_text()


def test_boxes_in_an_image_are_no_poses(run):
    record("bag", {"pose": pose_fields(geometry.IDENTITY)})
    assert "with no pose in their results" in run("replay toy.onnx bag -o out.csv")[1]


@pytest.mark.parametrize(
    ("matrix", "stated"),
    [
        (np.eye(6), False),
        (np.eye(6) * 0.01, False),
        (np.eye(6) * 99999, False),
        (np.eye(6) * 1e-15, False),
        (np.ones((6, 6)), False),
        (np.diag([-1, 0, 0, 0, 0, 0]), False),
        (np.diag([0.1, 0.1, 0.1, 0.05, 0.05, 0.05]), False),
        (np.eye(6) * 1e-5, True),
        (np.eye(6) * 1e308, True),
        (np.diag([1e-6, 1e-6, 1, 1, 1, 1e-4]), True),
        (-np.eye(6), True),  # to be refused by name
        (np.full((6, 6), np.nan), True),
    ],
)
def test_a_placeholder_is_told_from_a_covariance(matrix, stated):
    assert (stated_covariance(matrix.ravel()) is not None) == stated
