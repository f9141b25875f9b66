"""The table that the part rests on: what it adds to a camera's pose, and when the two disagree."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.filter.motion.choice import uses_learned
from grasp_models.filter.motion.nudge import region_std
from grasp_models.filter.part import Part, pivot_of, symmetries
from grasp_models.filter.prior import CONTRADICTION, JITTER, Guess
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.settings import Settings

_LEVEL_OVER = 0.1  # m: a table whose height is off by `support_mm` tilts by as much over this length


class Placement(NamedTuple):
    """One way in which the part may stand, as a prior of the filter's frame."""

    part: Part
    pose: Array  # [7]
    covariance: Array  # [6, 6]
    log_weight: float = 0.0
    off_table: bool = False  # level, but higher or lower than `support_plane`
    fault: str = ""  # why no verdict can rest on it


def placements(guess: Guess, model: GraspModel, settings: Settings) -> list[Placement]:
    """With `on_table`, the part on the table and at another height, each weighed by the camera's pose.

    Otherwise the camera's pose alone. So it is for a model without the part's shape, and for a part that does
    not stand on a face that it can rest on.
    """
    part, plane, learned = Part(model, geometry.IDENTITY), settings.plane, uses_learned(model, settings)
    if plane is None or not (learned or (settings.on_table and model.info.object.shape.faces)):
        return [Placement(part, *guess.of_frame(part.frame)[:2])]
    up = plane[:3]
    if learned:
        assert model.info.motion
        twins, faces = symmetries(model), np.array([model.info.motion.support_plane])
        ups = geometry.rotate(geometry.compose(guess.pose, twins)[:, 3:], faces[0, :3])
        level = ups @ up
        part = Part(model, twins[np.argmax(level > level.max() - 1e-3)])
    else:
        faces = _resting_faces(model)
    pose, covariance = guess.of_frame(part.frame)[:2]
    face = faces[np.argmax(geometry.rotate(pose[3:], faces[:, :3]) @ up)]
    normal, stands = geometry.rotate(pose[3:], face[:3]), face[:3] @ pivot_of(model)[:3] - face[3]

    # Three measurements of the deviation from the camera's pose: its height, and its two tilts.
    axis, lean = np.cross(normal, up), float(np.arccos(np.clip(normal @ up, -1, 1)))
    rows = np.zeros((3, 6))
    rows[0, :3], rows[1:, 3:] = up, np.linalg.svd(up[None])[2][1:]
    tilt = lean * (axis / sine if (sine := np.linalg.norm(axis)) > 1e-9 else rows[1, 3:])
    gap = np.r_[plane[3] + stands - up @ pose[:3], rows[1:, 3:] @ tilt]
    height_std = np.hypot(settings.support_mm / 1000, settings.size_error * stands)
    stds = np.array([height_std, *[settings.support_mm / 1000 / _LEVEL_OVER] * 2])
    seen = rows @ (covariance + JITTER) @ rows.T + np.diag(stds**2)
    if gap[1:] @ np.linalg.solve(seen[1:, 1:], gap[1:]) > CONTRADICTION**2:
        face_name = "the face that the model was built for" if learned else "any face that it can rest on"
        fault = f"the camera shows the part {np.degrees(lean):.0f} deg off {face_name}, on support_plane"
        return [Placement(part, pose, covariance, fault=fault)]
    if not settings.on_table:
        return [Placement(part, pose, covariance)]

    def given(height_std: float, share: float, off_table: bool) -> Placement:
        noise = np.diag(np.r_[height_std, stds[1:]] ** 2 + 1e-12)
        gain = covariance @ rows.T @ np.linalg.inv(rows @ covariance @ rows.T + noise)
        variance = seen[0, 0] - stds[0] ** 2 + height_std**2
        log_weight = np.log(share) - (gap[0] ** 2 / variance + np.log(variance)) / 2
        laid = geometry.perturb(pose, gain @ gap)
        return Placement(part, laid, covariance - gain @ rows @ covariance, float(log_weight), off_table)

    # Another height that matters is one that the hand can still reach: anywhere in the region.
    elsewhere, chance = np.hypot(region_std(model.info)[0], height_std), settings.off_table_probability
    found = [given(height_std, 1 - chance, False), *([given(elsewhere, chance, True)] if chance else [])]
    total = np.logaddexp.reduce([each.log_weight for each in found])
    return [each._replace(log_weight=each.log_weight - total) for each in found]


@lru_cache(maxsize=32)
def _resting_faces(model: GraspModel) -> Array:
    """The planes [K, 4], with their normals up, of the hull's faces that lie straight below the centroid."""
    from scipy.spatial import ConvexHull  # slow to import, and only `on_table` needs it

    shape = model.info.object.shape
    corners = shape.triangles()
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    centroid = np.average(corners.mean(axis=1), axis=0, weights=areas)
    planes = ConvexHull(np.array(shape.vertices), qhull_options="QJ").equations
    normals = planes[:, :3]
    feet = centroid - normals * (normals @ centroid + planes[:, 3])[:, None]
    below = (feet @ normals.T + planes[:, 3]).max(axis=1) < 1e-6
    return planes[below] * [-1, -1, -1, 1]
