"""What a model file says about itself: JSON under one key of the ONNX metadata."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any

import numpy as np

from grasp_models import geometry
from grasp_models.errors import ModelError
from grasp_models.geometry import Array
from grasp_models.region import Region
from grasp_models.symmetry import describe_symmetry, round_axes

METADATA_KEY = "grasp_models"
FORMAT_VERSION = 3
FINGERS = ("finger_1", "finger_2", "finger_3")
ERROR_LABELS = {
    "finger_mse": "finger MSE (rad²)",
    "finger_median": "median finger error (rad)",
    "contact_coverage": "contact angles inside the 90% interval",
    "miss_error_rate": "misses called wrongly",
    "stability_mse": "stability MSE",
    "stability_r2": "stability R²",
    "miss_calibration": "calibration error: miss",
    "stable_calibration": "calibration error: force closure",
    "collision_calibration": "calibration error: collision",
}
MOTION_LABELS = {
    "moved_mm": "median move while gripped (mm)",
    "grip_mm": "median error when gripped (mm)",
    "release_mm": "median error when released (mm)",
    "simulator_mm": "the simulator's own error (mm)",
    "bias_mm": "its error that repeats (mm)",
    "hold_calibration": "calibration error: hold",
}
PROSPECT_CASES = {
    "untaught": "without teaching",
    "taught": "with a taught place",
    "touch": "taught, and with touch",
}
ACCURACY_CASES = {
    "default": "default settings, on an exact robot",
    "learn": "plan_goal=learn, on an exact robot",
    "learn_imperfect": "the same, on a robot with the default joint_bias, mount_mm and mount_deg",
}


def format_errors(errors: dict[str, float], unit: str = "rad") -> str:
    labels = {
        name: label.replace("(rad", f"({unit}") for name, label in (ERROR_LABELS | MOTION_LABELS).items()
    }
    return "\n".join(f"  {labels.get(name, name):<40}{value:.3g}" for name, value in errors.items())


@dataclass(frozen=True)
class Shape:
    """A coarse triangle mesh for drawing: a few hundred faces, vertices rounded to 0.1 mm."""

    vertices: list[list[float]] = field(default_factory=list)
    faces: list[list[int]] = field(default_factory=list)

    def triangles(self) -> Array:
        """[F, 3, 3]."""
        return np.array(self.vertices).reshape(-1, 3)[np.array(self.faces, dtype=int).reshape(-1, 3)]


@dataclass(frozen=True)
class LinkInfo:
    """A rigid part of the hand. It sits at `origin` in its parent, then turns about `axis`."""

    name: str
    parent: int  # index of an earlier link, or -1 for the palm's frame
    origin: list[float]  # [7]
    shape: Shape
    finger: int = -1  # whose closing angle turns it, or -1 for none
    axis: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])  # unit axis times the joint's ratio
    sliding: bool = False  # along `axis`, in place of turning about it


@dataclass(frozen=True)
class HandInfo:
    """The hand that a model belongs to. A bare table gives only the closed angle."""

    closed_angle: float
    name: str = ""
    palm_link: str = "palm"
    joint_names: list[str] = field(default_factory=lambda: list(FINGERS))  # the measured joints
    # Joint position = open position + ratio * angle; empty: 1.
    ratios: list[float] = field(default_factory=list)
    preshape: dict[str, float] = field(default_factory=dict)  # other joints, such as a spread
    links: list[LinkInfo] = field(default_factory=list)
    open_positions: list[float] = field(default_factory=list)  # of the measured joints; empty: 0
    sliding: bool = False  # the measured joints slide, and "angles" are metres
    closing_speed: float = 0.0  # rad/s or m/s; 0: not given
    stall_effort: float = 0.0  # N m or N; 0: not given
    back_drivable: bool = False
    inside: bool = False  # it grips by opening: its angle is 0 where the jaws are together

    def __post_init__(self) -> None:
        object.__setattr__(self, "ratios", self.ratios or [1.0] * len(self.joint_names))

    @property
    def unit(self) -> str:
        """Of a closing angle."""
        return "m" if self.sliding else "rad"

    def link_poses(self, angles: Array) -> Array:
        """Each link in the palm's frame, [L, 7], at closing angles [F]."""
        poses = np.empty((len(self.links), 7))
        for index, link in enumerate(self.links):
            move = np.array(link.axis) * (angles[link.finger] if link.finger >= 0 else 0)
            joint = geometry.perturb(geometry.IDENTITY, np.r_[move * link.sliding, move * (not link.sliding)])
            pose = geometry.compose(np.array(link.origin), joint)
            poses[index] = pose if link.parent < 0 else geometry.compose(poses[link.parent], pose)
        return poses


@dataclass(frozen=True)
class ObjectInfo:
    """The object that a model belongs to. A bare table gives none of it."""

    name: str = ""
    radius: float = 0.0  # m, the length that torques are divided by
    shape: Shape = field(default_factory=Shape)
    # Poses [7] in the object's frame that leave it unchanged, the identity left out.
    symmetries: list[list[float]] = field(default_factory=list)
    mass: float = 0.0  # kg; 0: not given
    hull: list[list[float]] = field(default_factory=list)  # the corners of its true convex hull, for touches
    centre: list[float] = field(default_factory=list)  # [3] of its mass; empty: not known
    toothed: bool = False  # its symmetries are spaced like a round part's, but are those of its teeth

    @property
    def round_axes(self) -> Array:
        """[A, 2, 3]: a point and a direction of each axis about which any turn leaves it unchanged."""
        return round_axes(self.symmetries, self.toothed)

    @property
    def corners(self) -> Array:
        """[V, 3] of its hull, or else of the coarse mesh."""
        return np.reshape(self.hull or self.shape.vertices, (-1, 3))


@dataclass(frozen=True)
class Squeeze:
    """A grasp of a loose part about which its motion was learned."""

    pose: list[float]  # [7] object in palm
    contact: list[float] = field(default_factory=list)  # [3] the middle of its contacts, in the palm
    twist: float = 0.0  # N m about that point, that the grip bears on slippery fingers; 0: not known
    # [K, 6] a fair sample of how the part shifts as it is lifted: deviations in the palm, less their median.
    slips: list[list[float]] = field(default_factory=list)
    after: int = 0  # grasps that must have located the part before this one is of use


@dataclass(frozen=True)
class MotionInfo:
    """What a model's learned motion holds for: a loose part that rests on one face."""

    support_plane: list[float]  # [4] in the object's frame: the unit normal n, up; the table is n·p = d
    mass_range: list[float]  # [2] kg, that it was learned over
    # Those of the object that keep that face down.
    symmetries: list[list[float]] = field(default_factory=list)
    # Of a reading under physics about the contact angle that is predicted for the gripped pose; rad or m.
    reading_std: float = 0.0
    rows: int = 0  # grasps under physics
    errors: dict[str, float] = field(default_factory=dict)  # held out; see `MOTION_LABELS`
    squeezes: list[Squeeze] = field(default_factory=list)
    # The grasps that locate the part best, in their order, as object-in-palm poses [7].
    sequence: list[list[float]] = field(default_factory=list)
    share: float = 0.0  # of dropped parts that come to rest on this face or an equivalent one
    # A half turn [7] on this face that nearly leaves the part unchanged, so that a detector may confuse the
    # two, and that one of the squeezes can tell. Empty if there is none.
    near_twin: list[float] = field(default_factory=list)

    @classmethod
    def from_fields(cls, fields: dict[str, Any], grasps: list[list[float]]) -> "MotionInfo":
        """Version 2 has no squeezes, only the model's `grasps`."""
        squeezes = fields.get("squeezes") or [{"pose": pose} for pose in grasps]
        return cls(**{**fields, "squeezes": [Squeeze(**each) for each in squeezes]})


@dataclass(frozen=True)
class Accuracy:
    """The tracker's median errors in simulation, at the mesh's origin, less turns that a symmetry hides."""

    case: str  # a key of `ACCURACY_CASES`
    grasps: int  # so far
    mm: float
    deg: float
    axes_mm: list[float]  # [3] along the mesh's axes
    axes_deg: list[float]  # [3] about them
    lift: float = 0.0  # the share of `lift`s, as version 2 kept it for a loose part

    def __str__(self) -> str:
        errors = "".join(f"{error:7.2f}" for error in (self.mm, *self.axes_mm, self.deg, *self.axes_deg))
        return f"{self.grasps:10}{errors}"


@dataclass(frozen=True)
class Prospect:
    """How a loose part fared in simulated production, on robots with the default errors."""

    case: str  # a key of `PROSPECT_CASES`
    tolerance_mm: float  # the least that the planner was sure to meet
    parts: int
    fit: float  # shares of them
    misplaced: float
    actions: float  # the mean, and then the medians, of those that were placed
    mm: float
    deg: float
    cause: str = ""  # the commonest why a part was not placed

    def __str__(self) -> str:
        figures = f"{self.tolerance_mm:7g} mm{self.fit:6.0%}{self.misplaced:11.0%}"
        figures += f"{self.actions:9.1f}{self.mm:7.2f}{self.deg:7.2f}"
        cause = f"\n    most of the others: {self.cause}" * (self.fit + self.misplaced < 0.9)
        return f"  {PROSPECT_CASES.get(self.case, self.case):<24}{figures}{cause}"


@dataclass(frozen=True)
class Readings:
    """The distribution of all training readings: what to expect of a pose that the model does not know."""

    miss_rate: list[float]  # [F]
    contact_density: list[list[float]]  # [F, B] per rad, in equal bins from 0 to the closed angle; never 0
    collision_rate: float


@dataclass(frozen=True)
class StabilitySpread:
    """Held-out true stability of force-closure grasps, against the predicted `stability`."""

    predicted: list[float]  # [K], rising
    quantiles: list[list[float]]  # [K, Q], at probabilities evenly spaced from 0 to 1

    def share_above(self, margin: float, stability: Array) -> Array:
        """P(true stability > margin | force closure, prediction). Multiply by `stable_probability`."""
        levels = np.linspace(1, 0, len(self.quantiles[0]))
        shares = [np.interp(margin, row, levels, left=1.0, right=0.0) for row in self.quantiles]
        return np.interp(stability, self.predicted, shares)


@dataclass(frozen=True)
class ModelInfo:
    method: str
    regions: list[Region]
    hand: HandInfo
    object: ObjectInfo
    readings: Readings
    stability: StabilitySpread
    rows: int  # trained on
    errors: dict[str, float]  # held out
    settings: dict[str, Any]  # of the method
    motion: MotionInfo | None = None  # None for a fixed-part model
    # The best grasps that `build` found, as object-in-palm poses [7], the best first.
    grasps: list[list[float]] = field(default_factory=list)
    accuracy: list[Accuracy] = field(default_factory=list)  # of a fixed part that `build` made
    prospects: list[Prospect] = field(default_factory=list)  # the same of a loose part, on its first face
    # What it was built for: the camera's error on each axis, and the least gap between hand and table.
    camera_mm: float = 8.0
    camera_deg: float = 5.0
    clearance_mm: float = 5.0
    other_faces: list[MotionInfo] = field(default_factory=list)  # on which the part may rest too
    format_version: int = FORMAT_VERSION

    @property
    def faces(self) -> list[MotionInfo]:
        """The motion on each resting face; none for a fixed-part model."""
        return [self.motion, *self.other_faces] if self.motion else []

    def __str__(self) -> str:
        hand, symmetry = self.hand, describe_symmetry(self.object.symmetries, self.object.toothed)
        joints = ", ".join(
            f"{name} ({ratio:+g})" for name, ratio in zip(hand.joint_names, hand.ratios, strict=True)
        )
        lines = [
            f"Method: {self.method}, on {self.rows:,} rows (format version {self.format_version})",
            f"Settings: {json.dumps(self.settings)}",
            f"Hand: {hand.name or 'not given'}; palm link {hand.palm_link}",
            f"Closed angle: {hand.closed_angle:g} {hand.unit}",
            f"Joints: {joints}",
            f"Object: {self.object.name or 'not given'}"
            + (f"; {self.object.mass:.3g} kg" if self.object.mass else "")
            + (f"; {symmetry}" if symmetry else ""),
            *(f"Region: {region}" for region in self.regions),
            f"Held-out errors:\n{format_errors(self.errors, hand.unit)}",
            self._describe_motion(),
            *self._describe_accuracy(),
        ]
        return "\n".join(lines)

    def _describe_motion(self) -> str:
        if not self.motion:
            return "Motion: none; the part is taken to be fixed"
        lines = []
        for face in self.faces:
            up, (least, most) = (
                " ".join(f"{round(value, 2) + 0:g}" for value in face.support_plane[:3]),
                face.mass_range,
            )
            drops = f" ({face.share:.0%} of drops), in {len(face.sequence)} squeezes" * bool(face.sequence)
            lines += [
                f"Motion: of a loose part with {up} up{drops}, from {least:g} to {most:g} kg,"
                f" on {face.rows:,} grasps",
                format_errors(face.errors),
            ]
        if not self.hand.stall_effort:
            lines.append("The hand file gave no stall_effort, so `lift` needs the setting grip_force")
        elif not self.object.mass:
            lines.append("No mass was given, so `lift` needs the setting object_mass")
        return "\n".join(lines)

    def _describe_accuracy(self) -> Iterator[str]:
        camera = f"the camera is off by {self.camera_mm:g} mm and {self.camera_deg:g}°"
        if self.prospects:
            yield f"Tolerance to expect (simulated, {self.prospects[0].parts} parts each; {camera}):"
            yield f"{'tolerance':>36}{'fit':>6}{'misplaced':>11}{'actions':>9}{'mm':>7}{'deg':>7}"
            yield from map(str, self.prospects)
        if self.accuracy:
            yield f"Median error to expect (simulated; {camera}):"
            yield f"{'grasps':>10}" + "".join(
                f"{name:>7}" for name in ("mm", "x", "y", "z", "deg", "x", "y", "z")
            )
        for case, rows in groupby(self.accuracy, lambda row: row.case):
            yield f"  {ACCURACY_CASES.get(case, case)}"
            yield from map(str, rows)

    def to_json(self) -> str:
        fields = {**asdict(self), "regions": [region.to_dict() for region in self.regions]}
        return json.dumps(fields, separators=(",", ":"), allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> "ModelInfo":
        try:
            fields = json.loads(text)
            if (version := fields["format_version"]) not in range(1, FORMAT_VERSION + 1):
                raise ModelError(f"format version {version} is past {FORMAT_VERSION}: upgrade grasp_models")
            links = [
                LinkInfo(**{**link, "shape": Shape(**link["shape"])}) for link in fields["hand"]["links"]
            ]
            grasps = fields.get("grasps", [])
            parts = {
                "regions": [Region.from_dict(region) for region in fields["regions"]],
                "hand": HandInfo(**{**fields["hand"], "links": links}),
                "object": ObjectInfo(**{**fields["object"], "shape": Shape(**fields["object"]["shape"])}),
                "motion": MotionInfo.from_fields(fields["motion"], grasps) if fields.get("motion") else None,
                "other_faces": [MotionInfo.from_fields(each, []) for each in fields.get("other_faces", ())],
                "accuracy": [Accuracy(**row) for row in fields.get("accuracy", ())],
                "prospects": [Prospect(**row) for row in fields.get("prospects", ())],
                "readings": Readings(**fields["readings"]),
                "stability": StabilitySpread(**fields["stability"]),
            }
            return cls(**{**fields, **parts})
        except (json.JSONDecodeError, AttributeError, KeyError, TypeError) as error:
            raise ModelError(f"its metadata is damaged ({type(error).__name__}: {error})") from None
