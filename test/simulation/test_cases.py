"""Files as their makers write them, each against the angle that its true shape gives."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh

from grasp_models import geometry
from grasp_models.errors import ConfigError
from grasp_models.region import Region
from grasp_models.simulation import Simulator, load_hand, load_object, sample_region

DATA = Path(__file__).parents[1] / "data"
BLOCK_STEP = Path(__file__).parents[2] / "examples/part.step"
POSE = np.array([0, 0, 0.05, 0, 0, 0, 1])
BLOCK = 0.5172  # rad, on a block of 40 x 40 x 20 mm
HAND = DATA / "cases/stl_trailing_bytes/hand.yaml"
NEAR = Region(POSE, np.array([0.01] * 3 + [0.4] * 3))


@pytest.mark.parametrize(
    ("case", "part", "angle"),
    [
        ("concave_ngon", "part.obj", 0.7253),
        ("concave_ngon", "part.ply", 0.7253),
        ("concave_ngon", "part.dae", 0.7253),
        ("dae_missing_material", "part.dae", BLOCK),
        ("find_relative_package", "part.obj", BLOCK),
        ("glb_draco", "part.glb", BLOCK),
        ("obj_g_groups", "part.obj", BLOCK),
        ("package_wrong_mesh", "part.obj", BLOCK),
        ("ply_binary_mixed_faces", "part.ply", BLOCK),
        ("stl_trailing_bytes", "part.stl", BLOCK),
        ("urdf_default_namespace", "part.obj", BLOCK),
        ("urdf_quat_xyzw", "part.obj", BLOCK),
    ],
)
def test_the_first_finger_stops_at_the_true_angle(monkeypatch, case, part, angle):
    monkeypatch.chdir(DATA / "cases" / case)
    table = Simulator(load_hand("hand.yaml"), load_object(part)).run(POSE)
    assert table.angles[0, 0] == pytest.approx(angle, abs=1e-4)


def block_angles(part, origin=(0, 0, 0)):
    poses = geometry.compose(sample_region(NEAR, 32), np.array([*origin, 0, 0, 0, 1.0]))
    table = Simulator(load_hand(HAND), load_object(part)).run(poses)
    assert table.valid.sum() > 24
    return np.column_stack([table.angles, table.stability])


@pytest.mark.parametrize("name", ["block.STEP", "block.3mf"])
def test_a_cad_block_in_millimetres_needs_no_scale(tmp_path, name):
    if name.endswith("3mf"):
        pytest.importorskip("lib3mf")
        trimesh.creation.box([40, 40, 20]).export(tmp_path / name)
    else:
        shutil.copy(BLOCK_STEP, tmp_path / name)
    expected = block_angles(DATA / "cases/obj_g_groups/part.obj")
    assert block_angles(tmp_path / name)[:, :3] == pytest.approx(expected[:, :3], abs=2e-5, nan_ok=True)
    with pytest.raises(ConfigError, match="states its unit, so leave out --scale"):
        load_object(tmp_path / name, scale=0.001)


def test_a_part_far_from_its_origin_is_grasped_as_the_centred_one(tmp_path):
    shift = np.array([1.0, -7.0, 0.3])
    trimesh.creation.box([0.04, 0.04, 0.02]).export(tmp_path / "near.obj")
    trimesh.creation.box([0.04, 0.04, 0.02]).apply_translation(shift).export(tmp_path / "far.obj")
    expected = block_angles(tmp_path / "near.obj")
    assert block_angles(tmp_path / "far.obj", -shift) == pytest.approx(expected, abs=2e-5, nan_ok=True)
