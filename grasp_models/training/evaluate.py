"""A model file against a grasp table."""

from dataclasses import dataclass

from grasp_models.errors import TableError
from grasp_models.io.tables import GraspTable, check_reading_count
from grasp_models.model import OUTPUTS, GraspModel
from grasp_models.training.fitted import Outputs
from grasp_models.training.metrics import score


@dataclass(frozen=True, eq=False)
class Evaluation:
    table: GraspTable  # the rows inside the trained regions
    outputs: Outputs
    closed_angle: float
    errors: dict[str, float]
    unit: str = "rad"  # of the angles


def evaluate(model: GraspModel, table: GraspTable, name: str = "table") -> Evaluation:
    """Errors on the rows inside the model's regions; it promises nothing for the others."""
    check_reading_count(name, table.fingers, model.info.hand.joint_names)
    outputs = dict(zip(OUTPUTS, model.run(table.poses, OUTPUTS), strict=True))
    inside = outputs.pop("in_region")[:, 0] > 0
    if not table.valid[inside].any():
        regions = "; ".join(map(str, model.info.regions))
        raise TableError(f"{name}: no valid row is inside the model's region ({regions})")
    table, outputs = table[inside], {key: values[inside] for key, values in outputs.items()}
    closed_angle = model.info.hand.closed_angle
    return Evaluation(table, outputs, closed_angle, score(outputs, table, closed_angle), model.info.hand.unit)
