"""Checks of the tracker's input. Each returns what it has checked, or raises a `GraspModelsError`."""

import math
from collections.abc import Sequence
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from grasp_models import geometry
from grasp_models.errors import ConfigError, GraspModelsError, PoseError
from grasp_models.filter.motion.choice import check_motion
from grasp_models.filter.prior import Guess, check_covariance
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.settings import Settings
from grasp_models.tracking.travel import MODEL_ERROR

MAX_MODELS, MAX_CANDIDATES = 32, 100_000


def settings_for(models: Sequence[GraspModel], settings: Settings) -> Settings:
    """The settings for the one hand that all the models are of."""
    if not isinstance(models, Sequence) or not all(isinstance(model, GraspModel) for model in models):
        raise ConfigError('the tracker takes a list of models, such as [GraspModel("barrett_mug1")]')
    if not 1 <= len(models) <= MAX_MODELS:
        raise ConfigError(f"the tracker needs 1 to {MAX_MODELS} models, not {len(models)}")
    hand = models[0].info.hand
    for model in models[1:]:
        other, different = model.info.hand, f"{models[0].name} and {model.name} are models of different hands"
        if len(other.joint_names) != len(hand.joint_names):
            raise ConfigError(
                f"{different}, with {len(hand.joint_names)} and {len(other.joint_names)} readings"
            )
        if abs(other.closed_angle - hand.closed_angle) > MODEL_ERROR * hand.closed_angle:
            raise ConfigError(f"{different}, closed at {hand.closed_angle:.3g} and {other.closed_angle:.3g}")
    check_motion(models, settings)
    return settings.for_model(models[0].info)


def stamp(seconds: float) -> float:
    if not math.isfinite(seconds):
        raise GraspModelsError(f"a stamp must be a finite number of seconds, not {seconds}")
    return seconds


def one_pose(pose: ArrayLike, name: str) -> Array:
    checked = geometry.as_poses(pose, name)
    if checked.ndim != 1:
        raise PoseError(f"{name}: expected one pose [7], got {list(checked.shape)}")
    return checked


def candidates(palms: ArrayLike) -> Array | None:
    """[M, 7], or None for an empty list."""
    offered = geometry.as_poses(palms, "candidate").reshape(-1, 7) if np.size(palms) else None
    if offered is not None and len(offered) > MAX_CANDIDATES:
        raise PoseError(f"{len(offered)} candidates are more than the limit of {MAX_CANDIDATES}")
    return offered


def guess(frame: str, pose: ArrayLike, covariance: ArrayLike | None, settings: Settings) -> Guess:
    checked = Guess(one_pose(pose, "object_pose"), check_covariance(covariance, settings))
    return checked._replace(camera=frame) if covariance is not None and np.any(covariance) else checked


def model_index(model: str | int | None, models: Sequence[GraspModel]) -> int | None:
    if model is None:
        return None
    names = [each.name for each in models]
    if isinstance(model, Integral) and 0 <= model < len(models):
        return int(model)
    if isinstance(model, str) and model in names:
        return names.index(model)
    raise ConfigError(f"object_pose: there is no model {model!r}; the models are {', '.join(names)}")
