"""What every method hands to the exporter."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from grasp_models.geometry import Array
from grasp_models.io.tables import GraspTable
from grasp_models.model import OUTPUTS
from grasp_models.travel import travel_scale

if TYPE_CHECKING:  # slow to import, and `evaluate` does without it
    from onnx import GraphProto

HEAD_OUTPUTS = OUTPUTS[:-1]  # `in_region` does not depend on the method
PER_FINGER = OUTPUTS[:4]
MISS_TOLERANCE = 0.015  # rad: a finger that stops this near the closed angle touched nothing

Outputs = dict[str, Array]  # HEAD_OUTPUTS, each [N, fingers] or [N, 1]


def output_widths(fingers: int) -> dict[str, int]:
    """The number of columns of each of a model's outputs."""
    return {name: fingers if name in PER_FINGER else 1 for name in OUTPUTS}


def missed(angles: Array, closed_angle: float) -> np.ndarray:
    return angles >= closed_angle - MISS_TOLERANCE * travel_scale(closed_angle)


@dataclass(frozen=True, eq=False)
class Examples:
    """The rows of one region, ready to fit."""

    features: Array  # [N, F] float32; see `features.py`
    table: GraspTable
    closed_angle: float

    @property
    def missed(self) -> np.ndarray:
        """[N, fingers]: the finger closed without touching. False where the row is not valid."""
        return missed(self.table.angles, self.closed_angle)


@dataclass(frozen=True, eq=False)
class Fitted:
    """One method fitted to one region's examples."""

    head: "GraphProto"  # input `features` [N, F], outputs HEAD_OUTPUTS; float32, default domain
    predict: Callable[[Array], Outputs]  # the same from the estimators themselves, to check the export
    held_out_rows: np.ndarray  # indices into the examples
    held_out: Outputs  # for those rows, from fits that did not see them
    settings: dict[str, Any]  # JSON; `width` is the graph's widest layer, which sets the chunk size
    # For every row, from fits that did not see it, where the held-out rows are too few to judge stability.
    unseen_stability: Array | None = None
