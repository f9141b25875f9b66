"""OBJ, STL, PLY and OFF, and the cutting of polygons that every format shares."""

import struct

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from grasp_models import geometry
from grasp_models.descriptions.formats.parts import from_polygons
from grasp_models.descriptions.meshes import read_meshes
from grasp_models.errors import ConfigError

# A U of area 7, which a fan from its first corner would roof over, and a triangle of area 1.5 below it.
U = [(0, 0, 0), (3, 0, 0), (3, 3, 0), (2, 3, 0), (2, 1, 0), (1, 1, 0), (1, 3, 0), (0, 3, 0), (0, -1, 0)]
FACES = [list(range(8)), [0, 8, 1]]
BOX = trimesh.creation.box([0.04, 0.04, 0.02]).export(file_type="stl")


def lines(rows, start=""):
    return "".join(f"{start}{' '.join(map(str, row))}\n" for row in rows)


OBJ = lines(U, "v ") + lines([np.add(face, 1) for face in FACES], "f ")
COUNTED = lines(U) + lines([[len(face), *face] for face in FACES])
STL = "".join(
    "solid a\nfacet normal 0 0 1\nouter loop\n"
    f"{lines([U[i] for i in face], 'vertex ')}endloop\nendfacet\nendsolid\n"
    for face in FACES
)


def ply(form, faces="element face 2\nproperty list uchar int vertex_indices"):
    axes = "".join(f"property float {axis}\n" for axis in "xyz")
    return (
        f"ply\nformat {form} 1.0\ncomment not end_header yet\nelement vertex 9\n{axes}{faces}\nend_header\n"
    )


def binary_ply(order, form):
    faces = "element face 2\nproperty int16 flag\nproperty list uint8 uint32 vertex_index\n"
    faces += "property list uchar double uv"
    rows = [struct.pack(f"{order}hB{len(face)}IBd", 7, len(face), *face, 1, 0.5) for face in FACES]
    return ply(form, faces).encode() + np.array(U, f"{order}f4").tobytes() + b"".join(rows)


def read(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_meshes(folder / name)


FILES = {
    "plain.obj": OBJ,
    "continued.obj": OBJ.replace("4 5 6", "4/1/1 \\\n 5//1 6/2").replace("v 3 3 0", "v 3 3 0 .5 .5 .5"),
    "utf16.obj": ("mtllib absent.mtl\nl 1 2\n" + OBJ).encode("utf-16"),
    "text.stl": STL,
    "upper.stl": STL.upper().replace("\n", "\r\n") + "\0\0",
    "text.ply": ply("ascii") + COUNTED,
    "undeclared.ply": ply("ascii") + COUNTED.replace("\n", " 255\n"),
    "little.ply": binary_ply("<", "binary_little_endian"),
    "big.ply": binary_ply(">", "binary_big_endian") + b"\n",
    "plain.off": "OFF\n# a comment\n9 2 0\n" + COUNTED,
    "coloured.off": "COFF9 2 0\n" + COUNTED.replace("\n", " 1 0 0 1\n"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_concave_face_keeps_its_notch(tmp_path, name):
    mesh = trimesh.util.concatenate(read(tmp_path, name, FILES[name]))
    assert mesh.area == pytest.approx(8.5)
    assert mesh.triangles_cross.sum(axis=0) / 2 == pytest.approx([0, 0, 8.5])


@given(st.integers(0, 2**31))
def test_any_polygon_in_any_plane_is_covered_exactly_once(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(4, 30)
    radii, step = rng.uniform(0.01, 0.1, count), 2 * np.pi / count
    flat = radii[:, None] * np.column_stack(
        [f(step * np.arange(count)) for f in (np.cos, np.sin, np.zeros_like)]
    )
    pose = geometry.as_poses(rng.normal(size=7))
    mesh = trimesh.Trimesh(*from_polygons(geometry.transform(pose, flat), np.arange(count), [count]))
    area = radii @ np.roll(radii, 1) * np.sin(step) / 2
    assert mesh.area == pytest.approx(area)
    assert mesh.triangles_cross.sum(axis=0) / 2 == pytest.approx(
        geometry.rotate(pose[3:], np.array([0, 0, area]))
    )


def test_a_face_may_reach_its_hole_by_a_slit():
    square = np.array([[0, 0, 0], [3, 0, 0], [3, 3, 0], [0, 3, 0.0]])
    vertices = np.vstack([square, square / 3 + [1, 1, 0]])
    assert trimesh.Trimesh(
        *from_polygons(vertices, [0, 1, 2, 3, 0, 4, 7, 6, 5, 4], [10])
    ).area == pytest.approx(8)


def test_ply_strips_end_at_minus_one(tmp_path):
    header = ply("ascii", "element tristrips 1\nproperty list int int vertex_indices")
    (mesh,) = read(tmp_path, "strips.ply", header + lines(U) + "8 0 1 7 2 -1 0 8 1\n")
    assert mesh.triangles_cross.sum(axis=0) / 2 == pytest.approx([0, 0, 10.5])


@pytest.mark.parametrize("tail", [b"", b"\0\0", b"\0" * 300, b"\x1a" * 50, b"exported by a CAD program " * 9])
@pytest.mark.parametrize("header", [b"solid block", b"\xff\xfe"])
def test_padding_after_a_binary_stl_is_passed_over(tmp_path, header, tail):
    (mesh,) = read(tmp_path, "block.stl", header.ljust(80) + BOX[80:] + tail)
    assert (len(mesh.faces), mesh.volume) == (12, pytest.approx(3.2e-5))


REFUSED = {
    "eight.obj": (lines(U, "v ") + "f 1 2 8 3\n", "crosses itself"),
    "spline.obj": (OBJ + "surf 0 1 0 1 1 2 3 4\n", "line 12: `surf` is a free-form surface"),
    "beyond.obj": (OBJ + "f 1 2 10\n", "not among the 9"),
    "before.obj": (OBJ + "f 1 2 -10\n", "not among the 9"),
    "pointer.stl": ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "undercounted.stl": (BOX[:80] + struct.pack("<I", 10) + BOX[84:], "more triangles follow the 10"),
    "uncounted.stl": (BOX[:80] + bytes(4) + BOX[84:], "more triangles follow the 0"),
    "twice.stl": (BOX + BOX, "more triangles follow the 12"),
    "cut.stl": (STL[:-40], "cut short"),
    "commas.stl": (STL.replace("3 3 0", "3,0 3,0 0,0"), "decimal commas"),
    "longer.ply": (ply("ascii") + COUNTED + "3 0 1 2\n", "more data than its header"),
    "cut.ply": (FILES["little.ply"][:-5], "promises 2 faces"),
    "cut.off": (FILES["plain.off"][:-8], "cut short"),
    "four.off": ("4OFF\n9 2 0\n" + COUNTED, "4OFF is not read"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_whole_is_refused_by_name(tmp_path, name):
    content, message = REFUSED[name]
    with pytest.raises(ConfigError, match=message):
        read(tmp_path, name, content)
