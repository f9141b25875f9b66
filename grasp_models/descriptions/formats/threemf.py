"""3MF, in metres, read by the 3MF Consortium's lib3mf. Each placed mesh of the build is a part."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lib3mf
import numpy as np

from grasp_models.descriptions.formats import parts
from grasp_models.descriptions.formats.parts import Part
from grasp_models.geometry import Array

_METRES = {
    "MicroMeter": 1e-6,
    "MilliMeter": 1e-3,
    "CentiMeter": 0.01,
    "Inch": 0.0254,
    "Foot": 0.3048,
    "Meter": 1,
}
# How PrusaSlicer, Bambu Studio and Cura mark a mesh that cuts the part or only steers its printing.
_SLICER_VOLUMES = re.compile(
    rb'"(NegativeVolume|ParameterModifier|Support(?:Enforcer|Blocker))"'
    rb'|subtype="(negative_part|modifier_part|support_(?:enforcer|blocker))"'
    rb"|cura:((?:infill|cutting|anti_overhang|support)_mesh)\"[^>]*>True"
)
# lib3mf's warnings about labels, colours and print settings.
_HARMLESS = re.compile(
    "metadata|uuid|invalid attribute|mesh information|propert|pid|material|composite|color|texture|thumbnail",
    re.IGNORECASE,
)


def read(path: Path) -> Iterator[Part]:
    _check_archive(path)
    try:
        model = lib3mf.get_wrapper().CreateModel()
        reader = model.QueryReader("3mf")
        reader.ReadFromFile(str(path))
        for index in range(reader.GetWarningCount()):  # each is something that it passed over
            if not _HARMLESS.search(warning := reader.GetWarning(index)[1]):
                raise ValueError(warning)
        unit = np.diag([_METRES[lib3mf.ModelUnit(model.GetUnit()).name]] * 3 + [1])
        items, waiting = model.GetBuildItems(), []
        while items.MoveNext():
            item = items.GetCurrent()
            waiting.append((item.GetObjectResource(), unit @ _matrix(item.GetObjectTransform())))
        for found, matrix in waiting:  # grows while it is walked
            parts.check_nodes(len(waiting))
            if found.GetType() in (lib3mf.ObjectType.Support, lib3mf.ObjectType.SolidSupport):
                continue  # broken off after printing
            if found.IsComponentsObject():
                group = model.GetComponentsObjectByID(found.GetUniqueResourceID())
                members = map(group.GetComponent, range(group.GetComponentCount()))
                waiting += [
                    (each.GetObjectResource(), matrix @ _matrix(each.GetTransform())) for each in members
                ]
            else:
                yield _mesh(model, found).placed(matrix)
    except lib3mf.ELib3MFException as error:
        raise ValueError(f"{str(error).partition(': ')[2] or error}; export it again, or as STL") from None


def _check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > parts.MAX_FILE_BYTES:
            raise ValueError(f"unpacked, it is over the limit of {parts.MAX_FILE_BYTES >> 20} MB")
        for name in archive.namelist():
            if name.lower().endswith((".config", ".model")):
                parts.check_triangles((text := archive.read(name)).count(b"<triangle "))
                _check_extensions(text[:10_000].decode(errors="replace"))
                if found := _SLICER_VOLUMES.search(text):
                    kind = found[found.lastindex or 0].decode()
                    raise ValueError(f"it is a slicer's project with a {kind}; export the part alone")


def _check_extensions(start: str) -> None:
    """lib3mf does not say which extension it lacks."""
    for prefix in " ".join(re.findall(r"requiredextensions=[\"']([^\"']*)", start)).split():
        address = "".join(re.findall(rf"xmlns:{re.escape(prefix)}=[\"']([^\"']*)", start)[:1])
        if not re.search("/(core|material|production|beamlattice|slice|trianglesets)/", address):
            raise ValueError(
                f"it needs the extension {address or prefix}, which is not read; export a plain mesh"
            )


def _mesh(model: Any, found: Any) -> Part:
    mesh = model.GetMeshObjectByID(found.GetUniqueResourceID()) if found.IsMeshObject() else None
    if mesh is None or mesh.BeamLattice().GetBeamCount():
        kind = "a level set" if mesh is None else "a beam lattice"
        raise ValueError(
            f"the object {found.GetName() or found.GetModelResourceID()} is {kind}; export a mesh"
        )
    if found.HasSlices(False) and found.GetSlicesMeshResolution() == lib3mf.SlicesMeshResolution.Lowres:
        raise ValueError("its true shape is a stack of slices, and its mesh only a preview; export a mesh")
    vertices = np.frombuffer(b"".join(map(bytes, mesh.GetVertices())), np.float32).reshape(-1, 3)
    faces = np.frombuffer(b"".join(map(bytes, mesh.GetTriangleIndices())), np.uint32).reshape(-1, 3)
    return Part(vertices.astype(float), parts.indices(faces, len(vertices)))


def _matrix(transform: Any) -> Array:
    """3MF multiplies rows from the left."""
    return np.vstack([np.frombuffer(bytes(transform), np.float32).reshape(4, 3).T, [0, 0, 0, 1]])
