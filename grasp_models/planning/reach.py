"""Where the palm may go next: in the trained regions, near the last grasp, and clear of the table."""

from functools import lru_cache

import numpy as np

from grasp_models import geometry
from grasp_models.filter.motion.choice import uses_learned
from grasp_models.filter.part import symmetries
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.settings import Settings, per_axis

_CANDIDATES, _LEARNED_CANDIDATES = 1000, 300  # the latter all lie near the best grasps
_FAMILIAR = per_axis(4, 2.5)  # half of the camera's error, over which the best grasps were tried
_HEIGHTS = 0.001 * np.r_[-4:0, 1:9]  # m
_SWEEP = 9  # finger angles at which the hand's shape is checked
_CHUNK = 1 << 18  # multiplications: a larger product wakes the threads of BLAS, which then spin


def best_palms(model: GraspModel, poses: Array) -> Array:
    """The palms [T, G, 7] of the grasps that the model was built about, for a part at poses [T, 7]."""
    grasps = np.array(model.info.grasps or [region.centre.tolist() for region in model.info.regions])
    return geometry.compose(poses[:, None], geometry.invert(grasps))


def familiarity(palms: Array, model: GraspModel, pose: Array, settings: Settings) -> Array:
    """[G, M]: 1 for a palm at that best grasp of a part at `pose`, and 0 far from it."""
    gaps = geometry.deviation(palms[:, None, None], best_palms(model, _twins(model, pose, settings)))
    return np.exp(-((gaps / _FAMILIAR) ** 2).sum(axis=3).min(axis=1).T / 2)


def _twins(model: GraspModel, pose: Array, settings: Settings) -> Array:
    """The poses [T, 7] that are alike to the model. To its motion, a part that is upside down is not."""
    if uses_learned(model, settings) and model.info.motion:
        return geometry.compose(pose, np.array([geometry.IDENTITY, *model.info.motion.symmetries]))
    return geometry.compose(pose, symmetries(model))


def nearby_palms(
    model: GraspModel, pose: Array, last: Array | None, settings: Settings, rng: np.random.Generator
) -> Array:
    """Palms [M, 7] that have the part at `pose` in a region: the best grasps, and then random ones.

    Before the first grasp there is no `last`, and the limit on moves applies from each best grasp.
    """
    regions, twins = model.info.regions, _twins(model, pose, settings)
    best = best_palms(model, twins[:1] if last is None else twins)
    origins = best[0] if last is None else last[None]
    wanted = _LEARNED_CANDIDATES if (learned := uses_learned(model, settings)) else _CANDIDATES
    unit = rng.uniform(-1, 1, (wanted // len(regions), 6))
    if learned:  # the motion is known best near the best grasps
        unit *= rng.random((len(unit), 1))
    seen = rng.permutation(np.concatenate([region.from_unit(unit) for region in regions]))
    chosen = rng.integers(len(twins), size=len(seen)) * (last is not None)
    anywhere = np.concatenate(
        [
            best.reshape(-1, 7),
            _at_other_heights(model, best, pose, last),
            geometry.compose(twins[chosen], geometry.invert(seen)),
        ]
    )
    anywhere = anywhere[np.any([within_move(anywhere, origin, settings) for origin in origins], axis=0)]
    count = max(wanted - len(anywhere), 0)
    moves = rng.standard_normal((count, 2, 3))
    moves *= rng.random((count, 2, 1)) ** (1 / 3) / np.linalg.norm(moves, axis=2, keepdims=True)
    moves = moves.reshape(count, 6) * per_axis(settings.max_move_mm, settings.max_move_deg)
    return np.concatenate(
        [anywhere, geometry.perturb(origins[rng.integers(len(origins), size=count)], moves)]
    )


def _at_other_heights(model: GraspModel, best: Array, pose: Array, last: Array | None) -> Array:
    """Each of `best_palms`, in the twin that is nearest to `last`, higher and lower over the table.

    Fingers that descend as they close can start above a part that they might not clear, and still catch it.
    """
    if last is None or not model.info.motion:
        return np.empty((0, 7))
    nearest = best[geometry.distance(best, last)[1].argmin(axis=0), np.arange(best.shape[1])]
    up = geometry.rotate(pose[3:], np.array(model.info.motion.support_plane[:3]))
    return geometry.perturb(nearest[:, None], np.outer(_HEIGHTS, np.r_[up, 0, 0, 0])).reshape(-1, 7)


def within_move(palms: Array, last: Array, settings: Settings) -> np.ndarray:
    metres, radians = geometry.distance(palms, last)
    return (metres <= settings.max_move_mm / 1000 + 1e-9) & (
        radians <= np.radians(settings.max_move_deg) + 1e-9
    )


def clear_of_support(palms: Array, model: GraspModel, settings: Settings) -> np.ndarray:
    """Whether the hand stays above the plane from open to closed. Without a shape, the palm's origin."""
    if (plane := settings.plane) is None or not len(palms):
        return np.ones(len(palms), bool)
    points = _swept_points(model)
    ups = geometry.rotate(geometry.invert(palms)[:, 3:], plane[:3])
    rows = max(1, _CHUNK // points.size)
    lowest = np.concatenate([(ups[at : at + rows] @ points.T).min(axis=1) for at in range(0, len(ups), rows)])
    return palms[:, :3] @ plane[:3] + lowest - plane[3] >= settings.support_clearance_mm / 1000


@lru_cache(maxsize=32)
def _swept_points(model: GraspModel) -> Array:
    """The corners of the hull of all that the hand passes through."""
    from scipy.spatial import ConvexHull  # slow to import, and only `support_plane` needs it

    hand = model.info.hand
    shapes = [np.array(link.shape.vertices).reshape(-1, 3) for link in hand.links]
    swept: list[Array] = [np.zeros((1, 3))]
    for angle in np.linspace(0, hand.closed_angle, _SWEEP):
        poses = hand.link_poses(np.full(len(hand.joint_names), angle))
        swept += [geometry.transform(pose, shape) for pose, shape in zip(poses, shapes, strict=True)]
    points = np.concatenate(swept)
    return points[ConvexHull(points, qhull_options="QJ").vertices] if len(points) > 4 else points
