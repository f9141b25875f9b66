import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grasp_models import geometry
from grasp_models.region import Region
from grasp_models.symmetry import parse_symmetries
from grasp_models.training.features import locate, pose_features


def random_region(rng):
    widths = np.append(rng.uniform(0.005, 0.05, 3), rng.uniform(0.05, [3, 1.5, 3]))
    return Region(geometry.as_poses(rng.normal(0, 0.1, 7)), widths, rng.normal(size=3) * rng.integers(2))


@settings(max_examples=20)
@given(st.integers(0, 2**31))
def test_the_graph_tells_inside_from_outside_as_the_region_does(seed):
    rng = np.random.default_rng(seed)
    region = random_region(rng)
    poses = region.from_unit(rng.uniform(-1.2, 1.2, (500, 6)))
    reach = np.abs(region.to_unit(poses)).max(axis=1)
    clear = np.abs(reach - 1) > 0.002
    assert np.array_equal(locate([region], [], poses)[2][clear], reach[clear] < 1)


def test_the_corners_of_a_flat_region_are_inside():
    region = Region(geometry.as_poses([0, 0, 0.15, 1, 2, 3, 4]), np.array([0.03, 0.03, 0, 0, 0, 0.4]))
    assert locate([region], [], region.from_unit(np.indices([2] * 6).reshape(6, -1).T * 2.0 - 1))[2].all()


def test_a_flipped_pose_has_the_features_of_its_twin_in_its_own_region():
    rng = np.random.default_rng(0)
    regions = [Region(geometry.as_poses([x, 0, 0.15, 1, 2, 3, 4]), np.full(6, 0.04)) for x in (0, 0.2)]
    symmetries = parse_symmetries(["z:3@0.01,0,0"])
    poses = regions[1].from_unit(rng.uniform(-1, 1, (50, 6)))
    features, nearest, inside = locate(regions, symmetries, geometry.compose(poses, np.array(symmetries[0])))
    assert inside.all() and (nearest == 1).all()
    assert features == pytest.approx(pose_features(regions[1], poses), abs=1e-4)


@pytest.mark.parametrize("fold", ["round", 37, 200])
def test_a_round_or_toothed_part_is_in_its_region_however_it_is_turned_about_its_axis(fold):
    rng = np.random.default_rng(0)
    region = Region(geometry.as_poses([0, 0, 0.15, 1, 0, 1, 0]), np.repeat([0.04, np.radians(28)], 3))
    poses = region.from_unit(rng.uniform(-0.5, 0.5, (500, 6)))
    spins = geometry.perturb(geometry.IDENTITY, rng.uniform(-np.pi, np.pi, (500, 1)) * np.eye(6)[5])
    spins[::2] = geometry.compose(spins[::2], np.array([0, 0, 0, 1.0, 0, 0, 0]))
    assert locate([region], parse_symmetries([f"z:{fold}", "x:2"]), geometry.compose(poses, spins))[2].all()


@pytest.mark.parametrize("spread", [0.01, 1, 3])
def test_a_pose_gets_its_deepest_region_whatever_else_is_in_the_batch(spread):
    rng = np.random.default_rng(0)
    widths, symmetries = np.repeat([0.012, 0.2], 3), parse_symmetries(["z:2"])
    first = Region(geometry.as_poses([0, 0, 0.15, 1, 2, 3, 4]), widths)
    regions = [first, *(Region(centre, widths) for centre in first.from_unit(rng.uniform(-4, 4, (8, 6))))]
    poses = first.from_unit(spread * rng.uniform(-1, 1, (300, 6)))
    features, nearest, inside = locate(regions, symmetries, poses)
    assert np.array_equal(inside, np.any([region.contains(poses) for region in regions], axis=0))
    for row in range(0, 300, 7):
        alone = locate(regions, symmetries, poses[row : row + 1])
        assert alone[1] == nearest[row]
        assert alone[0][0] == pytest.approx(features[row], abs=1e-4)
