"""STL, binary or text. Each `solid` of a text file is a part."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from grasp_models.descriptions.formats.parts import Part, check_triangles, from_polygons, numbers, read_bytes
from grasp_models.geometry import Array

_HEADER = 84
_RECORD = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read(path: Path) -> Iterator[Part]:
    """A binary header may start with `solid` too. But text, taken as its count, promises gigabytes."""
    content = path.read_bytes()
    count = int.from_bytes(content[80:_HEADER], "little")
    end = _HEADER + count * _RECORD.itemsize
    if len(content) != end and b"\0" not in (text := read_bytes(path))[80:1000].rstrip(b"\0") + text[83:84]:
        yield from _read_text(text.lower())
        return
    if len(content) < end:
        raise ValueError(f"cut short: its header promises {count:,} triangles")
    check_triangles(count)
    corners = np.frombuffer(content, _RECORD, count, _HEADER)["corners"].reshape(-1, 3).astype(float)
    if _holds_triangles(content[end:], corners):
        raise ValueError(f"more triangles follow the {count:,} that its header counts; export it again")
    yield Part(corners, np.arange(len(corners)).reshape(-1, 3))


def _holds_triangles(tail: bytes, corners: Array) -> bool:
    """Whether what follows the last triangle is no padding: a second file, or triangles of the same scale."""
    count, spare = divmod(len(tail) - _HEADER, _RECORD.itemsize)
    if count > 0 and not spare and int.from_bytes(tail[80:_HEADER], "little") == count:
        return True
    more = np.frombuffer(tail, _RECORD, len(tail) // _RECORD.itemsize)["corners"]
    if not len(corners):
        return len(more) > 0
    with np.errstate(all="ignore"):
        near = (np.abs(more - corners[0]) < 100 * np.ptp(corners, axis=0).max()).all(axis=(1, 2))
        return bool((near & (np.ptp(more, axis=1).max(axis=1) > 1e-6 * np.ptp(corners, axis=0).max())).any())


def _read_text(text: bytes) -> Iterator[Part]:
    check_triangles(text.count(b"endloop"))
    *solids, rest = re.split(rb"end\s?solid\b", text)
    if re.search(rb"\b(?:facet\s+normal|outer\s+loop)\b", rest):
        raise ValueError("cut short: it has no `endsolid`")
    for solid in solids:
        loops = [loop.partition(b"endloop") for loop in re.split(rb"outer\s+loop", solid)[1:]]
        sizes = np.array([loop.count(b"vertex") for loop, _, _ in loops], dtype=int)
        if not all(end for _, end, _ in loops) or (sizes < 3).any() or len(loops) < solid.count(b"endloop"):
            raise ValueError("a facet lacks its `outer loop`, its `endloop` or a vertex")
        values = numbers(b" ".join(loop for loop, _, _ in loops).replace(b"vertex", b" "))
        if len(values) != 3 * sizes.sum():
            raise ValueError("a vertex does not have three coordinates")
        yield from_polygons(values.reshape(-1, 3), np.arange(sizes.sum()), sizes)
