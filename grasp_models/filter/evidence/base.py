"""What the filter asks of a piece of evidence."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from grasp_models import geometry
from grasp_models.filter.body import Body
from grasp_models.filter.motion.model import MotionModel
from grasp_models.filter.palm import Palm
from grasp_models.filter.sensors.model import SensorModel
from grasp_models.geometry import Array
from grasp_models.results import Cause
from grasp_models.settings import Settings


class Context(NamedTuple):
    """What one hypothesis holds when evidence comes. Poses are in the belief's frame."""

    body: Body
    motion: MotionModel
    palm: Palm
    likely: Array  # [K, 7] a few likely poses of the body
    carried: Array  # [7] from the belief's frame to the fixed one, when the evidence came
    settings: Settings


class Evidence(ABC):
    """Its own poses are in the fixed frame."""

    cause: ClassVar[Cause]

    def action(self, body: Body, motion: MotionModel) -> tuple[MotionModel, Array] | None:
        """If getting it moves the part: by which motion model, with the palm at which pose [7]."""
        return None

    @abstractmethod
    def sensor(self, context: Context) -> SensorModel | None:
        """How likely it is at each particle; None if it adds nothing."""


class Located(NamedTuple):
    """Evidence, and how far the hand had carried the part when it came: see `Context.carried`."""

    evidence: Evidence
    carried: Array = geometry.IDENTITY
