"""Calibration files. Version 1 has the curves alone; version 2 adds the mounting and the covariance."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml

from grasp_models import geometry
from grasp_models.calibration.errors import CalibratedErrors
from grasp_models.calibration.state import (
    FIXTURE,
    KNOTS,
    MOUNT,
    RIGID,
    Calibration,
    curve_prior,
    independent_root,
)
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.io.files import PathArg, write_atomically
from grasp_models.io.tables import MAX_FINGERS, finger_columns
from grasp_models.io.yaml_file import check_keys, numbers, read_yaml
from grasp_models.metadata import HandInfo, Readings

FORMAT_VERSION = 2
_MAX_MOUNT = 0.5  # m and rad
_COMMON_KEYS = ("format_version", "hand", "joint_names", "closed_angle")
_ADDED_KEYS = ("sliding", "mount", "fixture", "fixture_error", "covariance_root")
_HEADING = """\
# A grasp_models hand calibration. gaps: measured minus predicted position, from open to closed.
# mount: the hand in the palm's frame as the robot reports it: x, y, z in m, then a rotation vector in rad.
"""


def write_calibration(path: PathArg, calibration: Calibration) -> None:
    if fault := calibration.fault():
        raise ConfigError(f"{path}: not written: {fault}")
    hand, root = calibration.hand, calibration.widened(np.zeros((len(calibration.mean), 0))).root
    curves = zip(finger_columns(len(hand.joint_names)), calibration.gaps, calibration.grasps, strict=True)
    document = {
        "format_version": FORMAT_VERSION,
        "hand": hand.name,
        "joint_names": list(hand.joint_names),
        "closed_angle": float(hand.closed_angle),
        "sliding": bool(hand.sliding),
        **{name: {"gaps": _rounded(gaps), "grasps": seen} for name, gaps, seen in curves},
        "mount": _rounded(calibration.mean[MOUNT]),
        "fixture": calibration.fixture,
        "fixture_error": _rounded(calibration.mean[FIXTURE]),
        "covariance_root": _rounded(root[np.tril_indices(len(root))]),
    }
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    text = yaml.dump(document, Dumper=dumper, default_flow_style=None, sort_keys=False, width=110)
    write_atomically(path, _HEADING + text)


def read_calibration(path: PathArg, hand: HandInfo | None = None) -> Calibration:
    """A saved calibration, which can go on learning. One that is not of `hand` is refused."""
    document = read_yaml(path)
    version = document.get("format_version", 1) if isinstance(document, dict) else 1
    if str(version) not in ("1", "2"):
        raise ConfigError(f"{path}: format version {version} is not 1 or 2: upgrade grasp_models")
    first = str(version) == "1"
    common = [*_COMMON_KEYS, *(() if first else _ADDED_KEYS)]
    own = _hand(path, check_keys(path, document, common, finger_columns(MAX_FINGERS)))
    names = finger_columns(len(own.joint_names))
    keys = check_keys(path, document, [*common, *names])
    counts = {"gaps": KNOTS, "grasps": None} | ({"evidence": KNOTS, "overlap": KNOTS - 1} if first else {})
    curves = []
    for name in names:
        found = check_keys(place := f"{path}, {name}", keys[name], counts)
        curves.append({key: numbers(place, key, found[key], count) for key, count in counts.items()})
    rigid, root = _from_sums(path, own, curves) if first else _from_root(path, keys, len(names))
    mean = np.concatenate([*(curve["gaps"] for curve in curves), rigid])
    grasps = [int(curve["grasps"]) for curve in curves]
    calibration = Calibration(own, mean, root, grasps, str(keys.get("fixture") or ""))
    if hand:
        calibration.check_hand(hand, path)
    if fault := calibration.fault():
        raise ConfigError(f"{path}: {fault}")
    return calibration


class CalibrationFile:
    """The calibration at `path` as it is now, checked against `hand`. An empty path changes nothing.

    The file is read again when it changes. If that fails the last one stays, and `problem` says why.
    """

    def __init__(self, path: PathArg, hand: HandInfo) -> None:
        self.problem = ""
        self._path, self._hand = Path(path).expanduser() if path else None, hand
        self._version = self._file_version()
        self._calibration = read_calibration(self._path, hand) if self._path else None

    def to_measured(self, angles: Array) -> Array:
        """What this hand reads at a model's angles [..., F]."""
        return calibration.to_measured(angles) if (calibration := self._current()) else angles

    def to_model(self, readings: Array) -> Array:
        """The model's angles for this hand's readings [..., F]."""
        return calibration.to_model(readings) if (calibration := self._current()) else readings

    def in_hand(self, object_in_palm: Array) -> Array:
        """Poses [..., 7] in the palm's frame as the robot reports it, as the hand really has them."""
        if calibration := self._current():
            return geometry.relative(calibration.hand_in_palm, object_in_palm)
        return object_in_palm

    def errors(self, readings: Readings | None = None) -> CalibratedErrors | None:
        """As `Calibration.errors`, or None without a file."""
        return calibration.errors(readings) if (calibration := self._current()) else None

    def _current(self) -> Calibration | None:
        if self._path and (version := self._file_version()) != self._version:
            self._version = version
            try:
                self._calibration, self.problem = read_calibration(self._path, self._hand), ""
            except (ConfigError, OSError) as error:
                self.problem = f"{error}; the calibration read before stays in use"
        return self._calibration

    def _file_version(self) -> tuple[int, ...]:
        try:
            status = self._path.stat() if self._path else None
        except OSError:
            status = None
        return (status.st_ino, status.st_mtime_ns, status.st_size) if status else ()


def _rounded(values: Array) -> list[float]:
    return [float(f"{value:.6g}") + 0.0 for value in values]


def _hand(path: PathArg, keys: dict[str, Any]) -> HandInfo:
    closed_angle, joints = float(numbers(path, "closed_angle", keys["closed_angle"])), keys["joint_names"]
    if not 0 < closed_angle < 2 * np.pi:
        raise ConfigError(
            f"{path}: closed_angle is {closed_angle:g}; it must be above 0, in radians or metres"
        )
    if not isinstance(joints, list) or not 1 <= len(joints) <= MAX_FINGERS:
        raise ConfigError(f"{path}: joint_names must be a list of 1 to {MAX_FINGERS} names")
    name, sliding = str(keys["hand"] or ""), keys.get("sliding") is True
    return HandInfo(closed_angle, name, joint_names=[str(each) for each in joints], sliding=sliding)


def _from_root(path: PathArg, keys: dict[str, Any], fingers: int) -> tuple[Array, Array]:
    """The state after the gaps, and the covariance's root."""
    rigid = np.concatenate(
        [numbers(path, key, keys[key], n) for key, n in (("mount", 6), ("fixture_error", 7))]
    )
    if np.abs(rigid).max() > _MAX_MOUNT:
        raise ConfigError(f"{path}: mount and fixture_error must be small, and in metres and radians")
    root = np.zeros((fingers * KNOTS + RIGID,) * 2)
    lower = np.tril_indices(len(root))
    root[lower] = numbers(path, "covariance_root", keys["covariance_root"], len(lower[0]))
    if np.abs(root).max() > 1:
        raise ConfigError(f"{path}: covariance_root is damaged; calibrate again")
    return rigid, root


def _from_sums(path: PathArg, hand: HandInfo, curves: list[dict[str, Array]]) -> tuple[Array, Array]:
    """The same for version 1, which holds two diagonals of each smoother's running sum."""
    sums = [np.diag(c["evidence"]) + np.diag(c["overlap"], 1) + np.diag(c["overlap"], -1) for c in curves]
    try:
        return np.zeros(RIGID), independent_root([each + curve_prior(hand) for each in sums], np.zeros(RIGID))
    except np.linalg.LinAlgError:
        raise ConfigError(f"{path}: evidence and overlap are damaged; calibrate again") from None
