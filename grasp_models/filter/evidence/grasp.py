"""The fingers have closed, and rest."""

from dataclasses import dataclass
from typing import ClassVar

from grasp_models.filter.body import Body
from grasp_models.filter.evidence.base import Context, Evidence
from grasp_models.filter.motion.model import MotionModel
from grasp_models.filter.motion.nudge import Slip, region_std
from grasp_models.filter.sensors.fingers import FingerSensor
from grasp_models.geometry import Array
from grasp_models.results import Cause


@dataclass(frozen=True, eq=False)
class GraspReading(Evidence):
    palm: Array  # [7]
    angles: Array  # [F]
    number: int = 1  # in its episode. The last grasp's number again replaces its reading
    slipped: bool = False  # the part may have shifted in the closed hand
    planned: bool = True  # the robot went where a plan said, and not to a grasp of its own

    cause: ClassVar[Cause] = "grasp"

    def action(self, body: Body, motion: MotionModel) -> tuple[MotionModel, Array]:
        # A slip takes the part part of the way to the region's edge; past that, it has left the hand.
        return Slip(motion, region_std(body.model.info) / 2) if self.slipped else motion, self.palm

    def sensor(self, context: Context) -> FingerSensor:
        likely = context.palm.to_palm(context.likely)
        return FingerSensor(context.body, self.angles, likely, context.motion, context.settings)
