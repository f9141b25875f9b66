"""Checks of the tracker's input. Each returns what it has checked, or raises a `GraspModelsError`."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grasp_models import geometry
from grasp_models.errors import ConfigError, GraspModelsError, PoseError
from grasp_models.filter.evidence import Evidence, GraspReading, Measurement, Touch
from grasp_models.filter.motion.choice import check_motion
from grasp_models.filter.prior import Guess, check_covariance
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.planning.limits import Boxes
from grasp_models.settings import Settings
from grasp_models.tracking.travel import MODEL_ERROR

MAX_MODELS, MAX_CANDIDATES, MAX_BOXES = 32, 100_000, 1000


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


def poses(given: ArrayLike, name: str, most: int) -> Array:
    """[M, 7], of which there may be none."""
    none = not given.size if isinstance(given, np.ndarray) else isinstance(given, Sequence) and not given
    checked = np.empty((0, 7)) if none else geometry.as_poses(given, name).reshape(-1, 7)
    if len(checked) > most:
        raise PoseError(f"{len(checked)} {name}s are more than the limit of {most}")
    return checked


def numbers(given: ArrayLike, shape: tuple[int, ...], name: str) -> Array:
    """Finite ones of that shape."""
    try:
        checked = np.array(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise GraspModelsError(f"{name}: not an array of numbers ({error})") from None
    if checked.shape != shape and (checked.size or math.prod(shape)):
        raise GraspModelsError(f"{name}: expected the shape {list(shape)}, got {list(checked.shape)}")
    if not (np.abs(checked) <= geometry.MAX_COORDINATE).all():
        raise GraspModelsError(f"{name}: a value is not finite, or beyond {geometry.MAX_COORDINATE:g}")
    return checked


def boxes(middles: ArrayLike, sizes: ArrayLike) -> Boxes | None:
    """None for empty lists."""
    middles = poses(middles, "obstacle", MAX_BOXES)
    if ((sizes := numbers(sizes, (len(middles), 3), "obstacle sizes")) < 0).any():
        raise GraspModelsError(f"obstacle {np.argwhere(sizes < 0)[0, 0]}: a size is negative")
    return Boxes(middles, sizes) if len(middles) else None


def evidence(given: Evidence, near: Array | None, settings: Settings) -> Evidence:
    """A user's own measurement is tried at the pose `near` [7], so that its faults show in the caller."""
    if not isinstance(given, Evidence) or isinstance(given, GraspReading):
        raise GraspModelsError(
            f"update takes an instance of a Measurement subclass, not {type(given).__name__};"
            " grasps come through on_joints or on_grasp"
        )
    if isinstance(given, Touch) and not settings.touch:
        raise ConfigError("a touch needs the setting touch, which is false")
    if isinstance(given, Measurement) and near is not None:
        count = len(near) + 1  # unlike the length of a pose, so that a wrong axis shows
        if (shape := np.shape(given.residuals(np.tile(near, (count, 1)))))[-1:] != (count,) or len(shape) > 2:
            raise GraspModelsError(
                f"{type(given).__name__}.residuals must give [N] or [M, N] for N poses,"
                f" but gave {list(shape)} for {count}"
            )
    return given


def guess(
    frame: str,
    pose: ArrayLike,
    covariance: ArrayLike | None,
    model: str | int | None,
    models: Sequence[GraspModel],
    settings: Settings,
) -> Guess:
    pose, checked = one_pose(pose, "object_pose"), check_covariance(covariance, settings)
    own = covariance is not None and np.any(covariance)
    return Guess(pose, checked, frame if own else "", _model_index(model, models))


def one_each(given: Sequence[Any] | None, count: int, name: str) -> Sequence[Any]:
    """One for each of `count` poses; None gives None for each."""
    if given is None:
        return [None] * count
    if isinstance(given, str) or not isinstance(given, Sequence | np.ndarray) or len(given) != count:
        raise GraspModelsError(
            f"object_poses: {name} must be a list with one entry for each of the {count} poses"
        )
    return given


def _model_index(model: str | int | None, models: Sequence[GraspModel]) -> int | None:
    if model is None:
        return None
    names = [each.name for each in models]
    if isinstance(model, Integral) and 0 <= model < len(models):
        return int(model)
    if isinstance(model, str) and model in names:
        return names.index(model)
    raise ConfigError(f"object_pose: there is no model {model!r}; the models are {', '.join(names)}")
