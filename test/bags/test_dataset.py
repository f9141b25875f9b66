import numpy as np
import pytest
from support.toy_model import CLOSED, palm_for, toy_angles

from benchmarks.robot_bag import Robot
from grasp_models import geometry
from grasp_models.io import messages
from grasp_models.io.bags import write_bag
from grasp_models.io.tables import read_grasp_table

PART = geometry.as_poses([0.5, -0.2, 0.1, 0.1, 0.2, -0.3, 0.9])
PALMS = np.array([palm_for(PART, offset) for offset in np.random.default_rng(0).uniform(-0.02, 0.02, (3, 6))])
POSES = geometry.relative(PALMS, PART)
ANGLES = np.array([toy_angles(pose) for pose in POSES])


def record(script, tf=False, **habits):
    with write_bag("bag") as bag:
        robot = Robot(bag, habits.pop("names", ("finger_1", "finger_2", "finger_3")), tf=tf)
        vars(robot).update({"seen": PART, **habits})
        for index in range(len(PALMS)):
            script(robot, index)


def plain(robot, index):
    robot.grasp(PALMS[index], ANGLES[index])


def table_of(run, options=""):
    status, text = run(f"dataset bag -o table.csv {options}")
    assert status == 0, text
    return read_grasp_table("table.csv", need_stability=False), text


def assert_rows(table, rows=slice(None)):
    assert np.max(geometry.distance(table.poses, POSES[rows])) < 1e-6
    np.testing.assert_allclose(table.angles, ANGLES[rows], atol=1e-6)


@pytest.mark.parametrize(
    ("habits", "options"),
    [
        ({}, ""),
        ({"tf": True, "source": "tracked_pose"}, "--model toy.onnx"),
        ({"tf": True, "source": "tf"}, "-p object_frame:=part"),
        ({"seen": None}, "--fixture " + " ".join(map(str, PART))),
        ({"names": list("abc"), "sign": -1.0}, "-p joint_names:=[a,b,c] -p joint_signs:=[-1,-1,-1]"),
    ],
)
def test_each_settled_grasp_gives_one_row(run, habits, options):
    record(plain, **habits)
    table, text = table_of(run, options)
    assert_rows(table)
    exact = "fixture" in options or habits.get("source") == "tracked_pose"
    assert ("The camera's error is in every row" in text) != exact
    assert np.isnan(table.stability).all()


@pytest.mark.parametrize(("kind", "values"), [(messages.FLOAT, [0.25, 0.0]), (messages.BOOL, [True, False])])
def test_an_outcome_belongs_to_the_grasp_before_it(run, kind, values):
    def script(robot, index):
        plain(robot, index)
        if index != 1:
            robot.send("grasp_outcome", kind, {"data": values[index // 2]})

    record(script)
    np.testing.assert_equal(table_of(run)[0].stability, [values[0], np.nan, values[1]])


@pytest.mark.parametrize("options", ["", "--model toy.onnx"])
def test_a_pause_at_a_pre_grasp_opening_is_no_grasp(run, options):
    def script(robot, index):
        for target in (0.4, 0, 0.4):
            robot.move(target, 0.1)
            robot.wait(0.4)
        plain(robot, index)

    record(script)
    assert_rows(table_of(run, options)[0])


def test_an_approach_with_a_deep_preshape_gives_the_grasp_that_follows(run):
    def script(robot, index):
        robot.palm = geometry.compose(PALMS[index], np.array([0, 0, -0.1, 0, 0, 0, 1]))
        robot.move(1.0, 0.2)
        robot.wait(0.4)
        plain(robot, index)

    record(script)
    assert_rows(table_of(run)[0])


def test_a_hand_that_is_parked_closed_gives_no_row(run):
    def script(robot, index):
        if index == 0:
            robot.grasp(geometry.perturb(PALMS[0], 0.6 * np.eye(6)[2]), CLOSED)
        plain(robot, index)

    record(script)
    table, text = table_of(run)
    assert_rows(table)
    assert "the hand closed elsewhere" in text


def test_a_part_dropped_after_lifting_keeps_the_row_of_its_grasp(run):
    def script(robot, index):
        robot.palm = PALMS[index]
        robot.wait(0.2)
        robot.move(ANGLES[index], 0.2)
        robot.wait(0.5)
        robot.palm = geometry.compose(PALMS[index], np.array([0.1, 0, 0, 0, 0, 0, 1]))
        robot.move(CLOSED, 0.1)
        robot.wait(0.5)
        robot.move(0, 0.2)

    record(script)
    assert_rows(table_of(run)[0])


def test_the_pose_is_where_the_fingers_pushed_the_object(run):
    def script(robot, index):
        robot.palm, robot.seen = PALMS[index], geometry.perturb(PART, np.full(6, 0.01))
        robot.wait(0.3)
        robot.move(ANGLES[index], 0.2)
        robot.seen = PART
        robot.wait(0.5)
        robot.move(0, 0.2)

    record(script)
    assert_rows(table_of(run)[0])


def test_a_pose_from_before_an_earlier_grasp_is_not_used_again(run):
    def script(robot, index):
        robot.seen = None if index == 1 else PART
        robot.wait(0.2)
        robot.seen = None  # the hand hides it
        plain(robot, index)

    record(script)
    table, text = table_of(run)
    assert_rows(table, [0, 2])
    assert "left out: no object pose between the last release and the grasp" in text


@pytest.mark.parametrize(("source", "options"), [("object_pose", ""), ("tf", "-p object_frame:=part")])
def test_an_object_that_is_hidden_for_longer_than_tf_is_kept_stays_where_it_was_seen(run, source, options):
    with write_bag("bag") as bag:
        robot = Robot(bag, rate=20, tf=True)
        robot.seen, robot.source, robot.on_wrist = PART, source, True
        robot.wait(0.2)
        robot.seen, robot.palm = None, PALMS[0]
        robot.wait(11)
        plain(robot, 0)
    assert_rows(table_of(run, options)[0], [0])


@pytest.mark.parametrize(
    ("habits", "options", "cause"),
    [
        ({"seen": None}, "", "no messages on /tracked_pose"),
        ({"names": list("abc")}, "", "/joint_states has a, arm_0, b, c"),
        ({"sign": -1.0}, "", "check joint_signs"),
        ({"sign": 57.3}, "", "outside the model's"),
        ({"seen": PART * np.repeat([1000, 1], [3, 4])}, "", "millimetres"),
        ({"tf": True}, "-p palm_frame:=tool", "no transform from 'camera' to 'tool'"),
    ],
)
def test_a_bag_without_a_usable_grasp_says_why(run, tmp_path, habits, options, cause):
    record(plain, **habits)
    status, text = run(f"dataset bag -o table.csv {options}")
    assert (status, cause in text) == (1, True), text
    assert not (tmp_path / "table.csv").exists()


def test_the_bags_own_files_are_not_overwritten(run):
    record(plain)
    assert "would be lost" in run("dataset bag -o bag/bag.mcap")[1]


@pytest.mark.parametrize("names", ["[finger_1]", "[finger_1,finger_2]"])
def test_sliding_jaws_give_rows_in_metres(run, names):
    record(lambda robot, index: robot.grasp(PALMS[index], ANGLES[index] / 100))
    table, _ = table_of(run, f"-p joint_names:={names}")
    np.testing.assert_allclose(table.angles, ANGLES[:, : names.count("finger")] / 100, atol=1e-8)


def test_a_gripper_that_is_open_at_its_largest_position_needs_its_offset(run):
    def script(robot, index):
        robot.palm = PALMS[index]
        for position in (0.04, 0.04 - ANGLES[index] / 100, 0.04):
            robot.move(position, 0.2)
            robot.wait(0.5)

    record(script, angles=np.full(3, 0.04))
    assert "does not start open" in run("dataset bag -o table.csv -p joint_names:=[finger_1]")[1]
    table, _ = table_of(run, "-p joint_names:=[finger_1] -p joint_offsets:=[0.04] -p joint_signs:=[-1]")
    np.testing.assert_allclose(table.angles, ANGLES[:, :1] / 100, atol=1e-8)


def test_a_part_whose_origin_is_far_off_is_not_taken_for_one_out_of_reach(run):
    far = geometry.compose(PART, np.array([1.5, 0, 0, 0, 0, 0, 1]))
    offsets = np.random.default_rng(0).uniform(-1, 1, (12, 6)) * np.repeat([0.01, 0.3], 3)
    with write_bag("bag") as bag:
        robot = Robot(bag, ("finger_1", "finger_2", "finger_3"), rate=20)
        for offset in offsets:
            robot.grasp(palm_for(PART, offset), 1.4)
    assert run("dataset bag -o table.csv --fixture", *far)[1].startswith("table.csv: 12 grasps")
