"""Which of several detections is the object."""

import math
from typing import Any

import numpy as np

from grasp_models import geometry
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.io.messages import detection_poses
from grasp_models.model import GraspModel
from grasp_models.tracking.frames import FrameError, Frames


def nearest_detection(
    frames: Frames, model: GraspModel, frame: str, poses: Array, touched: Array | None = None
) -> int:
    """The index into poses [K, 7] of the one nearest to `touched`, the estimate once a grasp has counted.

    Before that it is the one nearest to where the hand would close now. Raises `PoseError` or `FrameError`.
    """
    poses = geometry.as_poses(poses, "detections")
    if len(poses) == 1:
        return 0
    if not frame:
        raise FrameError("detections have an empty frame_id")
    if touched is None:
        found = frames.in_palm(math.inf, frame, poses)
        wanted = np.array([region.centre for region in model.info.regions])
    else:
        found, wanted = frames.in_fixed(math.inf, frame, poses), touched[None]
    return int(np.linalg.norm(found[:, None, :3] - wanted[:, :3], axis=2).min(axis=1).argmin())


def choose_detection(
    message: Any, class_id: str, frames: Frames, model: GraspModel, touched: Array | None
) -> tuple[Any, Array, Array] | None:
    """The header, pose and covariance of the object in a `Detection3DArray`, or None if that is empty."""
    poses, covariances = detection_poses(message, class_id)
    if len(poses):
        header = message.header if message.header.frame_id else message.detections[0].header
        chosen = nearest_detection(frames, model, header.frame_id, poses, touched)
        return header, poses[chosen], covariances[chosen]
    if seen := sorted({each.hypothesis.class_id for found in message.detections for each in found.results}):
        raise ConfigError(f"none is of class '{class_id}'; seen: {', '.join(seen[:10])}")
    return None
