"""The gap between a model's finger angles and one real hand's readings.

Each finger has a curve of measured minus predicted angle over the predicted angle: a broken line through
evenly spaced knots, learned by sequential smoothing. A prior against bending carries the curve on as a
straight line where the fixture gave no readings, which is what lets one fixture serve every object.
"""

from pathlib import Path
from typing import Any

import numpy as np
import yaml

from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.io.files import PathArg, write_atomically
from grasp_models.io.yaml_file import check_keys, numbers, read_yaml
from grasp_models.metadata import FINGERS, HandInfo
from grasp_models.smoothing import Basis, Smoother

FORMAT_VERSION = 1
KNOTS = 7
MIN_GRASPS = 10  # contacts per finger
MAX_GAP = 0.5  # rad: more than this is a wrong sign, offset or pose, not a calibration
# Prior standard deviations, in rad: of the gap, of its change from knot to knot, and of that change's change.
_PRIOR_SIZE, _PRIOR_SLOPE, _PRIOR_BEND = 0.3, 0.02, 0.002
_AT_STOP = 0.02  # rad: the noise and rounding of a reading at the closed angle
_NEAR_STOP = 0.04  # rad: the same plus the curve's own error there
_SAME_TRAVEL = 0.05  # rad: closed angles further apart belong to different hands
_HEADING = "# A grasp_models hand calibration. gaps: measured minus predicted rad, from open to closed.\n"


class Calibration:
    """One hand's curves, at first zero. `forgetting` is the weight that a grasp keeps with each new one."""

    def __init__(self, hand: HandInfo, forgetting: float = 1.0) -> None:
        self.hand = HandInfo(hand.closed_angle, hand.name, joint_names=list(hand.joint_names))
        self.label = "calibration"
        self.knots = np.linspace(0, hand.closed_angle, KNOTS)
        basis = Basis("triangle", KNOTS, self.knots[:1], self.knots[-1:])
        slopes = np.diff(np.eye(KNOTS), axis=0)
        self._line_prior = np.eye(KNOTS) / (KNOTS * _PRIOR_SIZE**2)
        self._line_prior += slopes.T @ slopes / ((KNOTS - 1) * _PRIOR_SLOPE**2)
        prior = self._line_prior + basis.roughness() / _PRIOR_BEND**2
        self.curves = [Smoother(basis, forgetting=forgetting, prior=prior) for _ in FINGERS]

    @property
    def grasps(self) -> list[int]:
        """How many contacts each finger has learned from."""
        return [curve.seen for curve in self.curves]

    def follow(self, finger: int, predicted: float, gap: float, trust: float) -> None:
        """Learn one more contact, whose `trust` is the inverse of its variance.

        As old grasps are forgotten, the prior's line moves to the learned one. Otherwise a robot that always
        grasps the fixture the same way would lose the slope that it once learned.
        """
        curve = self.curves[finger]
        curve.moments += (1 / curve.forgetting - 1) * self._line_prior @ curve.weights
        curve.learn(np.array([[predicted]]), np.array([gap]), np.array([trust]))

    def to_measured(self, angles: Array) -> Array:
        """What this hand reads at a model's angles [..., 3]."""
        angles = np.asarray(angles, float)
        measured = angles.copy()
        for finger, curve in enumerate(self.curves):
            measured[..., finger] += np.interp(angles[..., finger], self.knots, curve.weights)
        return measured

    def to_model(self, readings: Array) -> Array:
        """The model's angles for this hand's readings [..., 3]. A miss gives exactly the closed angle.

        A finger that misses stops at the closed angle as the curve shifts it if the gap is the sensor's, and
        unshifted if it lies in the finger's shape. Both count as a miss.
        """
        readings = np.asarray(readings, float)
        angles = readings.copy()
        for finger, curve in enumerate(self.curves):
            angles[..., finger] -= np.interp(readings[..., finger], self.knots + curve.weights, curve.weights)
        closed = self.hand.closed_angle
        missed = (np.abs(readings - closed) <= _AT_STOP) | (np.abs(angles - closed) <= _NEAR_STOP)
        return np.where(missed, closed, angles)

    def check_hand(self, hand: HandInfo) -> None:
        """Refuse a model of another hand. One from a bare table is known by its closed angle alone."""
        named = bool(self.hand.name and hand.name)
        if abs(self.hand.closed_angle - hand.closed_angle) > _SAME_TRAVEL or (
            named and (self.hand.name, self.hand.joint_names) != (hand.name, list(hand.joint_names))
        ):
            raise ConfigError(
                f"{self.label}: made for another hand, {_describe(self.hand)}, but the model is of"
                f" {_describe(hand)}; calibrate this hand"
            )

    def fault(self) -> str | None:
        """Why the curves are not fit for use, if they are not."""
        for name, curve in zip(FINGERS, self.curves, strict=True):
            if curve.seen < MIN_GRASPS:
                return f"too few grasps: {name} has {curve.seen} usable contacts, and {MIN_GRASPS} are needed"
            if np.abs(curve.weights).max() > MAX_GAP or (np.diff(self.knots + curve.weights) <= 0).any():
                return (
                    f"{name}'s gap reaches {np.abs(curve.weights).max():.2f} rad, too large or steep for a"
                    " calibration; check that it is in radians, and the joint signs and offsets"
                )
        return None

    def save(self, path: PathArg) -> None:
        if fault := self.fault():
            raise ConfigError(f"{path}: not written: {fault}")
        document = {
            "format_version": FORMAT_VERSION,
            "hand": self.hand.name,
            "joint_names": self.hand.joint_names,
            "closed_angle": float(self.hand.closed_angle),
            **{name: _to_fields(curve) for name, curve in zip(FINGERS, self.curves, strict=True)},
        }
        text = yaml.safe_dump(document, default_flow_style=None, sort_keys=False, width=200)
        write_atomically(path, _HEADING + text)

    @classmethod
    def load(cls, path: PathArg, forgetting: float = 1.0) -> "Calibration":
        """A saved calibration, which can go on learning."""
        document = read_yaml(path)
        if isinstance(document, dict) and document.get("format_version", 1) not in (FORMAT_VERSION, "1"):
            version = document["format_version"]
            raise ConfigError(
                f"{path}: format version {version} is not {FORMAT_VERSION}: upgrade grasp_models"
            )
        keys = check_keys(path, document, ["format_version", "hand", "joint_names", "closed_angle", *FINGERS])
        closed_angle = float(numbers(path, "closed_angle", keys["closed_angle"]))
        if not 0 < closed_angle < 2 * np.pi:
            raise ConfigError(f"{path}: closed_angle is {closed_angle:g}; it must be in radians and above 0")
        if not isinstance(keys["joint_names"], list) or len(keys["joint_names"]) != len(FINGERS):
            raise ConfigError(f"{path}: joint_names must be a list of three names")
        joints = [str(name) for name in keys["joint_names"]]
        calibration = cls(HandInfo(closed_angle, str(keys["hand"] or ""), joint_names=joints), forgetting)
        calibration.label = str(path)
        for name, curve in zip(FINGERS, calibration.curves, strict=True):
            _restore(curve, f"{path}, {name}", keys[name])
        if fault := calibration.fault():
            raise ConfigError(f"{path}: {fault}")
        return calibration


class CalibrationFile:
    """The calibration at `path` as it is now, checked against `hand`. An empty path changes no angle.

    The file is read again when it changes. If that fails the last curves stay, and `problem` says why.
    """

    def __init__(self, path: PathArg, hand: HandInfo) -> None:
        self.problem = ""
        self._path, self._hand = Path(path).expanduser() if path else None, hand
        self._version = self._file_version()
        self._calibration = self._load(self._path) if self._path else None

    def to_measured(self, angles: Array) -> Array:
        return calibration.to_measured(angles) if (calibration := self._current()) else angles

    def to_model(self, readings: Array) -> Array:
        return calibration.to_model(readings) if (calibration := self._current()) else readings

    def _current(self) -> Calibration | None:
        if self._path and (version := self._file_version()) != self._version:
            self._version = version
            try:
                self._calibration, self.problem = self._load(self._path), ""
            except (ConfigError, OSError) as error:
                self.problem = f"{error}; the calibration read before stays in use"
        return self._calibration

    def _load(self, path: Path) -> Calibration:
        calibration = Calibration.load(path)
        calibration.check_hand(self._hand)
        return calibration

    def _file_version(self) -> tuple[int, ...]:
        try:
            status = self._path.stat() if self._path else None
        except OSError:
            status = None
        return (status.st_ino, status.st_mtime_ns, status.st_size) if status else ()


def _describe(hand: HandInfo) -> str:
    return f"{hand.name or 'unnamed'} ({', '.join(hand.joint_names)}; closed at {hand.closed_angle:.3g} rad)"


def _to_fields(curve: Smoother) -> dict[str, Any]:
    """Triangles overlap only their neighbours, so two diagonals hold all of the running sum A."""
    return {
        "gaps": np.round(curve.weights, 6).tolist(),
        "grasps": curve.seen,
        "evidence": np.round(np.diag(curve.gram), 3).tolist(),
        "overlap": np.round(np.diag(curve.gram, 1), 3).tolist(),
    }


def _restore(curve: Smoother, place: str, found: Any) -> None:
    counts = {"gaps": KNOTS, "grasps": None, "evidence": KNOTS, "overlap": KNOTS - 1}
    keys = check_keys(place, found, counts)
    gaps, grasps, evidence, overlap = (numbers(place, key, keys[key], n) for key, n in counts.items())
    curve.weights, curve.seen = gaps, int(grasps)
    curve.gram = np.diag(evidence) + np.diag(overlap, 1) + np.diag(overlap, -1)
    if np.linalg.eigvalsh(curve.gram + curve.prior)[0] <= 0:
        raise ConfigError(f"{place}: evidence and overlap are damaged; calibrate again")
    curve.moments = (curve.gram + curve.prior) @ gaps
