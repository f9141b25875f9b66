"""The demo, and the demo's bag played into both nodes."""

import re
import sys

import numpy as np
import pytest
from PIL import Image
from support.ros import ROOT, Peer, Process, stamped

# isort: split
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from sensor_msgs.msg import JointState, PointCloud2

from grasp_models import GraspModel, geometry
from grasp_models.demo.processes import FILTER, PREDICTOR
from grasp_models.demo.robot import SimulatedRobot
from grasp_models.demo.scene import SCENES, TABLE
from grasp_models.io.bags import BagReader, write_bag
from grasp_models.io.messages import POSE_ARRAY, header, pose_of, stamp_ns
from grasp_models.io.tables import read_grasp_table
from grasp_models.ros.client import LATCHED
from grasp_models.simulation import Simulator, load_hand, load_object

COMMAND = [sys.executable, "-m", "grasp_models"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with Process([*COMMAND, "demo", "--record", "bag", "--animation", "a.gif"], cwd=folder) as process:
        assert process.wait() == 0, process.log
    return folder, process.log


@pytest.fixture
def peer_at_root():
    with Peer("/") as peer:
        yield peer


def read(bag, topic):
    with BagReader(bag) as reader:
        return [message for _, _, message in reader.messages([topic])]


def simulate(poses):
    return Simulator(load_hand("barrett"), load_object("mug1")).run(poses)


def pose_at(messages, stamp):
    return pose_of([each for each in messages if stamp_ns(each.header) <= stamp][-1].pose)


def misses_in(output):
    """Millimetres from the middle of the nest: the filter's part, and the script's."""
    return [float(mm) for mm in re.findall(r"([\d.]+) mm from the middle", output)]


def test_the_demo_teaches_then_places_a_part_and_draws_the_belief(demo):
    folder, output = demo
    placed, _ = misses_in(output)
    assert 0 < output.index("Part 1 was taught") < output.index("placed: the part went in") and placed < 2
    assert "Traceback" not in output and (folder / "demo_belief.png").read_bytes().startswith(b"\x89PNG")
    with Image.open(folder / "a.gif") as animation:
        assert animation.n_frames > 10


def test_the_parallel_gripper_needs_several_squeezes(tmp_path):
    with Process([*COMMAND, "demo", "--hand", "parallel"], cwd=tmp_path) as process:
        assert process.wait() == 0, process.log
    assert "regrasp" in process.log and misses_in(process.log)[0] < 1


def test_the_simulated_arm_stops_where_the_held_part_meets_the_table(peer):
    scene, down = SCENES["parallel"], np.array([0, 0, -1.0])
    robot = SimulatedRobot(peer.node, scene=scene)
    grasp = geometry.compose(robot.truth, geometry.invert(GraspModel(scene.model).info.regions[0].centre))
    assert robot.move_to(grasp) and robot.close() and robot.move_to(grasp + np.eye(7)[2] * 0.03)
    assert not robot.move_until_contact(down, 0.01)
    assert robot.move_until_contact(down, 0.05) and robot.palm[2] == pytest.approx(grasp[2], abs=5e-4)


def test_the_demo_fails_when_it_cannot_lift(peer_at_root, tmp_path):
    peer_at_root.start(PREDICTOR, model="barrett_mug1")
    peer_at_root.start(FILTER, model="barrett_mug1", object_mass=100, max_particles=300)
    with Process([*COMMAND, "demo", "--attach", "--grasps", 1], cwd=tmp_path) as process:
        assert process.wait() == 1 and "No grasp was sure enough" in process.log


def test_a_bag_played_into_both_nodes_gives_the_truth_and_what_replay_gives(demo, peer_at_root, tmp_path):
    bag = demo[0] / "bag"
    peer = peer_at_root
    settings = {**SCENES["barrett"].settings, "place_file": str(tmp_path / "nest.yaml")}
    peer.start(PREDICTOR, model="barrett_mug1", use_sim_time=True)
    peer.start(FILTER, model="barrett_mug1", use_sim_time=True, replaying=True, **TABLE, **settings)
    poses = peer.listen(PoseWithCovarianceStamped, "/pose_filter/pose", LATCHED)
    predicted = peer.listen(JointState, "/grasp_predictor/joint_states")
    peer.node.create_subscription(PoseStamped, "/palm_pose", lambda _: None, LATCHED)  # must not hold it up
    with Process([sys.executable, "-m", "grasp_models.ros.player", bag, "--rate", 3]) as player:
        peer.until(lambda: player.popen.poll() is not None, "the end of the bag")
    assert player.popen.returncode == 0

    verdicts = [each for each in read(bag, "/pose_filter/verdict") if each.status[0].message != "unknown"]
    stamps = [stamp_ns(each.header) for each in verdicts]
    found = np.array([pose_of(peer.until(lambda s=s: stamped(poses, s)).pose.pose) for s in stamps])
    cameras, palms, truths = (read(bag, f"/{name}_pose") for name in ("object", "palm", "tracked"))
    errors = geometry.distance(found, np.array([pose_at(truths, stamp) for stamp in stamps]))[0]
    camera_error = geometry.distance(pose_of(cameras[0].pose), pose_of(truths[0].pose))[0]
    assert errors[-1] < min(camera_error, 0.008)

    times = [stamp_ns(each.header) for each in predicted]
    in_palm = [geometry.relative(pose_at(palms, time), pose_at(cameras, time)) for time in times]
    simulated = simulate(in_palm[::5])
    gaps = np.array([each.position for each in predicted[::5]]) - simulated.angles
    assert len(predicted) > 0.9 * len(cameras) and np.nanmedian(np.abs(gaps)) < 0.01

    options = [part for name, value in settings.items() for part in ("-p", f"{name}:={value}")]
    command = [*COMMAND, "replay", "barrett_mug1", bag, "--params", ROOT / "config" / "demo.yaml", *options]
    with Process([*command, "-o", tmp_path / "out.csv", "--compare", bag]) as replay:
        assert replay.wait() == 0 and "rests on 1 part" in replay.log
    assert not (tmp_path / "nest.yaml").exists()
    rows = np.genfromtxt(tmp_path / "out.csv", delimiter=",", names=True, usecols=("x", "y", "z"))
    assert np.array(rows.tolist()) == pytest.approx(found[:, :3], abs=1e-6)


def test_the_player_waits_for_the_nodes_though_the_bag_holds_their_candidates(peer_at_root, toy, tmp_path):
    peer, nodes = peer_at_root, ("grasp_predictor", "pose_filter")
    with write_bag(tmp_path / "bag") as bag:
        for node in nodes:
            bag.write(f"/{node}/candidates", POSE_ARRAY, 1, {"header": header(1, "palm")})
    with Process([sys.executable, "-m", "grasp_models.ros.player", tmp_path / "bag"]) as player:
        peer.until(lambda: peer.node.count_publishers("/pose_filter/candidates"), "the player")
        peer.start(PREDICTOR, model=toy)
        scores = peer.listen(PointCloud2, "/grasp_predictor/scores")
        peer.start(FILTER, model=toy)
        peer.until(lambda: scores, "the scores")
        assert player.wait() == 0


def test_a_recording_with_a_fixture_gives_back_the_simulators_rows(tmp_path):
    with Process([*COMMAND, "demo", "--fixture", "--grasps", 3, "--record", "bag"], cwd=tmp_path) as process:
        assert process.wait() == 0, process.log
    assert Process([*COMMAND, "dataset", tmp_path / "bag", "-o", tmp_path / "table.csv"]).wait() == 0
    table = read_grasp_table(tmp_path / "table.csv")
    rows = simulate(table.poses)
    assert len(table) == len(read(tmp_path / "bag", "/grasp_outcome"))
    assert table.angles == pytest.approx(rows.angles, abs=0.025)
    assert table.stability == pytest.approx(rows.stability, abs=1e-4)
