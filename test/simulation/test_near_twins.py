import numpy as np
import pytest
import trimesh
from manifold3d import Manifold

from grasp_models import geometry
from grasp_models.descriptions.parts.near_twins import near_twins
from grasp_models.descriptions.parts.symmetry_search import find_symmetries
from grasp_models.simulation import GraspObject, load_object

ASKEW = geometry.join(np.array([0.01, 0.3, -0.02]), geometry.from_rpy(np.array([0.3, 1.1, -2.0])))


def twins_of(solid):
    """Of a solid in millimetres. They are found in a frame that lies askew, and given in its own."""
    mesh = solid.to_mesh64()
    mesh = trimesh.Trimesh(geometry.transform(ASKEW, mesh.vert_properties[:, :3] / 1000), mesh.tri_verts)
    twins = np.reshape(near_twins(mesh, find_symmetries(GraspObject.from_mesh(mesh))), (-1, 7))
    return geometry.relative(ASKEW, geometry.compose(twins, ASKEW))


def test_the_flange_s_closest_twin_is_half_a_turn_about_the_middle_of_its_block():
    metres, radians = geometry.distance(np.array(near_twins(load_object("flange").mesh)[0]), np.eye(7)[5])
    assert metres < 0.002 and radians < np.radians(1)


def test_a_block_with_a_small_hole_has_the_three_half_turns_of_a_plain_one():
    twins = twins_of(Manifold.cube((60, 40, 20), True) - Manifold.cylinder(20, 3).translate((15, 8, 0)))
    metres, radians = geometry.distance(twins[:, None], np.eye(7)[3:6])
    assert len(twins) == 3 and metres.max() < 5e-4 and radians.min(axis=0).max() < 0.01


def test_twins_that_a_true_symmetry_makes_alike_count_once():
    (twin,) = twins_of(
        Manifold.cylinder(60, 10, 10, 48, True) - Manifold.cylinder(10, 3).translate((0, 0, 25))
    )
    assert geometry.transform(twin, np.array([0, 0, 0.03])) == pytest.approx([0, 0, -0.03], abs=5e-4)


@pytest.mark.parametrize(
    "solid",
    [
        Manifold.cube((60, 40, 20)),
        Manifold.cube((70, 36, 6)) + Manifold.cube((6, 36, 35)),
        Manifold.cube((80, 10, 6)).translate((0, -5, 0))
        + Manifold.cylinder(16, 12, 12, 32)
        + Manifold.cylinder(30, 5, 5, 32).translate((75, 0, 0)),
    ],
    ids=["symmetric block", "L-bracket", "lever with a handle"],
)
def test_a_part_whose_turns_are_exact_or_plain_to_see_has_none(solid):
    assert len(twins_of(solid)) == 0
