"""The predictor's step: object poses in any frame to the robot's own joint positions."""

import math
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.calibration.file import CalibrationFile
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.settings import Settings
from grasp_models.tracking.frames import Frames, Lookup
from grasp_models.tracking.joints import JointReader

SCORES = ("stability", "stable_probability", "collision_probability", "in_region")


class Scores(NamedTuple):
    """Results for N poses, of a hand with F readings."""

    poses: Array  # [N, 7] object in palm
    angles: Array  # [N, F] as the model counts them
    positions: Array  # [N, F] as the driver would report them
    stability: Array  # [N]
    stable_probability: Array  # [N]
    collision_probability: Array  # [N]
    in_region: Array  # [N]

    def columns(self) -> Array:
        """[N, F + 4]: the positions, then `SCORES`."""
        return np.column_stack(self[2:])


class Predictor:
    """`frames` carries the palm's poses over from an earlier predictor, if its frames are the same."""

    def __init__(
        self,
        model: GraspModel,
        settings: Settings,
        lookup: Lookup | None = None,
        frames: Frames | None = None,
    ) -> None:
        self.model, settings = model, settings.for_hand(model.info.hand)
        self.joints = JointReader(model.info.hand, settings)
        self.calibration = CalibrationFile(settings.calibration, model.info.hand)
        self.frames = Frames(settings.fixed_frame, settings.palm_frame, lookup)
        if frames and (frames.fixed_frame, frames.palm_frame) == (
            self.frames.fixed_frame,
            self.frames.palm_frame,
        ):
            self.frames = frames
        # An old palm only earns a warning.
        self.frames.palm_timeout = math.inf if settings.palm_timeout else 0.0

    def predict(self, stamp: float, frame: str, poses: Array, name: str = "object_pose") -> Scores:
        """Scores of poses [7] or [N, 7]; no frame means the palm's. Raises `PoseError` or `FrameError`."""
        return self.score(self.in_palm(stamp, frame, poses, name).reshape(-1, 7))

    def in_palm(self, stamp: float, frame: str, poses: Array, name: str = "object_pose") -> Array:
        return self.frames.in_palm(stamp, frame, geometry.as_poses(poses, name))

    def score(self, object_in_palm: Array) -> Scores:
        """Of checked poses [N, 7]."""
        in_hand = self.calibration.in_hand(object_in_palm)
        angles, *others = self.model.run(in_hand, ("joint_angles", *SCORES), check=False)
        positions = self.joints.to_positions(self.calibration.to_measured(angles))
        return Scores(object_in_palm, angles, positions, *(column[:, 0] for column in others))

    def region_fault(self, object_in_palm: Array) -> str:
        """How a pose [7] lies outside the nearest trained region."""
        region = min(self.model.info.regions, key=lambda each: np.abs(each.to_unit(object_in_palm)).max())
        unit = region.to_unit(object_in_palm)
        axis = int(np.abs(unit).argmax())
        half_width = region.half_widths[axis] * (1000 if axis < 3 else 180 / np.pi)
        return (
            f"the object is outside the trained region: {('x', 'y', 'z', 'roll', 'pitch', 'yaw')[axis]} is "
            f"{unit[axis] * half_width:.4g} {'mm' if axis < 3 else 'deg'} from its centre, and "
            f"{half_width:.3g} is covered; no stability is promised"
        )
