"""Geomview's OFF, as text."""

import re
from collections.abc import Iterator
from pathlib import Path

from grasp_models.descriptions.formats.parts import Part, check_triangles, from_polygons, numbers, read_bytes


def read(path: Path) -> Iterator[Part]:
    text = re.sub(rb"#[^\r\n]*", b"", read_bytes(path))
    if header := re.match(rb"\s*((?:ST)?C?N?(4?n?)OFF)(\s+BINARY)?", text):
        if header[2] or header[3]:
            raise ValueError(f"{header[0].strip().decode()} is not read; export plain OFF")
        text = text[header.end() :]
    lines = [line for line in text.splitlines() if line.strip()]
    if len(counts := numbers(b"".join(lines[:1]))) not in (2, 3) or (counts < 0).any():
        raise ValueError("it does not start with the counts of vertices and faces")
    vertex_count, face_count = int(counts[0]), int(counts[1])
    check_triangles(face_count)
    if len(lines) != 1 + vertex_count + face_count:
        fault = "cut short" if len(lines) <= vertex_count + face_count else "too many lines"
        raise ValueError(f"{fault}: its header promises {vertex_count:,} vertices and {face_count:,} faces")
    # Normals and colours may follow on each line.
    values = numbers(b" ".join(b" ".join(line.split()[:3]) for line in lines[1 : 1 + vertex_count]))
    sizes, faces = [], []
    for line in lines[1 + vertex_count :]:
        size, *words = line.split()
        sizes.append(int(size))
        faces.append(b" ".join(words[: sizes[-1]]))
    corners = numbers(b" ".join(faces))
    if len(values) != 3 * vertex_count or len(corners) != sum(sizes):
        raise ValueError("a vertex or a face has too few numbers: cut short?")
    yield from_polygons(values.reshape(-1, 3), corners, sizes)
