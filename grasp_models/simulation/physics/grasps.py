"""The outcomes of grasps on a loose part."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from grasp_models.geometry import Array


@dataclass(frozen=True, eq=False)
class PhysicsGrasps:
    """One row for each grasp. Poses are of the object in the palm, which does not move.

    Where the open hand hits the part or the table a row is not `valid`, and its outcomes are NaN or false. So
    are those of a phase that was not asked for.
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

    @classmethod
    def concatenate(cls, parts: Sequence["PhysicsGrasps"]) -> "PhysicsGrasps":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))
