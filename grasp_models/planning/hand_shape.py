"""The hand's shape at each of a few closing angles, for the planner's limits."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.metadata import Shape
from grasp_models.model import GraspModel

STEPS = 13  # closing angles, from open to closed
_SPACING = 0.004  # m between points of the surface


def step_angles(model: GraspModel) -> Array:
    return np.linspace(0, model.info.hand.closed_angle, STEPS)


@lru_cache(maxsize=32)
def corners(model: GraspModel) -> Array:
    """[STEPS, P, 3] in the palm: those of the hand's hull at some step. Always the palm's origin."""
    from scipy.spatial import ConvexHull  # slow to import, and only a plane needs it

    points = _posed(model, [np.reshape(link.shape.vertices, (-1, 3)) for link in model.info.hand.links])
    if points.shape[1] < 5:
        return points
    return points[
        :, np.unique(np.concatenate([ConvexHull(each, qhull_options="QJ").vertices for each in points]))
    ]


@lru_cache(maxsize=32)
def surface(model: GraspModel) -> Array:
    """[STEPS, P, 3] in the palm: points all over the hand."""
    return _posed(model, [_spread(link.shape) for link in model.info.hand.links]).astype(np.float32)


def _posed(model: GraspModel, points: list[Array]) -> Array:
    hand = model.info.hand
    steps = (hand.link_poses(np.full(len(hand.joint_names), angle)) for angle in step_angles(model))
    return np.array(
        [np.concatenate([np.zeros((1, 3)), *map(geometry.transform, poses, points)]) for poses in steps]
    )


def _spread(shape: Shape) -> Array:
    """Its vertices, and one point in each other cell of a grid that its faces pass through."""
    found = [np.reshape(shape.vertices, (-1, 3))]
    for triangle in shape.triangles():
        steps = int(max(np.linalg.norm(b - a) for a, b in pairwise(triangle[[0, 1, 2, 0]])) / _SPACING) + 2
        rows, columns = np.tril_indices(steps + 1)
        found.append(np.column_stack([steps - rows, rows - columns, columns]) / steps @ triangle)
    points = np.concatenate(found)
    return points[np.unique(np.floor(points / _SPACING), axis=0, return_index=True)[1]]
