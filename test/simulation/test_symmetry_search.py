import numpy as np
import pytest
import trimesh
from trimesh import creation

from grasp_models import geometry
from grasp_models.descriptions.parts.symmetry_search import find_symmetries
from grasp_models.errors import ConfigError
from grasp_models.simulation import GraspObject, load_object
from grasp_models.symmetry import ROUND_STEPS, parse_symmetries

ASKEW = trimesh.transformations.compose_matrix(angles=[0.3, 1.1, -2.0], translate=[0.01, 0.3, -0.02])


def box_with_a_pip():
    pip = creation.box([0.002] * 3).apply_translation([0.01, 0.005, 0.016])
    return trimesh.util.concatenate(creation.box([0.06, 0.04, 0.03]), pip)


@pytest.mark.parametrize(
    ("mesh", "order"),
    [
        (creation.box([0.06, 0.04, 0.03]), 4),
        (creation.box([0.04, 0.04, 0.07]), 8),
        (creation.box([0.04] * 3), 24),
        (creation.cylinder(0.02, 0.06, sections=7), 14),
        (creation.cone(0.02, 0.05, sections=67), ROUND_STEPS),
        (creation.cylinder(0.02, 0.06, sections=50), 2 * ROUND_STEPS),
        (box_with_a_pip(), 1),
    ],
)
def test_a_solid_anywhere_has_the_turns_of_its_group(mesh, order):
    assert len(find_symmetries(GraspObject.from_mesh(mesh.copy().apply_transform(ASKEW)))) == order - 1


def test_each_turn_takes_a_box_s_corners_to_its_corners():
    mesh = creation.box([0.06, 0.04, 0.03]).apply_transform(ASKEW)
    for pose in find_symmetries(GraspObject.from_mesh(mesh)):
        moved = geometry.transform(np.array(pose), np.array(mesh.vertices))
        assert np.linalg.norm(moved[:, None] - mesh.vertices, axis=2).min(axis=1).max() < 1e-6


def test_a_centre_of_mass_off_the_middle_leaves_only_the_turns_that_keep_it():
    loaded = GraspObject.from_mesh(creation.box([0.06, 0.04, 0.03]), centre_of_mass=[0.01, 0, 0])
    ((*position, x, _, _, _),) = find_symmetries(loaded)
    assert abs(x) == pytest.approx(1) and position == pytest.approx([0, 0, 0])


def test_a_false_symmetry_is_refused_with_its_size():
    with pytest.raises(ConfigError, match=r"mug1 lacks the declared symmetry: a turn of 180°.* \d\d\.\d mm"):
        find_symmetries(load_object("mug1"), parse_symmetries(["z:2"]))


def test_a_symmetry_as_rough_as_a_scan_counts_only_if_it_is_declared():
    mesh = creation.box([0.06, 0.04, 0.03])
    mesh.vertices += np.random.default_rng(0).uniform(-3e-4, 3e-4, (8, 3))
    rough, declared = GraspObject.from_mesh(mesh), parse_symmetries(["z:2"])
    assert (find_symmetries(rough), find_symmetries(rough, declared)) == ([], declared)
