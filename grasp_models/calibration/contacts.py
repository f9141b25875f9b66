"""Grasps of a fixture as linear measurements of a calibration's state."""

from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.calibration.state import FIXTURE, KNOTS, MAX_GAP, RIGID, Calibration, curve_basis
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.settings import Settings, per_axis
from grasp_models.travel import travel_scale

_MAX_MISS_PROBABILITY = 0.2
_MAX_MODEL_STD = 0.05  # rad, times `travel_scale`
_STOP_MARGIN = 0.05  # of the closed angle: a reading this near it may be an uncalibrated hand's miss
_STEPS = per_axis(1.0, 1.0)  # of the differences: as large as the errors sought, so they smooth over edges
_FAULTS = (
    "",
    "at poses outside the model's region (check the fixture's pose and the frames)",
    "where the model expects a miss or is unsure",
    "at the closed angle, as after a miss",
    "far off the model's angle (check joint_signs and joint_offsets)",
)


class Contacts(NamedTuple):
    """The M usable readings, about one calibration's mean."""

    fingers: np.ndarray  # [M]
    gaps: Array  # [M] measured minus the model's angle
    residuals: Array  # [M] the same, less the curve
    slopes: Array  # [M, S] of the reading along the state
    variances: Array  # [M]
    unused: str  # the other readings, counted by cause


def find_contacts(
    model: GraspModel, calibration: Calibration, fixture_in_palm: Array, readings: Array, settings: Settings
) -> Contacts:
    """Of poses [N, 7] and readings [N, F]. Usable are fingers that touched, where the model is sure.

    The noise is that of the reading, of the model, and of the palm's pose as `settings` give them.
    """
    hand, pivot, error = model.info.hand, model.info.regions[0].pivot, calibration.mean[FIXTURE]
    in_hand = geometry.relative(calibration.hand_in_palm, fixture_in_palm)
    poses = geometry.compose(in_hand, _moved(geometry.IDENTITY, error[:6], pivot))
    prediction = model.predict(poses)
    angles = prediction.contact_angles.astype(float)
    shift, turn, bend = _derivatives(model, poses, angles)
    outwards = -np.linalg.norm(shift, axis=-1, keepdims=True)  # a surface further out stops a finger sooner
    angles += outwards[..., 0] * error[6]
    mount = -np.concatenate(
        [shift, turn + np.cross(geometry.transform(poses, pivot)[:, None], shift)], axis=-1
    )
    axes = geometry.to_matrix(poses[:, 3:])
    rigid = np.concatenate([mount, shift @ axes, turn @ axes, outwards], axis=-1)
    variances = prediction.contact_std**2 + settings.reading_std**2 + bend
    variances = variances + mount**2 @ per_axis(settings.palm_mm, settings.palm_deg) ** 2

    gaps, scale = readings - angles, travel_scale(hand.closed_angle)
    tests = [
        np.broadcast_to(prediction.in_region[:, None] < 0.5, gaps.shape),
        (prediction.miss_probability >= _MAX_MISS_PROBABILITY)
        | (prediction.contact_std >= _MAX_MODEL_STD * scale),
        np.maximum(readings, angles) >= hand.closed_angle * (1 - _STOP_MARGIN),
        ~(np.abs(gaps) < MAX_GAP * scale),
    ]
    faults = np.select(tests, range(1, len(_FAULTS)))
    counts = np.bincount(faults.ravel(), minlength=len(_FAULTS))
    unused = ", ".join(f"{n} {why}" for n, why in zip(counts, _FAULTS, strict=True) if n and why)

    usable = faults == 0
    fingers = np.nonzero(usable)[1]
    slopes = np.zeros((len(fingers), len(calibration.mean)))
    columns = KNOTS * fingers[:, None] + np.arange(KNOTS)
    np.put_along_axis(slopes, columns, curve_basis(hand).values(angles[usable, None]), axis=1)
    slopes[:, -RIGID:] = rigid[usable]
    residuals = readings - calibration.to_measured(angles)
    return Contacts(fingers, gaps[usable], residuals[usable], slopes, variances[usable], unused)


def _moved(poses: Array, deviation: Array, pivot: Array) -> Array:
    """Poses shifted, and turned about the object's point `pivot`."""
    to_pivot = geometry.join(pivot, geometry.IDENTITY[3:])
    moved = geometry.perturb(geometry.compose(poses, to_pivot), deviation)
    return geometry.compose(moved, geometry.invert(to_pivot))


def _derivatives(model: GraspModel, poses: Array, angles: Array) -> tuple[Array, Array, Array]:
    """The angles' slopes along shifts and along turns, each [N, F, 3], and the variance [N, F] they miss."""
    pivot = model.info.regions[0].pivot
    ahead, behind = (
        np.stack(
            [model.run(_moved(poses, step, pivot), ["contact_angles"], check=False)[0] for step in steps], -1
        ).astype(float)
        for steps in (np.diag(_STEPS), -np.diag(_STEPS))
    )
    slopes, bends = (ahead - behind) / (2 * _STEPS), (ahead + behind) / 2 - angles[..., None]
    return slopes[..., :3], slopes[..., 3:], (bends**2).sum(axis=-1)
