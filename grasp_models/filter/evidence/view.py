"""A camera has seen the part."""

from dataclasses import dataclass
from typing import ClassVar

from grasp_models import geometry
from grasp_models.filter.evidence.base import Context, Evidence
from grasp_models.filter.prior import Guess, placed_alike
from grasp_models.filter.sensors.camera import CameraSensor
from grasp_models.model import GraspModel
from grasp_models.results import Cause


@dataclass(frozen=True, eq=False)
class View(Evidence):
    """The episode fills in all but `seen`, as `CameraSensor.of` needs them."""

    seen: Guess
    known: Guess | None = None  # the belief that it is weighed against, in the belief's frame
    independent: bool = True
    model: GraspModel | None = None  # whose mesh frame both poses are of

    cause: ClassVar[Cause] = "view"

    def sensor(self, context: Context) -> CameraSensor | None:
        own, seen = context.body.model, self.seen.moved(geometry.invert(context.carried))
        seen, known = (placed_alike(each, self.model or own, own) for each in (seen, self.known or seen))
        return CameraSensor.of(context.body, seen, known, independent=self.independent)
