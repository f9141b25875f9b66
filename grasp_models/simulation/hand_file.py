"""The hand file: which joints of a URDF close which finger."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from grasp_models.errors import ConfigError
from grasp_models.io.yaml_file import check_keys, numbers, read_yaml

DEFAULT_FRICTION = 0.4
MAX_FRICTION = 5.0
_MAX_RATIO = 10.0
_OPTIONAL = ("friction", "breakaway", "preshape", "packages", "xacro_args")


@dataclass(frozen=True)
class HandFile:
    path: Path
    urdf: Path
    palm: str
    closed_angle: float
    friction: float
    breakaway: bool
    fingers: list[dict[str, float]]  # joint: ratio
    preshape: dict[str, float]
    packages: dict[str, Path]
    xacro_args: dict[str, str]


def read_hand_file(path: Path) -> HandFile:
    keys = check_keys(path, read_yaml(path), ("urdf", "palm", "closed_angle", "fingers"), _OPTIONAL)
    closed_angle = float(numbers(path, "closed_angle", keys["closed_angle"]))
    if not 0 < closed_angle <= 2 * np.pi:
        hint = "degrees? Use radians" if closed_angle > 0 else "to close the other way, use negative ratios"
        raise ConfigError(f"{path}: closed_angle is {closed_angle:g}, not between 0 and 2π: {hint}")
    friction = float(numbers(path, "friction", keys.get("friction", DEFAULT_FRICTION)))
    if not 0 <= friction <= MAX_FRICTION:
        raise ConfigError(f"{path}: friction is {friction:g}, not between 0 and {MAX_FRICTION:g}")
    if not isinstance(breakaway := keys.get("breakaway", False), bool):
        raise ConfigError(f"{path}: breakaway must be true or false, not {breakaway!r}")
    preshape = _joint_values(path, "preshape", keys.get("preshape"))
    for joint, position in preshape.items():
        if abs(position) > 2 * np.pi:
            raise ConfigError(f"{path}: the preshape of {joint} is {position:g}: degrees? Use radians")
    if not (urdf := _beside(path, keys["urdf"])).is_file():
        raise ConfigError(f"{path}: no URDF at {urdf}; paths are relative to the hand file")
    packages, arguments = (_mapping(path, key, keys.get(key)) for key in ("packages", "xacro_args"))
    return HandFile(
        path,
        urdf,
        str(keys["palm"]),
        closed_angle,
        friction,
        breakaway,
        _fingers(path, keys["fingers"]),
        preshape,
        {name: _beside(path, folder) for name, folder in packages.items()},
        {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in arguments.items()
        },
    )


def _fingers(path: Path, value: Any) -> list[dict[str, float]]:
    """In the file's order, unless they are numbered 1 to 3."""
    named = _mapping(path, "fingers", value)
    if len(named) != 3:
        raise ConfigError(
            f"{path}: fingers lists {len(named)} ({', '.join(named)}); a hand needs exactly three"
        )
    names = list(named)
    if {name[-1:] for name in names} == {"1", "2", "3"}:
        names.sort(key=lambda name: name[-1])
    fingers = [_joint_values(path, name, named[name]) for name in names]
    for name, finger in zip(names, fingers, strict=True):
        if not finger or not all(0 < abs(ratio) <= _MAX_RATIO for ratio in finger.values()):
            raise ConfigError(
                f"{path}: {name} needs joints with ratios, as {{joint: 1.0}}, none 0 or beyond "
                f"±{_MAX_RATIO:g}"
            )
    return fingers


def _joint_values(path: Path, key: str, value: Any) -> dict[str, float]:
    found = _mapping(path, key, value)
    return {joint: float(numbers(path, f"{key}: {joint}", number)) for joint, number in found.items()}


def _mapping(path: Path, key: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise ConfigError(f"{path}: {key} must hold `name: value` pairs; got {str(value)[:60]}")
    return {str(name): item for name, item in (value or {}).items()}


def _beside(path: Path, name: object) -> Path:
    return path.parent / Path(str(name).replace("\\", "/")).expanduser()
