"""Convex pieces, resting planes, and the search for a loose part's grasps."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull

from grasp_models import geometry
from grasp_models.descriptions import cutting
from grasp_models.descriptions.decomposition import convex_pieces
from grasp_models.errors import ConfigError
from grasp_models.simulation import (
    GraspObject,
    PhysicsSimulator,
    SupportPlane,
    load_hand,
    resting_planes,
    search_grasps,
)
from grasp_models.simulation.physics import chains, search
from grasp_models.simulation.physics.resting import settle

BOX = trimesh.creation.box([0.06, 0.04, 0.03])


def bracket():
    notch = trimesh.creation.box([0.06, 0.1, 0.03]).apply_translation([0.01, 0, 0.01])
    return trimesh.boolean.difference([BOX, notch])


@pytest.mark.parametrize("inside_out", [False, True])
def test_a_machined_step_is_cut_exactly_however_it_is_turned(inside_out):
    mesh = bracket().apply_transform(trimesh.transformations.euler_matrix(0.3, 0.5, 0.7))
    pieces = cutting.cut_up(trimesh.Trimesh(mesh.vertices, mesh.faces[:, :: -1 if inside_out else 1]))
    assert len(pieces) <= 3
    assert sum(ConvexHull(piece).volume for piece in pieces) == pytest.approx(mesh.volume, rel=1e-4)


def test_a_convex_part_stays_whole_and_a_sheet_gets_thickness():
    assert len(cutting.cut_up(trimesh.creation.icosphere(2, 0.03))) == 1
    sheet = trimesh.Trimesh([[0, 0, 0], [0.05, 0, 0], [0, 0.05, 0]], [[0, 1, 2]])
    assert all(ConvexHull(piece).volume > 0 for piece in cutting.cut_up(sheet))


def test_pieces_are_cached_and_a_broken_or_unwritable_cache_does_no_harm(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    first = convex_pieces(bracket())
    with monkeypatch.context() as patched:
        patched.delattr(cutting, "cut_up")
        np.testing.assert_equal(convex_pieces(bracket()), first)
    (kept,) = tmp_path.rglob("*.npz")
    kept.write_bytes(kept.read_bytes()[:100])
    np.testing.assert_equal(convex_pieces(bracket()), first)
    monkeypatch.setenv("XDG_CACHE_HOME", str(kept))
    np.testing.assert_equal(convex_pieces(bracket()), first)


def test_a_box_rests_on_six_faces_as_often_as_their_solid_angles_say():
    planes = resting_planes(GraspObject.from_mesh(BOX))
    (top, share), (x, y, z) = planes[0], BOX.extents
    assert (
        len(planes) == 6
        and np.abs(top.normal) == pytest.approx([0, 0, 1])
        and top.offset == pytest.approx(-z / 2)
    )
    assert share == pytest.approx(np.arctan(x * y / z / np.linalg.norm(BOX.extents)) / np.pi)


def test_a_rough_direction_settles_on_its_face_and_an_edge_is_refused_with_the_faces():
    obj = GraspObject.from_mesh(BOX)
    assert settle(obj, SupportPlane.under(obj, [0.05, 0, 1])).normal == pytest.approx([0, 0, 1])
    with pytest.raises(ConfigError, match=r"falls over.*0 0 1 \(25%\)"):
        settle(obj, SupportPlane.under(obj, [1, 0, 1]))


@pytest.fixture
def quick_search(monkeypatch):
    sizes = {"_ROUNDS": ((8, 4),), "_STEPS": (), "_FINAL_TRIALS": 32}
    for name, value in sizes.items():
        monkeypatch.setattr(chains, name, value)
    monkeypatch.setattr(search, "_POOL", 24)

    def run(mesh, mass, hand=None, **options):
        obj = GraspObject.from_mesh(mesh)
        simulator = PhysicsSimulator(hand or load_hand("parallel"), obj, SupportPlane.under(obj, [0, 0, 1]))
        return simulator, search_grasps(simulator, mass, **options)

    return run


def test_two_jaws_get_two_centred_squeezes_at_right_angles_clear_of_the_table(quick_search):
    simulator, regions = quick_search(BOX, 0.2)
    grasps = np.array([region.centre for region in regions])
    first, second = geometry.rotate(geometry.invert(grasps)[:2, 3:], np.array([0, 1.0, 0]))
    assert np.abs(first) + np.abs(second) == pytest.approx([1, 1, 0], abs=0.03)
    assert np.abs(grasps[:, 1]).max() < 0.001
    assert simulator.heights(grasps, np.full(len(grasps), 0.05)).min() > 0.0039
    assert simulator.run(grasps, 0.2).held.all()


def test_a_symmetry_saves_the_second_region(quick_search):
    turns = [[0, 0, 0, *geometry.from_rotvec(np.array([0, 0, k * np.pi / 2]))] for k in (1, 2, 3)]
    lines = []
    _, regions = quick_search(
        trimesh.creation.box([0.04, 0.04, 0.03]), None, symmetries=turns, report=lines.append
    )
    assert len(regions) == 1 and lines[1].startswith("grasp 2")


def test_a_nut_of_6_mm_is_grasped_close_to_the_table(quick_search):
    simulator, regions = quick_search(trimesh.creation.cylinder(0.0075, 0.0065, sections=6), 0.0074)
    grasp = regions[0].centre[None]
    assert 0.0025 < simulator.heights(grasp, np.array([0.05]))[0] < 0.004
    assert simulator.run(grasp, 0.0074).held.all()


def test_the_search_says_what_a_weak_hand_would_hold(quick_search):
    weak = replace(load_hand("parallel"), stall_effort=4.0)  # at best it bears 0.75 * 4 N / 1.3 g = 0.24 kg
    with pytest.raises(ConfigError, match=r"would hold about 0\.(0[3-9]|1)\d* kg.*stall_effort"):
        quick_search(BOX, 1.0, weak)


def test_the_search_says_that_a_part_is_too_wide_to_grasp(quick_search):
    with pytest.raises(ConfigError, match=r"found no grasp.*above the table"):
        quick_search(trimesh.creation.box([0.2, 0.2, 0.003]), 0.01)
