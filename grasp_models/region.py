"""The set of object-in-palm poses that a model is trained on."""

from dataclasses import dataclass, field

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array

EDGE_TOLERANCE = 1e-4  # of a half width: keeps a pose on the edge inside after rounding


@dataclass(frozen=True, eq=False)
class Region:
    """A box of positions, and roll, pitch and yaw about the palm's axes applied after the centre's turn."""

    centre: Array  # [7] object in palm
    half_widths: Array  # [6] m, m, m, rad, rad, rad
    # The point of the object that the box holds and the turns are about: the origin, unless that is far off.
    pivot: Array = field(default_factory=lambda: np.zeros(3))

    def from_unit(self, unit: Array) -> Array:
        """Poses [..., 7] at coordinates [..., 6], which span the region from -1 to 1."""
        offsets = unit * self.half_widths
        turned = geometry.quaternion_product(geometry.from_rpy(offsets[..., 3:]), self.centre[3:])
        return geometry.join(self.centre[:3] + offsets[..., :3], turned)

    def to_unit(self, poses: Array) -> Array:
        """The inverse of `from_unit`."""
        turn = geometry.quaternion_product(poses[..., 3:], geometry.invert(self.centre)[3:])
        offsets = np.concatenate([poses[..., :3] - self.centre[:3], geometry.to_rpy(turn)], axis=-1)
        return offsets / np.maximum(self.half_widths, 1e-9)

    def contains(self, poses: Array) -> np.ndarray:
        return np.abs(self.to_unit(poses)).max(axis=-1) <= 1 + EDGE_TOLERANCE

    @classmethod
    def around(cls, poses: Array) -> "Region":
        """A tight region that holds all of poses [N, 7]."""
        centre = geometry.mean_pose(poses)
        for _ in range(3):  # angles do not add, so centring takes a few rounds
            offsets = cls(centre, np.ones(6)).to_unit(poses)
            centre = cls(centre, np.ones(6)).from_unit((offsets.max(axis=0) + offsets.min(axis=0)) / 2)
        return cls(centre, np.maximum(np.abs(cls(centre, np.ones(6)).to_unit(poses)).max(axis=0), 1e-4))

    def to_dict(self) -> dict[str, list[float]]:
        """The keys of a region file."""
        return {
            "position": self.centre[:3].tolist(),
            "orientation": self.centre[3:].tolist(),
            "half_extents": self.half_widths[:3].tolist(),
            "half_angles_deg": np.degrees(self.half_widths[3:]).tolist(),
        }

    @classmethod
    def from_dict(cls, keys: dict[str, list[float]]) -> "Region":
        centre = geometry.as_poses([*keys["position"], *keys["orientation"]], "position and orientation")
        return cls(centre, np.array([*keys["half_extents"], *np.radians(keys["half_angles_deg"])]))

    def __str__(self) -> str:
        return ", ".join(f"{key} {np.round(value, 4).tolist()}" for key, value in self.to_dict().items())
