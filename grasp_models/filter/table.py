"""The table that the part rests on: what it adds to a camera's pose, and when the two disagree."""

from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.filter.body import Body, pivot_of
from grasp_models.filter.errors import SIZE, TABLE, ConstantErrors
from grasp_models.filter.motion.choice import resting_face
from grasp_models.filter.motion.nudge import region_std
from grasp_models.filter.prior import CONTRADICTION, JITTER, Guess
from grasp_models.geometry import Array
from grasp_models.metadata import MotionInfo
from grasp_models.model import GraspModel
from grasp_models.settings import Settings

_LEVEL_OVER = 0.5  # m: a table whose height is off by `support_mm` tilts by as much over this length


class Stance(NamedTuple):
    """One way in which the part may stand, as a prior of the filter's frame."""

    body: Body
    pose: Array  # [7]
    covariance: Array  # [6, 6]
    slopes: Array | float = 0.0  # [6, U] of the pose by the constant errors' u
    log_weight: float = 0.0
    off_table: bool = False  # level, but higher or lower than `support_plane`
    fault: str = ""  # why no verdict or plan can rest on it
    rise: float | None = None  # m by which the camera shows it above where it would rest
    flipped: bool = False  # the camera took it for its near twin


def with_near_twins(
    guess: Guess, model: GraspModel, errors: ConstantErrors, settings: Settings
) -> list[Stance]:
    """The `stances`, and those of a part that the camera took for its near twin on the same face."""
    found, chance = stances(guess, model, errors, settings), settings.flip_probability
    body, faces = found[0].body, model.info.faces
    if not chance or found[0].rise is None or not faces or not (twin := faces[body.face].near_twin):
        return found
    turn = geometry.compose(geometry.compose(body.twin, np.array(twin)), geometry.invert(body.twin))
    flipped = [each._replace(flipped=True) for each in stances(guess.of_frame(turn), model, errors, settings)]
    return [
        each._replace(log_weight=each.log_weight + np.log(chance if each.flipped else 1 - chance))
        for each in found + flipped
    ]


def rocking(model: GraspModel, face: MotionInfo, up: Array) -> Array:
    """The covariance [6, 6] of a pose by an uneven foot, which may rest on other points than in simulation.

    Every part of a kind rests alike, so teaching cancels it. The table's normal is `up` [3].
    """
    plane, corners = np.array(face.support_plane), model.info.object.corners
    heights = corners @ plane[:3] - plane[3]
    foot = heights < Settings.support_mm / 1000
    if not model.info.object.hull or foot.sum() < 3:
        return np.zeros((6, 6))
    axes = np.linalg.svd(up[None])[2][1:]
    turns = np.hstack([np.cross(axes, -plane[3] * up), axes])
    return np.mean(heights[foot] ** 2) / corners[foot].var(axis=0).sum() * turns.T @ turns


def stances(guess: Guess, model: GraspModel, errors: ConstantErrors, settings: Settings) -> list[Stance]:
    """A part that rests on the table: there and at another height, each weighed by the camera's pose.

    For any other part, the camera's pose alone.
    """
    body, face, name = resting_face(guess.pose, model, settings)
    pose, covariance = guess.of_frame(body.frame)[:2]
    as_seen = Stance(body, pose, covariance)
    if face is None or (plane := settings.plane) is None:
        return [as_seen]
    up, normal = plane[:3], geometry.rotate(pose[3:], face[:3])
    stands = face[:3] @ pivot_of(model)[:3] - face[3]

    # Three measurements of the deviation from the camera's pose: its height, and its two tilts.
    axis, lean = np.cross(normal, up), float(np.arccos(np.clip(normal @ up, -1, 1)))
    rows = np.zeros((3, 6))
    rows[0, :3], rows[1:, 3:] = up, np.linalg.svd(up[None])[2][1:]
    tilt = lean * (axis / sine if (sine := np.linalg.norm(axis)) > 1e-9 else rows[1, 3:])
    gap = np.r_[plane[3] + stands - up @ pose[:3], rows[1:, 3:] @ tilt]
    by_errors = errors.factor[TABLE] + stands * errors.factor[SIZE]  # the height's slope by u
    height_std, tilt_std = float(np.linalg.norm(by_errors)), settings.support_mm / 1000 / _LEVEL_OVER
    seen = rows @ (covariance + JITTER) @ rows.T + np.diag([0, tilt_std**2, tilt_std**2])
    if gap[1:] @ np.linalg.solve(seen[1:, 1:], gap[1:]) > CONTRADICTION**2:
        fault = f"the camera shows the part {np.degrees(lean):.0f} deg off {name}, on support_plane"
        return [as_seen._replace(fault=fault)]

    # Another height that matters is one that the hand can still reach: anywhere in the region.
    elsewhere, rise = float(np.hypot(region_std(model.info)[0], height_std)), float(-gap[0])
    chance = settings.off_table_probability
    if rise**2 > CONTRADICTION**2 * (seen[0, 0] + elsewhere**2):
        where = f"{1000 * abs(rise):.0f} mm {'above' if rise > 0 else 'below'} where it would rest"
        return [
            as_seen._replace(fault=f"the camera shows the part off the table, {where}: check support_plane")
        ]
    gap[0] += errors.mean[TABLE, 0]

    def given(std: float, share: float, off_table: bool) -> Stance:
        # A table that is known better than the camera sees alone gives the height, so that teaching cancels
        # its error in full. The camera's own error in height then leaves no trace.
        exact = not off_table and std**2 < seen[0, 0]
        noise = np.diag(np.array([0 if exact else std, tilt_std, tilt_std]) ** 2 + 1e-12)
        gain = covariance @ rows.T @ np.linalg.inv(rows @ covariance @ rows.T + noise)
        slopes = np.outer(gain[:, 0], by_errors)
        left = covariance - gain @ rows @ covariance + exact * slopes @ slopes.T
        variance = seen[0, 0] + std**2
        log_weight = np.log(share) - (gap[0] ** 2 / variance + np.log(variance)) / 2
        return Stance(
            body, geometry.perturb(pose, gain @ gap), left, slopes, float(log_weight), off_table, rise=rise
        )

    found = [given(height_std, 1 - chance, False), *([given(elsewhere, chance, True)] if chance else [])]
    total = np.logaddexp.reduce([each.log_weight for each in found])
    return [each._replace(log_weight=each.log_weight - total) for each in found]
