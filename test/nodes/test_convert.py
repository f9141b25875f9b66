import numpy as np
import pytest
import support.ros  # noqa: F401

# isort: split
from geometry_msgs.msg import PoseArray
from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Float64

from grasp_models.io.messages import header, pose_fields
from grasp_models.ros.convert import build, decode_pose_array


@pytest.mark.parametrize("value", [np.float32(1.5), 3, np.int64(3)])
def test_any_number_survives_a_float64_field(value):
    assert deserialize_message(serialize_message(build(Float64, {"data": value})), Float64).data == value


def test_nothing_non_finite_can_be_published():
    with pytest.raises(FloatingPointError):
        build(Float64, {"data": np.nan})


@given(st.text("ab/é", max_size=17), st.integers(0, 5))
def test_a_pose_array_is_decoded_as_rclpy_wrote_it(frame, count):
    poses = np.random.default_rng(count).normal(size=(count, 7))
    message = build(PoseArray, {"header": header(12_345_678_901, frame), "poses": map(pose_fields, poses)})
    head, decoded = decode_pose_array(serialize_message(message))
    assert head == message.header and np.array_equal(decoded, poses)
