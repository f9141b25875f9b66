"""When `place_palm` is served, and for which place. A replay runs the node's own logic, with tf."""

from pathlib import Path

import numpy as np
import pytest
from support.toy_model import CENTRE, palm_for, toy_angles, toy_model_bytes

from benchmarks.robot_bag import Robot, tf_fields
from grasp_models import geometry
from grasp_models.io import messages
from grasp_models.io.bags import BagReader, write_bag
from grasp_models.io.messages import header, pose_fields, pose_of

TRUTH, NEST = np.array([0.5, -0.2, 0.3, 0, 0, 0, 1.0]), np.array([0, 0.4, 0.3, 0, 0, 0, 1.0])
PALM, SHIFT = palm_for(TRUTH), np.array([0.07, 0, 0, 0, 0, 0])
SURE = "-p lift_margin:=0.02 -p prior_mm:=2 -p prior_deg:=1 -p motion:=fixed -p max_particles:=300"


@pytest.fixture
def served(run):
    """The place palms of a bag in which `script` goes on after a grasp, and all that `replay` printed."""

    def replayed(script, options=SURE):
        with write_bag("bag") as bag:
            robot = Robot(bag, tf=True)
            robot.seen, robot.palm = TRUTH, PALM
            robot.wait(0.3)
            robot.seen = None
            robot.move(toy_angles(CENTRE), 0.2)
            robot.wait(0.5)
            script(robot)
            robot.wait(0.2)
        status, text = run(f"replay toy.onnx bag -o out --node pose_filter {options}")
        assert status == 0, text
        with BagReader("out") as out:
            return [pose_of(each.pose) for *_, each in out.messages(["/pose_filter/place_palm"])], text

    return replayed


def aim(robot, pose, frame="world"):
    robot.send("place_pose", messages.POSE_STAMPED, {"pose": pose_fields(pose)}, frame)


def link(robot, parent, child, pose):
    robot.send("/tf", messages.TF, tf_fields(robot.now, (parent, child, pose)))


def test_a_target_in_a_trays_frame_moves_with_the_tray(served):
    def script(robot):
        link(robot, "world", "tray", NEST)
        aim(robot, geometry.IDENTITY, "tray")
        robot.wait(0.2)
        link(robot, "world", "tray", geometry.perturb(NEST, SHIFT))

    palms, _ = served(script)
    assert palms[0] == pytest.approx(palm_for(NEST), abs=0.01)
    assert geometry.deviation(palms[-1], palms[0]) == pytest.approx(SHIFT, abs=1e-9)


@pytest.mark.parametrize(("parent", "frame"), [("palm", "eye"), ("world", "head_camera")])
def test_a_target_that_a_moving_camera_saw_stays_where_it_was(served, parent, frame):
    def script(robot):
        link(robot, parent, frame, geometry.IDENTITY if parent == "palm" else PALM)
        aim(robot, geometry.relative(PALM, NEST), frame)
        robot.palm = geometry.perturb(PALM, SHIFT)
        for _ in range(3):
            robot.wait(0.1)
            link(robot, parent, frame, geometry.IDENTITY if parent == "palm" else robot.palm)

    palms, _ = served(script, SURE.replace("fixed", "nudge") + " -p lift_probability:=0.5")
    assert palms[-1] == pytest.approx(palm_for(NEST), abs=0.015)


def test_a_part_that_is_named_half_a_turn_round_is_placed_without_turning_the_hand(served):
    Path("toy.onnx").write_bytes(toy_model_bytes(symmetric=True))
    palms, _ = served(lambda robot: aim(robot, geometry.perturb(NEST, np.eye(6)[5] * np.pi)))
    assert geometry.distance(palms[-1], PALM)[1] < 0.1


def test_a_place_under_the_table_is_not_served_and_the_diagnostics_say_so(served):
    palms, text = served(
        lambda robot: aim(robot, NEST * [1, 1, -1, 1, 1, 1, 1]), f"{SURE} -p support_plane:=[0,0,1,0]"
    )
    assert not palms and "place: the place would put the" in text and "below support_plane" in text


def test_nothing_is_served_while_the_verdict_is_unknown(served):
    palms, text = served(lambda robot: aim(robot, NEST), SURE.replace("-p lift_margin:=0.02", ""))
    assert not palms and "1 unknown" in text


def test_a_recorded_reset_forgets_the_part(served):
    def script(robot):
        robot.bag.write(
            "/pose_filter/calls",
            messages.DIAGNOSTICS,
            robot.now,
            {"header": header(robot.now), "status": [{"name": "reset"}]},
        )
        robot.wait(0.1)
        aim(robot, NEST)

    assert not served(script)[0]
