"""Wavefront OBJ. Each `o` or `g` starts a part."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from grasp_models.descriptions.formats.parts import Part, check_triangles, from_polygons, numbers, read_bytes

_REFUSED = {
    **dict.fromkeys((b"surf", b"bsp", b"bzp", b"cdp"), "a free-form surface; export it as polygons"),
    b"call": "a call of another file; export one file",
}


def read(path: Path) -> Iterator[Part]:
    text = read_bytes(path).replace(b"\r\n", b"\n").replace(b"\r", b"\n").rstrip(b"\0\x1a").lower()
    check_triangles(text.count(b"\nf "))
    text = re.sub(rb"\\[ \t]*\n(?=[ \t]*[-+.\d])", b" ", re.sub(rb"#.*", b"", text))  # continued lines
    points: list[bytes] = []
    faces: list[bytes] = []
    sizes, known, starts = [], [], [0]  # for each face: its corners, the vertices before it; for each part
    for number, line in enumerate(text.split(b"\n"), 1):
        key, *words = line.split() or [b""]
        if key == b"v":
            if len(words) < 3:
                raise ValueError(f"line {number}: a vertex needs three coordinates: cut short?")
            points.append(b" ".join(words[:3]))  # a weight or a colour may follow
        elif key in (b"f", b"fo"):
            faces.append(b" ".join(words))
            sizes.append(len(words))
            known.append(len(points))
        elif key in (b"o", b"g"):
            starts.append(len(faces))
        elif key in _REFUSED:
            raise ValueError(f"line {number}: `{key.decode()}` is {_REFUSED[key]}")
    vertices = numbers(b" ".join(points)).reshape(-1, 3)
    corners = numbers(re.sub(rb"(?<=\d)/\S*", b"", b" ".join(faces)))
    if (corners == 0).any():
        raise ValueError("a face names vertex 0, but they count from 1")
    corners += np.where(corners < 0, np.repeat(known, sizes), -1)
    open_ended = text.rpartition(b"\n")[2].lstrip().startswith(b"f")
    if open_ended and sizes and (sizes[-1] < 3 or len(np.unique(corners)) < len(vertices)):
        raise ValueError("cut short: it ends inside a line, and a face or some vertices are left incomplete")
    ends = np.cumsum([0, *sizes])
    for first, last in pairwise([*starts, len(faces)]):
        if last > first:
            yield from_polygons(vertices, corners[ends[first] : ends[last]], sizes[first:last])
