from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import trimesh
from scipy.stats import qmc
from support.hands import at, simulator_for, write_hand

from grasp_models import geometry
from grasp_models.errors import ConfigError
from grasp_models.region import Region
from grasp_models.simulation import (
    GraspObject,
    Simulator,
    SupportPlane,
    built_in_region,
    check_region,
    default_region,
    grid_region,
    load_hand,
    load_object,
    sample_region,
)

REGION = built_in_region("mug1")


def test_samples_are_seeded_and_more_even_than_random_ones():
    poses = sample_region(REGION, 1000, seed=3)
    np.testing.assert_array_equal(poses, sample_region(REGION, 1000, seed=3))
    assert not np.allclose(poses, sample_region(REGION, 1000, seed=4))
    random = np.random.default_rng(0).uniform(size=(1000, 6))
    assert qmc.discrepancy((REGION.to_unit(poses) + 1) / 2) < qmc.discrepancy(random) / 5


def test_the_grid_has_9075_poses_and_crosses_every_pair_of_coordinates():
    cells, levels = REGION.to_unit(grid_region(REGION)).round(6) + 0.0, [11, 11, 11, 5, 5, 3]
    assert len(np.unique(cells, axis=0)) == len(cells) == 9075
    for a, b in combinations(range(6), 2):
        assert len(np.unique(cells[:, [a, b]], axis=0)) == levels[a] * levels[b]


@pytest.mark.parametrize(("height", "message"), [(0.0, "always collides"), (0.5, "no finger ever touches")])
def test_a_useless_region_says_what_to_change(tmp_path, height, message):
    simulator = simulator_for(write_hand(tmp_path), trimesh.creation.box([0.2, 0.2, 0.01]))
    with pytest.raises(ConfigError, match=f"r.yaml: .*{message}.*move `position`"):
        check_region(simulator, Region(at(0, 0, height), np.full(6, 0.002)), "r.yaml")


def test_the_search_finds_a_grasp_that_survives_errors_and_clears_the_table():
    simulator = Simulator(load_hand("barrett"), load_object("car2"))
    region = default_region(simulator, SupportPlane.under(simulator.object, [0, 0, 1]))
    assert (region.half_widths >= 3 * np.array([0.008] * 3 + [np.radians(5)] * 3)).all()
    near = simulator.run(sample_region(Region(region.centre, region.half_widths / 6), 128))
    assert (near.stability > 0.01).mean() > 0.75
    hand, grasp = simulator.hand, simulator.grasp(region.centre)
    for share in np.linspace(0, 1, 20):
        frames = hand.frames(share * grasp.stops)
        corners = [
            trimesh.transform_points(part.vertices, frames[link.joint])
            for link in hand.links
            for part in link.parts
        ]
        heights = geometry.transform(geometry.invert(region.centre), np.concatenate(corners))[:, 2]
        assert heights.min() > simulator.object.mesh.bounds[0, 2]


def test_a_support_plane_above_the_object_is_refused():
    with pytest.raises(ConfigError, match="not under the object"):
        SupportPlane.under(load_object("car1"), [0, 0, 1, 0.75])


def test_a_fixed_part_search_without_force_closure_fails_with_the_reason():
    simulator = Simulator(
        replace(load_hand("parallel"), friction=0.0), GraspObject.from_mesh(trimesh.creation.box([0.04] * 3))
    )
    with pytest.raises(ConfigError, match="force closure at a friction of 0"):
        default_region(simulator)


def test_two_jaws_get_a_stable_grasp_of_a_fixed_part_with_a_far_origin():
    obj = GraspObject.from_mesh(trimesh.creation.box([0.06, 0.04, 0.03]).apply_translation([1, 2, 0]))
    simulator = Simulator(load_hand("parallel"), obj)
    region = default_region(simulator)
    near = simulator.run(sample_region(replace(region, half_widths=region.half_widths / 6), 64))
    assert (near.stability > 0).mean() > 0.8
