"""What `replay` shares with the live nodes: their new topics, their diagnostics, any hand, mixed parts."""

import csv
from pathlib import Path

import numpy as np
import pytest
from support.toy_gripper import picking, toy_gripper_bytes
from support.toy_model import CENTRE, CLOSED, palm_for, toy_angles, toy_model_bytes

from benchmarks.robot_bag import Robot
from grasp_models import geometry
from grasp_models.io import messages
from grasp_models.io.bags import BagReader, write_bag
from grasp_models.io.messages import pose_fields, pose_of, transform_of

TRUTH = geometry.as_poses([0.5, -0.2, 0.1, 0.1, 0.2, -0.3, 0.9])
ASIDE, NEST = geometry.perturb(TRUTH, np.eye(6)[0] * 0.3), geometry.as_poses([0, 0.4, 0, 0, 0.6, 0, 0.8])
PALM, ANGLES = palm_for(TRUTH), toy_angles(CENTRE)
SURE = "-p lift_margin:=0.02 -p prior_mm:=2 -p prior_deg:=1 -p motion:=fixed -p max_particles:=300"


def rows():
    with open("out.csv") as file:
        return list(csv.DictReader(file))


def detect(robot, *found):
    """Pairs of a class and a pose."""
    results = [
        {
            "hypothesis": {"class_id": name},
            "pose": {"pose": pose_fields(pose), "covariance": np.eye(6) * 1e-5},
        }
        for name, pose in found
    ]
    robot.send(
        "detections", messages.DETECTIONS, {"detections": [{"results": [r]} for r in results]}, "world"
    )


def test_the_output_bag_has_the_part_in_the_hand_its_frame_and_where_to_place_it(run):
    with write_bag("bag") as bag:
        robot = Robot(bag)
        robot.seen = TRUTH
        robot.send("place_pose", messages.POSE_STAMPED, {"pose": pose_fields(NEST)}, "world")
        robot.grasp(PALM, ANGLES)
    assert run(f"replay toy.onnx bag -o out -p broadcast_frame:=part {SURE}")[0] == 0
    with BagReader("out") as out:
        last = {topic.split("/")[-1]: message for topic, _, message in out.messages(out.topics)}
    in_hand = pose_of(last["pose_in_hand"].pose.pose)
    assert in_hand == pytest.approx(CENTRE, abs=0.004)
    assert geometry.compose(pose_of(last["place_palm"].pose), in_hand) == pytest.approx(NEST)
    assert transform_of(last["tf"].transforms[0].transform) == pytest.approx(pose_of(last["pose"].pose.pose))


def test_it_prints_once_what_the_diagnostics_said_even_if_that_passed(run):
    with write_bag("bag") as bag:
        robot = Robot(bag)
        robot.seen, robot.palm = TRUTH, PALM
        robot.move([-1, 0, 0], 0.1)
        robot.wait(3)
        robot.move(0, 0.1)
        for _ in range(3):
            robot.grasp(PALM, [0.92 * CLOSED] * 3)
    status, text = run(f"replay toy.onnx bag -o out.csv {SURE}")
    assert status == 0 and text.count("hand: finger_1 is at a closing angle of -1") == 1
    assert "hand: readings pile up at 2.24" in text and "no first guess" not in text


def test_a_finger_offset_that_stays_over_successive_parts_is_named(run):
    rng = np.random.default_rng(0)
    with write_bag("bag") as bag:
        robot = Robot(bag)
        for part in range(10):
            robot.seen = truth = geometry.perturb(TRUTH, np.eye(6)[0] * 0.2 * (part % 2))
            robot.wait(0.6)
            offset = rng.uniform(-0.01, 0.01, 6)
            robot.grasp(
                palm_for(truth, offset), toy_angles(geometry.perturb(CENTRE, offset)) + np.eye(3)[1] * 0.08
            )
    status, text = run(f"replay toy.onnx bag -o out.csv {SURE}")
    assert status == 0 and "consistency: " in text and "finger_2" in text


@pytest.mark.parametrize("hand", [(1, 0.04, True, -1.0, 0.04), (5, 2.44, False, 1.0, 0.0)])
def test_any_number_of_readings_reaches_the_tables_and_the_comparison(run, hand):
    count, travel, sliding, ratio, open_at = hand
    Path("hand.onnx").write_bytes(toy_gripper_bytes(*hand))
    positions = open_at + ratio * ANGLES @ picking(count, travel)
    with write_bag("bag") as bag:
        robot = Robot(bag, [f"jaw_{index}" for index in range(count)])
        robot.seen, robot.palm, robot.angles = TRUTH, PALM, np.full(count, open_at)
        robot.wait(0.3)
        robot.move(positions, 0.2)
        robot.wait(0.5)
    assert run(f"replay hand.onnx bag -o out.csv {SURE}")[0] == 0
    assert [row["verdict"] for row in rows()] == ["lift"]
    Path("out.csv").unlink()
    predictor = "replay hand.onnx bag --node grasp_predictor"
    assert run(f"{predictor} -o out.csv")[0] == run(f"{predictor} -o out")[0] == 0
    found = [float(value) for name, value in rows()[0].items() if name.startswith("finger_")]
    assert found == pytest.approx(positions, abs=1e-6)
    shifted = f"-p joint_offsets:=[{','.join([str(open_at + 0.002)] * count)}]"
    for earlier in ("out.csv", "out"):
        assert run(f"{predictor} --compare {earlier}")[0] == 0
        assert ("by 2 mm" if sliding else "by 0.115 deg") in run(
            f"{predictor} --compare {earlier} {shifted}"
        )[1]


@pytest.mark.parametrize(("name", "option"), [("crate", ""), ("7", "-p model_classes:=[3,7]")])
def test_a_detections_class_chooses_the_model_and_goes_before_other_classes(run, name, option):
    Path("twin.onnx").write_bytes(toy_model_bytes("crate"))  # touch cannot tell it from the box
    with write_bag("bag") as bag:
        robot = Robot(bag)
        robot.palm = PALM
        robot.wait(0.1)
        detect(
            robot,
            ("table", geometry.compose(PALM, CENTRE)),
            (name, geometry.perturb(TRUTH, np.full(6, 1e-3))),
        )
        robot.grasp(PALM, ANGLES)
    assert run(f"replay toy.onnx bag -o out.csv -p other_models:=[twin.onnx] {SURE} {option}")[0] == 0
    (row,) = rows()
    assert (row["verdict"], row["object"]) == ("lift", "crate") and float(row["object_probability"]) > 0.9


def test_classes_that_name_no_model_are_refused_with_those_seen(run):
    with write_bag("bag") as bag:
        robot = Robot(bag)
        detect(robot, ("cup", TRUTH))
        robot.wait(0.1)
    text = run("replay toy.onnx bag --node grasp_predictor -o out.csv -p model_classes:=[box]")[1]
    assert "none is of class 'box'; seen: cup" in text


@pytest.mark.parametrize(("others", "word"), [(1, "lost"), (2, "lift")])
def test_a_detection_elsewhere_contradicts_the_held_part_unless_it_is_one_of_several(run, others, word):
    with write_bag("bag") as bag:
        robot = Robot(bag)
        robot.palm = PALM
        detect(robot, ("box", TRUTH))
        robot.wait(0.3)
        robot.move(ANGLES, 0.2)
        robot.wait(0.8)
        detect(robot, *[("box", ASIDE)] * others)
        robot.wait(0.5)
    assert run(f"replay toy.onnx bag -o out.csv {SURE}")[0] == 0
    assert rows()[-1]["verdict"] == word
