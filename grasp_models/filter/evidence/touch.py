"""The held part touches a plane.

That ties together the part's place in the hand, the mounting, the plane's height and the arm's overshoot.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from grasp_models import geometry
from grasp_models.filter.errors import BIAS, OVERSHOOT, SIZE, TABLE
from grasp_models.filter.evidence.base import Context, Evidence
from grasp_models.filter.evidence.measurement import GaussianSensor
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.results import Cause
from grasp_models.settings import Settings


@dataclass(frozen=True)
class Touch(Evidence):
    """Of `support_plane` or one of `touch_planes`, whichever the part is nearest to."""

    cause: ClassVar[Cause] = "touch"

    def sensor(self, context: Context) -> GaussianSensor:
        model, planes, std = context.body.model, context.settings.planes, touch_std(context.settings)
        likely = geometry.compose(context.carried, context.body.reported(context.likely))
        exact = np.zeros((BIAS.start, 1))
        gaps = [np.abs(touch_gaps(model, likely, exact, planes, each)).min() for each in range(len(planes))]
        index = int(np.argmin(gaps))
        return GaussianSensor(
            lambda poses, errors: touch_gaps(model, poses, errors, planes, index) / std, context
        )


def touch_std(settings: Settings) -> float:
    """Of a gap that was found to be 0, m."""
    return float(np.hypot(settings.touch_mm, settings.palm_mm)) / 1000


def touch_gaps(model: GraspModel, poses: Array, errors: Array, planes: Array, index: int) -> Array:
    """How far [..., N] the arm has yet to go from mesh poses [..., N, 7] until it stops on that plane."""
    normal, offset, pivot = planes[index, :3], planes[index, 3], model.info.regions[0].pivot
    ups = normal @ geometry.to_matrix(poses[..., 3:])
    reach = (ups.astype(np.float32) @ _corners(model)).min(axis=-1) * (1 + errors[SIZE])
    return poses[..., :3] @ normal + ups @ pivot + reach - offset - errors[TABLE + index] + errors[OVERSHOOT]


@lru_cache(maxsize=32)
def _corners(model: GraspModel) -> Array:
    """Of the part's hull about its pivot, [3, V]."""
    return (model.info.object.corners - model.info.regions[0].pivot).T.astype(np.float32)
