import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from grasp_models import geometry
from grasp_models.errors import ConfigError, PoseError
from grasp_models.region import Region
from grasp_models.symmetry import parse_symmetries

batches = st.integers(0, 2**31).map(
    lambda seed: geometry.as_poses(np.random.default_rng(seed).normal(size=(4, 7)))
)


def matrices(poses):
    poses = np.atleast_2d(poses)
    result = np.tile(np.eye(4), (len(poses), 1, 1))
    result[:, :3, :3], result[:, :3, 3] = Rotation.from_quat(poses[:, 3:]).as_matrix(), poses[:, :3]
    return result


@given(batches, batches)
def test_compose_and_relative_are_matrix_products_for_batches_and_single_poses(a, b):
    for left, right in ((a, b), (a[0], b), (a, b[0]), (a[0], b[0])):
        assert np.allclose(matrices(geometry.compose(left, right)), matrices(left) @ matrices(right))
        assert np.allclose(
            matrices(geometry.relative(left, right)), np.linalg.inv(matrices(left)) @ matrices(right)
        )


@given(batches, batches)
def test_deviation_is_the_shift_and_the_turn_in_the_parent_frame(a, b):
    turn = Rotation.from_quat(a[:, 3:]) * Rotation.from_quat(b[:, 3:]).inv()
    gap = geometry.deviation(a, b)
    assert np.allclose(gap, np.hstack([a[:, :3] - b[:, :3], turn.as_rotvec()]))
    assert np.allclose(matrices(geometry.perturb(b, gap)), matrices(a))


@given(batches)
def test_roll_pitch_yaw_are_about_fixed_axes(poses):
    angles = Rotation.from_quat(poses[:, 3:]).as_euler("xyz")
    assert np.allclose(geometry.to_rpy(poses[:, 3:]), angles)
    assert np.allclose(geometry.to_matrix(geometry.from_rpy(angles)), matrices(poses)[:, :3, :3])


@given(batches)
def test_the_mean_rotation_is_scipys_whatever_the_signs(poses):
    mean = geometry.mean_pose(poses * [1, 1, 1, -1, -1, -1, -1])
    assert np.allclose(geometry.to_matrix(mean[3:]), Rotation.from_quat(poses[:, 3:]).mean().as_matrix())


@pytest.mark.parametrize(
    ("pose", "cause"),
    [
        ([0, 0, 0, 0, 0, 0, 0], "quaternion is zero"),
        ([np.nan, 0, 0, 0, 0, 0, 1], "not finite"),
        ([1e256, 0, 0, 0, 0, 0, 1], "coordinate is beyond"),
        ([0, 0, 0, 0, 0, 0, 1e200], "far from unit"),
        ([0, 0, 0, 0, 0, 1], r"\[7\] or \[N, 7\]"),
    ],
)
def test_an_impossible_pose_is_refused_by_its_cause(pose, cause):
    for given_pose in (np.array(pose, float), [pose]):
        with pytest.raises(PoseError, match=cause):
            geometry.as_poses(given_pose)


@given(batches)
def test_the_region_around_a_sample_is_the_region_that_it_came_from(poses):
    region = Region(poses[0], np.array([0.03, 0.02, 0.01, 0.3, 0.2, 0.4]))
    sample = region.from_unit(np.random.default_rng(0).uniform(-1, 1, (2000, 6)))
    found = Region.around(sample)
    assert found.contains(sample).all()
    assert found.half_widths == pytest.approx(region.half_widths, rel=0.05)


@pytest.mark.parametrize(("declared", "order"), [(["z:2"], 2), (["Z:4", "x:2"], 8), (["1,1,1:3", "z:4"], 24)])
def test_symmetries_close_into_their_group(declared, order):
    assert len(parse_symmetries(declared)) == order - 1


def test_a_symmetry_keeps_the_point_on_its_axis():
    (half_turn,) = parse_symmetries(["z:2@0.01,0.02,0"])
    assert geometry.transform(np.array(half_turn), np.array([0.01, 0.02, 5])) == pytest.approx(
        [0.01, 0.02, 5]
    )


@pytest.mark.parametrize("declared", [["w:2"], ["z"], ["z:1"], ["0,0,0:2"], ["z:2@1,2"], ["z:5", "x:5"]])
def test_a_symmetry_that_no_object_has_is_refused(declared):
    with pytest.raises(ConfigError, match="symmetry"):
        parse_symmetries(declared)
