"""Teaching, touches and obstacles from a bag."""

import csv
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support.toy_cell import STANDING, cell_model_bytes
from support.toy_model import BOX, CENTRE, palm_for, toy_angles

from benchmarks.robot_bag import Robot
from grasp_models import geometry
from grasp_models.errors import GraspModelsError
from grasp_models.io import messages
from grasp_models.io.bag_types import build_message
from grasp_models.io.bags import BagReader, write_bag
from grasp_models.io.messages import header, pose_fields, pose_of
from grasp_models.nodes.markers import MarkerType
from grasp_models.nodes.obstacles import ObstacleMarkers
from grasp_models.nodes.stamps import Stamps
from grasp_models.tracking.frames import Frames

PALM, CARRY = palm_for(STANDING), np.array([-0.2, 0.3, 0.01, 0, 0, 0])
CELL = "--node pose_filter -p support_plane:=[0,0,1,0] -p prior_mm:=3 -p prior_deg:=1 -p max_particles:=600"
DELETE, DELETE_ALL = 2, 3


@pytest.fixture(autouse=True)
def model(run):
    Path("toy.onnx").write_bytes(cell_model_bytes())


def call(robot, name):
    robot.send("pose_filter/calls", messages.DIAGNOSTICS, {"status": [{"name": name}]}, "")


def grip(robot):
    robot.seen, robot.palm = STANDING, PALM
    robot.wait(0.3)
    robot.seen = None
    robot.move(toy_angles(CENTRE), 0.2)
    robot.wait(0.5)


def last(bag, topic):
    with BagReader(bag) as reader:
        return [message for *_, message in reader.messages([f"/pose_filter/{topic}"])][-1]


def test_a_replay_teaches_a_copy_of_the_place_and_saves_it_only_to_a_new_file(run):
    with write_bag("bag") as bag:
        robot = Robot(bag)
        grip(robot)
        robot.palm = geometry.perturb(PALM, CARRY)
        robot.wait(0.3)
        call(robot, "teach_place")
        robot.wait(0.1)
        robot.move(0, 0.2)
        call(robot, "reset")
        grip(robot)
    replay = f"replay toy.onnx bag {CELL} -p place_file:=nest.yaml"
    status, text = run(f"{replay} -o out")
    assert status == 0 and "rests on 1 part" in text and not Path("nest.yaml").exists()
    assert geometry.deviation(pose_of(last("out", "place_palm").pose), PALM) == pytest.approx(CARRY, abs=1e-3)
    assert run(f"{replay} --save-place nest.yaml")[0] == 0
    saved = Path("nest.yaml").read_text()
    assert "rests on 2 parts" in run(f"{replay} -o out.csv")[1]
    assert "exists already" in run(f"{replay} --save-place nest.yaml")[1]
    assert Path("nest.yaml").read_text() == saved


@pytest.mark.parametrize("by_wrench", [False, True])
def test_a_recorded_touch_counts_whether_it_was_called_or_felt(run, by_wrench):
    replay = f"{CELL} -p touch:=true -p tolerance_axes_mm:=[0,1.5,0] -p place_file:=nest.yaml"
    with write_bag("grip") as bag:
        grip(Robot(bag))
    assert run(f"replay toy.onnx grip {replay} -o planned")[0] == 0
    start = pose_of(last("planned", "next_grasp").pose)
    gap = geometry.transform(geometry.compose(start, CENTRE), np.array(BOX.vertices))[:, 2].min()
    with write_bag("bag") as bag:
        grip(robot := Robot(bag))
        for way in [0] * 10 + [*np.arange(0, gap, 2e-4)] + [gap + 3e-4] * 15:
            robot.palm = geometry.perturb(start, np.eye(6)[2] * -way)
            robot.wait(0.02)
            if by_wrench:
                robot.send(
                    "wrench", messages.WRENCH, {"wrench": {"force": {"z": 4 + 2e4 * max(way - gap, 0)}}}, "ft"
                )
        if not by_wrench:
            call(robot, "touch")
        robot.wait(0.2)
    assert run(f"replay toy.onnx bag {replay} -o out.csv")[0] == 0
    assert [row["verdict"] for row in csv.DictReader(Path("out.csv").read_text().splitlines())] == [
        "touch",
        "lift",
    ]


def marker(number=0, ns="", kind=MarkerType.CUBE, scale=(0.1, 0.2, 0.3), points=(), **more):
    fields = {"header": header(0, "world"), "ns": ns, "id": number, "type": kind.value}
    fields |= {"scale": dict(zip("xyz", scale, strict=True)), "pose": {"position": {"x": float(number)}}}
    return fields | {"points": [dict(zip("xyz", each, strict=True)) for each in points]} | more


def test_a_recorded_obstacle_empties_the_plan(run):
    with write_bag("bag") as bag:
        robot = Robot(bag)
        grip(robot)
        robot.send(
            "obstacles", messages.MARKERS, {"markers": [marker(scale=(1, 1, 0.1), pose=pose_fields(PALM))]}
        )
        robot.wait(0.1)
    assert run(f"replay toy.onnx bag {CELL} -o out")[0] == 0
    assert not len(last("out", "next_grasps").poses)


def test_of_several_parts_the_free_one_is_picked_and_the_diagnostics_say_when_none_is(run):
    other = geometry.perturb(STANDING, np.eye(6)[0] * 0.4)
    with write_bag("bag") as bag:
        robot = Robot(bag)
        for covered, seconds in (([PALM, palm_for(other)], 1.5), ([PALM], 0.6)):
            lids = [
                marker(n, scale=(0.3, 0.3, 0.1), pose=pose_fields(each)) for n, each in enumerate(covered)
            ]
            robot.send("obstacles", messages.MARKERS, {"markers": lids})
            robot.send(
                "object_pose",
                messages.POSE_ARRAY,
                {"poses": list(map(pose_fields, (STANDING, other)))},
                "world",
            )
            robot.wait(seconds)
        robot.grasp(palm_for(other), toy_angles(CENTRE))
    status, text = run(f"replay toy.onnx bag {CELL} -o out")
    assert status == 0 and "belief: no part to pick" in text
    with BagReader("out") as out:
        (*_, first), *_ = out.messages(["/pose_filter/next_grasp"])
    assert geometry.distance(pose_of(first.pose), palm_for(other))[0] < 0.05


def after(*arrays, now=0.0):
    obstacles = ObstacleMarkers(Stamps(lambda: 0))
    for markers in arrays:
        obstacles.take(build_message(messages.MARKERS, {"markers": markers}).markers, 0.0)
    poses, sizes = obstacles.boxes(Frames("world", "palm"), now)
    return SimpleNamespace(places=poses[:, :3], sizes=sizes, unknown=obstacles.unknown)


@pytest.mark.parametrize(
    ("change", "left"),
    [
        ([marker(4)], {3, 4}),
        ([marker(1, action=DELETE)], {2, 3}),
        ([marker(1, action=DELETE), marker(4)], {2, 3, 4}),
        ([marker(action=DELETE_ALL), marker(4)], {4}),
        ([marker(ns="trays", action=DELETE_ALL)], {1, 2}),
        ([], set()),
    ],
)
def test_markers_replace_their_namespace_unless_they_delete(change, left):
    assert set(after([marker(1), marker(2), marker(3, "trays")], change).places[:, 0]) == left


@pytest.mark.parametrize(
    ("kind", "places", "sizes"),
    [
        (MarkerType.CYLINDER, [[0, 0, 0]], [[0.1, 0.2, 0.3]]),
        (MarkerType.CUBE_LIST, [[0, 0, 0], [1, 2, 4], [1, 0, 0]], [[0.1, 0.2, 0.3]] * 3),
        (MarkerType.TRIANGLE_LIST, [[0.05, 0.2, 0.6]], [[0.1, 0.4, 1.2]]),
        (MarkerType.LINE_STRIP, [[0.5, 1, 2]], [[1.2, 2.2, 4.2]]),
        (MarkerType.TEXT_VIEW_FACING, np.empty((0, 3)), np.empty((0, 3))),
    ],
)
def test_other_shapes_count_by_their_bounding_boxes(kind, places, sizes):
    found = after([marker(kind=kind, points=[[0, 0, 0], [1, 2, 4], [1, 0, 0]])])
    assert found.places == pytest.approx(np.array(places)) and found.sizes == pytest.approx(np.array(sizes))


def test_a_marker_ends_with_its_lifetime():
    assert [len(after([marker(lifetime={"sec": 2})], now=now).sizes) for now in (1, 3)] == [1, 0]


def test_a_mesh_file_is_named_as_an_obstacle_of_unknown_size():
    assert "has no known size" in after([marker(kind=MarkerType.MESH_RESOURCE)]).unknown


@pytest.mark.parametrize(
    "fault",
    [
        {"scale": (np.nan, 1, 1)},
        {"scale": (-1, 1, 1)},
        {"pose": {"position": {"x": 1e256}}},
        {"header": header(0)},
    ],
)
def test_a_marker_that_cannot_be_real_is_refused_by_name(fault):
    with pytest.raises(GraspModelsError, match="marker 'walls' 7"):
        after([marker(7, "walls", **fault)])
