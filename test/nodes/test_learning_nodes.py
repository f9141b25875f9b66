"""The calibrator and the skill node, and `replay` against the live nodes."""

import sys

import numpy as np
from support.ros import Process, values_of

# isort: split

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64
from support.toy_model import CENTRE, palm_for, toy_angles

from benchmarks.demonstrations import JOINTS, simulate
from benchmarks.robot_bag import Robot
from grasp_models import geometry
from grasp_models.calibration.file import read_calibration
from grasp_models.cli import main
from grasp_models.io import messages
from grasp_models.io.bags import write_bag
from grasp_models.io.messages import header
from grasp_models.metadata import FINGERS
from grasp_models.ros.client import LATCHED
from grasp_models.skill import lstm
from grasp_models.skill.export import Scales, export
from grasp_models.skill.model import SkillInfo, SkillModel
from grasp_models.skill.rest import OpenHand
from grasp_models.skill.stream import SkillStream

PART = geometry.as_poses([0.5, -0.2, 0.1, 0.1, 0.2, -0.3, 0.9])
SECOND = 10**9


def test_the_calibrator_learns_from_the_fixture_and_a_running_predictor_takes_it_up(peer, toy, tmp_path):
    path = tmp_path / "hand.yaml"
    peer.start(
        "grasp_models.ros.calibrator_node",
        fixture_model=toy,
        fixture_pose=PART.tolist(),
        calibration=path,
        forgetting=0.7,
    )
    peer.until(lambda: peer.state("hand_calibrator") == "active")
    palms = [palm_for(PART, offset) for offset in np.random.default_rng(0).uniform(-0.02, 0.02, (22, 6))]
    for index, palm in enumerate(palms):  # ahead of the fingers, as DDS keeps no order between topics
        peer.send_pose("palm_pose", (1000 + index) * SECOND, "world", palm)
    peer.until(lambda: values_of(peer.diagnosis("hand_calibrator", "palm_pose"))["received"] == "22")
    now = 1000 * SECOND

    def grasp(gap):
        nonlocal now
        palm = palms.pop(0)
        for share in (0, 0, 0.5, 1, 1, 1, 1, 1, 0, 0):
            now += SECOND // 10
            positions = share * (toy_angles(geometry.relative(palm, PART)) + gap)
            peer.send(
                JointState, "joint_states", {"header": header(now), "name": FINGERS, "position": positions}
            )

    for _ in range(10):
        grasp(0.03)
    assert values_of(peer.diagnosis("hand_calibrator", "calibration", "up to date"))["learned"] == "1"

    peer.start("grasp_models.ros.predictor_node", model=toy, calibration=path)
    answers = peer.listen(JointState, "grasp_predictor/joint_states")

    def predicted():
        answers.clear()
        peer.until(lambda: answers, repeat=lambda: peer.send_pose("object_pose", now, "palm", CENTRE))
        return answers[-1].position

    np.testing.assert_allclose(predicted(), 1.43, atol=0.001)
    for _ in range(12):
        grasp(0.04)
    peer.until(lambda: read_calibration(path).grasps == [22] * 3)
    np.testing.assert_allclose(predicted(), 1.44, atol=0.001)


def test_the_skill_node_streams_what_the_python_api_gives(peer, tmp_path):
    rng = np.random.default_rng(0)
    shapes = [(6, 16), (4, 16), 16, (3, 4), (4, 3), 3]
    weights = lstm.Weights(*(rng.normal(size=shape) for shape in shapes))
    scales = Scales(np.zeros(6), np.ones(6), np.zeros(3), np.ones(3))
    info = SkillInfo(JOINTS, OpenHand([0.0] * 3, [0.2] * 3), 0, {})
    (path := tmp_path / "skill.onnx").write_bytes(export(weights, scales, info))
    peer.start("grasp_models.ros.skill_node", skill=path)
    received = peer.listen(JointState, "closing_skill/expected_efforts")
    peer.diagnosis("closing_skill", "skill", "no position yet")

    stream, expected = SkillStream(SkillModel(path)), []
    for index, positions in enumerate(simulate(rng, 100)[0][:150]):
        now = 1000 * SECOND + index * SECOND // 100
        expected += stream.feed(now / SECOND, positions.tolist())
        for names, values in ((["arm"], [1.0]), (JOINTS[::-1], positions[::-1])):
            peer.send(JointState, "joint_states", {"header": header(now), "name": names, "position": values})
        if index == 70:
            peer.publisher(JointState, "joint_states").publish(JointState(name=JOINTS, position=[np.nan] * 3))
    peer.until(lambda: len(received) == len(expected) == 75)
    np.testing.assert_allclose([each.effort for each in received], [tick[2] for tick in expected], atol=1e-6)
    peer.logged("is nan")
    assert not peer.set("closing_skill", skill="absent.onnx").successful


def test_replay_gives_what_the_live_nodes_publish(peer, toy, tmp_path, capsys):
    guess = geometry.perturb(PART, np.array([0.004, -0.003, 0.005, 0.02, 0, -0.03]))
    with write_bag(tmp_path / "bag") as bag:
        robot = Robot(bag, rate=250)
        robot.seen, robot.prefix = guess, peer.namespace
        for turn in (0, 0.1, -0.1):
            palm = palm_for(guess, [0, 0, 0, turn, 0, 0])
            robot.grasp(palm, toy_angles(geometry.relative(palm, PART)))
    for node in ("filter_node", "predictor_node"):
        peer.start(f"grasp_models.ros.{node}", model=toy)
    live = {
        (topic, name): peer.listen(kind, topic, qos)
        for kind, topic, name, qos in (
            (PoseWithCovarianceStamped, "pose_filter/pose", messages.POSE_WITH_COVARIANCE, LATCHED),
            (DiagnosticArray, "pose_filter/verdict", messages.DIAGNOSTICS, LATCHED),
            (JointState, "grasp_predictor/joint_states", messages.JOINT_STATE, 1000),
            (Float64, "grasp_predictor/stability", messages.FLOAT, 1000),
        )
    }
    for node in ("pose_filter", "grasp_predictor"):
        peer.until(lambda node=node: peer.state(node) == "active")
    with Process([sys.executable, "-m", "grasp_models.ros.player", tmp_path / "bag"]):
        peer.until(lambda: [len(each) for each in live.values()] == [3, 6, 36, 36], "all results")
    with write_bag(tmp_path / "live") as bag:
        for (topic, name), received in live.items():
            for index, message in enumerate(received):
                bag.write_raw(f"{peer.namespace}/{topic}", name, index, serialize_message(message))

    for node in ("pose_filter", "grasp_predictor"):
        arguments = [toy, tmp_path / "bag", "--compare", tmp_path / "live", "--namespace", peer.namespace]
        exact = ["--tolerance-mm", 1e-6, "--tolerance-deg", 1e-5, "--tolerance-stability", 1e-6]
        assert main(["replay", "--node", node, *map(str, arguments + exact)]) == 0, capsys.readouterr()
