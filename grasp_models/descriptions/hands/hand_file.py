"""The hand file: which joints of a URDF close which finger."""

from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from grasp_models import geometry
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.io.files import PathArg
from grasp_models.io.tables import MAX_FINGERS
from grasp_models.io.yaml_file import check_keys, numbers, read_yaml

DEFAULT_FRICTION = 0.4
MAX_FRICTION = 5.0
_MAX_RATIO = 10.0
_MOTOR = ("closing_speed", "stall_effort", "back_drivable")
_OPTIONAL = (
    "friction",
    "breakaway",
    "open_positions",
    "preshape",
    "tips",
    "grip",
    *_MOTOR,
    "packages",
    "xacro_args",
)
# Beyond these a value is in another unit: the limit and unit for a joint that turns, and for one that slides.
_LIMITS = {
    "position": ((2 * np.pi, "radians, not degrees"), (1.0, "metres, not millimetres")),
    "closing_speed": ((20.0, "rad/s, not degrees a second"), (3.0, "m/s, not mm/s")),
    "stall_effort": ((500.0, "N m, as the joint turns"), (50_000.0, "N, as the joint slides")),
}


@dataclass(frozen=True, eq=False)
class Tip:
    """A mesh or CAD file on a link of the URDF."""

    mesh: Path
    frame: Array  # [4, 4] the file's, in the link's
    scale: Array  # [3]
    replace: bool  # whether the link's own collision shapes are left out


@dataclass(frozen=True)
class HandFile:
    path: Path
    urdf: Path
    palm: str
    closed_angle: float
    friction: float
    breakaway: bool
    fingers: list[dict[str, float]]  # joint: ratio
    open_positions: dict[str, float]
    preshape: dict[str, float]
    closing_speed: float  # 0: not given
    stall_effort: float  # 0: not given
    back_drivable: bool
    packages: dict[str, Path]
    xacro_args: dict[str, str]
    tips: dict[str, Tip]  # by link
    inside: bool  # the fingers grip by opening

    @property
    def measured(self) -> list[str]:
        return [next(iter(finger)) for finger in self.fingers]

    def check_units(self, sliding: Container[str]) -> None:
        """Refuses values that only another unit explains. Which joints slide is known from the URDF."""
        first = self.measured[0]
        if len({joint in sliding for joint in self.measured}) > 1:
            raise ConfigError(
                f"{self.path}: of the measured joints {', '.join(self.measured)}, some slide and some turn; "
                "they share closed_angle, so list a joint of the same kind first in each finger"
            )
        values = [("closed_angle", "position", first, self.closed_angle)]
        values += [(key, key, first, getattr(self, key)) for key in ("closing_speed", "stall_effort")]
        for key, positions in ("open_positions", self.open_positions), ("preshape", self.preshape):
            values += [(f"{key}: {joint}", "position", joint, value) for joint, value in positions.items()]
        for key, kind, joint, value in values:
            limit, unit = _LIMITS[kind][joint in sliding]
            if abs(value) > limit:
                raise ConfigError(f"{self.path}: {key} is {value:g}, beyond {limit:.4g}: use {unit}")
        for joint, ratio in (item for finger in self.fingers for item in finger.items()):
            limit, unit = _LIMITS["position"][joint in sliding]
            if abs(ratio) > _MAX_RATIO and abs(ratio) * self.closed_angle > limit:
                raise ConfigError(f"{self.path}: the ratio of {joint} is {ratio:g}: use {unit}")


def read_hand_file(path: Path) -> HandFile:
    return parse_hand_file(path, read_yaml(path))


def parse_hand_file(path: Path, document: Any) -> HandFile:
    """From the YAML document of the file at `path`."""
    keys = check_keys(path, document, ("urdf", "palm", "closed_angle", "fingers"), _OPTIONAL)
    closed_angle = float(numbers(path, "closed_angle", keys["closed_angle"]))
    if closed_angle <= 0:
        raise ConfigError(
            f"{path}: closed_angle is {closed_angle:g}, but it is the travel from open to closed; to close "
            "the other way, use open_positions and negative ratios"
        )
    friction = float(numbers(path, "friction", keys.get("friction", DEFAULT_FRICTION)))
    if not 0 <= friction <= MAX_FRICTION:
        raise ConfigError(f"{path}: friction is {friction:g}, not between 0 and {MAX_FRICTION:g}")
    if not (urdf := _beside(path, keys["urdf"])).is_file():
        raise ConfigError(f"{path}: no URDF at {urdf}; paths are relative to the hand file")
    if (grip := str(keys.get("grip", "outside")).strip().lower()) not in ("outside", "inside"):
        raise ConfigError(f"{path}: grip must be outside or inside, not {keys['grip']!r}")
    packages, arguments = (_mapping(path, key, keys.get(key)) for key in ("packages", "xacro_args"))
    return HandFile(
        path=path,
        urdf=urdf,
        palm=str(keys["palm"]),
        closed_angle=closed_angle,
        friction=friction,
        breakaway=_flag(path, "breakaway", keys),
        fingers=_fingers(path, keys["fingers"]),
        open_positions=_joint_values(path, "open_positions", keys.get("open_positions")),
        preshape=_joint_values(path, "preshape", keys.get("preshape")),
        closing_speed=_positive(path, "closing_speed", keys),
        stall_effort=_positive(path, "stall_effort", keys),
        back_drivable=_flag(path, "back_drivable", keys),
        packages={name: _beside(path, folder) for name, folder in packages.items()},
        xacro_args={
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in arguments.items()
        },
        tips={link: _tip(path, link, tip) for link, tip in _mapping(path, "tips", keys.get("tips")).items()},
        inside=grip == "inside",
    )


def _tip(path: Path, link: str, value: Any) -> Tip:
    """From a file's name, or from that and its place."""
    place = f"{path}: tips: {link}"
    given = {"mesh": value} if isinstance(value, str) else value
    keys = check_keys(place, given, ("mesh",), ("xyz", "rpy", "scale", "replace"))
    if not (mesh := _beside(path, keys["mesh"])).is_file():
        raise ConfigError(f"{place}: no mesh at {mesh}; paths are relative to the hand file")

    def three(key: str, default: float) -> Array:
        value = keys.get(key, [default] * 3)
        words = value.split() if isinstance(value, str) else value  # as a URDF spells them
        single = key == "scale" and (not isinstance(words, list) or len(words) == 1)
        return numbers(place, key, np.repeat(words, 3).tolist() if single else words, 3)

    xyz, rpy, scale = three("xyz", 0), three("rpy", 0), three("scale", 1)
    for key, values, (limit, unit) in zip(("rpy", "xyz"), (rpy, xyz), _LIMITS["position"], strict=True):
        if np.abs(values).max() > limit + 1e-3:
            raise ConfigError(f"{place}: {key} is {values.tolist()}: use {unit}")
    if not scale.all():
        raise ConfigError(f"{place}: a scale of 0 flattens the mesh")
    frame = np.eye(4)
    frame[:3, :3], frame[:3, 3] = geometry.to_matrix(geometry.from_rpy(rpy)), xyz
    return Tip(mesh, frame, scale, _flag(place, "replace", keys))


def _fingers(path: Path, value: Any) -> list[dict[str, float]]:
    """In the file's order, unless they are numbered from 1."""
    named = _mapping(path, "fingers", value)
    if not 1 <= len(named) <= MAX_FINGERS:
        raise ConfigError(
            f"{path}: fingers lists {len(named)}; a hand has 1 to {MAX_FINGERS}, one for each motor"
        )
    names = list(named)
    if {name[-1:] for name in names} == {str(index + 1) for index in range(len(names))}:
        names.sort(key=lambda name: name[-1])
    fingers = [_joint_values(path, name, named[name]) for name in names]
    for name, finger in zip(names, fingers, strict=True):
        if not finger or not all(finger.values()):
            raise ConfigError(f"{path}: {name} needs joints with ratios, as {{joint: 1.0}}, none of them 0")
    return fingers


def _flag(path: PathArg, key: str, keys: dict[str, Any]) -> bool:
    if not isinstance(value := keys.get(key, False), bool):
        raise ConfigError(f"{path}: {key} must be true or false, not {value!r}")
    return value


def _positive(path: Path, key: str, keys: dict[str, Any]) -> float:
    """0 where the key is left out."""
    if key not in keys:
        return 0.0
    if (value := float(numbers(path, key, keys[key]))) <= 0:
        raise ConfigError(f"{path}: {key} is {value:g}; give its size, above 0, or leave it out")
    return value


def _joint_values(path: Path, key: str, value: Any) -> dict[str, float]:
    found = _mapping(path, key, value)
    return {joint: float(numbers(path, f"{key}: {joint}", number)) for joint, number in found.items()}


def _mapping(path: Path, key: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise ConfigError(f"{path}: {key} must hold `name: value` pairs; got {str(value)[:60]}")
    return {str(name): item for name, item in (value or {}).items()}


def _beside(path: Path, name: object) -> Path:
    return path.parent / Path(str(name).replace("\\", "/")).expanduser()
