"""Which of several detections is the object, and which model it is of."""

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
from grasp_models.results import Estimate
from grasp_models.tracking.frames import FrameError, Frames


class Detection(NamedTuple):
    header: Any
    pose: Array  # [7] in the header's frame
    covariance: Array  # [36]
    model: int | None  # the index of the model that its class names, if exactly one


def choose_detection(
    message: Any,
    options: NodeSettings,
    models: Sequence[GraspModel],
    frames: Frames,
    touched: Estimate | None,
) -> Detection | None:
    """The object in a `Detection3DArray`, or None if it is not there. Raises a `GraspModelsError`.

    Each detection counts as its best-scored hypothesis. One whose class names a model goes before any other.
    """
    results = [max(d.results, key=lambda r: r.hypothesis.score) for d in message.detections if len(d.results)]
    if not results:
        return None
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
        return Detection(header, pose_of(result.pose.pose), result.pose.covariance, index)

    return _nearest([detection(each) for each in chosen or results], models, frames, touched)


def _nearest(
    found: Sequence[Detection], models: Sequence[GraspModel], frames: Frames, touched: Estimate | None
) -> Detection | None:
    """To the estimate once a grasp has counted, and before that to where the hand would close now.

    The hand may hide what it holds. If several parts are seen and none is there, they are others.
    """
    poses, frame = geometry.as_poses([each.pose for each in found], "detections"), found[0].header.frame_id
    if len(found) == 1:
        return found[0]
    if not frame:
        raise FrameError("detections have an empty frame_id")
    poses = (frames.in_fixed if touched else frames.in_palm)(math.inf, frame, poses)

    def distance(index: int) -> float:
        regions, pose = models[found[index].model or 0].info.regions, poses[index]
        if touched:
            pivot = geometry.transform(touched.pose, touched.model.info.regions[0].pivot)
            return float(np.linalg.norm(geometry.transform(pose, regions[0].pivot) - pivot))
        return min(float(np.linalg.norm(each.pivot_in_palm(pose) - each.middle)) for each in regions)

    nearest = min(range(len(found)), key=distance)
    if touched and touched.palm is not None and 0 < 2 * touched.model.info.object.radius < distance(nearest):
        return None
    return found[nearest]
