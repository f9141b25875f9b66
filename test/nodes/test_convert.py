import numpy as np
import pytest
import support.ros  # noqa: F401

# isort: split
from geometry_msgs.msg import PoseArray, PoseStamped
from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64
from visualization_msgs.msg import MarkerArray

from grasp_models.io.bag_types import build_message, typestore
from grasp_models.io.messages import POSE_ARRAY, header, pose_fields
from grasp_models.ros.convert import JointEncoder, build, decode_poses
from grasp_models.ros.markers import MarkerTopic


@pytest.mark.parametrize("value", [np.float32(1.5), 3, np.int64(3)])
def test_any_number_survives_a_float64_field(value):
    assert deserialize_message(serialize_message(build(Float64, {"data": value})), Float64).data == value


def test_nothing_non_finite_can_be_published():
    with pytest.raises(FloatingPointError):
        build(Float64, {"data": np.nan})


@given(st.text("ab/é", max_size=17), st.integers(0, 5))
def test_poses_are_decoded_as_rclpy_wrote_them(frame, count):
    poses, head = np.random.default_rng(count).normal(size=(count, 7)), header(12_345_678_901, frame)
    cases = [(PoseArray, {"poses": map(pose_fields, poses)}, poses)]
    cases += [(PoseStamped, {"pose": pose_fields(pose)}, pose) for pose in poses[:1]]
    for kind, fields, expected in cases:
        data = serialize_message(build(kind, {"header": head, **fields}))
        *found, decoded = decode_poses(data, many=kind is PoseArray)
        assert found == [12_345_678_901, frame] and np.array_equal(decoded, expected)


def test_big_endian_poses_are_decoded_as_rosbags_wrote_them():
    fields = {"header": header(7, "world"), "poses": [pose_fields(np.arange(7.0))]}
    message = build_message(POSE_ARRAY, fields)
    data = typestore(POSE_ARRAY).serialize_cdr(message, POSE_ARRAY, little_endian=False)
    stamp, frame, poses = decode_poses(bytes(data), many=True)
    assert (stamp, frame, poses.tolist()) == (7, "world", [list(range(7))])


@given(st.text("ab/é", max_size=9), st.lists(st.text("xy", max_size=9), min_size=3, max_size=3))
def test_encoded_joints_are_read_by_rclpy(frame, names):
    data = JointEncoder(frame, names).encode(12_345_678_901, [0.5, -1.0, 2.0])
    fields = {"header": header(12_345_678_901, frame), "name": names, "position": [0.5, -1, 2]}
    assert deserialize_message(data, JointState) == build(JointState, fields)


def test_markers_are_drawn_only_for_a_listener_and_only_after_a_change(peer):
    drawings = []
    publisher = peer.node.create_publisher(MarkerArray, "markers", 1)
    topic = MarkerTopic(publisher, lambda: drawings.append(1) or ("world", []))
    topic.changed = True
    topic.refresh()
    assert not drawings
    peer.node.create_subscription(MarkerArray, "markers", lambda _: None, 1)
    peer.until(publisher.get_subscription_count)
    topic.refresh()
    topic.refresh()
    assert len(drawings) == 1
