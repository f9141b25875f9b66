"""Stanford PLY: text or binary of either byte order, with faces of any size or triangle strips."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from grasp_models.descriptions.formats import parts
from grasp_models.descriptions.formats.parts import Part

_NAMED = ("char", "uchar", "short", "ushort", "int", "uint", "float", "double")
_SIZED = {"int": "bhiq", "uint": "BHIQ", "float": "fd"}  # int8 to float64
_TYPES = {  # as the codes that `struct` and NumPy share
    **dict(zip(_NAMED, "bBhHiIfd", strict=True)),
    **{f"{kind}{8 * struct.calcsize(f'={code}')}": code for kind, codes in _SIZED.items() for code in codes},
}
_PADDING = b"\0\x1a\r\n\t "
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


class _Property(NamedTuple):
    name: str
    type: str
    length_type: str | None  # of a list


class _Element(NamedTuple):
    name: str
    rows: int
    properties: list[_Property]


_Columns = dict[str, tuple[np.ndarray, np.ndarray]]  # property: all its values, and how many each row has


def read(path: Path) -> Iterator[Part]:
    content = parts.read_bytes(path)
    first = re.match(rb"\s*ply[ \t]*(\r\n|\n|\r)", content, re.IGNORECASE)
    end = first and re.search(rb"(?<=\s)end_header[ \t]*(?:%b|\r?\n|\Z)" % first[1], content)
    if not end:
        raise ValueError("it has no header from `ply` to `end_header`")
    is_text, elements = _read_header(content[: end.start()].decode("latin-1"))
    body = content[end.end() :]
    found = _read_text(elements, body.rstrip(b"\0\x1a")) if is_text else _read_all(elements, body, _PADDING)
    if not {"x", "y", "z"} <= found.get("vertex", {}).keys():
        raise ValueError("its vertices have no x, y and z")
    vertices = np.column_stack([found["vertex"][axis][0] for axis in "xyz"]).astype(float)
    if found.get("face"):
        yield parts.from_polygons(vertices, *_corners(found["face"]))
    if found.get("tristrips"):
        corners, sizes = _corners(found["tristrips"])
        runs = np.split(corners, np.union1d(np.cumsum(sizes), np.flatnonzero(corners == -1)).astype(int))
        yield Part(
            vertices, parts.indices(np.vstack([parts.strip(run[run != -1]) for run in runs]), len(vertices))
        )


def _corners(columns: _Columns) -> tuple[np.ndarray, np.ndarray]:
    for name in ("vertex_indices", "vertex_index"):
        if name in columns:
            return columns[name]
    raise ValueError(f"its faces have no vertex_indices, only {', '.join(columns)}")


def _read_header(header: str) -> tuple[bool, list[_Element]]:
    if not (form := re.search(rf"\sformat\s+({'|'.join(_ORDERS)})\s", header)):
        raise ValueError(f"its format is not one of {', '.join(_ORDERS)}")
    is_text, elements = form[1] == "ascii", []

    def code(name: str) -> str:
        if name not in _TYPES:
            raise ValueError(f"its header has the unknown type {name}")
        return _ORDERS[form[1]] + ("d" if is_text else _TYPES[name])

    for line in header.splitlines():
        match line.split():
            case ["element", name, rows] if rows.isdigit():
                parts.check_triangles(int(rows) if name == "face" else 0)
                elements.append(_Element(name, int(rows), []))
            case ["property", "list", length, kind, name] if elements:
                elements[-1].properties.append(_Property(name, code(kind), code(length)))
            case ["property", kind, name] if elements:
                elements[-1].properties.append(_Property(name, code(kind), None))
            case ["element" | "property", *_]:
                raise ValueError(f"its header has the line `{line[:60]}`")
    return is_text, elements


def _read_text(elements: list[_Element], body: bytes) -> dict[str, _Columns]:
    """As binary in which every value is a double. MeshLab may end a row with undeclared numbers."""
    try:
        return _read_all(elements, parts.numbers(body).tobytes())
    except ValueError:
        lines = [line for line in body.splitlines() if line.strip()]
        if len(lines) != sum(element.rows for element in elements):
            raise
    owners = (element for element in elements for _ in range(element.rows))
    rows = [(owner, parts.numbers(line).tobytes()) for owner, line in zip(owners, lines, strict=True)]
    try:
        return _read_all(elements, b"".join(row[: _read_row(owner, row, 0)[1]] for owner, row in rows))
    except struct.error:
        raise ValueError("cut short: a row has fewer numbers than its header declares") from None


def _read_all(elements: list[_Element], body: bytes, padding: bytes = b"") -> dict[str, _Columns]:
    found, offset = {}, 0
    for element in elements:
        try:
            found[element.name], offset = _read_element(element, body, offset)
        except struct.error:
            plural = "vertices" if element.name == "vertex" else f"{element.name}s"
            raise ValueError(f"cut short: its header promises {element.rows} {plural}") from None
    if body[offset:].strip(padding):
        raise ValueError("it holds more data than its header promises")
    return found


def _read_element(element: _Element, body: bytes, offset: int) -> tuple[_Columns, int]:
    """At once if every row is laid out as the first, and else row by row."""
    if not element.rows or not element.properties:
        return {each.name: (np.empty(0), np.empty(0, int)) for each in element.properties}, offset
    first, fields = _read_row(element, body, offset)[0], []
    for index, (each, values) in enumerate(zip(element.properties, first, strict=True)):
        fields += [(f"n{index}", each.length_type, (1,))] if each.length_type else []
        fields += [(each.name, each.type, (len(values),))]
    layout = np.dtype(fields)
    if (end := offset + element.rows * layout.itemsize) <= len(body):
        table = np.frombuffer(body, layout, element.rows, offset)
        lengths = [table[f"n{index}"] for index, each in enumerate(element.properties) if each.length_type]
        if all((column == column[0]).all() for column in lengths):
            blocks = {each.name: table[each.name] for each in element.properties}
            return {
                name: (it.ravel(), np.broadcast_to(it.shape[1], len(it))) for name, it in blocks.items()
            }, end
    if not any(each.length_type for each in element.properties):
        raise struct.error
    rows = []
    for _ in range(element.rows):
        row, offset = _read_row(element, body, offset)
        rows.append(row)
    return {
        each.name: (np.array([value for cell in cells for value in cell]), np.array([*map(len, cells)]))
        for each, cells in zip(element.properties, zip(*rows, strict=True), strict=True)
    }, offset


def _read_row(element: _Element, body: bytes, offset: int) -> tuple[list[tuple[float, ...]], int]:
    row = []
    for _, kind, length_type in element.properties:
        length = 1
        if length_type:
            length = int(struct.unpack_from(length_type, body, offset)[0])
            offset += struct.calcsize(length_type)
        row.append(struct.unpack_from(cell := f"{kind[0]}{length}{kind[1]}", body, offset))
        offset += struct.calcsize(cell)
    return row, offset
