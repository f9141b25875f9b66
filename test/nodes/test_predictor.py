import itertools

import numpy as np
import pytest
from support.ros import Peer, fill_pose, stamped, values_of

# isort: split
from geometry_msgs.msg import Pose, PoseArray, PoseStamped
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState, PointCloud2
from std_msgs.msg import Float64
from support.toy_model import CENTRE, toy_angles
from visualization_msgs.msg import Marker, MarkerArray

from grasp_models import geometry
from grasp_models.demo.processes import PREDICTOR
from grasp_models.io.messages import DETECTIONS_2D, header, pose_fields, pose_of
from grasp_models.ros.convert import build, cloud_values, message_class

NODE = "grasp_predictor"
POSE = geometry.perturb(CENTRE, np.array([0.01, -0.005, 0.002, 0.1, 0, -0.05]))
PALM = geometry.as_poses([0.4, -0.2, 0.3, 0.1, 0.7, -0.2, 0.6])


class Served:
    def __init__(self, peer):
        self.peer, self.stamps = peer, itertools.count(1_800_000_000_000_000_001, 1_000_001)
        self.joints = peer.listen(JointState, f"{NODE}/joint_states")
        self.stabilities = peer.listen(Float64, f"{NODE}/stability")
        self.scores = peer.listen(PointCloud2, f"{NODE}/scores")

    def answer(self, stamp):
        return self.peer.until(lambda: stamped(self.joints, stamp), "a prediction")

    def predict(self, pose, frame="palm"):
        self.peer.send_pose("object_pose", stamp := next(self.stamps), frame, pose)
        answer = self.answer(stamp)
        self.peer.until(lambda: len(self.stabilities) == len(self.joints))
        return answer


@pytest.fixture(scope="module")
def served(toy):
    with Peer() as peer:
        peer.start(PREDICTOR, model=toy)
        yield Served(peer)


def test_a_silent_input_is_named_with_a_topic_that_might_be_meant(served):
    served.peer.publisher(PoseStamped, "dope/pose_mug", listeners=0)
    status = served.peer.diagnosis(NODE, "object_pose", "dope/pose_mug")
    assert status.level == status.WARN
    assert f"nothing on {served.peer.namespace}/object_pose; it has no publisher" in status.message


def test_a_pose_gives_angles_and_stability_with_its_own_stamp(served):
    answer = served.predict(POSE)
    assert answer.name == ["finger_1", "finger_2", "finger_3"]
    assert answer.position == pytest.approx(toy_angles(POSE), abs=1e-5)
    assert served.stabilities[-1].data == pytest.approx(0.08, abs=1e-6)


def test_a_negated_quaternion_gives_the_same_result(served):
    assert served.predict(np.r_[POSE[:3], -POSE[3:]]).position == served.predict(POSE).position


@pytest.mark.parametrize(
    ("pose", "cause"),
    [
        ([1e256, 0, 0, 0, 0, 0, 1], "a coordinate is beyond"),
        ([0, np.nan, 0, 0, 0, 0, 1], "a value is not finite"),
        ([0, 0, 0.15, 0, 0, 0, 0], "the quaternion is zero"),
    ],
)
def test_a_bad_pose_is_refused_by_name_and_the_next_is_served(served, pose, cause):
    served.peer.send_pose("object_pose", stamp := next(served.stamps), "palm", pose)
    served.predict(POSE)
    served.peer.logged(f"refused object_pose: {cause}")
    assert stamped(served.joints, stamp) is None


def test_outside_the_region_it_says_so_and_promises_no_stability(served):
    served.predict(geometry.perturb(CENTRE, np.array([0, 0, 0.2, 0, 0, 0])))
    assert served.stabilities[-1].data == 0
    status = served.peer.diagnosis(NODE, "prediction", "outside the trained region: z is 200 mm")
    assert values_of(status)["outside_region"] == "1"


def test_a_pose_in_an_unknown_frame_is_never_answered(served):
    served.peer.send_pose("object_pose", stamp := next(served.stamps), "camera", POSE)
    served.peer.diagnosis(NODE, "frames", "no transform from 'camera'")
    served.predict(POSE)
    assert stamped(served.joints, stamp) is None


def test_a_pose_waits_for_the_palm_without_holding_up_others(served):
    assert served.peer.set(NODE, transform_timeout=60).successful
    stamp = next(served.stamps)
    served.peer.send_pose("object_pose", stamp, "world", geometry.compose(PALM, POSE))
    served.predict(CENTRE)
    served.peer.send_pose("palm_pose", stamp, "world", PALM)
    assert served.answer(stamp).position == pytest.approx(toy_angles(POSE), abs=1e-5)
    served.predict(CENTRE)


@pytest.mark.parametrize("count", [0, 1, 2000])
def test_candidates_get_a_row_each(served, count):
    offsets = np.random.default_rng(0).uniform(-0.025, 0.025, (count, 6))
    poses, stamp = geometry.perturb(CENTRE, offsets), next(served.stamps)
    fields = {"header": header(stamp, "palm"), "poses": map(pose_fields, poses)}
    served.peer.send(PoseArray, f"{NODE}/candidates", fields)
    cloud = served.peer.until(lambda: stamped(served.scores, stamp))
    columns = dict(zip((field.name for field in cloud.fields), cloud_values(cloud).T, strict=True))
    assert cloud.width == count
    assert columns["finger_2"] == pytest.approx([toy_angles(pose)[1] for pose in poses], abs=1e-5)
    assert columns["stability"] == pytest.approx(0.1 - 2 * np.abs(offsets[:, 0]), abs=1e-6)


def test_a_bad_candidate_is_named_by_its_index(served):
    message = build(PoseArray, {"header": header(next(served.stamps), "palm")})
    message.poses = [fill_pose(Pose(), pose) for pose in (POSE, POSE, np.zeros(7))]
    served.peer.publisher(PoseArray, f"{NODE}/candidates").publish(message)
    served.peer.logged("candidates 2: the quaternion is zero")


def test_a_late_viewer_gets_the_object_and_the_hand_coloured_by_stability(served):
    def hand_colour(count):
        served.peer.until(lambda: len(drawn) > count)
        return next(each.color for each in drawn[-1].markers if each.ns == "hand")

    served.predict(CENTRE)
    drawn = served.peer.listen(MarkerArray, f"{NODE}/markers")
    best = hand_colour(0)
    mesh = next(each for each in drawn[-1].markers if each.ns == "object")
    assert (mesh.type, len(mesh.points)) == (Marker.TRIANGLE_LIST, 36)
    palm = PALM if mesh.header.frame_id == "world" else geometry.IDENTITY
    assert pose_of(mesh.pose) == pytest.approx(geometry.compose(palm, CENTRE))
    count = len(drawn)
    served.predict(geometry.perturb(CENTRE, np.array([0.048, 0, 0, 0, 0, 0])))
    worst = hand_colour(count)
    assert best.g > best.r and worst.r > worst.g


def test_a_best_effort_publisher_is_heard_and_a_reliable_one_still_once(served):
    camera = served.peer.node.create_publisher(PoseStamped, "object_pose", qos_profile_sensor_data)
    stamp = next(served.stamps)
    message = build(PoseStamped, {"header": header(stamp, "palm"), "pose": pose_fields(POSE)})
    served.peer.until(lambda: stamped(served.joints, stamp), repeat=lambda: camera.publish(message))
    served.peer.publisher(PoseStamped, "object_pose", listeners=2)
    first, _, _ = (served.predict(CENTRE) for _ in range(3))
    assert served.joints.count(first) == 1


def test_a_detectors_pose_array_is_heard_in_place_of_single_poses(peer, toy):
    peer.start(PREDICTOR, model=toy)
    answers = peer.listen(JointState, f"{NODE}/joint_states")
    poses = [pose_fields(each) for each in (geometry.perturb(POSE, np.eye(6)[0] * 0.2), POSE)]
    peer.send(PoseArray, "object_pose", {"header": header(5, "palm"), "poses": poses})
    assert peer.until(lambda: stamped(answers, 5)).position == pytest.approx(toy_angles(POSE), abs=1e-5)


def test_a_detection_2d_array_is_heard_in_place_of_a_3d_one(served):
    pytest.importorskip("vision_msgs", reason="vision_msgs is not installed")
    stamp, found = next(served.stamps), {"pose": {"pose": pose_fields(POSE), "covariance": np.eye(6).ravel()}}
    fields = {"header": header(stamp, "palm"), "detections": [{"results": [found]}]}
    served.peer.send(message_class(DETECTIONS_2D), "detections", fields)
    answer = served.peer.until(lambda: stamped(served.joints, stamp))
    assert answer.position == pytest.approx(toy_angles(POSE), abs=1e-5)


def test_signs_and_offsets_give_the_robots_own_positions(served):
    assert served.peer.set(
        NODE, joint_names=list("abc"), joint_signs=[-1, 1, 1], joint_offsets=[0, 0, -1]
    ).successful
    answer = served.predict(CENTRE)
    assert (answer.name, answer.position) == (list("abc"), pytest.approx([-1.4, 1.4, 0.4]))
    assert served.peer.set(NODE, joint_names=[], joint_signs=[], joint_offsets=[]).successful


def test_a_model_can_be_swapped_and_a_failed_swap_keeps_the_old_one(served, toy, wider_toy, tmp_path):
    assert served.peer.set(NODE, model=wider_toy, threads=2).successful
    (broken := tmp_path / "broken.onnx").write_bytes(toy.read_bytes()[:200])
    for change, cause in (
        ({"model": broken}, "truncated"),
        ({"providers": ["Abacus"]}, "no provider Abacus"),
    ):
        refusal = served.peer.set(NODE, **change)
        assert not refusal.successful and cause in refusal.reason
    assert served.predict(CENTRE).position == pytest.approx([1.0] * 3)
    assert served.peer.set(NODE, model=toy, threads=1).successful
