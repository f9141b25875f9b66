"""The planes that a part can rest on.

Lying with a direction up, a part has its centre of mass at some height above its lowest point. It rolls
downhill on that height, and rests where the centre lies over a facet of its convex hull.
"""

import numpy as np
import trimesh

from grasp_models import geometry
from grasp_models.descriptions.cutting import solid_angles
from grasp_models.descriptions.parts.objects import GraspObject
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.simulation.support import SupportPlane

SAME_FACE = np.radians(10)  # between a direction that a user gives and the face that is meant
_LISTED = 6


def resting_planes(obj: GraspObject) -> list[tuple[SupportPlane, float]]:
    """Each plane, and the share of all orientations from which the part rolls onto it. Likeliest first."""
    hull = obj.mesh.convex_hull
    spans = np.abs(solid_angles(hull.triangles - obj.centre))
    shares = np.bincount(_final_facets(obj), spans / spans.sum())
    found: list[tuple[SupportPlane, float]] = []
    for facet in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]:
        plane = _plane(obj, facet)
        for index, (other, share) in enumerate(found):
            if other.normal @ plane.normal > np.cos(SAME_FACE):
                found[index] = other, share + shares[facet]
                break
        else:
            found.append((plane, shares[facet]))
    return sorted(found, key=lambda each: -each[1])


def describe_planes(obj: GraspObject) -> str:
    """The likeliest resting planes, as values of `--support-plane`."""
    planes = resting_planes(obj)
    listed = [
        " ".join(f"{value + 0:g}" for value in plane.normal.round(2)) + f" ({share:.0%})"
        for plane, share in planes[:_LISTED]
    ]
    return ", ".join(listed) + (f" and {len(planes) - _LISTED} more" if len(planes) > _LISTED else "")


def settle(obj: GraspObject, support: SupportPlane) -> SupportPlane:
    """The plane that the part comes to rest on when it is put down on `support`."""
    hull = obj.mesh.convex_hull
    heights = np.einsum("fi,fi->f", hull.triangles[:, 0] - obj.centre, hull.face_normals)
    # Where a plumb line exits.
    under = np.argmax(-hull.face_normals @ support.normal / np.maximum(heights, 1e-9))
    plane = _plane(obj, _final_facets(obj)[under])
    if plane.normal @ support.normal < np.cos(SAME_FACE):
        up = " ".join(f"{value + 0:g}" for value in support.normal.round(2))
        raise ConfigError(
            f"{obj.name} falls over with {up} up. Check --centre-of-mass, or give a --support-plane that it "
            f"can rest on: {describe_planes(obj)}"
        )
    return plane


def table_in_object(obj: GraspObject, support: SupportPlane) -> Array:
    """The pose [7] of a frame on the plane, under the part's centre, with its z up."""
    normal = support.normal
    axis = np.cross([0, 0, 1], normal) if normal[2] > -1 + 1e-9 else np.array([1.0, 0, 0])
    turn = np.append(axis, 1 + normal[2])
    return geometry.join(
        obj.centre - (obj.centre @ normal - support.offset) * normal, turn / np.linalg.norm(turn)
    )


def _plane(obj: GraspObject, facet: int) -> SupportPlane:
    return SupportPlane.under(obj, -obj.mesh.convex_hull.face_normals[facet])


def _final_facets(obj: GraspObject) -> np.ndarray:
    """For each facet of the hull, the one that the part ends on if it starts there."""
    hull = obj.mesh.convex_hull
    pairs, ends = hull.face_adjacency, hull.vertices[hull.face_adjacency_edges]
    here, there, ends = pairs.T.ravel(), pairs[:, ::-1].T.ravel(), np.concatenate([ends, ends])
    outward = trimesh.util.unitize(np.cross(ends[:, 1] - ends[:, 0], hull.face_normals[here]))
    outward *= np.sign(np.sum(outward * (ends[:, 0] - hull.triangles_center[here]), axis=1))[:, None]
    overhang = np.sum(outward * (obj.centre - ends[:, 0]), axis=1)
    order = np.argsort(overhang)
    order = order[overhang[order] > 1e-9]
    following = np.arange(len(hull.faces))
    following[here[order]] = there[order]  # the last, and so the furthest, overhang of a facet stays
    for _ in range(len(following).bit_length()):
        following = following[following]
    return following
