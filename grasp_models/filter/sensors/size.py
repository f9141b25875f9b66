"""How a part's size shows in the readings, from a model that knows one size only.

To a finger, a part that is larger by a share s is the same part shifted by s c, where c is the contact's
place from the part's middle. The gradient of the finger's angle gives the contact's normal and its line of
action, and the model's coarse mesh gives c on that line.
"""

from functools import lru_cache

import numpy as np

from grasp_models import geometry
from grasp_models.filter.body import Body, fingers
from grasp_models.geometry import Array
from grasp_models.model import GraspModel

_STEP = 0.02  # of the part's radius, and rad: wide enough to step over a network's roughness
_FACING = 0.5  # cosine within which a face's normal may be a contact's


def size_slopes(body: Body, in_palm: Array) -> Array:
    """Each contact angle's change [F] per share of size: the median over a few poses [K, 7] in the palm.

    It is 0 for a model without the part's shape.
    """
    info = body.model.info
    if not info.object.shape.faces:
        return np.zeros(len(info.hand.joint_names))
    steps = _STEP * np.repeat([info.object.radius, 1.0], 3)
    moves = geometry.perturb(geometry.IDENTITY, np.concatenate([np.diag(steps), -np.diag(steps)]))
    angles = fingers(body.predict(geometry.compose(in_palm[:, None], moves)))[0]
    gradient = (angles[..., :6] - angles[..., 6:]) / (2 * steps)  # [F, K, 6] in the part's own frame
    shift, turn = gradient[..., :3].reshape(-1, 3), gradient[..., 3:].reshape(-1, 3)
    steepness = np.linalg.norm(shift, axis=1, keepdims=True) + 1e-12
    outward, on_line = -shift / steepness, np.cross(shift, turn) / steepness**2
    points, normals, middle = _faces(body.model)
    along = outward @ points.T
    off_line = (points**2).sum(axis=1) - 2 * on_line @ points.T - along**2
    # Of the faces that the line passes, the finger meets the outermost.
    slack = 2 * steps[0]
    off_line = np.sqrt(np.maximum(off_line + (on_line**2).sum(axis=1, keepdims=True), 0))
    off_line += info.object.radius * (outward @ normals.T < _FACING)
    passed = off_line <= off_line.min(axis=1, keepdims=True) + slack
    contacts = points[np.where(passed, along, -np.inf).argmax(axis=1)]
    return np.median(np.einsum("ni,ni->n", shift, contacts - middle).reshape(gradient.shape[:2]), axis=1)


@lru_cache(maxsize=32)
def _faces(model: GraspModel, count: int = 600) -> tuple[Array, Array, Array]:
    """Points spread over the surface, their normals and their middle, about the pivot."""
    corners = model.info.object.shape.triangles() - model.info.regions[0].pivot
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas, rng = np.linalg.norm(normals, axis=1) + 1e-18, np.random.default_rng(0)
    chosen = rng.choice(len(areas), count, p=areas / areas.sum())
    points = np.einsum("nc,nci->ni", rng.dirichlet([1, 1, 1], count), corners[chosen])
    middle = np.average(corners.mean(axis=1), axis=0, weights=areas)
    outward = np.sign(np.sum((corners[:, 0] - middle) * normals)) or 1.0
    return points, outward * normals[chosen] / areas[chosen, None], middle


@lru_cache(maxsize=32)
def typical_size_slopes(model: GraspModel) -> Array:
    """The same about the first region's centre, for grasps that are only being considered."""
    body, unit = Body(model, geometry.IDENTITY), np.random.default_rng(0).uniform(-0.3, 0.3, (15, 6))
    return size_slopes(body, body.from_mesh(model.info.regions[0].from_unit(unit)))
