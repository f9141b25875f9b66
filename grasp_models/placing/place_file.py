"""The file that keeps a taught place: each lesson, and what they were taught with."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from grasp_models import geometry
from grasp_models.errors import ConfigError
from grasp_models.filter.errors import BIAS
from grasp_models.io.files import check_writable, write_atomically
from grasp_models.io.yaml_file import check_keys, numbers, read_yaml
from grasp_models.model import GraspModel
from grasp_models.placing.nest import Lesson
from grasp_models.settings import Settings

FORMAT_VERSION = 1
# A lesson holds the errors of these, which no longer cancel once one of them changes.
_SETTINGS = (
    "fixed_frame",
    "palm_frame",
    "joint_signs",
    "joint_offsets",
    "calibration",
    "support_plane",
    "touch_planes",
)


class PlaceFile:
    """`settings.place_file`, with the lessons of each of `models`. Any other raises `ConfigError`."""

    def __init__(self, models: Sequence[GraspModel], settings: Settings) -> None:
        self._path, self._models = Path(settings.place_file).expanduser(), models
        hand = models[0].info.hand
        self._hand = _fingerprint(
            hand.name, [hand.closed_angle, *(x for link in hand.links for x in link.origin)]
        )
        self._parts = [_fingerprint(each.name, each.info.object.shape.vertices) for each in models]
        self._settings = {name: np.array(getattr(settings, name)).tolist() for name in _SETTINGS}

    def read(self) -> list[list[Lesson]]:
        """Each model's lessons, oldest first; none if the file is not there yet."""
        path, lessons = self._path, [list[Lesson]() for _ in self._models]
        if not path.is_file() or not path.stat().st_size:
            check_writable(path)
            return lessons
        found = check_keys(path, read_yaml(path), ["format_version", "hand", "settings", "lessons"])
        anew = "give another place_file, or remove this one, and teach again"
        if (version := found["format_version"]) != FORMAT_VERSION:
            raise ConfigError(
                f"{path}: has format version {version!r}, not {FORMAT_VERSION}: upgrade grasp_models"
            )
        if found["hand"] != self._hand:
            raise ConfigError(
                f"{path}: was taught with another hand, {found['hand']}, not {self._hand}: {anew}"
            )
        for name, value in check_keys(path, found["settings"], _SETTINGS).items():
            if value != self._settings[name]:
                raise ConfigError(
                    f"{path}: was taught with {name} {value!r}, not {self._settings[name]!r}: {anew}"
                )
        if not isinstance(found["lessons"], list):
            raise ConfigError(f"{path}: lessons must be a list")
        for entry in found["lessons"]:
            entry = check_keys(path, entry, ["part", *Lesson._fields])
            if entry["part"] not in self._parts:
                raise ConfigError(
                    f"{path}: was taught with another part, {entry['part']}, "
                    f"not {' or '.join(self._parts)}: {anew}"
                )
            lessons[self._parts.index(entry["part"])].append(self._lesson(entry))
        return lessons

    def write(self, lessons: Sequence[Sequence[Lesson]]) -> None:
        entries = [
            {"part": part, **{name: values.ravel().tolist() for name, values in lesson._asdict().items()}}
            for part, own in zip(self._parts, lessons, strict=True)
            for lesson in own
        ]
        content = {
            "format_version": FORMAT_VERSION,
            "hand": self._hand,
            "settings": self._settings,
            "lessons": entries,
        }
        write_atomically(self._path, yaml.safe_dump(content, default_flow_style=None, sort_keys=False))

    def _lesson(self, entry: dict[str, Any]) -> Lesson:
        errors = BIAS.start + len(self._models[0].info.hand.joint_names)
        shapes = [(7,), (7,), (errors,), (6, errors), (6, 6)]
        palm, pose, *rest = (
            numbers(self._path, name, entry[name], int(np.prod(shape))).reshape(shape)
            for name, shape in zip(Lesson._fields, shapes, strict=True)
        )
        if np.linalg.eigvalsh(rest[-1])[0] <= 0:
            raise ConfigError(f"{self._path}: a lesson's covariance is not positive definite")
        return Lesson(*geometry.as_poses([palm, pose], f"{self._path}: palm and pose"), *rest)


def _fingerprint(name: str, values: Sequence[Any]) -> str:
    """The name, and a digest of the geometry to 0.1 mm."""
    digest = hashlib.sha256(np.round(np.array(values, float) * 1e4).astype("<i8").tobytes()).hexdigest()
    return f"{name or 'unnamed'} ({digest[:8]})"
