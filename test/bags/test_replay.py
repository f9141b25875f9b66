import csv
from pathlib import Path

import numpy as np
import pytest
from support.toy_model import CENTRE, palm_for, toy_angles, toy_model

from benchmarks.robot_bag import START, Robot
from grasp_models import geometry
from grasp_models.io import messages
from grasp_models.io.bags import BagReader, write_bag
from grasp_models.io.messages import header, pose_fields, pose_of, stamp_ns
from grasp_models.io.tables import POSE, GraspLog
from grasp_models.metadata import FINGERS
from grasp_models.settings import Settings
from grasp_models.tracking.localize import localize

TRUTH = geometry.as_poses([0.5, -0.2, 0.1, 0.1, 0.2, -0.3, 0.9])
GUESS = geometry.perturb(TRUTH, np.array([0.004, -0.003, 0.005, 0.02, 0, -0.03]))
PALMS = np.array([palm_for(GUESS, [0.005 * n, 0, 0, 0.1 * n, 0, 0]) for n in (0, 1)])
ANGLES = np.array([toy_angles(geometry.relative(palm, TRUTH)) for palm in PALMS])


def record(name="bag", storage="mcap", tf=False, loops=1, angles=ANGLES, before=lambda robot: None, **habits):
    with write_bag(name, storage) as bag:
        robot = Robot(bag, habits.pop("names", FINGERS), tf=tf)
        vars(robot).update({"seen": GUESS, **habits})
        before(robot)
        for _ in range(loops):
            robot.stamp_shift = START - robot.now
            for palm, reading in zip(PALMS, angles, strict=True):
                robot.grasp(palm, reading)


def rows(path="out.csv"):
    with open(path) as file:
        return list(csv.DictReader(file))


def numbers(names, path="out.csv"):
    return np.array([[float(row[name]) for name in names] for row in rows(path)])


@pytest.fixture(scope="module")
def localized():
    log = GraspLog(np.array(["a", "a"]), np.array([GUESS, GUESS]), PALMS, ANGLES)
    return np.array([estimate.pose for estimate, _ in localize([toy_model()], log, Settings())])


@pytest.mark.parametrize(
    ("habits", "options"),
    [
        ({}, ""),
        ({"storage": "sqlite3", "tf": True}, ""),
        ({"tf": True, "source": "detections"}, ""),
        ({"tf": True, "source": "tf"}, "-p object_frame:=part"),
        ({"source": "dope/pose"}, "-r object_pose:=/dope/pose"),
        ({"source": "dope/pose"}, "-r /dope/pose:=/object_pose"),
        ({"prefix": "/left"}, "--namespace left"),
        ({"names": list("abc"), "sign": -1.0}, "-p joint_names:=[a,b,c] -p joint_signs:=[-1,-1,-1]"),
    ],
)
def test_every_kind_of_bag_gives_the_estimates_of_localize(run, localized, habits, options):
    record(**habits)
    status, text = run(f"replay toy.onnx bag -o out.csv {options}")
    assert (status, "refused" in text) == (0, False), text
    np.testing.assert_allclose(numbers(POSE), localized, atol=1e-6)
    assert [row["grasp"] for row in rows()] == ["1", "2"]


def test_the_nodes_parameter_file_is_obeyed(run):
    record(names=list("abc"))
    Path("robot.yaml").write_text(
        "/**: {ros__parameters: {joint_names: [a, b, c], use_sim_time: true, model: other.onnx}}\n"
        "pose_filter: {ros__parameters: {lift_margin: 5e-1}}"
    )
    assert run("replay toy.onnx bag --params robot.yaml -o out.csv")[0] == 0
    assert all("a stability of 0.5," in row["reason"] for row in rows()) and len(rows()) == 2


def test_a_bag_that_loops_starts_a_new_episode(run, localized):
    record(tf=True, loops=2)
    assert run("replay toy.onnx bag -o out.csv")[0] == 0
    assert [(row["episode"], row["grasp"]) for row in rows()] == [
        ("0", "1"),
        ("0", "2"),
        ("1", "1"),
        ("1", "2"),
    ]
    np.testing.assert_allclose(numbers(POSE), np.tile(localized, (2, 1)), atol=1e-6)


def test_an_unstamped_pose_counts_as_of_the_joints_own_clock(run):
    with write_bag("bag") as bag:
        robot = Robot(bag)
        robot.stamp_shift = 5 * 10**9 - START
        robot.wait(0.1)
        fields = {"header": header(0, "world"), "pose": pose_fields(GUESS)}
        robot.send("object_pose", messages.POSE_STAMPED, fields)
        robot.grasp(PALMS[0], ANGLES[0])
    assert run("replay toy.onnx bag -o out")[0] == 0
    with BagReader("out") as out:
        stamps = [stamp_ns(each.header) for *_, each in out.messages(["/pose_filter/particles"])]
    assert stamps[0] == 5_100_000_000


def test_bad_messages_are_counted_and_change_nothing(run, localized):
    def spoil(robot):
        for _ in range(3):
            robot.send("object_pose", messages.POSE_STAMPED, {}, "world")

    record(before=spoil)
    status, text = run("replay toy.onnx bag -o out.csv")
    assert status == 0
    assert "the quaternion is zero (3 times)" in text
    np.testing.assert_allclose(numbers(POSE), localized, atol=1e-6)


def test_a_grasp_without_an_estimate_has_a_row_that_says_why(run):
    record(angles=[ANGLES[0], [3.5, 1.4, 1.4]])
    assert run("replay toy.onnx bag -o out.csv")[0] == 0
    assert (rows()[1]["verdict"], rows()[1]["x"]) == ("unknown", "nan")
    assert "outside the model's" in rows()[1]["reason"]
    assert run("replay toy.onnx bag --compare out.csv")[0] == 0


@pytest.mark.parametrize(("gap", "words"), [(0, ["lift"]), (3, ["lift", "unknown", "lift"])])
def test_a_verdict_lapses_while_the_joints_are_silent_but_not_at_the_end_of_the_bag(run, gap, words):
    with write_bag("bag") as bag:
        robot = Robot(bag)
        robot.seen, robot.palm = GUESS, PALMS[0]
        robot.wait(0.3)
        robot.move(ANGLES[0], 0.2)
        robot.wait(0.5)
        robot.now += gap * 10**9
        robot.wait(0.5)
    assert run("replay toy.onnx bag -o out -p lift_probability:=0.5 -p lift_margin:=0.05")[0] == 0
    with BagReader("out") as out:
        assert [each.status[0].message for *_, each in out.messages(["/pose_filter/verdict"])] == words


def test_the_predictor_gives_the_closed_form_at_each_stamp(run):
    record(tf=True)
    assert run("replay toy.onnx bag --node grasp_predictor -o out.csv")[0] == 0
    expected = np.repeat([toy_angles(geometry.relative(palm, GUESS)) for palm in PALMS], 12, axis=0)
    np.testing.assert_allclose(numbers(FINGERS), expected, atol=1e-5)
    np.testing.assert_allclose(
        numbers(["stamp"])[:, 0], START / 1e9 + np.arange(1, 25) / 10, atol=1e-6, rtol=0
    )


def test_candidates_get_a_row_each(run):
    poses = geometry.perturb(CENTRE, np.outer([0, 0.01, 0.2], np.eye(6)[0]))
    with write_bag("bag") as bag:
        fields = {"header": header(START, "palm"), "poses": [pose_fields(pose) for pose in poses]}
        bag.write("/grasp_predictor/candidates", messages.POSE_ARRAY, START, fields)
    assert run("replay toy.onnx bag -o out.csv")[0] == 0
    expected = [[1, 0.1, 1], [2, 0.08, 1], [3, 0, 0]]
    np.testing.assert_allclose(numbers(["candidate", "stability", "in_region"]), expected, atol=1e-6)


def test_a_third_party_bag_gives_the_models_results(run, shared):
    path = shared / "assets/bags/third_party_poses"
    assert run("replay toy.onnx -r object_pose:=/pose -o out.csv", path)[0] == 0
    with BagReader(path) as bag:
        poses = geometry.as_poses([pose_of(message.pose) for *_, message in bag.messages(["/pose"])])
    assert len(poses) == 1565
    np.testing.assert_allclose(numbers(FINGERS), toy_model().predict(poses).joint_angles, atol=1e-5)
    assert not numbers(["stability", "in_region"]).any()


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_an_output_bag_holds_both_nodes_topics_with_the_inputs_stamps(run, localized, storage):
    record()
    assert run(f"replay toy.onnx bag -o out --storage {storage}")[0] == 0
    with BagReader("out") as out, BagReader("bag") as bag:
        assert {"/pose_filter/next_grasp", "/pose_filter/particles"} < set(out.topics)
        poses = [pose_of(message.pose.pose) for *_, message in out.messages(["/pose_filter/pose"])]
        answered = [stamp_ns(m.header) for *_, m in out.messages(["/grasp_predictor/joint_states"])]
        assert answered == [stamp_ns(m.header) for *_, m in bag.messages(["/object_pose"])]
    np.testing.assert_allclose(poses, localized, atol=1e-6)


@pytest.mark.parametrize("earlier", ["earlier.csv", "earlier"])
@pytest.mark.parametrize(("node", "named"), [("pose_filter", "position"), ("grasp_predictor", "finger_1")])
def test_comparing_passes_on_the_same_bag_and_fails_on_another(run, earlier, node, named):
    record()
    record("moved", seen=geometry.perturb(GUESS, np.full(6, 0.004)))
    assert run(f"replay toy.onnx bag -o {earlier}", *(["--node", node] if "." in earlier else []))[0] == 0
    assert run(f"replay toy.onnx bag --node {node} --compare {earlier}")[0] == 0
    status, text = run(f"replay toy.onnx moved --node {node} --compare {earlier}")
    assert (status, f"{named} differs" in text) == (3, True)


def test_comparing_passes_over_the_poses_from_before_a_recorded_predictor_started(run):
    record()
    run("replay toy.onnx bag --node grasp_predictor -o whole")
    with BagReader("whole") as whole, write_bag("late") as late:
        for topic, time_ns, data in list(whole.raw(whole.topics))[6:]:
            late.write_raw(topic, whole.topics[topic].type, time_ns, data)
    assert run("replay toy.onnx bag --node grasp_predictor --compare late")[0] == 0


def test_a_name_with_another_tables_ending_makes_no_bag(run):
    assert "name a .csv file" in run("replay toy.onnx bag -o out.parquet")[1]


def test_comparing_notices_a_changed_verdict_and_a_lost_grasp(run):
    record()
    record("short", angles=[ANGLES[0], [0, 0, 0]])
    run("replay toy.onnx bag -o earlier.csv -p lift_probability:=0.5 -p lift_margin:=0.05")
    assert "it was lift, and is unknown" in run("replay toy.onnx bag --compare earlier.csv")[1]
    status, text = run("replay toy.onnx short --compare earlier.csv")
    assert (status, "1 results, earlier 2" in text) == (3, True)
    Path("earlier.csv").write_text(Path("earlier.csv").read_text().replace('"lift"', "fine"))
    assert "line 2: verdict must be one of lift" in run("replay toy.onnx bag --compare earlier.csv")[1]


@pytest.mark.parametrize(
    ("habits", "options", "causes"),
    [
        ({"source": "pose"}, "", ["no messages on /object_pose", "--remap", "/pose (PoseStamped, 24)"]),
        ({"prefix": "/left"}, "", ["no messages on /joint_states", "/left/joint_states (JointState, 120)"]),
        ({}, "-r object_pose:=/camera", ["no messages on /camera", "/object_pose (PoseStamped"]),
        ({}, "-r object_pose:=/joint_states", ["holds sensor_msgs/msg/JointState"]),
        ({}, "-r camera:=/pose", ["none of the inputs: joint_states"]),
        ({"names": list("abc")}, "", ["no position yet for finger_1", "a, arm_0, b, c"]),
        ({"tf": True}, "--node grasp_predictor -p palm_frame:=tool", ["'camera' to 'tool'", "link_1, palm"]),
        (
            {"tf": True, "source": "tf"},
            "--node grasp_predictor -p object_frame:=mug",
            ["object_frame: no transform from 'mug'"],
        ),
        ({}, "-p prior_m:=3", ["did you mean prior_mm"]),
        ({}, "-p prior_mm:=-3", ["prior_mm must be from"]),
    ],
)
@pytest.mark.parametrize("output", ["out.csv", "out"])
def test_a_run_without_results_says_why_in_one_line_and_writes_nothing(run, habits, options, causes, output):
    record(**habits)
    status, text = run(f"replay toy.onnx bag -o {output} {options}")
    assert (status, text.count("\n")) == (1, 1)
    assert all(cause in text for cause in causes), text
    assert {path.name for path in Path().iterdir()} == {"bag", "toy.onnx"}


def test_the_input_bag_and_the_earlier_result_are_never_replaced(run):
    record()
    run("replay toy.onnx bag -o out.csv")
    assert "exists already" in run("replay toy.onnx bag -o bag")[1]
    assert "also an input" in run("replay toy.onnx bag -o out.csv --compare out.csv")[1]
