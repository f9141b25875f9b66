"""glTF 2 and GLB, in the file's own axes. Each placed primitive is a part."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from grasp_models import geometry
from grasp_models.descriptions.formats import parts
from grasp_models.descriptions.formats.gltf_data import DRACO, GltfData
from grasp_models.descriptions.formats.parts import Part
from grasp_models.geometry import Array

_INSTANCING = "EXT_mesh_gpu_instancing"
_VISIBILITY = "KHR_node_visibility"
_READ = (DRACO, _INSTANCING, _VISIBILITY, "KHR_mesh_quantization")
# The second words of extensions.
_LOOKS = ("materials", "texture", "lights", "technique", "techniques", "xmp")
_TRIANGLES, _STRIP, _FAN = 4, 5, 6  # the lower modes are points and lines


def read(path: Path) -> Iterator[Part]:
    for body in bodies(GltfData(path)):
        yield from body


def bodies(data: GltfData) -> Iterator[list[Part]]:
    """The primitives of each mesh of the scene, at each of its places."""
    for name in data.json.get("extensionsRequired", ()):
        if name not in _READ and name.partition("_")[2].partition("_")[0] not in _LOOKS:
            raise ValueError(f"it needs the extension {name}, which is not read; export without it")
    waiting, visited = [(index, np.eye(4)) for index in reversed(_roots(data))], 0
    while waiting:
        index, above = waiting.pop()
        node = data.item("nodes", index)
        if node.get("extensions", {}).get(_VISIBILITY, {}).get("visible") is False:
            continue
        matrix = above @ _matrix(node)
        waiting += [(child, matrix) for child in reversed(node.get("children", ()))]
        places = _instances(data, node)
        parts.check_nodes(visited := visited + max(len(places), 1))
        if "mesh" not in node:
            continue
        if "skin" in node:
            raise ValueError(f"the node {node.get('name', index)} has a skin; apply it before the export")
        mesh = data.item("meshes", node["mesh"])
        weights = node.get("weights", mesh.get("weights", ()))
        found = [part for each in mesh["primitives"] for part in _primitive(data, each, weights)]
        yield from ([part.placed(matrix @ place) for part in found] for place in places)


def _roots(data: GltfData) -> list[int]:
    scenes, nodes = data.json.get("scenes", ()), data.json.get("nodes", ())
    if len(scenes) > 1 and "scene" not in data.json:
        raise ValueError(f"it has {len(scenes)} scenes, and does not say which to show")
    if scenes:
        return data.item("scenes", data.json.get("scene", 0)).get("nodes", [])
    return sorted(set(range(len(nodes))) - {child for node in nodes for child in node.get("children", ())})


def _matrix(node: dict[str, Any]) -> Array:
    if "matrix" in node:
        return np.array(node["matrix"], dtype=float).reshape(4, 4).T
    turn, matrix = np.array(node.get("rotation", [0, 0, 0, 1]), dtype=float), np.eye(4)
    matrix[:3, :3] = geometry.to_matrix(turn / np.linalg.norm(turn)) * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _instances(data: GltfData, node: dict[str, Any]) -> list[Array]:
    given = node.get("extensions", {}).get(_INSTANCING, {}).get("attributes", {})
    columns = {
        key.lower(): data.array(given[key]) for key in ("TRANSLATION", "ROTATION", "SCALE") if key in given
    }
    parts.check_nodes(max(map(len, columns.values()), default=0))
    rows = zip(*columns.values(), strict=True)
    return [_matrix(dict(zip(columns, row, strict=True))) for row in rows] or [np.eye(4)]


def _primitive(data: GltfData, primitive: dict[str, Any], weights: list[float]) -> Iterator[Part]:
    mode = primitive.get("mode", _TRIANGLES)
    if mode < _TRIANGLES or "POSITION" not in primitive["attributes"]:
        return
    if DRACO in primitive.get("extensions", ()):
        (vertices, corners), mode = data.draco(primitive), _TRIANGLES
    else:
        vertices = data.array(primitive["attributes"]["POSITION"])
        corners = (
            data.array(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(len(vertices))
        )
    vertices, corners = vertices.astype(float), parts.indices(corners, len(vertices))
    for weight, target in zip(weights, primitive.get("targets", ()), strict=False):
        if weight and "POSITION" in target:
            vertices += float(weight) * data.array(target["POSITION"])
    if mode in (_STRIP, _FAN):
        yield Part(vertices, parts.strip(corners) if mode == _STRIP else parts.fan(corners))
    elif mode != _TRIANGLES or len(corners) % 3:
        raise ValueError(f"a primitive of mode {mode} with {len(corners):,} corners is not whole triangles")
    else:
        yield Part(vertices, corners.reshape(-1, 3))
