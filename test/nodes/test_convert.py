from types import SimpleNamespace

import numpy as np
import pytest
import support.ros  # noqa: F401

# isort: split
from geometry_msgs.msg import PoseArray
from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Float64
from visualization_msgs.msg import MarkerArray

from grasp_models.io.bag_types import build_message, typestore
from grasp_models.io.messages import POSE_ARRAY, POSE_STAMPED, header, pose_fields, stamp_ns
from grasp_models.ros.convert import build, decode_pose_array, decode_pose_stamped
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
    message = build(PoseArray, {"header": head, "poses": map(pose_fields, poses)})
    decoded = decode_pose_array(serialize_message(message))
    assert decoded.header == message.header and np.array_equal(decoded.poses, poses)


@given(st.text("ab/é", max_size=17), st.booleans())
def test_a_single_pose_is_decoded_in_either_byte_order(frame, little):
    message = build_message(
        POSE_STAMPED, {"header": header(12_345_678_901, frame), "pose": pose_fields(np.arange(7.0))}
    )
    data = typestore(POSE_STAMPED).serialize_cdr(message, POSE_STAMPED, little_endian=little)
    head, pose = decode_pose_stamped(bytes(data))
    assert (stamp_ns(head), head.frame_id, pose.tolist()) == (12_345_678_901, frame, list(range(7)))


def test_big_endian_poses_are_decoded_as_rosbags_wrote_them():
    fields = {"header": header(7, "world"), "poses": [pose_fields(np.arange(7.0))]}
    message = build_message(POSE_ARRAY, fields)
    data = typestore(POSE_ARRAY).serialize_cdr(message, POSE_ARRAY, little_endian=False)
    head, poses = decode_pose_array(bytes(data))
    assert (head.stamp.nanosec, head.frame_id, poses.tolist()) == (7, "world", [list(range(7))])


def test_markers_are_drawn_only_for_a_listener_and_only_after_a_change(peer):
    drawings = []
    publisher = peer.node.create_publisher(MarkerArray, "markers", 1)
    logic = SimpleNamespace(redraw=True, draw=lambda: drawings.append(1) or ("world", []))
    topic = MarkerTopic(publisher, logic)
    topic.refresh()
    assert not drawings
    peer.node.create_subscription(MarkerArray, "markers", lambda _: None, 1)
    peer.until(publisher.get_subscription_count)
    topic.refresh()
    topic.refresh()
    assert len(drawings) == 1
