"""Every setting of the tracker, once. ROS parameters, options and the reference derive from this."""

import math
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any

import numpy as np

from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.metadata import HandInfo, ModelInfo

NOT_GIVEN = -1.0
MAX_PLANES = 4  # the table and `touch_planes`
GENTLE_NUDGE = (2.0, 1.5)  # mm and degrees: `motion=nudge` with no size given
# The errors of a reading that are not given: a BarrettHand's in rad, and those of usual sliding jaws in m.
_READING_ERRORS = {"joint_resolution": (0.01, 2e-4), "joint_noise": (0.005, 1e-4), "joint_bias": (0.01, 5e-4)}


def setting(
    default: Any, description: str, low: float | None = None, high: float | None = None, **more: Any
) -> Any:
    limits = {} if low is None else {"range": (low, high)}
    return field(default=default, metadata={"description": description, **limits, **more})


def optional(description: str, otherwise: str, least: float, high: float) -> Any:
    """A number from `least` to `high`, or `NOT_GIVEN`."""
    return setting(NOT_GIVEN, f"{description}; -1: {otherwise}", NOT_GIVEN, high, least=least)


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
        (), "The measured joints, one for each reading; empty: the model's", items=str
    )
    joint_signs: tuple[float, ...] = setting(
        (),
        "Joint position per radian of closing, usually 1 or -1; empty: the model's ratios",
        items=float,
    )
    joint_offsets: tuple[float, ...] = setting(
        (), "Joint positions of the open hand; empty: the model's", items=float
    )
    joint_resolution: float = optional("Step to which the driver rounds", "0.01 rad or 0.0002 m", 0, 0.2)
    joint_noise: float = optional("Standard deviation of a reading", "0.005 rad or 0.0001 m", 1e-6, 0.2)
    spread_joints: tuple[str, ...] = setting(
        (), "Joints that must stay as they were in training; empty: the model's preshape", items=str
    )
    spread_positions: tuple[float, ...] = setting(
        (), "Where `spread_joints` must be, rad; empty: as in the model's preshape", items=float
    )
    spread_tolerance: float = setting(0.05, "Spread error beyond which the verdict is `unknown`, rad", 0, 7)
    palm_timeout: float = setting(
        1.0, "Seconds for which a palm pose counts; 0: for ever, if it is sent only when it moves", 0, 3600
    )
    calibration: str = setting("", "The hand's calibration file; empty: none")

    # Grasp detection
    settle_time: float = setting(0.25, "Seconds that the fingers must rest before a grasp counts", 0.01, 10)
    closed_above: float = setting(
        0.0, "Mean finger angle below which a pause is not a grasp, rad; 0: from the model", 0, 7
    )
    update_timeout: float = setting(5.0, "Seconds that a requested update waits for a grasp", 0, 600)
    carry_mm: float = setting(5.0, "Travel of a held object after which release ends the episode", 0, 1000)
    carry_deg: float = setting(3.0, "Turn of a held object after which release ends the episode", 0, 180)

    # The filter; errors are standard deviations per axis
    prior_mm: float = optional(
        "Position error of a camera pose that has no covariance", "the model's", 0.01, 100
    )
    prior_deg: float = optional(
        "Angle error of a camera pose that has no covariance", "the model's", 0.01, 45
    )
    motion: str = setting(
        "auto",
        "How a grasp moves the part: `learned`, `fixed` or `nudge`; `auto` is learned where the model has it",
        choices=("auto", "learned", "fixed", "nudge"),
    )
    nudge_mm: float = setting(
        NOT_GIVEN,
        "How far a grasp pushes the part; giving it means `nudge`, and 0 `fixed`; -1: not given",
        -1,
        50,
    )
    nudge_deg: float = setting(
        NOT_GIVEN, "How far a grasp turns the part; -1: in proportion to `nudge_mm`", -1, 30
    )
    joint_bias: float = optional(
        "Error of each reading's zero, the same at every grasp", "0.01 rad or 0.0005 m", 0, 0.5
    )
    give_mm: float = setting(
        0.5, "How much further a finger reads at `stall_effort` than it stands, give or take as much", 0, 10
    )
    mount_mm: float = setting(1.0, "Position error of the hand's mounting, the same at every grasp", 0, 50)
    mount_deg: float = setting(0.25, "Angle error of the hand's mounting, the same at every grasp", 0, 10)
    size_error: float = setting(0.005, "Error of the part's size, as a share of it", 0, 0.2)
    palm_mm: float = setting(0.03, "Position error of the palm, new at each grasp", 0, 50)
    palm_deg: float = setting(0.01, "Angle error of the palm, new at each grasp", 0, 30)
    on_table: bool = setting(
        False, "The part rests on `support_plane`, as one with learned motion always does"
    )
    support_plane: tuple[float, ...] = setting(
        (),
        "Upward normal and height of the table in the fixed frame: nx, ny, nz, d; empty: none",
        items=float,
        count=4,
    )
    support_mm: float = setting(0.5, "Error of the table's height, for `on_table`", 0, 100)
    fault_probability: float = setting(
        0.01, "Chance that a grasp's readings are faulty; no `lift` is surer than its complement", 1e-6, 0.2
    )
    pause_probability: float = setting(
        0.1, "Chance that a rest of two jaws around a loose part is only a pause on their way in", 0, 0.9
    )
    moved_probability: float = setting(
        0.003, "Chance before each grasp that the part was moved or swapped", 1e-9, 0.5
    )
    off_table_probability: float = setting(
        0.03, "Chance, with `on_table`, that a part stands higher or lower than the table", 0, 0.5
    )
    flip_probability: float = setting(
        0.2, "Chance that the camera takes the part for one of the model's near twins", 0, 0.9
    )
    max_particles: int = setting(1500, "Particles of a wide belief; a narrow one takes a fifth", 300, 100_000)
    seed: int = setting(0, "Seed; every episode starts from it anew", 0, 2**31 - 1)

    # The verdict
    lift_margin: float = setting(
        0.0, "Stability that `lift` needs, unless `object_mass` or learned motion says more; 0: none", 0, 10
    )
    object_mass: float = setting(0.0, "Mass of the part, kg; 0: the model's, if it has one", 0, 1000)
    grip_force: float = setting(
        0.0, "Sum of the hand's normal forces, N; 0: from the model's `stall_effort`", 0, 1e5
    )
    lift_probability: float = setting(
        0.95, "Probability that `lift` needs, of a hold and of the tolerance", 0.5, 0.999
    )
    tolerance_mm: float = setting(
        0.0, "Error of the mesh's origin within which `lift` needs the pose; 0: none", 0, 1000
    )
    tolerance_deg: float = setting(0.0, "Angle error within which `lift` needs the pose; 0: none", 0, 180)
    tolerance_axes_mm: tuple[float, ...] = setting(
        (), "Errors along the mesh's axes within which `lift` needs the pose; 0: any", items=float, count=3
    )
    tolerance_axes_deg: tuple[float, ...] = setting(
        (), "Errors about the mesh's axes within which `lift` needs the pose; 0: any", items=float, count=3
    )

    # The taught place
    place_file: str = setting("", "File that keeps the taught place, and need not exist yet; empty: none")
    teach_parts: int = setting(
        3, "Parts that may be lifted only to be taught, while the place is not known well enough", 1, 100
    )

    # Touches
    touch: bool = setting(False, "The robot can move until the held part touches something")
    touch_lean_deg: float = setting(45.0, "Most that the hand leans from its grasp for a touch", 0, 90)
    touch_force: float = setting(5.0, "Force at which the arm stops on a touch, N", 0.01, 1000)
    touch_mm: float = setting(0.05, "Error of where a touch is found, new at each touch", 0.001, 10)
    overshoot_mm: float = setting(0.25, "How far the arm runs past every touch, give or take as much", 0, 10)
    touch_planes: tuple[float, ...] = setting(
        (), "Further planes to touch and keep clear of, four numbers each as in `support_plane`", items=float
    )

    # The planner
    plan_goal: str = setting(
        "hold",
        "Next grasps either `hold` best or `learn` most; `off` plans none",
        choices=("hold", "learn", "off"),
    )
    max_grasps: int = setting(
        10, "Grasps and touches within which a tolerance must be reached, or the loop ends", 1, 100
    )
    max_move_mm: float = setting(1000.0, "Farthest that a next grasp is from the last", 0, 10_000)
    max_move_deg: float = setting(180.0, "Most that a next grasp is turned from the last", 0, 180)
    support_clearance_mm: float = optional("Gap that the hand keeps to every plane", "the model's", 0, 500)
    obstacle_mm: float = optional("Position error of an obstacle", "`prior_mm`", 0, 100)
    obstacle_deg: float = optional("Angle error of an obstacle", "`prior_deg`", 0, 45)
    action_cost: float = setting(0.02, "Cost of a grasp or a touch, in well placed parts", 0, 1)
    collision_cost: float = setting(3.0, "Cost of a collision, in well placed parts", 0, 1000)
    collision_limit: float = setting(
        0.03, "Chance of a collision beyond which an action is not planned", 1e-4, 0.5
    )

    def __post_init__(self) -> None:
        check_fields(self)
        conflicts = {
            "joint_names must be different names": len(set(self.joint_names)) < len(self.joint_names),
            "joint_signs must not be 0": 0 in self.joint_signs,
            "spread_positions needs one value for each of spread_joints": (
                len(self.spread_positions) not in (0, len(self.spread_joints))
            ),
            "support_plane has no normal: give nx, ny, nz, d": (
                self.support_plane and math.hypot(*self.support_plane[:3]) < 1e-6
            ),
            "touch_planes needs four numbers for each plane, with a normal: nx, ny, nz, d": (
                len(self.touch_planes) % 4
                or not np.reshape(self.touch_planes, (-1, 4))[:, :3].any(axis=1).all()
            ),
            f"touch_planes holds at most {MAX_PLANES - 1} planes": len(self.touch_planes)
            > 4 * (MAX_PLANES - 1),
            "touch needs support_plane or touch_planes": (
                self.touch and not (self.support_plane or self.touch_planes)
            ),
            "tolerance_axes_mm and tolerance_axes_deg must be 0 or more": (
                min((0, *self.tolerance_axes_mm, *self.tolerance_axes_deg)) < 0
            ),
            "on_table needs support_plane: nx, ny, nz, d": self.on_table and not self.support_plane,
            "nudge_mm and nudge_deg must be 0 or more, or -1 for not given": any(
                NOT_GIVEN < size < 0 for size in (self.nudge_mm, self.nudge_deg)
            ),
            f"motion is {self.motion}, which takes no nudge_mm or nudge_deg": (
                max(self.nudge_mm, self.nudge_deg)
                > {"fixed": 0, "learned": NOT_GIVEN}.get(self.motion, math.inf)
            ),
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
    def nudge(self) -> Array | None:
        """Standard deviations [6] of each grasp's push, m and rad; None for `auto` and `learned` motion."""
        given = np.array([self.nudge_mm, self.nudge_deg])
        if (given < 0).all():
            sizes = {"fixed": (0.0, 0.0), "nudge": GENTLE_NUDGE}.get(self.motion)
            return per_axis(*sizes) if sizes else None
        return per_axis(*np.where(given < 0, (given / GENTLE_NUDGE).max() * np.array(GENTLE_NUDGE), given))

    @property
    def fixtured(self) -> bool:
        return (nudge := self.nudge) is not None and not nudge.any()

    def for_hand(self, hand: HandInfo) -> "Settings":
        """The same, checked against a hand, and with the errors of its readings where they are not given."""
        count = len(hand.joint_names)
        for name in ("joint_names", "joint_signs", "joint_offsets"):
            if len(values := getattr(self, name)) not in (0, count):
                raise ConfigError(f"{name} must have {count} values, one for each reading, not {len(values)}")
        return self._filled({name: sizes[hand.sliding] for name, sizes in _READING_ERRORS.items()})

    def for_model(self, info: ModelInfo) -> "Settings":
        """As `for_hand`, and with what the model was built for wherever that is not given."""
        built = self.for_hand(info.hand)._filled(
            {
                "prior_mm": info.camera_mm,
                "prior_deg": info.camera_deg,
                "support_clearance_mm": info.clearance_mm,
            }
        )
        return built._filled({"obstacle_mm": built.prior_mm, "obstacle_deg": built.prior_deg})

    def _filled(self, values: dict[str, Any]) -> "Settings":
        missing = {name: value for name, value in values.items() if getattr(self, name) == NOT_GIVEN}
        return replace(self, **missing) if missing else self

    @property
    def plane(self) -> Array | None:
        """[4] with a unit normal n: points p of the support plane have n·p = d."""
        return self.planes[0] if self.support_plane else None

    @property
    def planes(self) -> Array:
        """[K, 4] as `plane`: the support plane if there is one, and then the `touch_planes`."""
        planes = np.reshape(self.support_plane + self.touch_planes, (-1, 4))
        return planes / np.linalg.norm(planes[:, :3], axis=1, keepdims=True)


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
    if value != NOT_GIVEN and value < rules.get("least", -math.inf):
        raise ConfigError(f"{name} must be from {rules['least']:g} to {high:g}, or -1, not {value}")
    if not low <= value <= high:
        raise ConfigError(f"{name} must be from {low:g} to {high:g}, not {value}")
    return kind(value)
