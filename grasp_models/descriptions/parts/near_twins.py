"""Turns under which a part looks nearly the same, so that a detector may report one pose for the other.

Half, third and quarter turns about the part's own axes are fitted to it as a detector would fit them, by
iterative closest points (Besl and McKay 1992), on the surface that a camera can see.
"""

from collections.abc import Sequence

import numpy as np
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from grasp_models import geometry
from grasp_models.descriptions.parts.surface import Surface
from grasp_models.geometry import Array
from grasp_models.symmetry import turns_about

_ERROR = 0.05  # a detector's, as a share of the part's radius
_MATCH = 0.8  # the share of the visible surface that must lie within that error
_APART = np.radians(25)  # poses that are nearer are one pose with an error, and no twins
_REVOLUTIONS = np.array([1 / 2, 1 / 3, -1 / 3, 1 / 4, -1 / 4])
_POINTS, _FIT_POINTS = 2000, 300
_FIT_REACHES = np.geomspace(4, 0.5, 16)  # in errors: pairs that are further apart are left out of each step
_VIEWS, _PIXELS = 2, 48  # subdivisions of the sphere of cameras, and the width of their images


def near_twins(mesh: trimesh.Trimesh, symmetries: Sequence[Sequence[float]] = ()) -> list[list[float]]:
    """Poses [7] in the mesh's frame that nearly leave it unchanged but are no symmetry, the closest first.

    Args:
        mesh: The part's surface.
        symmetries: Its true ones, from `find_symmetries`. Twins that differ only by one of them count once.

    Returns:
        The twins. A part that is reported at `pose` may lie at `compose(pose, twin)`.
    """
    surface = Surface(mesh)
    outside, group = _Outside(surface), np.array([geometry.IDENTITY, *symmetries])
    poses = np.array([outside.fit(pose) for pose in _starts(surface)])
    matches = outside.matches(poses)
    twins, taken = [], group
    for index in np.argsort(-matches, kind="stable")[: np.count_nonzero(matches >= _MATCH)]:
        if geometry.distance(taken, poses[index])[1].min() > _APART:
            twins.append(poses[index])
            taken = np.vstack([taken, geometry.compose(poses[index], group)])
    return (np.round(twins, 9) + 0.0).tolist()


def _starts(surface: Surface) -> Array:
    """Turns [N, 7] about the principal axes, and about the tightest box's axes and its faces' diagonals."""
    in_box = trimesh.bounds.oriented_bounds(surface.mesh)[0]
    axes, middle = in_box[:3, :3], np.linalg.inv(in_box)[:3, 3]
    diagonals = np.vstack([axes + np.roll(axes, 1, axis=0), axes - np.roll(axes, 1, axis=0)]) / np.sqrt(2)
    steps = 2 * np.pi * _REVOLUTIONS[:, None, None]
    return np.vstack(
        [
            turns_about(middle, (steps * axes).reshape(-1, 3)),
            turns_about(surface.centre, (steps * surface.principal_axes()).reshape(-1, 3)),
            turns_about(surface.centre, np.pi * diagonals),
        ]
    )


class _Outside:
    """Points of a surface, each as likely as it is to fill a camera's pixel. Bores count for little."""

    def __init__(self, surface: Surface) -> None:
        self._surface, self._error = surface, _ERROR * surface.radius
        self._tree = KDTree(surface.samples)
        self._normals = surface.mesh.face_normals[surface.sample_faces]
        seen = np.concatenate([self._seen_from(view) for view in trimesh.creation.icosphere(_VIEWS).vertices])
        self._points = surface.samples[np.random.default_rng(0).choice(seen, _POINTS)]

    def matches(self, poses: Array) -> Array:
        """For each of poses [M, 7], the share of the points that it leaves within a detector's error."""
        moved = geometry.transform(poses[:, None], self._points)
        return np.isfinite(self._tree.query(moved, distance_upper_bound=self._error)[0]).mean(axis=1)

    def fit(self, pose: Array) -> Array:
        """The pose [7] near this one that lays the points best on the surface's tangent planes."""
        for reach in _FIT_REACHES * self._error:
            moved = geometry.transform(pose, self._points[:_FIT_POINTS])
            gaps, nearest = self._tree.query(moved, distance_upper_bound=reach)
            moved, nearest = moved[gaps < reach], nearest[gaps < reach]
            normals, arms = self._normals[nearest], (moved - self._surface.centre) / self._surface.radius
            heights = np.einsum("ij,ij->i", self._surface.samples[nearest] - moved, normals)
            step = np.linalg.lstsq(np.hstack([normals, np.cross(arms, normals)]), heights, rcond=0.05)[0]
            move = turns_about(self._surface.centre, step[3:] / self._surface.radius)
            pose = geometry.compose(geometry.join(move[:3] + step[:3], move[3:]), pose)
        return pose

    def _seen_from(self, view: Array) -> np.ndarray:
        """The sample that is foremost in each pixel of a far camera in the direction `view`."""
        surface = self._surface
        points = Rotation.align_vectors([[0, 0, 1]], [view])[0].apply(surface.samples - surface.centre)
        pixels = np.floor(points[:, :2] / surface.radius * _PIXELS / 2) @ [2 * _PIXELS, 1]
        order = np.argsort(-points[:, 2])
        return order[np.unique(pixels[order], return_index=True)[1]]
