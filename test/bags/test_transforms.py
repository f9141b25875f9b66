import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from benchmarks.robot_bag import tf_fields
from grasp_models.io.bag_types import build_message
from grasp_models.io.messages import TF, transform_of
from grasp_models.replay.transforms import TransformTree, links_of
from grasp_models.tracking.frames import FrameError


def tree_of(*entries):
    """Entries are (seconds or None for static, parent, child, pose)."""
    tree = TransformTree()
    for seconds, parent, child, pose in entries:
        tree.add([(parent, child, round((seconds or 0) * 1e9), pose)], static=seconds is None)
    return tree


def at(x):
    return np.array([x, 0, 0, 0, 0, 0, 1.0])


def matrix(pose):
    result = np.eye(4)
    result[:3, :3], result[:3, 3] = Rotation.from_quat(pose[3:]).as_matrix(), pose[:3]
    return result


@given(st.integers(0, 10**6), st.floats(0, 1, allow_subnormal=False))
def test_a_look_up_across_branches_equals_the_product_of_interpolated_matrices(seed, share):
    rng = np.random.default_rng(seed)
    camera, palm, before, after = np.hstack([rng.normal(size=(4, 3)), Rotation.random(4, rng).as_quat()])
    tree = tree_of(
        (None, "world", "camera", camera),
        (None, "wrist", "/palm", palm),
        (5, "world", "wrist", before),
        (6, "/world", "wrist", after),
    )
    turn = Slerp([0, 1], Rotation.from_quat([before[3:], after[3:]]))(share).as_quat()
    wrist = np.r_[before[:3] + share * (after[:3] - before[:3]), turn]
    expected = np.linalg.inv(matrix(wrist) @ matrix(palm)) @ matrix(camera)
    np.testing.assert_allclose(matrix(tree.lookup("palm", "camera", 5 + share)), expected, atol=1e-8)


@pytest.mark.parametrize("stamp", [4.999, 6.001])
def test_nothing_is_extrapolated(stamp):
    with pytest.raises(FrameError, match=r"from 5\.000 to 6\.000"):
        tree_of((5, "a", "b", at(0)), (6, "a", "b", at(1))).lookup("a", "b", stamp)


def test_the_latest_is_the_last_stamp_that_all_links_share():
    tree = tree_of((5, "a", "b", at(0)), (7, "a", "b", at(2)), (5, "b", "c", at(0)), (6, "b", "c", at(10)))
    assert tree.lookup("a", "c", math.inf)[0] == pytest.approx(11)


def test_a_stale_link_above_both_frames_does_not_matter():
    tree = tree_of((1, "map", "base", at(9)), (5, "base", "a", at(1)), (5, "base", "b", at(3)))
    assert tree.lookup("a", "b", 5)[0] == pytest.approx(2)


def test_a_static_transform_that_is_sent_again_replaces_the_first():
    tree = tree_of((None, "a", "b", at(1)))
    assert tree.lookup("a", "b", 5)[0] == 1
    tree.add([("a", "b", 0, at(2))], static=True)
    assert tree.lookup("a", "b", 5)[0] == 2


def test_a_jump_back_in_time_forgets_the_future():
    tree = tree_of((5, "a", "b", at(1)), (9, "a", "b", at(1)), (5, "a", "b", at(2)))
    assert tree.lookup("a", "b", 5)[0] == 2
    with pytest.raises(FrameError):
        tree.lookup("a", "b", 9)


def test_a_frame_keeps_the_parent_that_it_had_at_each_stamp():
    table, palm = (None, "world", "table", at(10)), (None, "world", "palm", at(20))
    tree = tree_of(table, palm, (5, "table", "part", at(1)), (6, "palm", "part", at(2)))
    assert [tree.lookup("world", "part", stamp)[0] for stamp in (5, 5.9, 6)] == [11, 11, 22]


def test_a_stamp_that_is_sent_again_takes_the_later_pose():
    assert tree_of((5, "a", "b", at(1)), (5, "a", "b", at(2))).lookup("a", "b", 5)[0] == 2


@pytest.mark.parametrize(("pose", "cause"), [(at(math.nan), "not finite"), (np.zeros(7), "is zero")])
def test_a_transform_that_cannot_be_real_is_left_out_by_name(pose, cause):
    refused = []
    tree = TransformTree(refused.append)
    tree.add([("a", "b", n * 10**9, each) for n, each in enumerate([at(0), pose, at(2)], 5)], static=False)
    assert tree.lookup("a", "b", 6)[0] == 1
    assert len(refused) == 1 and "'b' in 'a'" in refused[0] and cause in refused[0]


def test_unconnected_frames_and_loops_list_the_known_frames():
    tree = tree_of((None, "a", "b", at(1)), (None, "b", "a", at(1)), (None, "c", "d", at(1)))
    with pytest.raises(FrameError, match="from 'd' to 'a': its tf has a, b, c, d"):
        tree.lookup("a", "d", 0)


def test_a_tf_message_gives_its_links():
    message = build_message(TF, tf_fields(1_700_000_000_123_456_789, ("world", "palm", np.arange(7.0))))
    assert links_of(message) == [("world", "palm", 1_700_000_000_123_456_789, (0, 1, 2, 3, 4, 5, 6))]


def test_look_ups_agree_with_tf2():
    tf2_ros = pytest.importorskip("tf2_ros", reason="tf2_ros is not installed")
    from geometry_msgs.msg import TransformStamped
    from rclpy.time import Time

    from grasp_models.ros.convert import build

    rng, buffer, tree = np.random.default_rng(0), tf2_ros.Buffer(), TransformTree()
    for child, parents in zip("bcdef", ["a", "b", "c", "a", "ebd"], strict=True):
        for stamp in np.sort(rng.integers([1, 30, 50, 50, 80], [10, 50, 70, 70, 90])) * 10**8:
            pose = np.r_[rng.normal(size=3), Rotation.random(None, rng).as_quat() * rng.uniform(0.5, 2)]
            pose[3:] *= not 3e9 <= stamp < 4e9  # which tf2 leaves out
            parent = str(rng.choice(list(parents)))
            (fields,) = tf_fields(stamp, (parent, child, pose))["transforms"]
            buffer.set_transform(build(TransformStamped, fields), "test")
            tree.add([(parent, child, stamp, pose)], static=False)
    for target, source in itertools.permutations("abcdef", 2):
        for stamp in (2.5, 4.5, 6.0, 7.0, math.inf):
            found = buffer.lookup_transform_core(
                target, source, Time(seconds=0 if stamp == math.inf else stamp)
            )
            expected = matrix(transform_of(found.transform))
            np.testing.assert_allclose(matrix(tree.lookup(target, source, stamp)), expected, atol=1e-7)
