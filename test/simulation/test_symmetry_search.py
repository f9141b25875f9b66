import numpy as np
import pytest
import trimesh
from manifold3d import CrossSection, Manifold
from scipy.optimize import brentq
from trimesh import creation

from grasp_models import geometry
from grasp_models.descriptions.parts.symmetry_search import find_symmetries, is_toothed
from grasp_models.errors import ConfigError
from grasp_models.simulation import GraspObject, load_object
from grasp_models.symmetry import ROUND_STEPS, describe_symmetry, parse_symmetries, round_axes

ASKEW = trimesh.transformations.compose_matrix(angles=[0.3, 1.1, -2.0], translate=[0.01, 0.3, -0.02])


def box_with_a_pip():
    pip = creation.box([0.002] * 3).apply_translation([0.01, 0.005, 0.016])
    return trimesh.util.concatenate(creation.box([0.06, 0.04, 0.03]), pip)


def gear(teeth, radius=20.0, tooth=(0, 0.25, 0.45, 0.7), twist=0.0):
    """In millimetres. Teeth have the standard depth; `tooth` has the four corners as shares of the pitch."""
    angles = 2 * np.pi * (np.arange(teeth)[:, None] + tooth) / teeth
    radii = radius * (1 - 4.5 / teeth * np.array([1, 0, 0, 1]))
    outline = np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=-1).reshape(-1, 2)
    return Manifold.extrude(CrossSection([outline]), 8, 8 * bool(twist), twist).translate((0, 0, -4))


def rod(radius, length, facets, centred=True):
    return Manifold.cylinder(length, radius, radius, facets, centred)


def askew(solid):
    mesh = solid.to_mesh64()
    mesh = trimesh.Trimesh(mesh.vert_properties[:, :3] / 1000, mesh.tri_verts)
    return GraspObject.from_mesh(mesh.apply_transform(ASKEW))


def described(part, declared=()):
    found = find_symmetries(part, declared)
    return describe_symmetry(found, is_toothed(part, found))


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


@pytest.mark.parametrize("teeth", [13, 24, 25, 48, 97, 200])
def test_a_gear_repeats_once_for_each_tooth(teeth):
    assert (
        described(askew(gear(teeth) - rod(5, 20, 32))) == f"{teeth}-fold symmetry, and the same end for end"
    )


@pytest.mark.parametrize(
    ("solid", "words"),
    [
        (gear(30, radius=4).translate((0, 0, 40)) + rod(3, 240, 48), "30-fold symmetry"),
        (gear(150, tooth=(0, 0.01, 0.1, 0.99)), "150-fold symmetry"),
        (gear(36, twist=15), "36-fold symmetry, and the same end for end"),
        (gear(40) + rod(8, 12, 6, False), "2-fold symmetry"),
        (
            gear(40)
            - Manifold.cube((3, 2, 20)).translate((4, 0, -10))
            - rod(5, 20, 32)
            + rod(3, 9, 32, False),
            "",
        ),
    ],
    ids=["teeth as shallow as facets", "ratchet", "helical", "hexagonal hub", "keyway"],
)
def test_teeth_count_as_far_as_the_rest_of_the_part_allows(solid, words):
    assert described(askew(solid)) == words


@pytest.mark.parametrize("facets", [24, 28, 32, 48, 64])
def test_a_disc_is_round_however_it_is_cut_into_facets(facets):
    part = askew(rod(30, 4, facets) + rod(10, 9, facets, False) - rod(4, 30, 16))
    assert described(part) == "round"
    ((point, direction),) = round_axes(find_symmetries(part))
    assert abs(direction @ ASKEW[:3, 2]) == pytest.approx(1)
    assert np.cross(point - ASKEW[:3, 3], direction) == pytest.approx(np.zeros(3), abs=1e-6)


def test_a_ball_is_round_about_three_axes():
    assert len(round_axes(find_symmetries(GraspObject.from_mesh(creation.icosphere(3, 0.02))))) == 3


def test_a_gear_whose_moments_are_equal_about_all_axes_keeps_its_teeth():
    def spread(stretch):
        mesh = askew(gear(31).scale((1, 1, stretch))).mesh
        corners = (mesh.triangles - ASKEW[:3, 3]) @ ASKEW[:3, :3]
        return mesh.area_faces @ ((corners**2).sum(axis=1) + corners.sum(axis=1) ** 2) @ [1, 0, -1]

    part = askew(gear(31).scale((1, 1, brentq(spread, 1, 10, xtol=1e-14))))
    assert described(part) == "31-fold symmetry, and the same end for end"


def test_a_gear_that_is_declared_round_is_round():
    part = askew(gear(160) + rod(8, 12, 32, False))
    axis, point = (",".join(map(str, column)) for column in ASKEW[:3, 2:].T)
    assert described(part, parse_symmetries([f"{axis}:round@{point}"])) == "round"


@pytest.mark.parametrize(("solid", "words"), [(gear(24), "24-fold symmetry"), (rod(20, 8, 96), "round")])
def test_a_scan_s_teeth_are_told_from_its_roughness(solid, words):
    mesh = askew(solid).mesh.apply_transform(np.linalg.inv(ASKEW))
    mesh.vertices += np.random.default_rng(0).uniform(-1.5e-4, 1.5e-4, mesh.vertices.shape)
    assert described(GraspObject.from_mesh(mesh), parse_symmetries(["z:24"])) == words
