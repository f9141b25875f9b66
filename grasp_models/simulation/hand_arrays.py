"""A `Hand` laid out for the kernels."""

import numpy as np
import trimesh
from scipy.sparse import block_diag, csr_matrix

from grasp_models.descriptions.hands.hand import Hand, Link
from grasp_models.geometry import Array
from grasp_models.simulation.arrays import CELLS, HALF, HandArrays, Hulls

_FACES_TRIED = 24
_LEAST_SWAY = 1e-3  # a link that only slides does not accelerate, but the kernels divide by its bound
_PAD_FLATNESS = 5e-4  # m


def pack_hand(hand: Hand) -> HandArrays:
    shapes: list[tuple[int, Array, range, int]] = []  # link, box, children, hull
    roots: list[int] = []
    hulls: list[trimesh.Trimesh] = []
    for index, link in enumerate(hand.links):
        roots.append(first := len(shapes))
        if len(link.parts) > 1:
            shapes.append((index, _tight_box(link.parts), range(first + 1, first + 1 + len(link.parts)), -1))
        for part in link.parts:
            box = _tight_box([part])
            local = (part.vertices - box[3]) @ box[:3].T
            is_box = len(local) == 8 and np.allclose(np.abs(local), box[HALF], rtol=0, atol=1e-8)
            shapes.append((index, box, range(0), -1 if is_box else len(hulls)))
            if not is_box:
                hulls.append(trimesh.Trimesh(local, part.faces, process=False))
    paths = [hand.path(link.joint) for link in hand.links]
    boxes = np.array([shape[1] for shape in shapes])
    link_jaws = [hand.jaws[link.joint] if link.joint >= 0 else -1 for link in hand.links]
    leads = {hand.jaws[index]: index for index in [*reversed(range(len(hand.joints))), *hand.measured]}
    measured = [leads[jaw] for jaw in range(len(leads))]
    patches = len(set(link_jaws) - {-1}) < 3  # two points could not resist a twist about their line
    return HandArrays(
        closed_angle=float(hand.closed_angle),
        breakaway=bool(hand.breakaway),
        patches=patches,
        reading=np.array([hand.joints[index].finger for index in measured]),
        measured=np.array(measured),
        joints=np.array([joint.origin[:3].T for joint in hand.joints]),
        ratio=np.array([joint.ratio * (not joint.sliding) for joint in hand.joints], float),
        slide=np.array([joint.ratio * joint.sliding for joint in hand.joints], float),
        joint_jaw=np.array(hand.jaws),
        jaw=np.array(link_jaws),
        path=np.array([path + [0] * (len(hand.joints) - len(path)) for path in paths]),
        depth=np.array([len(path) for path in paths]),
        bounds=np.array([_bounds(hand, path) for path in paths], float),
        pads=np.array([_pad(hand, link) if patches else np.zeros((5, 3)) for link in hand.links]),
        root=np.array(roots),
        link=np.array([shape[0] for shape in shapes]),
        boxes=boxes,
        radius=np.linalg.norm(boxes[:, HALF], axis=1),
        children=np.array([(shape[2].start, shape[2].stop) for shape in shapes]),
        hull=np.array([shape[3] for shape in shapes]),
        hulls=_pack_hulls(hulls),
    )


def _pack_hulls(hulls: list[trimesh.Trimesh]) -> Hulls:
    graph = block_diag(
        [csr_matrix((0, 0)), *(hull.edges_sparse + hull.edges_sparse.T for hull in hulls)], "csr"
    )
    directions = np.indices((CELLS,) * 3).reshape(3, -1) - (CELLS - 1) / 2
    firsts = np.cumsum([0, *(len(hull.vertices) for hull in hulls)])
    starts = [
        first + (hull.vertices @ directions).argmax(axis=0)
        for first, hull in zip(firsts, hulls, strict=False)
    ]
    return Hulls(
        np.concatenate([np.empty((0, 3)), *(hull.vertices for hull in hulls)]),
        np.column_stack([graph.indptr[:-1], graph.indptr[1:]]).astype(np.int64),
        graph.indices.astype(np.uint32),
        np.array(starts, np.uint32).reshape(-1, CELLS, CELLS, CELLS),
    )


def _bounds(hand: Hand, path: list[int]) -> tuple[float, float, bool]:
    """Seen from the link, a point is a sum of fixed vectors, each turned by the joints that come after it."""
    joints = [hand.joints[index] for index in path]
    rates = np.cumsum([abs(joint.ratio) * (not joint.sliding) for joint in reversed(joints)])[::-1]
    sway = sum(
        np.linalg.norm(joint.origin[:3, 3]) * rate**2
        for joint, rate in zip(joints[1:], rates[1:], strict=True)
    )
    slides = [(abs(joint.ratio), rate) for joint, rate in zip(joints, rates, strict=True) if joint.sliding]
    for speed, rate in slides:  # a vector that grows as it is turned
        sway += speed * rate * (hand.closed_angle * rate + 2) + _LEAST_SWAY
    planar = not slides and all(np.abs(joint.origin[:2, 2]).max() < 1e-9 for joint in joints[1:])
    return rates.max(initial=0) ** 2, float(sway), planar


def _pad(hand: Hand, link: Link) -> Array:
    """The link's largest flat side that faces the way it closes, as in `HandArrays.pads`."""
    points = np.concatenate([part.vertices for part in link.parts])
    way = hand.way(link)
    normals = np.concatenate([part.face_normals for part in link.parts])
    areas = np.concatenate([part.area_faces for part in link.parts]) * (normals @ way > 0.5)
    best, pad = 0.0, np.zeros((5, 3))
    for face in np.argsort(-areas, kind="stable")[: min(_FACES_TRIED, np.count_nonzero(areas))]:
        normal = normals[face]
        heights = points @ normal
        top = points[heights > heights.max() - _PAD_FLATNESS]
        top = top + np.outer(heights.max() - top @ normal, normal)
        x, y = (axes := np.linalg.svd(top - top.mean(axis=0))[2])[0], np.cross(normal, axes[0])
        for u, v in (x, y), (x + y, y - x):  # whichever way a square's principal axes happen to lie
            corners = top[(top @ np.transpose([-u - v, u - v, u + v, v - u])).argmax(axis=0)]
            area = np.linalg.norm(np.cross(corners[2] - corners[0], corners[3] - corners[1]))
            if area > best:
                best, pad = float(area), np.vstack([corners, normal])
    return pad


def _tight_box(parts: list[trimesh.Trimesh]) -> Array:
    """The least box among those that lie along an edge of one of the largest faces."""
    points = np.concatenate([part.vertices for part in parts])
    faces = np.concatenate([part.triangles for part in parts])
    edges = np.roll(faces, 1, axis=1) - faces
    normals = np.cross(edges[:, 0], edges[:, 1])
    areas = np.linalg.norm(normals, axis=1)
    largest = np.argsort(-areas, kind="stable")[: min(_FACES_TRIED, (areas > 1e-6 * areas.max()).sum())]
    x, z = edges[largest].reshape(-1, 3), np.repeat(normals[largest], 3, axis=0)
    axes = np.stack([x, np.cross(z, x), np.cross(x, np.cross(z, x))], axis=1)
    axes /= np.linalg.norm(axes, axis=2, keepdims=True)
    along = axes @ points.T
    low, high = along.min(axis=2), along.max(axis=2)
    best = np.prod(high - low, axis=1).argmin()
    return np.vstack([axes[best], (low + high)[best] / 2 @ axes[best], (high - low)[best] / 2])
