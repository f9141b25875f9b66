"""With the real tf2_ros. Expected values come from SciPy's rotation matrices."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.ros import Peer, stamped, values_of

# isort: split
from geometry_msgs.msg import PoseStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState
from support.rig import Rig
from support.toy_model import CENTRE, CLOSED, toy_angles

from grasp_models.demo.processes import FILTER, PREDICTOR
from grasp_models.io.messages import header, pose_fields, pose_of, stamp_ns, transform_of
from grasp_models.ros.client import LATCHED
from grasp_models.ros.convert import message_class

pytest.importorskip("tf2_ros", reason="tf2_ros is not installed")
TF = message_class("tf2_msgs/msg/TFMessage")


def matrix(xyz, rpy=(0, 0, 0)):
    result = np.eye(4)
    result[:3, :3], result[:3, 3] = Rotation.from_euler("xyz", rpy).as_matrix(), xyz
    return result


def pose(transform):
    return np.r_[transform[:3, 3], Rotation.from_matrix(transform[:3, :3]).as_quat()]


CAMERA, PALM = matrix([1, 0.2, 0.8], [-2.2, 0.1, 1.4]), matrix([0.4, 0.1, 0.3], [0.3, 1.2, -0.5])
IN_PALM = matrix(CENTRE[:3] + np.array([0.01, 0, 0.005]))
OBJECT = PALM @ IN_PALM
SEEN, ANGLES = np.linalg.inv(CAMERA) @ OBJECT, toy_angles(pose(IN_PALM))


def send_tf(peer, stamp, parent, child, transform, topic="/tf"):
    position, rotation = pose_fields(pose(transform)).values()
    fields = {"header": header(stamp, parent), "child_frame_id": child}
    peer.send(
        TF, topic, {"transforms": [{**fields, "transform": {"translation": position, "rotation": rotation}}]}
    )


@pytest.fixture(scope="module")
def running(toy):
    with Peer() as peer:
        peer.start(PREDICTOR, model=toy, transform_timeout=60)
        peer.start(
            FILTER,
            model=toy,
            transform_timeout=60,
            prior_deg=1,
            plan_goal="off",
            broadcast_frame="part",
            use_sim_time=True,  # a clock that stands still, so that the pauses of the script are no silence
            lift_margin=0.05,
            lift_probability=0.6,
            motion="nudge",
        )
        peer.publisher(TF, "/tf_static", QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL), 2)
        peer.publisher(TF, "/tf", listeners=2)
        send_tf(peer, 0, "world", "camera", CAMERA, "/tf_static")
        rig = Rig(peer)
        rig.predicted = peer.listen(JointState, "grasp_predictor/joint_states")
        yield rig


@pytest.fixture
def rig(running):
    running.reset()
    return running


def prediction(rig, stamp):
    return rig.peer.until(lambda: stamped(rig.predicted, stamp), "a prediction").position


def grasp(rig):
    start = rig.now
    rig.open()
    rig.close(ANGLES)
    send_tf(rig.peer, rig.tick(), "world", "palm", PALM)
    return rig.estimate(rig.verdict(start))[0]


def test_a_camera_pose_waits_for_the_transform_of_its_exact_stamp(rig):
    rig.now = 1_800_000_000_123_456_789  # more digits than a float holds
    rig.open()
    stamp = rig.now
    rig.peer.send_pose("object_pose", stamp, "camera", pose(SEEN))
    send_tf(rig.peer, stamp, "world", "palm", PALM)
    assert prediction(rig, stamp) == pytest.approx(ANGLES, abs=1e-5)
    used = values_of(rig.peer.diagnosis("pose_filter", "frames", "no fault"))
    assert used["camera in world"] == "xyz 1.0000 0.2000 0.8000, rpy -2.200 0.100 1.400"


def test_after_time_goes_back_a_moving_palm_is_taken_at_the_poses_stamp(rig):
    send_tf(rig.peer, rig.now + 100_000_000_000, "world", "palm", PALM)
    send_tf(rig.peer, rig.tick(), "world", "palm", matrix([-0.02, 0, 0]) @ PALM)
    stamp = rig.tick()
    send_tf(rig.peer, rig.tick(), "world", "palm", matrix([0.02, 0, 0]) @ PALM)
    rig.peer.send_pose("object_pose", stamp, "camera", pose(SEEN))
    assert prediction(rig, stamp) == pytest.approx(ANGLES, abs=1e-5)
    rig.peer.logged("the stamps of 'palm' went back")


def test_the_filter_finds_the_object_through_tf_and_broadcasts_it(rig):
    def broadcast():
        sent = [each for message in heard for each in message.transforms if each.child_frame_id == "part"]
        return any(
            np.allclose(transform_of(each.transform), found) and stamp_ns(each.header) for each in sent
        )

    heard = rig.peer.listen(TF, "/tf")
    send_tf(rig.peer, rig.tick(), "world", "palm", PALM)
    rig.see(pose(SEEN @ matrix([0.01, 0, -0.008])), "camera")
    found = grasp(rig)
    error = np.linalg.inv(PALM)[:3, :3] @ (found[:3] - OBJECT[:3, 3])
    assert np.abs(error[[0, 2]]).max() < 0.002
    rig.peer.until(broadcast, repeat=lambda: rig.joints(ANGLES))


def broadcasts(heard):
    sent = [each for message in heard for each in message.transforms if each.child_frame_id == "part"]
    return {stamp_ns(each.header): transform_of(each.transform) for each in sent}


def carry(rig, heard):
    """Grasp, and take the part 10 cm along x. Returns the stamp of the last palm."""
    send_tf(rig.peer, rig.tick(), "world", "palm", PALM)
    rig.see(pose(SEEN), "camera")
    found = grasp(rig)
    for step in range(1, 11):
        send_tf(rig.peer, stamp := rig.tick(), "world", "palm", matrix([0.01 * step, 0, 0]) @ PALM)
        rig.joints(ANGLES)
    carried = rig.peer.until(lambda: stamp in broadcasts(heard)) and broadcasts(heard)[stamp]
    assert carried[:3] == pytest.approx(found[:3] + np.array([0.1, 0, 0]))
    return stamp


def wait_for_timers(rig):
    """Until the node's next diagnostics, by when it would have broadcast many times."""
    before = values_of(rig.peer.diagnosis("pose_filter", "joint_states"))["age_s"]
    rig.peer.until(lambda: values_of(rig.peer.diagnosis("pose_filter", "joint_states"))["age_s"] != before)


def test_when_tf_dies_in_a_carry_the_frame_stops_with_it_and_the_diagnostics_say_so(rig):
    heard = rig.peer.listen(TF, "/tf")
    last = carry(rig, heard)
    rig.hold(ANGLES, 0.5)
    wait_for_timers(rig)
    rig.hold(ANGLES, 1.5)
    assert "no transform from 'palm'" in rig.verdict(last, withdrawn=True)["reason"]
    status = rig.peer.diagnosis("pose_filter", "frames", "the palm's pose is unknown")
    assert status.level == status.ERROR and max(broadcasts(heard)) == last
    send_tf(rig.peer, rig.tick(), "world", "palm", PALM)


def test_a_dropped_part_leaves_tf(rig):
    def move_on(seconds):
        for _ in range(int(seconds * rig.rate)):
            send_tf(rig.peer, rig.now + 1, "world", "palm", matrix([0.1, 0, 0]) @ PALM)
            rig.joints([CLOSED] * 3)

    heard = rig.peer.listen(TF, "/tf")
    last = carry(rig, heard)
    move_on(0.5)
    assert rig.verdict(last)["verdict"] == "empty"
    dropped = rig.now
    move_on(0.2)
    wait_for_timers(rig)
    assert max(broadcasts(heard)) <= dropped


def test_a_place_seen_by_a_camera_gives_a_palm_in_the_fixed_frame(rig):
    palms = rig.peer.listen(PoseStamped, "pose_filter/place_palm", LATCHED)
    send_tf(rig.peer, rig.tick(), "world", "palm", PALM)
    rig.see(pose(SEEN), "camera")
    grasp(rig)
    shift = matrix([0, 0.3, 0], [0, 0, 1])
    rig.peer.send_pose(
        "place_pose", stamp := rig.tick(), "camera", pose(np.linalg.inv(CAMERA) @ shift @ OBJECT)
    )
    palm = rig.peer.until(lambda: stamped(palms, stamp))
    assert palm.header.frame_id == "world"
    assert pose_of(palm.pose)[:3] == pytest.approx((shift @ PALM)[:3, 3], abs=0.005)


def test_the_object_can_be_a_tf_frame(rig):
    for node in ("grasp_predictor", "pose_filter"):
        assert rig.peer.set(node, object_frame="tag").successful
    rig.peer.diagnosis("pose_filter", "object_frame", "no transform from 'tag'")
    send_tf(rig.peer, stamp := rig.tick(), "world", "palm", PALM)
    send_tf(rig.peer, stamp, "camera", "tag", SEEN)
    assert prediction(rig, stamp) == pytest.approx(ANGLES, abs=1e-5)
    assert np.linalg.norm(grasp(rig)[:3] - OBJECT[:3, 3]) < 0.002
    for node in ("grasp_predictor", "pose_filter"):
        assert rig.peer.set(node, object_frame="").successful


def test_of_several_detections_the_nearest_of_the_class_is_taken(rig):
    def detection(kind, shift):
        found = {"pose": pose_fields(pose(SEEN @ matrix([shift, 0, 0])))}
        return {"results": [{"hypothesis": {"class_id": kind, "score": 0.9}, "pose": found}]}

    pytest.importorskip("vision_msgs", reason="vision_msgs is not installed")
    for node in ("grasp_predictor", "pose_filter"):
        assert rig.peer.set(node, detection_class="box").successful
    send_tf(rig.peer, stamp := rig.tick(), "world", "palm", PALM)
    kind = message_class("vision_msgs/msg/Detection3DArray")
    rig.peer.publisher(kind, "detections", listeners=2)
    seen = [detection("box", 0.2), detection("cup", -0.01), detection("box", 0), detection("box", -0.1)]
    rig.peer.send(kind, "detections", {"header": header(stamp, "camera"), "detections": seen})
    assert prediction(rig, stamp) == pytest.approx(ANGLES, abs=1e-5)
    assert np.linalg.norm(grasp(rig)[:3] - OBJECT[:3, 3]) < 0.002
