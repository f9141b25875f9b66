"""The outcomes of grasps on a loose part."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from grasp_models.geometry import Array
from grasp_models.io.csv_file import write_csv
from grasp_models.io.files import PathArg
from grasp_models.io.tables import POSE, finger_columns, named_columns


@dataclass(frozen=True, eq=False)
class PhysicsGrasps:
    """One row for each grasp. Poses are of the object in the palm, which does not move.

    Where the open hand hits the part or the table a row is not `valid`, nor in the rare case that the
    simulation diverges. Its outcomes are then NaN or false, as are those of a phase that was not asked for.
    """

    before: Array  # [N, 7] resting on the table
    valid: np.ndarray  # [N]
    angles: Array  # [N, F] closing angles at which the motors stalled
    gripped: Array  # [N, 7] then, with the table still there
    released: Array  # [N, 7] at rest, after the hand has opened again without a lift
    lifted: Array  # [N, 7] at the end of the lift, or when it had slipped too far
    held: np.ndarray  # [N] it moved under 10 mm and 15 degrees without the table, at 1.3 g
    mass: Array  # [N] kg
    friction: Array  # [N] of the fingers on the part
    table_friction: Array  # [N]
    speed: Array  # [N] of the measured joints, rad/s or m/s
    effort: Array  # [N] at which they stalled, N m or N

    def __len__(self) -> int:
        return len(self.before)

    def __getitem__(self, rows: np.ndarray | slice) -> "PhysicsGrasps":
        return PhysicsGrasps(*(getattr(self, field.name)[rows] for field in fields(self)))

    def write(self, path: PathArg) -> None:
        """As a CSV file. The pose before the grasp has the plain names, `x` to `qw`."""
        columns = named_columns(POSE, self.before) | named_columns(
            finger_columns(self.angles.shape[1]), self.angles
        )
        for name in ("gripped", "released", "lifted"):
            columns |= named_columns(POSE, getattr(self, name), f"{name}_")
        columns |= {
            name: getattr(self, name) for name in ("mass", "friction", "table_friction", "speed", "effort")
        }
        numbers = {name: column.astype(np.float32) for name, column in columns.items()}
        write_csv(path, {**numbers, "held": self.held, "valid": self.valid})

    @classmethod
    def concatenate(cls, parts: Sequence["PhysicsGrasps"]) -> "PhysicsGrasps":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))
