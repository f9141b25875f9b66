"""Mesh and CAD files in, and coarse copies for drawing out."""

import importlib.util
import logging
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import trimesh

from grasp_models.descriptions.bodies import Bodies, is_sheet, split_bodies
from grasp_models.descriptions.formats.parts import MAX_FILE_BYTES, Part, check_triangles
from grasp_models.errors import ConfigError
from grasp_models.io.files import PathArg
from grasp_models.metadata import Shape

log = logging.getLogger(__name__)

_READERS = {
    ".obj": "obj",
    ".stl": "stl",
    ".ply": "ply",
    ".off": "off",
    ".glb": "gltf",
    ".gltf": "gltf",
    ".dae": "collada",
    ".step": "step",
    ".stp": "step",
    ".3mf": "threemf",
}
FORMATS = tuple(_READERS)
CAD_FORMATS = (".step", ".stp", ".3mf")  # they always state their unit


def read_meshes(path: PathArg) -> list[trimesh.Trimesh]:
    """Each part of a file, placed in the file's frame, and in metres if the format states a unit."""
    file, meshes, count = Path(path), [], 0
    if (suffix := file.suffix.lower()) not in FORMATS:
        raise ConfigError(f"{path}: not a known kind of mesh; export it as one of {', '.join(FORMATS)}")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise ConfigError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MB; decimate the mesh")
    with file.open("rb") as start:
        if start.read(24) == b"version https://git-lfs.":
            raise ConfigError(f"{path}: only a Git LFS pointer to the mesh; run git lfs pull")
    if suffix == ".3mf" and platform.machine() == "aarch64" and not importlib.util.find_spec("lib3mf"):
        raise ConfigError(f"{path}: lib3mf has no release for ARM Linux; export the part as STEP or STL")
    reader = importlib.import_module(f"grasp_models.descriptions.formats.{_READERS[suffix]}")
    try:
        with np.errstate(all="ignore"):
            for part in reader.read(file):
                check_triangles(count := count + len(part.faces))
                meshes += [_used(part)] if len(part.faces) else []
    except (ModuleNotFoundError, OSError, MemoryError):
        raise
    except Exception as error:  # damage can show as a fault of any kind
        cause = str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
        cause = "its scene holds itself" if isinstance(error, RecursionError) else " ".join(cause.split())
        raise ConfigError(f"{path}: cannot be read as {suffix[1:].upper()}: {cause[:250]}") from None
    if not meshes:
        raise ConfigError(f"{path}: holds no triangles: it is empty, cut short, a point cloud or not a mesh")
    if not all(np.isfinite(mesh.vertices).all() for mesh in meshes):
        raise ConfigError(f"{path}: a vertex is not finite (NaN or infinity)")
    return meshes


def bodies_of_file(path: PathArg, parts: Sequence[trimesh.Trimesh]) -> Bodies:
    """Of its `parts`, in metres. Sheets beside the solids of a CAD file are datum faces, and are left out."""
    closed, rest = split_bodies(parts)
    if closed and len(rest.faces) and Path(path).suffix.lower() in CAD_FORMATS and is_sheet(rest):
        log.warning("%s: left out %.0f mm² of faces that bound no solid", path, 1e6 * rest.area)
        return Bodies(closed, trimesh.Trimesh())
    return Bodies(closed, rest)


@contextmanager
def fitting_in_memory(path: PathArg) -> Iterator[None]:
    """Names the mesh if memory runs out."""
    try:
        yield
    except MemoryError:
        raise ConfigError(f"{path}: the mesh does not fit in memory; decimate it") from None


def _used(part: Part) -> trimesh.Trimesh:
    """Without the vertices that no face uses."""
    used, faces = np.unique(part.faces, return_inverse=True)
    return trimesh.Trimesh(part.vertices[used], faces.reshape(-1, 3), process=False)


def to_shape(mesh: trimesh.Trimesh, faces: int) -> Shape:
    """A copy for drawing, with about `faces` faces at most."""
    if len(mesh.faces) > faces:
        mesh = mesh.simplify_quadric_decimation(face_count=faces)
    return Shape(np.round(mesh.vertices, 4).tolist(), mesh.faces.tolist())
