import numpy as np
import pytest
import trimesh

from grasp_models.descriptions import meshes
from grasp_models.descriptions.formats import parts
from grasp_models.descriptions.parts.built_in import BUILT_IN_HAND_FOR
from grasp_models.errors import ConfigError
from grasp_models.simulation import (
    BUILT_IN_OBJECTS,
    GraspObject,
    Simulator,
    built_in_region,
    load_hand,
    load_object,
    sample_region,
)


def cone():
    """Its centroid is a quarter of the way up: 0.03 m."""
    return trimesh.creation.cone(0.04, 0.12, sections=64)


@pytest.mark.parametrize("suffix", ["obj", "stl", "STL", "ply", "glb"])
def test_every_format_gives_the_same_object(tmp_path, suffix):
    cone().apply_scale(1000).export(path := tmp_path / f"cöne part.{suffix}")
    obj = load_object(path, scale=0.001)
    assert obj.centre == pytest.approx([0, 0, 0.03], abs=1e-6)
    assert obj.radius == pytest.approx(0.09, abs=1e-6)


def test_the_parts_of_a_glb_scene_keep_their_places(tmp_path):
    scene = trimesh.Scene()
    scene.add_geometry(cone(), transform=trimesh.transformations.translation_matrix([0.1, 0, 0]))
    scene.export(tmp_path / "scene.glb")
    assert load_object(tmp_path / "scene.glb").centre == pytest.approx([0.1, 0, 0.03], abs=1e-6)


def test_the_centroid_survives_holes_and_inside_out_faces():
    mesh = cone().subdivide().subdivide()
    mesh.update_faces(np.random.default_rng(0).uniform(size=len(mesh.faces)) > 0.03)
    assert GraspObject.from_mesh(mesh).centre == pytest.approx([0, 0, 0.03], abs=1e-3)
    mesh.invert()
    assert GraspObject.from_mesh(mesh).centre == pytest.approx([0, 0, 0.03], abs=1e-3)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_an_obj_as_editors_save_it_gives_the_same_object(tmp_path, newline, encoding):
    text = "".join(f"v {x} {y} {z}\n" for x, y, z in cone().vertices) + "".join(
        f"f {a} {b} {c}\n" for a, b, c in cone().faces + 1
    )
    (path := tmp_path / "cone.obj").write_text(text, encoding=encoding, newline=newline)
    assert load_object(path).mesh.triangles == pytest.approx(cone().triangles)


def test_obj_indices_may_count_back_from_each_part(tmp_path):
    part = "o part\n\tv 0 0 {z}\n\tv\t.1 0 {z}\n\tv 0 .1 {z}  # last\nf -3 -2 -1\n"
    (tmp_path / "back.obj").write_text(part.format(z=0) + part.format(z=0.05))
    assert sorted(part.centroid[2] for part in meshes.read_meshes(tmp_path / "back.obj")) == pytest.approx(
        [0, 0.05]
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("comma.obj", b"v 0 0 0\nv 0,1 0 0\nv 0 0,1 0\nf 1 2 3\n", "decimal commas"),
        ("zero.obj", b"v 0 0 0\nv .1 0 0\nv 0 .1 0\nf 0 1 2\n", "count from 1"),
        ("cut.obj", b"v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 2 3\nf 1 2", "cut short"),
        ("line.obj", b"v 0 0 0\nv .1 0 0\nf 1 2 2\n", "no triangle has any area"),
        ("short.ply", cone().export(file_type="ply", encoding="ascii")[:-50], "promises 128 faces"),
        ("part.sldprt", b"", "export it as one of .obj"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_mesh_names_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ConfigError, match=message):
        load_object(tmp_path / name)


@pytest.mark.parametrize(
    ("mesh", "options", "message"),
    [
        (cone().apply_scale(1000), {}, "120 m long at scale 1: millimetres.*0.001"),
        (cone(), {"scale": 0.001}, "only 0.12 mm long"),
        (cone().apply_translation([300, 0, 0]), {}, "from the mesh's origin"),
        (cone(), {"centre_of_mass": [0, 0, 30]}, "outside the mesh's bounds"),
        (trimesh.PointCloud(cone().vertices), {}, "no triangles"),
    ],
)
def test_a_bad_object_says_what_to_change(tmp_path, mesh, options, message):
    mesh.export(tmp_path / "bad.ply")
    with pytest.raises(ConfigError, match=message):
        load_object(tmp_path / "bad.ply", **options)


@pytest.mark.parametrize("suffix", ["stl", "ply", "glb"])
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_file_that_is_cut_short_is_refused(tmp_path, suffix, share):
    content = cone().export(file_type=suffix)
    (path := tmp_path / f"cut.{suffix}").write_bytes(content[: int(share * len(content))])
    with pytest.raises(ConfigError, match=f"cut.{suffix}: "):
        load_object(path)


def test_a_mesh_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "MAX_TRIANGLES", 100)
    cone().export(tmp_path / "fine.stl")
    with pytest.raises(ConfigError, match="128 triangles, over the limit of 100"):
        load_object(tmp_path / "fine.stl")


def test_an_unknown_name_lists_the_built_in_objects():
    with pytest.raises(ConfigError, match=r"mug4: no such mesh file.* car1, .*hammer3"):
        load_object("mug4")


def test_the_built_in_objects_are_different_solids_about_their_centroids():
    objects = [load_object(name) for name in BUILT_IN_OBJECTS]
    assert len({tuple(obj.mesh.extents.round(2)) for obj in objects}) == len(BUILT_IN_OBJECTS)
    for obj in objects:
        assert obj.mesh.is_volume and obj.mesh.body_count == 1, obj.name
        assert obj.centre == pytest.approx([0, 0, 0], abs=1e-6)


@pytest.mark.parametrize("name", BUILT_IN_OBJECTS)
def test_each_built_in_region_holds_its_object(name):
    hand = load_hand(BUILT_IN_HAND_FOR[name])
    table = Simulator(hand, load_object(name)).run(sample_region(built_in_region(name), 512))
    assert table.valid.mean() > 0.8
    assert (table.angles[table.valid] < hand.closed_angle).mean() > 0.7
    assert np.nanmax(table.stability) > 0.01
