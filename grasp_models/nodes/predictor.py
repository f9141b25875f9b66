"""The predictor's step: object poses in any frame to the robot's own joint positions."""

from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.calibration.file import CalibrationFile
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.settings import Settings
from grasp_models.tracking.frames import Frames, Lookup
from grasp_models.tracking.joints import JointReader

_OUTPUTS = ("joint_angles", "stability", "stable_probability", "collision_probability", "in_region")
_SINGLE_OUTPUTS = ("joint_angles", "stability", "in_region")


class Scores(NamedTuple):
    """Results for N poses."""

    poses: Array  # [N, 7] object in palm
    angles: Array  # [N, 3] as the model counts them
    positions: Array  # [N, 3] as the driver would report them
    stability: Array  # [N]
    stable_probability: Array  # [N]
    collision_probability: Array  # [N]
    in_region: Array  # [N]


class Single(NamedTuple):
    """The part of `Scores` that one pose is answered with."""

    pose: Array  # [7] object in palm
    angles: Array  # [3]
    positions: list[float]
    stability: float
    in_region: bool


class Predictor:
    """`frames` carries the palm's poses over from an earlier predictor, if its frames are the same."""

    def __init__(
        self,
        model: GraspModel,
        settings: Settings,
        lookup: Lookup | None = None,
        frames: Frames | None = None,
    ) -> None:
        self.model = model
        self.joints = JointReader(model.info.hand, settings)
        self.calibration = CalibrationFile(settings.calibration, model.info.hand)
        self.frames = Frames(settings.fixed_frame, settings.palm_frame, lookup)
        if frames and (frames.fixed_frame, frames.palm_frame) == (
            self.frames.fixed_frame,
            self.frames.palm_frame,
        ):
            self.frames = frames

    def predict(self, stamp: float, frame: str, poses: Array, name: str = "object_pose") -> Scores:
        """Scores of poses [7] or [N, 7]; no frame means the palm's. Raises `PoseError` or `FrameError`."""
        checked = geometry.as_poses(poses, name)
        in_palm = self.frames.in_palm(stamp, frame, checked).reshape(-1, 7)
        angles, *others = self.model.run(in_palm, _OUTPUTS, check=False)
        positions = self.joints.to_positions(self.calibration.to_measured(angles))
        return Scores(in_palm, angles, positions, *(column[:, 0] for column in others))

    def predict_one(self, stamp: float, frame: str, pose: Array) -> Single:
        """`predict` for one pose [7], with few NumPy calls: they would take as long as the model."""
        in_palm = self.frames.in_palm(stamp, frame, geometry.as_poses(pose, "object_pose"))
        batch, stability, inside = self.model.run(in_palm, _SINGLE_OUTPUTS, check=False)
        angles, joints = batch[0], self.joints
        fingers = zip(
            self.calibration.to_measured(angles).tolist(), joints.signs, joints.offsets, strict=True
        )
        positions = [angle * sign + offset for angle, sign, offset in fingers]
        return Single(in_palm, angles, positions, stability.item(), bool(inside.item()))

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
