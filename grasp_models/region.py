"""The set of object-in-palm poses that a model is trained on."""

from dataclasses import dataclass, field, replace

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array

EDGE_TOLERANCE = 1e-4  # of a half width: keeps a pose on the edge inside after rounding
MAX_PIVOT = 100.0  # m from the origin: a model's float32 input still places the object to 0.01 mm
_FEWEST_POSES = 10  # fewer can seem to turn about a point by chance
_LEAST_TURN = 0.01  # rad: smaller turns say little about the point that they are about


@dataclass(frozen=True, eq=False)
class Region:
    """A box of positions, and roll, pitch and yaw about the palm's axes applied after the centre's turn.

    Poses are always those of the object's own frame, wherever the pivot is.
    """

    centre: Array  # [7] object in palm
    half_widths: Array  # [6] m, m, m, rad, rad, rad
    # The point of the object that the box holds and the turns are about: the origin, unless that is far off.
    pivot: Array = field(default_factory=lambda: np.zeros(3))

    @property
    def middle(self) -> Array:
        """The middle of the box [3] in the palm's frame: where the pivot lies at the pose `centre`."""
        return self.pivot_in_palm(self.centre)

    def pivot_in_palm(self, poses: Array) -> Array:
        """Where the pivot lies [..., 3] at object-in-palm poses [..., 7]."""
        return geometry.transform(poses, self.pivot) if self.pivot.any() else poses[..., :3]

    def from_unit(self, unit: Array) -> Array:
        """Poses [..., 7] at coordinates [..., 6], which span the region from -1 to 1."""
        offsets = unit * self.half_widths
        turned = geometry.quaternion_product(geometry.from_rpy(offsets[..., 3:]), self.centre[3:])
        return geometry.join(self.middle + offsets[..., :3] - geometry.rotate(turned, self.pivot), turned)

    def to_unit(self, poses: Array) -> Array:
        """The inverse of `from_unit`."""
        turn = geometry.quaternion_product(poses[..., 3:], geometry.invert(self.centre)[3:])
        offsets = np.concatenate([self.pivot_in_palm(poses) - self.middle, geometry.to_rpy(turn)], axis=-1)
        return offsets / np.maximum(self.half_widths, 1e-9)

    def contains(self, poses: Array) -> np.ndarray:
        return np.abs(self.to_unit(poses)).max(axis=-1) <= 1 + EDGE_TOLERANCE

    @classmethod
    def around(cls, poses: Array, pivot: Array | None = None) -> "Region":
        """A tight region that holds all of poses [N, 7]. Without a `pivot`, `find_pivot` gives it."""
        region = cls(geometry.mean_pose(poses), np.ones(6), find_pivot(poses) if pivot is None else pivot)
        for _ in range(3):  # angles do not add, so centring takes a few rounds
            offsets = region.to_unit(poses)
            region = replace(region, centre=region.from_unit((offsets.max(axis=0) + offsets.min(axis=0)) / 2))
        return replace(region, half_widths=np.maximum(np.abs(region.to_unit(poses)).max(axis=0), 1e-4))

    def to_dict(self) -> dict[str, list[float]]:
        """The keys of a region file."""
        return {
            "position": self.centre[:3].tolist(),
            "orientation": self.centre[3:].tolist(),
            "half_extents": self.half_widths[:3].tolist(),
            "half_angles_deg": np.degrees(self.half_widths[3:]).tolist(),
            **({"pivot": self.pivot.tolist()} if self.pivot.any() else {}),
        }

    @classmethod
    def from_dict(cls, keys: dict[str, list[float]]) -> "Region":
        centre = geometry.as_poses([*keys["position"], *keys["orientation"]], "position and orientation")
        half_widths = np.array([*keys["half_extents"], *np.radians(keys["half_angles_deg"])])
        return cls(centre, half_widths, np.array(keys.get("pivot", [0, 0, 0]), dtype=float).reshape(3))

    def __str__(self) -> str:
        return ", ".join(f"{key} {np.round(value, 4).tolist()}" for key, value in self.to_dict().items())


def find_pivot(poses: Array) -> Array:
    """The point of the object [3] that moves least over object-in-palm poses [N, 7], by least squares.

    It is the origin unless the point's variance is under half the origin's. Along an axis that all the turns
    share, every point moves alike, and the one nearest the palm is taken.
    """
    if len(poses) < _FEWEST_POSES:
        return np.zeros(3)
    matrices = geometry.to_matrix(poses[:, 3:])
    turns = (matrices - matrices.mean(axis=0)).reshape(-1, 3)
    shifts = (poses[:, :3] - poses[:, :3].mean(axis=0)).ravel()
    palm = geometry.invert(poses)[:, :3].mean(axis=0)
    ridge = len(poses) * _LEAST_TURN**2 * np.eye(3)
    point = np.linalg.solve(turns.T @ turns + ridge, ridge @ palm - turns.T @ shifts)
    return point if np.sum((shifts + turns @ point) ** 2) < np.sum(shifts**2) / 2 - 1e-12 else np.zeros(3)
