"""What differs from one real grasp to the next, and the limits of what can be real."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from grasp_models.descriptions.hands.hand import Hand
from grasp_models.descriptions.parts.objects import GraspObject
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array

MASSES = (1e-5, 200.0)  # kg
DENSITIES = (1.0, 25_000.0)  # kg/m³: from air to beyond any metal
TIP_SPEEDS = (1e-4, 3.0)  # m/s
TIP_FORCES = (0.01, 20_000.0)  # N
_USUAL_SPEED, _USUAL_FORCE = 0.08, 30.0  # at the fingertips, for a hand file that gives none

# The ranges that grasps are drawn from. The first three multiply the hand file's values.
FRICTION = (0.6, 1.45)
SPEED = (0.6, 1.4)
EFFORT = (0.7, 1.3)
TABLE_FRICTION = (0.15, 0.7)
PAD_RADIUS = (0.001, 0.004)  # m: a soft contact resists twisting as if its friction acted this far out
INDENT = (1.5e-5, 1e-4)  # m that a contact gives under the grip
FINGER_SPEED = (0.96, 1.04)  # of each motor, as a share of the common speed
CENTRE_SHIFT = 0.05  # of the part's extent along each axis, either way


@dataclass(frozen=True)
class Conditions:
    """One grasp's."""

    mass: float  # kg
    friction: float  # of the fingers on the part
    table_friction: float
    speed: float  # of the measured joints, rad/s or m/s
    effort: float  # at which they stall, N m or N
    pad_radius: float = float(np.mean(PAD_RADIUS))
    indent: float = float(np.mean(INDENT))
    shift: Array | float = 0.0  # [3] of the centre of mass from `GraspObject.centre`, m
    finger_speeds: Array | float = 1.0  # [F]

    @classmethod
    def from_row(cls, row: Array) -> "Conditions":
        """Of a row of `draw_conditions`."""
        mass, friction, table_friction, speed, effort, pad_radius, indent = row[:7].tolist()
        return cls(mass, friction, table_friction, speed, effort, pad_radius, indent, row[7:10], row[10:])


@dataclass(frozen=True)
class Drive:
    """A hand's motors. Where the hand file is silent they are those of a usual gripper."""

    speed: float  # of the measured joints, rad/s or m/s
    effort: float  # N m or N
    lever: float  # metres that the fastest point of a finger moves for each unit of its measured joint

    @classmethod
    def of(cls, hand: Hand) -> "Drive":
        lever = _lever(hand)
        drive = cls(
            hand.closing_speed or _USUAL_SPEED / lever, hand.stall_effort or _USUAL_FORCE * lever, lever
        )
        drive.check(drive.speed, drive.effort, hand.name)
        return drive

    def check(self, speed: float, effort: float, name: str) -> None:
        if not TIP_SPEEDS[0] <= speed * self.lever <= TIP_SPEEDS[1]:
            raise ConfigError(
                f"{name}: a closing_speed of {speed:g} moves the fingertips at {speed * self.lever:.3g} m/s, "
                f"not between {TIP_SPEEDS[0]:g} and {TIP_SPEEDS[1]:g}; give it in rad/s, or m/s for a slide"
            )
        if not TIP_FORCES[0] <= effort / self.lever <= TIP_FORCES[1]:
            raise ConfigError(
                f"{name}: a stall_effort of {effort:g} gives {effort / self.lever:.3g} N at the fingertips, "
                f"not between {TIP_FORCES[0]:g} and {TIP_FORCES[1]:g}; give it in N m, or N for a slide"
            )


def check_masses(masses: ArrayLike, count: int) -> Array:
    """Masses [count] in kg, from one or from as many."""
    values = np.asarray(masses, float)
    if values.shape not in ((), (count,)):
        raise ConfigError(f"give one mass, or one for each of the {count} poses; got {list(values.shape)}")
    if (wrong := values[~((values >= MASSES[0]) & (values <= MASSES[1]))]).size:
        raise ConfigError(f"a mass of {wrong[0]:g} kg is not between {MASSES[0]:g} and {MASSES[1]:g}")
    return np.broadcast_to(values, count)


def mass_of(obj: GraspObject, mass: float | None, density: float | None) -> float | None:
    """The part's mass in kg, from the one of the two that is given."""
    if density is not None:
        if not 10 * DENSITIES[0] < density <= DENSITIES[1]:
            raise ConfigError(f"a density of {density:g} is impossible: give it in kg/m³, 2700 for aluminium")
        a, b, c = (obj.mesh.triangles - obj.centre).swapaxes(0, 1)
        volume = abs(np.sum(a * np.cross(b, c))) / 6
        gap = np.linalg.norm(obj.mesh.triangles_cross.sum(axis=0)) / 2
        if not obj.mesh.is_winding_consistent or gap > 0.01 * obj.mesh.area or volume < 1e-5 * obj.mesh.area:
            raise ConfigError(f"{obj.name} encloses no volume, so a density says nothing; give its mass")
        mass = density * volume
    if mass is None:
        return None
    check_masses(mass, 1)
    if not DENSITIES[0] <= (packed := mass / obj.mesh.convex_hull.volume) <= DENSITIES[1]:
        raise ConfigError(
            f"a mass of {mass:g} kg is impossible for {obj.name}: that is {packed:,.6g} kg/m³ of its hull. "
            "Give it in kilograms, and check the scale"
        )
    return float(mass)


def nominal_conditions(hand: Hand, mass: float) -> Conditions:
    """The hand file's values, on an average table."""
    drive = Drive.of(hand)
    return Conditions(mass, hand.friction, float(np.mean(TABLE_FRICTION)), drive.speed, drive.effort)


def draw_conditions(hand: Hand, obj: GraspObject, masses: Array, seed: ArrayLike) -> Array:
    """[N, 10 + F] for masses [N]. A row depends on the seed and on its index alone."""
    drive, shift = Drive.of(hand), (-CENTRE_SHIFT, CENTRE_SHIFT)
    ranges = [FRICTION, TABLE_FRICTION, SPEED, EFFORT, PAD_RADIUS, INDENT, shift, shift, shift]
    lows, highs = np.transpose(ranges + [FINGER_SPEED] * len(hand.measured))
    drawn = np.random.default_rng(np.ravel(seed)).uniform(lows, highs, (len(masses), len(lows)))
    drawn[:, : len(ranges)] *= [hand.friction, 1, drive.speed, drive.effort, 1, 1, *obj.mesh.extents]
    return np.column_stack([masses, drawn])


def _lever(hand: Hand) -> float:
    """Taken halfway through the travel."""
    step = 1e-3 * hand.closed_angle
    before, after = (
        hand.frames(np.full(len(hand.joints), hand.closed_angle / 2 + each)) for each in (0, step)
    )
    moves = [
        np.linalg.norm(part.vertices @ change[:3, :3].T + change[:3, 3], axis=1).max()
        for link in hand.links
        for change in [after[link.joint] - before[link.joint]]
        for part in link.parts
    ]
    return float(max(moves) / step / measured_ratio(hand))


def measured_ratio(hand: Hand) -> float:
    """The travel of a measured joint for each unit of the closing angle."""
    return float(np.mean([abs(hand.joints[index].ratio) for index in hand.measured]))
