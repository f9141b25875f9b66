"""COLLADA 1.4 and 1.5, in metres. Each placed list of faces is a part. `up_axis` turns nothing."""

import re
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring

import numpy as np
from trimesh import transformations

from grasp_models.descriptions.formats import parts
from grasp_models.descriptions.formats.parts import Part
from grasp_models.geometry import Array

_FACES = ("triangles", "polylist", "polygons", "trifans", "tristrips")
_TRANSFORMS = {"matrix": 16, "translate": 3, "rotate": 4, "scale": 3, "lookat": 9, "skew": 7}


def read(path: Path) -> Iterator[Part]:
    root = fromstring(path.read_bytes().lstrip())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag != "COLLADA":
        raise ValueError(f"its root is <{root.tag}>, not <COLLADA>")
    document = _Document(root)
    scenes = root.findall("library_visual_scenes/visual_scene")
    if (chosen := root.find("scene/instance_visual_scene")) is not None and len(scenes) != 1:
        scenes = [document.find(chosen.get("url", ""), "visual_scene")]
    if len(scenes) != 1:
        raise ValueError(f"it has {len(scenes)} visual scenes, and no <scene> that shows one")
    for part in document.walk(scenes[0], []):
        yield Part(part.vertices * document.unit, part.faces)


class _Document:
    def __init__(self, root: Element) -> None:
        self.unit, self._visited = _unit(root, 1.0), 0
        self._meshes: dict[Element, list[Part]] = {}
        self._by_id: dict[tuple[str, str], list[Element]] = {}
        for element in root.iterfind(".//*[@id]"):
            self._by_id.setdefault((element.tag, element.get("id", "")), []).append(element)
        for library in ("library_geometries", "library_nodes", "library_visual_scenes"):
            for owner in root.findall(library) + root.findall(f"{library}//asset/.."):
                if _unit(owner, self.unit) != self.unit:
                    raise ValueError(f"a <{owner.tag}> has a <unit> of its own; export with one unit")

    def find(self, url: str, tag: str, near: Element | None = None) -> Element:
        """The element that an address names. Some exporters repeat ids, so those inside `near` come first."""
        name = url.removeprefix("#")
        found = self._by_id.get((tag, name)) or self._by_id.get((tag, unquote(name)), [])
        if len(found) > 1 and near is not None:
            found = [element for element in near.iter(tag) if element in found]
        if len(found) != 1:
            raise ValueError(f"it names the <{tag}> {url}, but holds {len(found)} of that id")
        return found[0]

    def walk(self, node: Element, transforms: list[Element]) -> Iterator[Part]:
        self._visited += 1
        parts.check_nodes(self._visited)
        transforms = transforms + [child for child in node if child.tag in _TRANSFORMS]
        for child in node:
            url = child.get("url", "")
            if child.tag in ("node", "instance_node"):
                yield from self.walk(child if child.tag == "node" else self.find(url, "node"), transforms)
            elif child.tag == "instance_controller":
                raise ValueError(f"the controller {url} skins or morphs a mesh; apply it before the export")
            elif child.tag == "instance_geometry":
                if (geometry := self.find(url, "geometry")) not in self._meshes:
                    self._meshes[geometry] = list(self._geometry(geometry))
                matrix = reduce(np.matmul, map(_matrix, transforms), np.eye(4))
                yield from (part.placed(matrix) for part in self._meshes[geometry])

    def _geometry(self, geometry: Element) -> Iterator[Part]:
        for mesh in geometry:
            if mesh.tag == "brep" or mesh.get("convex_hull_of"):
                raise ValueError(f"the geometry {geometry.get('id')} is a <{mesh.tag}>; export it as a mesh")
            lists = [each for each in mesh if each.tag in _FACES]
            if lists := [
                each for each in lists if each.get("count") != "0" or each.findtext("p", "").strip()
            ]:
                vertices = self._positions(mesh)
                yield from (_faces(each, vertices) for each in lists)

    def _positions(self, mesh: Element) -> Array:
        source = self.find(
            _child(mesh, "vertices/input[@semantic='POSITION']").get("source", ""), "source", mesh
        )
        accessor = _child(source, "technique_common/accessor")
        own = [child for child in source if child.tag in ("float_array", "int_array")]
        array = own[0] if own else self.find(accessor.get("source", ""), "float_array")
        values = _numbers("".join(array.itertext()))[int(accessor.get("offset", 0)) :]
        count, stride = int(accessor.get("count", "")), int(accessor.get("stride", 1))
        params = accessor.findall("param")  # one without a name is skipped
        columns = (
            [index for index, param in enumerate(params) if param.get("name")]
            if len(params) > 3
            else [0, 1, 2]
        )
        if stride < 3 or len(columns) < 3 or (count - 1) * stride + columns[2] >= len(values):
            raise ValueError(f"the source {source.get('id')} does not hold its {count:,} positions")
        return values[stride * np.arange(count)[:, None] + columns[:3]]


def _faces(faces: Element, vertices: Array) -> Part:
    stride = 1 + max((int(each.get("offset", 0)) for each in faces.findall("input")), default=0)
    offset = int(_child(faces, "input[@semantic='VERTEX']").get("offset", 0))

    def corners(element: Element) -> np.ndarray:
        if len(values := _numbers(element.text or "")) % stride:
            raise ValueError(f"a <{element.tag}> of <{faces.tag}> ends inside a corner")
        return parts.indices(values[offset::stride], len(vertices))

    runs = [corners(run) for run in faces.findall("p")]
    if faces.tag in ("trifans", "tristrips"):
        cut = parts.fan if faces.tag == "trifans" else parts.strip
        return Part(vertices, np.vstack([np.empty((0, 3), int), *map(cut, runs)]))
    joined = np.concatenate([np.empty(0, int), *runs])
    sizes = np.array([len(run) for run in runs])
    if faces.tag != "polygons":
        sizes = (
            _numbers(faces.findtext("vcount", ""))
            if faces.tag == "polylist"
            else np.full(len(joined) // 3, 3)
        )
        if sizes.sum() != len(joined) or len(sizes) < int(faces.get("count", 0)):
            raise ValueError(f"a <{faces.tag}> does not hold the {faces.get('count')} faces that it promises")
    size = np.ptp(vertices, axis=0).max() if len(vertices) else 0.0
    holed = [parts.cut_polygon(vertices, [*map(corners, loops)], size) for loops in faces.findall("ph")]
    return Part(vertices, np.vstack([parts.from_polygons(vertices, joined, sizes).faces, *holed]))


def _matrix(transform: Element) -> Array:
    if len(values := _numbers(transform.text or "")) != _TRANSFORMS[transform.tag]:
        raise ValueError(f"a <{transform.tag}> needs {_TRANSFORMS[transform.tag]} numbers")
    match transform.tag:
        case "matrix":
            return values.reshape(4, 4)
        case "translate":
            return transformations.translation_matrix(values)
        case "scale":
            return np.diag([*values, 1.0])
        case "rotate":  # exporters write no turn as an axis of zeros
            return (
                transformations.rotation_matrix(np.radians(values[3]), values[:3]) if values[3] else np.eye(4)
            )
    raise ValueError(f"a mesh is placed by <{transform.tag}>; export with matrices")


def _unit(owner: Element, default: float) -> float:
    unit = owner.find("asset/unit")
    metres = default if unit is None else _numbers(unit.get("meter") or "1").item()
    if not metres > 0:
        raise ValueError(f"its <unit> is {metres:g} m")
    return metres


def _numbers(text: str) -> Array:
    """3ds Max writes decimal commas in some locales. Only white space separates, so they are plain."""
    return parts.numbers(re.sub(r"(?<=\d),(?=\d+(?:[eE\s]|$))", ".", text) if "," in text else text)


def _child(owner: Element, path: str) -> Element:
    if (child := owner.find(path)) is None:
        raise ValueError(f"a <{owner.tag}> has no {path}")
    return child
