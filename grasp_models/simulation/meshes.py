"""Mesh files in, and coarse copies for drawing out."""

import io
import re
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import trimesh

from grasp_models.errors import ConfigError
from grasp_models.io.files import PathArg
from grasp_models.metadata import Shape

CAD_FORMATS = (".step", ".stp", ".3mf")
FORMATS = (".obj", ".stl", ".ply", ".glb", ".gltf", ".off", ".dae")
MAX_FILE_BYTES = 512 << 20
MAX_TRIANGLES = 2_000_000


def read_meshes(path: PathArg) -> list[trimesh.Trimesh]:
    """Each part of a mesh file (each `o` group of an OBJ), placed in the file's frame."""
    file = Path(path)
    if file.suffix.lower() not in FORMATS:
        raise ConfigError(f"{path}: not a known kind of mesh; export it as one of {', '.join(FORMATS)}")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise ConfigError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MB; decimate the mesh")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", ".*unmatched data")  # NumPy 1 only warns, and drops the rest
            scene = _load(file)
        placed = [
            (scene.geometry[name], pose)
            for pose, name in (scene.graph[node] for node in scene.graph.nodes_geometry)
        ]
        parts = [_placed(part, pose) for part, pose in placed if len(getattr(part, "faces", ()))]
    except (ModuleNotFoundError, OSError):
        raise
    except Exception as error:  # each of trimesh's parsers fails in its own way
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        if "unmatched data" in cause:  # NumPy's words
            cause = "a coordinate is not a plain number: decimal commas?"
        raise ConfigError(f"{path}: not a readable {file.suffix[1:].upper()} file ({cause})") from None
    if not parts:
        raise ConfigError(f"{path}: holds no triangles: it is empty, cut short, a point cloud or not a mesh")
    if (count := sum(len(part.faces) for part in parts)) > MAX_TRIANGLES:
        raise ConfigError(
            f"{path}: {count:,} triangles, over the limit of {MAX_TRIANGLES:,}; decimate the mesh"
        )
    if not all(np.isfinite(part.vertices).all() for part in parts):
        raise ConfigError(f"{path}: a vertex is not finite (NaN or infinity)")
    return parts


def _load(file: Path) -> trimesh.Scene:
    kind, load = file.suffix[1:].lower(), partial(trimesh.load_scene, process=False, skip_materials=True)
    if kind == "obj":
        text = io.StringIO(_plain_obj(file.read_text(encoding="utf-8-sig", errors="replace")))
        return load(text, kind, split_objects=True, group_material=False)
    scene = load(file)
    for part in scene.geometry.values():
        promised = part.metadata.get("_ply_raw", {}).get("face", {}).get("length", 0)
        if len(getattr(part, "faces", ())) < promised:
            raise ValueError(f"cut short: its header promises {promised} faces")
    return scene.convert_units("meters") if kind == "dae" else scene  # the one format that states its unit


def _plain_obj(text: str) -> str:
    """Without what trimesh silently misreads: indents, tabs, repeated names, and indices that count back."""
    text = re.sub(r"(?m)^ +|#.*", "", text.replace("\t", " "))
    text = re.sub(r"(?m)^o .*", lambda name: f"o {name.start()}", text)
    if re.search(r"(?m)^f.* 0", text):
        raise ValueError("a face names vertex 0, but they count from 1")
    if re.search(r"(?m)^f.* -", text):
        text = _counted_forward(text)
    if text.rpartition("\n")[2].startswith("f") and _has_unused_vertices(text):
        raise ValueError("cut short: it ends inside a line, and some vertices have no face")
    return text


def _has_unused_vertices(text: str) -> bool:
    used = set(re.findall(r" (\d+)", " ".join(re.findall(r"(?m)^f .*", text))))
    return len(used) < len(re.findall(r"(?m)^v ", text))


def _counted_forward(text: str) -> str:
    lines, count = text.split("\n"), 0
    for number, line in enumerate(lines):
        count += line.startswith("v ")
        if line.startswith("f "):
            corners = (int(corner.partition("/")[0]) for corner in line.split()[1:])
            lines[number] = "f " + " ".join(
                str(index if index > 0 else count + 1 + index) for index in corners
            )
    return "\n".join(lines)


def _placed(part: trimesh.Trimesh, pose: np.ndarray) -> trimesh.Trimesh:
    """Geometry alone, without vertices that no face uses."""
    mesh = trimesh.Trimesh(part.vertices, part.faces, process=False)
    mesh.remove_unreferenced_vertices()
    return mesh.apply_transform(pose)


def to_shape(mesh: trimesh.Trimesh, faces: int) -> Shape:
    """A copy for drawing, with about `faces` faces at most."""
    if len(mesh.faces) > faces:
        mesh = mesh.simplify_quadric_decimation(face_count=faces)
    return Shape(np.round(mesh.vertices, 4).tolist(), mesh.faces.tolist())
