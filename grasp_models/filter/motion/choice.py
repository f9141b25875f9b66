"""Which motion models the settings ask for."""

from collections.abc import Sequence

import numpy as np

from grasp_models.errors import ConfigError
from grasp_models.filter.motion.learned import LearnedMotion
from grasp_models.filter.motion.model import FIXED, MotionModel
from grasp_models.filter.motion.nudge import Nudge, Shove, planar, region_std
from grasp_models.filter.part import Part
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.settings import GENTLE_NUDGE, Settings, per_axis


def check_motion(models: Sequence[GraspModel], settings: Settings) -> None:
    """Raises `ConfigError` if a model lacks the motion that is asked for."""
    for model in models:
        if settings.motion == "learned" and not model.info.motion:
            raise ConfigError(f"motion is learned, but {model.name} has none: build it with --support-plane")


def uses_learned(model: GraspModel, settings: Settings) -> bool:
    return settings.nudge is None and model.info.motion is not None


def motion_models(part: Part, settings: Settings) -> list[MotionModel]:
    """The one that is set. With `auto` and nothing learned, a gentle nudge and a shove: readings decide."""
    info, free = part.model.info, _freedom(settings)
    if uses_learned(part.model, settings):
        return [LearnedMotion(part, settings.object_mass or info.object.mass)]
    if settings.fixtured:
        return [FIXED]
    if settings.nudge is not None:
        return [Nudge(free * settings.nudge**2)]
    tipping = per_axis(settings.prior_mm, settings.prior_deg)
    return [Shove(info, tipping, free), Nudge(free * per_axis(*GENTLE_NUDGE) ** 2)]


def push_covariance(model: GraspModel, settings: Settings) -> Array:
    """Roughly how far one grasp may leave the part from where it stood, [6, 6], without running a model."""
    if uses_learned(model, settings):  # to the hand's middle, which was aimed with the camera's error
        return np.diag(
            np.minimum(region_std(model.info), per_axis(settings.prior_mm, settings.prior_deg)) ** 2
        )
    return _freedom(settings) * (per_axis(*GENTLE_NUDGE) if settings.nudge is None else settings.nudge) ** 2


def _freedom(settings: Settings) -> Array:
    """The projection [6, 6] onto the ways that a nudged part can move."""
    if not settings.on_table or (plane := settings.plane) is None:
        return np.eye(6)
    return planar(np.outer(plane[:3], plane[:3]))
