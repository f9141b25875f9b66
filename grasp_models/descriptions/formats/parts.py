"""What the readers share: parts, numbers in text, and faces of any shape cut into triangles."""

import codecs
import warnings
from pathlib import Path
from typing import NamedTuple

import manifold3d
import numpy as np
from numpy.typing import ArrayLike

from grasp_models.geometry import Array

MAX_FILE_BYTES = 512 << 20
MAX_TRIANGLES = 2_000_000
MAX_NODES = 100_000  # of a scene, counting each instance
_OVERLAP = 1e-4  # of a mesh's squared size: slivers this small cross themselves by rounding


class Part(NamedTuple):
    vertices: Array  # [V, 3]
    faces: np.ndarray  # [F, 3] indices

    def placed(self, matrix: Array) -> "Part":
        """Under an affine matrix [4, 4]. A mirror image still faces outwards."""
        faces = self.faces[:, ::-1] if np.linalg.det(matrix[:3, :3]) < 0 else self.faces
        return Part(self.vertices @ matrix[:3, :3].T + matrix[:3, 3], faces)


def check_triangles(count: int) -> None:
    if count > MAX_TRIANGLES:
        raise ValueError(f"{count:,} triangles, over the limit of {MAX_TRIANGLES:,}; decimate the mesh")


def check_nodes(count: int) -> None:
    if count > MAX_NODES:
        raise ValueError(f"its scene is over the limit of {MAX_NODES:,} nodes; merge its parts")


def read_bytes(path: Path) -> bytes:
    """A file's content. Text that opens with a byte order mark comes as plain UTF-8."""
    content = path.read_bytes()
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace").encode()
    return content.removeprefix(codecs.BOM_UTF8)


def numbers(text: str | bytes) -> Array:
    """The numbers [N] between white space."""
    plain = text.decode("latin-1") if isinstance(text, bytes) else text
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # NumPy 1 only warns, and drops the rest
            return np.fromstring(plain, sep=" ") if plain.strip() else np.empty(0)
    except (ValueError, DeprecationWarning):
        word = next((word for word in plain.split() if not _is_number(word)), "")
        hint = ": decimal commas?" if "," in word else ""
        raise ValueError(f"{word[:30]!r} is not a plain number{hint}") from None


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def indices(values: ArrayLike, count: int) -> np.ndarray:
    """Checked indices into `count` vertices."""
    array = np.asarray(values)
    wrong = ~((array >= 0) & (array < count) & (array == np.floor(array)))
    if wrong.any():
        raise ValueError(f"a face names a vertex that is not among the {count:,} there: cut short?")
    return array.astype(np.int64)


def from_polygons(vertices: Array, corners: ArrayLike, sizes: ArrayLike) -> Part:
    """Faces that list `sizes` [P] of the `corners` in turn. One of under three corners has no surface."""
    corners, sizes = indices(corners, len(vertices)), np.asarray(sizes, dtype=np.int64)
    counts = np.maximum(sizes - 2, 0)
    check_triangles(counts.sum())
    starts, owner = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), counts)
    second = starts[owner] + 1 + np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    fans = corners[np.column_stack([starts[owner], second, second + 1])]
    if not (sizes > 3).any():
        return Part(vertices, fans)
    # A fan covers a face exactly when none of its triangles faces backwards.
    areas = _area_vectors(vertices[fans])
    normals = np.column_stack([np.bincount(owner, column, len(sizes)) for column in areas.T])
    backwards = (np.einsum("ti,ti->t", areas, normals[owner]) <= 0) & areas.any(axis=1)
    concave = np.unique(owner[backwards])
    size = np.ptp(vertices[corners], axis=0).max()
    cut = [cut_polygon(vertices, [corners[starts[i] : starts[i] + sizes[i]]], size) for i in concave]
    return Part(vertices, np.vstack([fans[~np.isin(owner, concave)], *cut]))


def cut_polygon(vertices: Array, loops: list[np.ndarray], size: float) -> np.ndarray:
    """Triangles [T, 3] of an outline and its holes, each a loop of indices, in a mesh `size` long."""
    points = [vertices[loop] - vertices[loops[0][0]] for loop in loops]
    if not np.isfinite(np.vstack(points)).all():
        raise ValueError("a vertex is not finite (NaN or infinity)")
    normal = np.cross(points[0], np.roll(points[0], -1, axis=0)).sum(axis=0)
    if np.linalg.norm(normal) > 1e-9 * size**2:
        plane = np.linalg.svd(normal[None])[2][1:]
    else:  # a sliver, or a figure of eight
        plane = np.linalg.svd(points[0], full_matrices=False)[2][:2]
    if _signed_area(points[0] @ plane.T) < 0:
        plane = plane[::-1]
    flat = [loop @ plane.T for loop in points]
    steps = [1] + [-1 if _signed_area(hole) > 0 else 1 for hole in flat[1:]]  # holes run clockwise
    flat = [np.ascontiguousarray(loop[::step]) for loop, step in zip(flat, steps, strict=True)]
    triangles = np.array(manifold3d.triangulate(flat)).reshape(-1, 3)
    if -np.minimum(_signed_area(np.vstack(flat)[triangles]), 0).sum() > _OVERLAP * size**2:
        where = np.round(vertices[loops[0][0]], 6).tolist()
        raise ValueError(
            f"the face with a corner at {where} crosses itself or is far from flat; export triangles"
        )
    return np.concatenate([loop[::step] for loop, step in zip(loops, steps, strict=True)])[triangles]


def strip(corners: np.ndarray) -> np.ndarray:
    """The triangles [N - 2, 3] of a strip."""
    triangles = np.column_stack([corners[:-2], corners[1:-1], corners[2:]])
    triangles[1::2] = triangles[1::2, ::-1]
    return triangles


def fan(corners: np.ndarray) -> np.ndarray:
    """The triangles [N - 2, 3] of a fan."""
    return np.column_stack([np.repeat(corners[:1], len(corners[2:])), corners[1:-1], corners[2:]])


def _area_vectors(triangles: Array) -> Array:
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])


def _signed_area(loops: Array) -> Array:
    """Of loops [..., N, 2]; positive if they run counter-clockwise."""
    after = np.roll(loops, -1, axis=-2)
    return (loops[..., 0] * after[..., 1] - loops[..., 1] * after[..., 0]).sum(axis=-1) / 2
