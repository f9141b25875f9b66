"""COLLADA, glTF, 3MF and STEP: formats that place their meshes, and may state a unit."""

import base64
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
import trimesh

from grasp_models.descriptions.meshes import read_meshes
from grasp_models.errors import ConfigError

DATA = Path(__file__).parents[1] / "data"
BLOCK_STEP = Path(__file__).parents[2] / "examples/part.step"
SQUARE = np.array([[0, 0, 0], [3, 0, 0], [3, 3, 0], [0, 3, 0]])
INSTANCE = '<instance_geometry url="#g"/>'


def whole(path):
    return trimesh.util.concatenate(read_meshes(path))


def collada(folder, kind="trifans", body="<p>0 1 2 3</p>", node=INSTANCE, unit="1"):
    """A square of side 3 with, as corners 4 to 7, one of side 1 inside it. Positions have spare numbers."""
    points = " ".join(f"{x} {y} {z} 9" for x, y, z in [*SQUARE, *(SQUARE // 3 + [1, 1, 0])])
    (path := folder / "part.dae").write_text(f"""
    <COLLADA xmlns="http://www.collada.org/2008/03/COLLADASchema"><asset><unit meter="{unit}"/></asset>
    <library_geometries><geometry id="g"><mesh>
      <source id="s"><float_array id="a">9 {points}</float_array>
        <technique_common><accessor source="#a" count="8" offset="1" stride="4"/></technique_common></source>
      <vertices id="v"><input semantic="POSITION" source="#s"/></vertices>
      <{kind} material="absent"><input semantic="VERTEX" source="#v" offset="0"/>{body}</{kind}>
    </mesh></geometry></library_geometries>
    <library_nodes><node id="n"><translate>1 0 0</translate>{INSTANCE}</node></library_nodes>
    <library_visual_scenes><visual_scene id="w"><node id="top">{node}</node></visual_scene>
    </library_visual_scenes></COLLADA>""")
    return path


@pytest.mark.parametrize(
    ("kind", "body", "area"),
    [
        ("triangles", '<input semantic="NORMAL" offset="1"/><p>0 9 1 9 2 9</p>', 4.5),
        ("polylist", "<vcount>4 3</vcount><p>0 1 4 3 5 2 6</p>", 3.5),
        ("polygons", "<ph><p>0 1 2 3</p><h>4 5 6 7</h></ph>", 8),
        ("trifans", "<p>0 1 2 3</p>", 9),
        ("tristrips", "<p>0 1 3 2</p>", 9),
    ],
)
def test_each_kind_of_collada_face_is_read(tmp_path, kind, body, area):
    mesh = whole(collada(tmp_path, kind, body))
    assert (mesh.area, mesh.triangles_cross[:, 2].sum() / 2) == pytest.approx((area, area))


@pytest.mark.parametrize("unit", ["0.01", "0,01"])
def test_collada_nodes_place_their_meshes_in_the_files_unit(tmp_path, unit):
    node = (
        '<translate>0 0 5</translate><rotate>0 0 1 90</rotate><scale>2 1 1</scale><instance_node url="#n"/>'
    )
    bounds = whole(collada(tmp_path, node=node, unit=unit)).bounds
    assert bounds == pytest.approx(np.array([[-0.03, 0.02, 0.05], [0, 0.08, 0.05]]))


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ('<instance_geometry url="other.dae#g"/>', "other.dae#g"),
        ('<instance_controller url="#skin"/>', "controller #skin"),
        ("<skew>45 0 1 0 1 0 0</skew>", "<skew>"),
        ('<asset><unit meter="0.5"/></asset>', "<unit> of its own"),
        ('<instance_node url="#top"/>', "holds itself"),
    ],
)
def test_a_collada_body_is_never_dropped(tmp_path, node, message):
    with pytest.raises(ConfigError, match=message):
        read_meshes(collada(tmp_path, node=node + INSTANCE))


def gltf(folder, node=(), primitive=(), **keys):
    """A square of side 3, as a fan. Accessor 1 is it in padded bytes; 2 is 0 but for one sparse row."""
    blocks = [SQUARE.astype("<f4"), np.pad(SQUARE * 85, [(0, 0), (0, 1)]).astype("u1"), np.array([2], "<u4")]
    views = [{"buffer": index, "byteLength": block.nbytes} for index, block in enumerate(blocks)]
    views[1]["byteStride"] = 4
    vectors = {"type": "VEC3", "count": 4, "componentType": 5126}
    sparse = {"count": 1, "indices": {"bufferView": 2, "componentType": 5125}}
    document = {
        "asset": {"version": "2.0"},
        "buffers": [
            {"uri": "data:;base64," + base64.b64encode(block.tobytes()).decode()} for block in blocks
        ],
        "bufferViews": views,
        "accessors": [
            {**vectors, "bufferView": 0},
            {**vectors, "bufferView": 1, "componentType": 5121, "normalized": True},
            {**vectors, "sparse": {**sparse, "values": {"bufferView": 0, "byteOffset": 12}}},
        ],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "mode": 6, **dict(primitive)}]}],
        "nodes": [{"children": [1], "translation": [0, 0, 1]}, {"mesh": 0, **dict(node)}],
        "scenes": [{"nodes": [0]}],
    }
    (path := folder / "part.gltf").write_text(json.dumps(document | keys))
    return path


@pytest.mark.parametrize(
    ("options", "corner", "area"),
    [
        ({"extensionsRequired": ["KHR_texture_basisu", "KHR_materials_unlit"]}, [3, 3, 1], 9),
        ({"node": {"mesh": 0.0, "rotation": [0, 0, 0.5**0.5, 0.5**0.5], "scale": [2, 1, 1]}}, [0, 6, 1], 18),
        (
            {"primitive": {"attributes": {"POSITION": 1}}, "extensionsRequired": ["KHR_mesh_quantization"]},
            1,
            1,
        ),
        ({"node": {"weights": [0.5]}, "primitive": {"targets": [{"POSITION": 2}]}}, [4.5, 3, 1], 11.25),
        (
            {"node": {"extensions": {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 0}}}}},
            [6, 6, 1],
            36,
        ),
    ],
    ids=["looks", "placed", "quantised", "morphed", "instanced"],
)
def test_what_shapes_a_gltf_mesh_is_applied(tmp_path, options, corner, area):
    mesh = whole(gltf(tmp_path, **options))
    assert (mesh.bounds[1], mesh.area) == (pytest.approx(corner, abs=1e-9), pytest.approx(area))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"extensionsRequired": ["EXT_meshopt_compression"]}, "EXT_meshopt_compression"),
        ({"primitive": {"extensions": {"KHR_draco_mesh_compression": {"bufferView": 0}}}}, "draco.* damaged"),
        ({"node": {"skin": 0}}, "has a skin"),
        ({"scenes": [{"nodes": [0]}, {"nodes": [1]}]}, "2 scenes"),
        ({"buffers": [{"uri": "gone.bin"}]}, "gone.bin is not beside it"),
        ({"asset": {"version": "1.0"}}, "version 1.0"),
    ],
)
def test_a_gltf_file_that_cannot_be_read_whole_is_refused_by_name(tmp_path, options, message):
    with pytest.raises(ConfigError, match=message):
        read_meshes(gltf(tmp_path, **options))


def three_mf(folder, *changes, config=""):
    """A cube of side 2 about the origin, with the changes made to its XML."""
    pytest.importorskip("lib3mf")
    trimesh.creation.box([2, 2, 2]).export(folder / "cube.3mf")
    with zipfile.ZipFile(folder / "cube.3mf") as old, zipfile.ZipFile(folder / "part.3mf", "w") as new:
        new.writestr("Metadata/model_settings.config", config)
        for name in old.namelist():
            text = old.read(name).decode()
            for pattern, replacement in changes if name.endswith(".model") else ():
                text = re.sub(pattern, replacement, text)
            new.writestr(name, text)
    return folder / "part.3mf"


@pytest.mark.parametrize(("unit", "metres"), [("micron", 1e-6), ("centimeter", 0.01), ("inch", 0.0254)])
def test_a_3mf_build_places_its_components_in_the_files_unit(tmp_path, unit, metres):
    group = '<object id="9"><components><component objectid="1" transform="-1 0 0 0 1 0 0 0 1 5 0 0"/>'
    build = '<build><item objectid="9" transform="0 1 0 -1 0 0 0 0 1 0 0 7"/></build>'
    rest = ("</resources>.*</build>", f"{group}</components></object></resources>{build}")
    mesh = whole(three_mf(tmp_path, ("millimeter", unit), rest))
    assert mesh.bounds / metres == pytest.approx(np.array([[-1, 4, 6], [1, 6, 8]]))
    assert mesh.volume / metres**3 == pytest.approx(8)


@pytest.mark.parametrize(
    ("change", "config", "message"),
    [
        (("millimeter", "furlong"), "", "Invalid Model Unit"),
        (("<model ", '<model xmlns:o="urn:booleans" requiredextensions="o" '), "", "extension urn:booleans"),
        (('type="model"', 'type="support"'), "", "no triangles"),
        (("", ""), '<part id="2" subtype="negative_part">', "project with a negative_part"),
    ],
)
def test_a_3mf_file_that_cannot_be_read_whole_is_refused_by_name(tmp_path, change, config, message):
    with pytest.raises(ConfigError, match=message):
        read_meshes(three_mf(tmp_path, change, config=config))


def test_a_step_pin_in_inches_keeps_its_place_and_is_round_to_20_microns():
    mesh = whole(DATA / "pin_inch.step")
    assert mesh.bounds / 0.0254 == pytest.approx(np.array([[39, -1, 0], [41, 1, 2]]), abs=1e-3)
    side = mesh.triangles[np.abs(mesh.face_normals[:, 2]) < 0.5]
    middles = (side + np.roll(side, 1, axis=1)) / 2
    assert np.hypot(middles[..., 0] - 1.016, middles[..., 1]) == pytest.approx(0.0254, abs=2e-5)


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"= PLANE\(", "= NEW_SURFACE(", "only 5 of its 6 faces"),
        (r"#\d+ = ADVANCED_FACE[^;]*;", "", "the entity #17"),
        ("END-ISO-10303-21;", "", "cut short"),
        (r"LENGTH_UNIT\(\)", "", "no unit of length"),
        ("DATA;", "DATA;#999 = DOCUMENT_FILE('bolt.stp','','',#1,'',$);", "parts are in other files"),
    ],
)
def test_a_step_file_that_cannot_be_read_whole_is_refused_by_name(tmp_path, pattern, replacement, message):
    (path := tmp_path / "part.stp").write_text(re.sub(pattern, replacement, BLOCK_STEP.read_text(), count=1))
    with pytest.raises(ConfigError, match=message):
        read_meshes(path)
