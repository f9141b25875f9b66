"""A detector's messages as poses: which are of the object, of which model, and how sure."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.io.messages import pose_of
from grasp_models.model import GraspModel
from grasp_models.nodes.settings import NodeSettings
from grasp_models.tracking.frames import Frames

# Variances in m². No camera that guides a grasp is off by 3 cm on every axis, or right to a micron.
_VAGUE, _PERFECT = 1e-3, 1e-12
_MEANS_UNKNOWN = 1e100  # such as 1e308


class Detection(NamedTuple):
    pose: Array  # [7] in the message's frame
    covariance: Array | None = None  # [36]
    model: int | None = None  # the index of the model that its class names, if exactly one


def stated_covariance(values: Array) -> Array | None:
    """A message's covariance [36], or None for what detectors write there when they have none.

    That is zeros, a leading -1, one number everywhere, or a diagonal such as the identity whose position
    variances are equal and beyond belief.
    """
    matrix = np.reshape(values, (6, 6))
    variances, first = np.diag(matrix), matrix[0, 0]
    if (matrix == first).all() or (first == -1 and np.count_nonzero(matrix) == 1):
        return None
    plain = np.array_equal(matrix, np.diag(variances)) and (variances[:3] == first).all()
    unreal = 0 < first <= _PERFECT or _VAGUE <= first < _MEANS_UNKNOWN
    return None if plain and unreal and variances.min() >= 0 else values


def read_detections(
    message: Any, options: NodeSettings, models: Sequence[GraspModel]
) -> tuple[Any, list[Detection]]:
    """The header and the objects of a `Detection3DArray` or `Detection2DArray`. Raises `ConfigError`.

    Each detection counts as its best-scored hypothesis. Those whose class names a model go before any other.
    """
    results = [max(d.results, key=lambda r: r.hypothesis.score) for d in message.detections if len(d.results)]
    if not results:
        return message.header, []
    header = message.header if message.header.frame_id else message.detections[0].header
    classes = list(options.model_classes or (model.name for model in models))[: len(models)]
    wanted = [options.detection_class] if options.detection_class else classes
    chosen = [each for each in results if each.hypothesis.class_id in wanted]
    if not chosen and (options.detection_class or options.model_classes):
        seen = sorted({each.hypothesis.class_id for each in results})
        raise ConfigError(f"none is of class {' or '.join(map(repr, wanted))}; seen: {', '.join(seen[:10])}")

    def detection(result: Any) -> Detection:
        name = result.hypothesis.class_id
        index = classes.index(name) if classes.count(name) == 1 else None
        return Detection(pose_of(result.pose.pose), stated_covariance(result.pose.covariance), index)

    found = list(map(detection, chosen or results))
    if hasattr(message.detections[0].bbox, "size_x"):  # in an image, where the pose is often left empty
        found = [each for each in found if each.pose[:3].any()]
        if not found:
            raise ConfigError("the detections are boxes in an image, with no pose in their results")
    return header, found


def nearest_to_hand(found: Sequence[Detection], frame: str, model: GraspModel, frames: Frames) -> Detection:
    """Of one or more, the one nearest to where the hand would close now."""
    poses = geometry.as_poses([each.pose for each in found], "detections")
    if len(found) == 1:
        return found[0]
    in_palm = frames.in_palm(math.inf, frames.named(frame, "detections"), poses)
    gaps = [np.linalg.norm(each.pivot_in_palm(in_palm) - each.middle, axis=-1) for each in model.info.regions]
    return found[int(np.min(gaps, axis=0).argmin())]
