"""A table or a wall that the hand must stay clear of."""

from dataclasses import dataclass

import numpy as np
import trimesh
from numpy.typing import ArrayLike

from grasp_models import geometry
from grasp_models.descriptions.hands.hand import Hand
from grasp_models.descriptions.parts.objects import GraspObject
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.io.tables import GraspTable

_STEPS = 33  # closing angles at which a finger is tested


@dataclass(frozen=True, eq=False)
class SupportPlane:
    """In the object's frame. The hand stays where normal · point > offset."""

    normal: Array  # [3] unit
    offset: float

    @classmethod
    def under(cls, obj: GraspObject, values: ArrayLike) -> "SupportPlane":
        """From the direction of up [3], for a plane that the object rests on, or that and an offset [4]."""
        numbers = np.asarray(values, float)
        if numbers.shape not in ((3,), (4,)) or not np.isfinite(numbers).all() or not numbers[:3].any():
            raise ConfigError(
                "a support plane is the direction of up, nx ny nz, and optionally an offset in metres"
            )
        size = np.linalg.norm(numbers[:3])
        heights = obj.mesh.vertices @ (normal := numbers[:3] / size)
        offset = numbers[3] / size if len(numbers) == 4 else heights.min()
        if not heights.min() - 1 < offset < heights.max():
            raise ConfigError(
                f"the support plane at {offset:g} is not under the object, which spans {heights.min():.4f} "
                f"to {heights.max():.4f} m along its normal; use metres in the mesh's frame, or leave the "
                "offset out"
            )
        return cls(normal, float(offset))


class Clearance:
    """How far a hand stays above a plane while it closes."""

    def __init__(self, hand: Hand, plane: SupportPlane) -> None:
        self._plane = plane
        self._angles = np.linspace(0, hand.closed_angle, _STEPS)
        frames = np.array([hand.frames(np.full(len(hand.joints), angle)) for angle in self._angles])
        directions = trimesh.creation.icosphere(2).vertices
        self._outlines = []  # of each link: its finger, and its outermost points at each step
        for link in hand.links:
            points = np.concatenate([part.vertices for part in link.parts])
            points = points[np.unique((points @ directions.T).argmax(axis=0))]
            finger = hand.joints[link.joint].finger if link.joint >= 0 else -1
            placed = frames[: None if finger >= 0 else 1, link.joint, :3]
            self._outlines.append(
                (finger, points @ placed[..., :3].transpose(0, 2, 1) + placed[:, None, :, 3])
            )

    def __call__(self, table: GraspTable) -> Array:
        """The least height [N] of any link, from the open hand to the table's angles."""
        up = geometry.rotate(table.poses[:, 3:], self._plane.normal)
        lowest = np.full(len(table), np.inf)
        for finger, steps in self._outlines:
            last = np.searchsorted(self._angles, np.nan_to_num(table.angles[:, finger]))
            for step, points in enumerate(steps):
                rows = last >= step
                lowest[rows] = np.minimum(lowest[rows], (points @ up[rows].T).min(axis=0))
        return lowest - (up * table.poses[:, :3]).sum(axis=1) - self._plane.offset
