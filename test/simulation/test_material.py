"""Which bodies of a file are the part's material."""

import re
from pathlib import Path

import numpy as np
import pytest
import trimesh
from trimesh.creation import box

from grasp_models.cli import main
from grasp_models.descriptions import meshes
from grasp_models.errors import ConfigError
from grasp_models.simulation import GraspObject, Simulator, load_hand, load_object
from grasp_models.simulation.physics.conditions import mass_of

CASES = Path(__file__).parents[1] / "data/cases"
BLOCK = box(bounds=[[0, 0, 0], [0.03, 0.04, 0.02]])


def litres(part):
    return mass_of(part, None, 1000)


def saved(path, *bodies):
    trimesh.util.concatenate(bodies).export(path)
    return load_object(path)


def moved(mesh, *shift):
    return mesh.copy().apply_translation(shift)


def inverted(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces[:, ::-1])


def edited_step(folder, case, entities, *changes):
    text = (CASES / case / "part.step").read_text()
    for old, new in changes:
        text = text.replace(old, new)
    (path := folder / "part.step").write_text(text.replace("ENDSEC;\nEND-", f"{entities}\nENDSEC;\nEND-"))
    return path


@pytest.mark.parametrize("file", ["step_overlap_mass/part.step", "one_flipped_triangle/part.obj"])
def test_the_block_has_its_true_mass(file):
    assert litres(load_object(CASES / file)) == pytest.approx(0.024)


@pytest.mark.parametrize("suffix", ["obj", "stl"])
@pytest.mark.parametrize("share", [0.02, 0.5, 0.98])
def test_flipped_triangles_move_neither_mass_nor_centre(tmp_path, suffix, share):
    cone = trimesh.creation.cone(0.04, 0.12, sections=64)
    flipped = np.random.default_rng(0).random((len(cone.faces), 1)) < share
    mesh = trimesh.Trimesh(cone.vertices, np.where(flipped, cone.faces[:, ::-1], cone.faces))
    for part in saved(tmp_path / f"cone.{suffix}", mesh), GraspObject.from_mesh(mesh):
        assert (litres(part), *part.centre) == pytest.approx([1000 * cone.volume, 0, 0, 0.03], abs=1e-6)


@pytest.mark.parametrize("suffix", ["obj", "stl"])
@pytest.mark.parametrize(
    ("other", "volume", "x"),
    [
        (moved(BLOCK, 0.02, 0, 0), 0.040, 0.025),
        (moved(BLOCK, 0.03, 0, 0), 0.048, 0.030),
        (inverted(moved(BLOCK, 0.02, 0, 0)), 0.040, 0.025),
        (BLOCK, 0.024, 0.015),
        (box(bounds=[[0.005] * 3, [0.015] * 3]), 0.024, 0.015),
        (inverted(box(bounds=[[0.005] * 3, [0.015] * 3])), 0.023, (24 * 0.015 - 0.01) / 23),
    ],
    ids=["overlap", "touching", "inside out", "twice", "insert", "cavity"],
)
def test_each_volume_counts_once(tmp_path, suffix, other, volume, x):
    part = saved(tmp_path / f"part.{suffix}", BLOCK, other)
    assert (litres(part), part.centre[0]) == pytest.approx((volume, x), rel=1e-5)


def test_supplemental_geometry_is_no_material():
    simulator = Simulator(
        load_hand(CASES / "step_datum_face/hand.yaml"), load_object(CASES / "step_datum_face/part.step")
    )
    assert simulator.run([0, 0, 0.06, 0, 0, 0, 1]).angles[0, 0] == pytest.approx(0.0249, abs=1e-5)


def test_a_surface_body_beside_a_solid_is_left_out(tmp_path, caplog):
    sheet = "#900=OPEN_SHELL('',(#192));\n#901=SHELL_BASED_SURFACE_MODEL('datum',(#900));"
    change = (
        "ADVANCED_BREP_SHAPE_REPRESENTATION('block',(#153,#146)",
        "SHAPE_REPRESENTATION('',(#153,#146,#901)",
    )
    part = load_object(edited_step(tmp_path, "step_datum_face", sheet, change))
    assert sorted(part.mesh.extents) == pytest.approx([0.02, 0.03, 0.04])
    assert "faces that bound no solid" in caplog.text


def solids_of_the_overlap():
    """The block, and the insert of 7.2 ml that lies in it."""
    return re.findall(r"(#\d+)=MANIFOLD_SOLID_BREP", (CASES / "step_overlap_mass/part.step").read_text())


STYLE = "#900=PRESENTATION_STYLE_ASSIGNMENT((NULL_STYLE(.NULL.)));\n"


@pytest.mark.parametrize(
    ("entities", "volume"),
    [
        (STYLE + "#901=STYLED_ITEM('a; #1',(#900),{0});\n#902=INVISIBILITY((#901));", 0.0072),
        ("#901=PRESENTATION_LAYER_ASSIGNMENT('stock','',({0}));\n#902=INVISIBILITY((#901));", 0.0072),
        ("#901=PRESENTATION_LAYER_ASSIGNMENT('all','',({0},{1}));\n#902=INVISIBILITY((#901));", 0.024),
        (STYLE + "#901=STYLED_ITEM('INVISIBILITY',(#900),{0});", 0.024),
    ],
    ids=["by style", "by layer", "all hidden", "none hidden"],
)
def test_a_hidden_body_is_no_material(tmp_path, entities, volume):
    path = edited_step(tmp_path, "step_overlap_mass", entities.format(*solids_of_the_overlap()))
    assert litres(load_object(path)) == pytest.approx(volume)


def test_a_body_that_is_hidden_in_one_of_its_places_is_refused(tmp_path):
    entities = (
        "#900=PRESENTATION_STYLE_BY_CONTEXT((NULL_STYLE(.NULL.)),#5);\n#901=STYLED_ITEM('',(#900),{0});"
    )
    entities = entities.format(*solids_of_the_overlap()) + "\n#902=INVISIBILITY((#901));"
    with pytest.raises(ConfigError, match="export it without hidden components"):
        load_object(edited_step(tmp_path, "step_overlap_mass", entities))


def test_a_hidden_gltf_node_is_no_material(tmp_path):
    def hide(tree):
        (node,) = (node for node in tree["nodes"] if node.get("name") == "stock")
        node["extensions"] = {"KHR_node_visibility": {"visible": False}}

    scene = trimesh.Scene({"part": BLOCK, "stock": box([0.1] * 3)})
    (tmp_path / "part.glb").write_bytes(trimesh.exchange.gltf.export_glb(scene, tree_postprocessor=hide))
    assert litres(load_object(tmp_path / "part.glb")) == pytest.approx(0.024)


def test_a_slicer_s_plate_is_refused():
    pytest.importorskip("lib3mf")
    with pytest.raises(ConfigError, match="holds 2 separate objects"):
        load_object(CASES / "3mf_build_plate/part.3mf")


@pytest.mark.parametrize(("gap", "said"), [(0.0005, False), (0.003, True)])
def test_a_plain_mesh_of_separate_objects_is_one_part_and_says_so(tmp_path, caplog, gap, said):
    assert litres(saved(tmp_path / "two.stl", BLOCK, moved(BLOCK, 0.03 + gap, 0, 0))) == pytest.approx(0.048)
    assert ("2 separate objects" in caplog.text) == said


@pytest.mark.parametrize(
    ("module", "name", "message"),
    [
        (meshes, "_used", "block.stl: the mesh does not fit in memory"),
        (meshes, "split_bodies", "block.stl: the mesh does not fit in memory"),
        (Simulator, "__init__", "out of memory: decimate"),
    ],
)
def test_running_out_of_memory_is_one_line(tmp_path, monkeypatch, capsys, module, name, message):
    BLOCK.export(tmp_path / "block.stl")
    monkeypatch.setattr(module, name, lambda *_: np.empty(1 << 60, np.uint8))
    arguments = [
        "--hand",
        "parallel",
        "--object",
        str(tmp_path / "block.stl"),
        "-o",
        str(tmp_path / "out.csv"),
    ]
    assert main(["simulate", *arguments]) == 1
    assert message in (said := capsys.readouterr().err) and said.count("\n") == 1
