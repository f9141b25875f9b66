"""The JSON of a glTF 2 file, and the arrays that its accessors describe."""

import base64
import json
import re
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from grasp_models.descriptions.formats import parts

DRACO = "KHR_draco_mesh_compression"
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4}


class GltfData:
    def __init__(self, path: Path) -> None:
        self._folder, text = path.parent, parts.read_bytes(path)
        self._buffers: dict[int, bytes] = {}
        self._embedded = b""
        if text.startswith(b"glTF"):
            text, self._embedded = _chunks(text)
        self.json: dict[str, Any] = json.loads(
            text.rstrip(b"\0").decode(errors="replace"), parse_float=_number
        )
        if not (version := str(self.json.get("asset", {}).get("version", 1))).startswith("2"):
            raise ValueError(f"glTF version {version} is not read; export glTF 2")

    def item(self, kind: str, index: int) -> dict[str, Any]:
        if not 0 <= index < len(self.json.get(kind, ())):
            raise ValueError(f"it names {kind}[{index}], which it does not hold")
        return self.json[kind][index]

    def array(self, index: int) -> np.ndarray:
        """An accessor's values [N, width]."""
        accessor = self.item("accessors", index)
        kind, shape = _COMPONENTS[accessor["componentType"]], (accessor["count"], _WIDTHS[accessor["type"]])
        parts.check_triangles(shape[0] // 3)
        values = self._rows(accessor, kind, shape) if "bufferView" in accessor else np.zeros(shape, kind)
        if sparse := accessor.get("sparse"):
            rows = self._rows(
                sparse["indices"], _COMPONENTS[sparse["indices"]["componentType"]], (sparse["count"], 1)
            )
            values[rows[:, 0]] = self._rows(sparse["values"], kind, (sparse["count"], shape[1]))
        return _normalised(values, accessor)

    def draco(self, primitive: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        """The positions [V, 3] and corners [3 F] of a compressed primitive."""
        import DracoPy

        try:
            mesh = DracoPy.decode(bytes(self._view(primitive["extensions"][DRACO]["bufferView"])))
            points, corners = np.array(mesh.points), np.ravel(mesh.faces)
        except Exception as error:  # its errors share no base
            raise ValueError(f"its {DRACO} data is damaged ({error})") from None
        return _normalised(points, self.item("accessors", primitive["attributes"]["POSITION"])), corners

    def _rows(self, place: dict[str, Any], kind: str, shape: tuple[int, int]) -> np.ndarray:
        view, size = self._view(place["bufferView"]), np.dtype(kind).itemsize
        stride = self.item("bufferViews", place["bufferView"]).get("byteStride") or size * shape[1]
        try:
            return np.ndarray(shape, kind, view, place.get("byteOffset", 0), (stride, size)).copy()
        except (TypeError, ValueError):
            raise ValueError(
                f"an accessor reaches past the end of bufferViews[{place['bufferView']}]"
            ) from None

    def _view(self, index: int) -> memoryview:
        view = self.item("bufferViews", index)
        if view["buffer"] not in self._buffers:
            self._buffers[view["buffer"]] = self._load(self.item("buffers", view["buffer"]).get("uri"))
        start, buffer = view.get("byteOffset", 0), self._buffers[view["buffer"]]
        if start + view["byteLength"] > len(buffer):
            raise ValueError(f"cut short: buffers[{view['buffer']}] has only {len(buffer):,} bytes")
        return memoryview(buffer)[start : start + view["byteLength"]]

    def _load(self, uri: str | None) -> bytes:
        if uri is None:
            return self._embedded
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        files = [file for name in (unquote(uri), uri) if (file := self._folder / name).is_file()]
        if re.match(r"\w+://", uri) or not files:
            raise ValueError(f"its buffer {uri} is not beside it")
        if files[0].stat().st_size > parts.MAX_FILE_BYTES:
            raise ValueError(f"its buffer {uri} is over the limit of {parts.MAX_FILE_BYTES >> 20} MB")
        return files[0].read_bytes()


def _chunks(content: bytes) -> tuple[bytes, bytes]:
    """The JSON and the binary chunk of a GLB file."""
    version, total, length = struct.unpack_from("<3I", content.ljust(16, b"\xff"), 4)
    if len(content) < total:
        raise ValueError(f"cut short: its header promises {total:,} bytes")
    if version != 2:
        raise ValueError(f"glTF version {version} is not read; export glTF 2")
    return content[20 : 20 + length], content[28 + length : total]


def _number(text: str) -> float:
    """glTF allows an index to be written as 1.0."""
    return int(value) if (value := float(text)).is_integer() else value


def _normalised(values: np.ndarray, accessor: dict[str, Any]) -> np.ndarray:
    if not accessor.get("normalized") or accessor["componentType"] == 5126:
        return values
    return np.maximum(values / np.iinfo(_COMPONENTS[accessor["componentType"]]).max, -1)
