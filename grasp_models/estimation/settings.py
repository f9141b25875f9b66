"""Every setting of the tracker, once. ROS parameters, options and the reference derive from this."""

import math
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

import numpy as np

from grasp_models.errors import ConfigError
from grasp_models.geometry import Array


def setting(
    default: Any, description: str, low: float | None = None, high: float | None = None, **more: Any
) -> Any:
    limits = {} if low is None else {"range": (low, high)}
    return field(default=default, metadata={"description": description, **limits, **more})


@dataclass(frozen=True)
class Settings:
    """A field's metadata holds its `description`, and may hold a `range`, `choices`, and for a list the
    type of its `items` and their `count`. An empty list means the default that its description names.
    """

    # Frames
    fixed_frame: str = setting("world", "Frame in which an untouched object stays still")
    palm_frame: str = setting("palm", "Frame of the hand's palm link")
    transform_timeout: float = setting(0.5, "Seconds that an input waits for its transform", 0, 60)

    # The hand's driver
    joint_names: tuple[str, ...] = setting(
        (), "The three closing joints; empty: the model's", items=str, count=3
    )
    joint_signs: tuple[float, ...] = setting(
        (),
        "Joint position per radian of closing, usually 1 or -1; empty: the model's ratios",
        items=float,
        count=3,
    )
    joint_offsets: tuple[float, ...] = setting(
        (), "Joint positions of the open hand, rad; empty: 0", items=float, count=3
    )
    joint_resolution: float = setting(0.01, "Step to which the driver rounds, rad", 0, 0.2)
    joint_noise: float = setting(0.005, "Standard deviation of a reading, rad", 1e-4, 0.2)
    spread_joints: tuple[str, ...] = setting(
        (), "Joints that must stay as they were in training; empty: the model's preshape", items=str
    )
    spread_positions: tuple[float, ...] = setting(
        (), "Where `spread_joints` must be, rad; empty: as in the model's preshape", items=float
    )
    spread_tolerance: float = setting(0.05, "Spread error beyond which the verdict is `unknown`, rad", 0, 7)
    calibration: str = setting("", "The hand's calibration file; empty: none")

    # Grasp detection
    settle_time: float = setting(0.25, "Seconds that the fingers must rest before a grasp counts", 0.01, 10)
    closed_above: float = setting(
        0.0, "Mean finger angle below which a pause is not a grasp, rad; 0: from the model", 0, 7
    )
    update_timeout: float = setting(5.0, "Seconds that a requested update waits for a grasp", 0, 600)
    carry_mm: float = setting(5.0, "Travel of a held object after which release ends the episode", 0, 1000)
    carry_deg: float = setting(3.0, "Turn of a held object after which release ends the episode", 0, 180)

    # The filter; spreads are standard deviations per axis
    prior_mm: float = setting(8.0, "Position error of a first guess that has no covariance", 0.01, 100)
    prior_deg: float = setting(5.0, "Angle error of a first guess that has no covariance", 0.01, 45)
    nudge_mm: float = setting(
        5.0,
        "How far a grasp pushes the object any way; 0 in a fixture. Above 4.5 it is loose, and may be shoved",
        0,
        50,
    )
    nudge_deg: float = setting(
        6.0, "How far a grasp turns the object any way; 0 in a fixture. Above 3 it is loose", 0, 30
    )
    palm_mm: float = setting(0.1, "Position error of the palm, new at each grasp", 0, 50)
    palm_deg: float = setting(0.03, "Angle error of the palm, new at each grasp", 0, 30)
    on_table: bool = setting(False, "The object rests on `support_plane`: it only slides and spins")
    support_plane: tuple[float, ...] = setting(
        (),
        "Upward normal and height of the table in the fixed frame: nx, ny, nz, d; empty: none",
        items=float,
        count=4,
    )
    max_particles: int = setting(
        1500, "Particles of a wide belief; a narrow one takes a quarter", 300, 100_000
    )
    seed: int = setting(0, "Seed; every episode starts from it anew", 0, 2**31 - 1)

    # The verdict
    lift_margin: float = setting(
        0.05, "Stability that `lift` needs, unless mass and force are given", 1e-4, 10
    )
    object_mass: float = setting(0.0, "Mass of the part, kg; 0: unknown", 0, 1000)
    grip_force: float = setting(0.0, "Sum of the hand's normal forces, N; 0: unknown", 0, 1e5)
    lift_probability: float = setting(0.9, "Probability of the margin that `lift` needs", 0.5, 0.999)

    # The planner
    plan_goal: str = setting(
        "hold",
        "Next grasps either `hold` best or `learn` most; `off` plans none",
        choices=("hold", "learn", "off"),
    )
    max_move_mm: float = setting(20.0, "Farthest that a next grasp is from the last", 0, 10_000)
    max_move_deg: float = setting(10.0, "Most that a next grasp is turned from the last", 0, 180)
    support_clearance_mm: float = setting(5.0, "Gap that the hand keeps to `support_plane`", 0, 500)

    def __post_init__(self) -> None:
        check_fields(self)
        conflicts = {
            "joint_names must be three different names": len(set(self.joint_names)) < len(self.joint_names),
            "joint_signs must not be 0": 0 in self.joint_signs,
            "spread_positions needs one value for each of spread_joints": (
                len(self.spread_positions) not in (0, len(self.spread_joints))
            ),
            "support_plane has no normal: give nx, ny, nz, d": (
                self.support_plane and math.hypot(*self.support_plane[:3]) < 1e-6
            ),
            "on_table needs support_plane: nx, ny, nz, d": self.on_table and not self.support_plane,
            "fixed_frame and palm_frame must not be empty": not (self.fixed_frame and self.palm_frame),
        }
        for conflict, found in conflicts.items():
            if found:
                raise ConfigError(conflict)

    @property
    def reading_std(self) -> float:
        """Noise and rounding together, rad."""
        return math.sqrt(self.joint_noise**2 + self.joint_resolution**2 / 12)

    @property
    def fixtured(self) -> bool:
        return self.nudge_mm == self.nudge_deg == 0

    @property
    def plane(self) -> Array | None:
        """[4] with a unit normal n: points p of the support plane have n·p = d."""
        return (
            np.array(self.support_plane) / math.hypot(*self.support_plane[:3]) if self.support_plane else None
        )


def per_axis(mm: float, deg: float) -> Array:
    """[6] in metres and radians."""
    return np.repeat([mm / 1000, math.radians(deg)], 3)


def check_fields(settings: Any) -> None:
    """Check a frozen dataclass of `setting` fields, and give each value its default's type."""
    for item in fields(settings):
        value = _checked(item.name, getattr(settings, item.name), type(item.default), dict(item.metadata))
        object.__setattr__(settings, item.name, value)


def _checked(name: str, value: Any, kind: type, rules: dict[str, Any]) -> Any:
    if kind is tuple:
        if not isinstance(value, list | tuple | np.ndarray):
            raise ConfigError(f"{name} must be a list, not {value!r}")
        if len(value) not in (0, rules.get("count", len(value))):
            raise ConfigError(f"{name} must have {rules['count']} values, not {len(value)}")
        return tuple(_checked(name, item, rules["items"], {}) for item in value)
    if kind is str and value is False and "off" in rules.get("choices", ()):  # as YAML reads that word
        return "off"
    if kind is str and type(value) is int:  # a name made of digits
        value = str(value)
    if kind in (str, bool):
        if not isinstance(value, kind) or value not in rules.get("choices", [value]):
            wanted = " or ".join(rules.get("choices", ["text" if kind is str else "true or false"]))
            raise ConfigError(f"{name} must be {wanted}, not {value!r}")
        return value
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not math.isfinite(value)
        or kind(value) != value
    ):
        raise ConfigError(f"{name} must be a {'whole' if kind is int else 'finite'} number, not {value!r}")
    low, high = rules.get("range", (-math.inf, math.inf))
    if not low <= value <= high:
        raise ConfigError(f"{name} must be from {low:g} to {high:g}, not {value}")
    return kind(value)
