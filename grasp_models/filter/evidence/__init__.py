"""What can be learned of the part, each kind as a value that `Belief.update` takes."""

from grasp_models.filter.evidence.base import Evidence
from grasp_models.filter.evidence.grasp import GraspReading
from grasp_models.filter.evidence.measurement import Measurement
from grasp_models.filter.evidence.touch import Touch
from grasp_models.filter.evidence.view import View

__all__ = ["Evidence", "GraspReading", "Measurement", "Touch", "View"]
