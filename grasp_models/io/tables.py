"""Grasp tables, pose lists and grasp logs: their columns, and the checks that catch wrong units."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from grasp_models import geometry
from grasp_models.errors import TableError
from grasp_models.geometry import Array
from grasp_models.io.csv_file import CsvFile, write_csv
from grasp_models.io.files import PathArg
from grasp_models.region import find_pivot

POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")
RPY_POSE = ("x", "y", "z", "roll", "pitch", "yaw")
MAX_FINGERS = 5
MAX_REACH = 1.0  # m: an object is never this far from the palm that holds it
MAX_ANGLE = 2 * np.pi + 0.01
MIN_ANGLE = -0.2  # rad: an open finger reads 0, give or take noise and offset


@dataclass(frozen=True, eq=False)
class GraspTable:
    """One row per grasp. Rows where the open hand collides are not valid and hold NaN."""

    poses: Array  # [N, 7] object in palm
    angles: Array  # [N, fingers]
    stability: Array  # [N], also NaN where it is not known
    valid: np.ndarray  # [N] bool
    # [N, fingers, 6] along the palm's axes: where each finger first touches, from the centre of mass and in
    # object radii, and the inward normal there. NaN for a miss, or if unknown. No file holds them.
    touches: Array | None = None

    @property
    def fingers(self) -> int:
        """The number of readings in a row."""
        return self.angles.shape[1]

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, rows: np.ndarray | slice) -> "GraspTable":
        touches = None if self.touches is None else self.touches[rows]
        return GraspTable(
            self.poses[rows], self.angles[rows], self.stability[rows], self.valid[rows], touches
        )

    @classmethod
    def concatenate(cls, tables: Sequence["GraspTable"]) -> "GraspTable":
        names = ("poses", "angles", "stability", "valid")
        columns = [np.concatenate([getattr(table, name) for table in tables]) for name in names]
        if any(table.touches is not None for table in tables):
            columns.append(np.concatenate([table._touches_or_nan() for table in tables]))
        return cls(*columns)

    def _touches_or_nan(self) -> Array:
        return np.full((*self.angles.shape, 6), np.nan, np.float32) if self.touches is None else self.touches


@dataclass(frozen=True, eq=False)
class GraspLog:
    """One row per grasp; the rows of an episode are grasps of one object, in order."""

    episodes: np.ndarray  # [N] str
    guesses: Array  # [N, 7] object in the fixed frame
    palms: Array  # [N, 7] palm in the fixed frame
    angles: Array  # [N, fingers]
    truths: Array | None = None  # [N, 7], for scoring only


def named_columns(names: Sequence[str], values: Array, prefix: str = "") -> dict[str, np.ndarray]:
    """The columns of values [N, len(names)], for `write_csv`."""
    return {prefix + name: values[:, index] for index, name in enumerate(names)}


def finger_columns(count: int) -> list[str]:
    return [f"finger_{index + 1}" for index in range(count)]


def describe_readings(names: Sequence[str]) -> str:
    return f"{len(names)} reading{'s' * (len(names) != 1)} ({', '.join(names)})"


def check_reading_count(source: PathArg, count: int, joint_names: Sequence[str]) -> None:
    """Refuses a table or a log, with `count` readings a row, that is not of the hand with these joints."""
    if count != len(joint_names):
        raise TableError(
            f"{source}: has {describe_readings(finger_columns(count))}, but the model's hand has "
            f"{describe_readings(joint_names)}"
        )


def check_same_readings(tables: Mapping[str, GraspTable]) -> None:
    """Refuses tables, given by name, that are not all of hands with one number of readings."""
    counts = {table.fingers: name for name, table in tables.items()}
    if len(counts) > 1:
        found = (f"{name} has {describe_readings(finger_columns(count))}" for count, name in counts.items())
        raise TableError(f"the tables are of different hands: {', but '.join(found)}")


def read_poses(path: PathArg, pivot: Array | None = None) -> Array:
    """Object-in-palm poses [N, 7]. `pivot` [3] is a point of the object, for a mesh whose origin is far."""
    file = CsvFile(path, {*POSE, *RPY_POSE})
    poses = _poses(file, file.read(_pose_names(file)))
    _check_reach(file, poses, pivot, "the object is")
    return poses


def read_grasp_table(path: PathArg, *, need_stability: bool = True, pivot: Array | None = None) -> GraspTable:
    """A checked grasp table. An empty stability is NaN, for unknown; `need_stability` asks for the column."""
    file = CsvFile(path, {*POSE, *RPY_POSE, *finger_columns(MAX_FINGERS), "stability", "valid"})
    optional = [name for name in ("valid", "stability") if file.has([name])]
    needed = [*_pose_names(file), *_finger_names(file), *(["stability"] if need_stability else [])]
    columns = file.read(list(dict.fromkeys([*needed, *optional])))
    poses = _poses(file, columns)
    _check_reach(file, poses, pivot, "the object is")
    flags = columns.get("valid", np.ones(len(poses)))
    _refuse(file, (flags != 0) & (flags != 1), "valid must be 1 or 0")
    valid = flags == 1
    stability = np.where(valid, columns.get("stability", np.nan), np.nan)
    _refuse(file, np.isinf(stability), "stability is infinite")
    _refuse(file, stability < 0, "stability is negative; use 0 for a grasp without force closure")
    return GraspTable(poses, _angles(file, columns, valid), stability, valid)


def write_grasp_table(path: PathArg, table: GraspTable) -> None:
    values = np.column_stack([table.poses, table.angles, table.stability]).astype(np.float32)
    names = [*POSE, *finger_columns(table.fingers), "stability"]
    write_csv(path, {**named_columns(names, values), "valid": table.valid})


def read_grasp_log(path: PathArg, pivot: Array | None = None) -> GraspLog:
    """A checked grasp log. `pivot` is as for `read_poses`."""
    known = {prefix + name for prefix in ("guess_", "palm_") for name in (*POSE, *RPY_POSE)}
    file = CsvFile(path, {"episode", *finger_columns(MAX_FINGERS), *known})
    prefixes = ["guess_", "palm_", *(["true_"] if file.has(_pose_names(file, "true_")) else [])]
    columns = file.read(
        [*(n for prefix in prefixes for n in _pose_names(file, prefix)), *_finger_names(file)], ["episode"]
    )
    _refuse(file, columns["episode"] == "", "episode is empty")
    guesses, palms = _poses(file, columns, "guess_"), _poses(file, columns, "palm_")
    _check_reach(file, geometry.compose(geometry.invert(palms), guesses), pivot, "the guess is")
    scored = "true_" in prefixes and all(np.isfinite(columns[n]).all() for n in _pose_names(file, "true_"))
    angles = _angles(file, columns, np.ones(len(palms), bool))
    return GraspLog(
        columns["episode"], guesses, palms, angles, _poses(file, columns, "true_") if scored else None
    )


def _pose_names(file: CsvFile, prefix: str = "") -> list[str]:
    quaternion, rpy = ([prefix + name for name in names] for names in (POSE, RPY_POSE))
    return rpy if not file.has(quaternion) and set(rpy[3:]) & set(file.names) else quaternion


def _finger_names(file: CsvFile) -> list[str]:
    """Up to the highest in the header, so that a gap is reported as a missing column."""
    numbers = [int(found[1]) for name in file.names if (found := re.fullmatch(r"finger_(\d{1,2})", name))]
    if 0 in numbers or max(numbers, default=1) > MAX_FINGERS:
        name = f"finger_{0 if 0 in numbers else max(numbers)}"
        raise TableError(
            f"{file.path}: has the column {name}; the readings are finger_1 to finger_{MAX_FINGERS}"
        )
    return finger_columns(max(numbers, default=1))


def _refuse(file: CsvFile, rows: np.ndarray, cause: str) -> None:
    if rows.any():
        raise file.error(int(rows.argmax()), cause)


def _poses(file: CsvFile, columns: Mapping[str, np.ndarray], prefix: str = "") -> Array:
    names = _pose_names(file, prefix)
    for name in names:
        _refuse(file, ~np.isfinite(columns[name]), f"{name} is empty or not finite")
    poses = np.stack([columns[name] for name in names]).T
    if len(names) == 6:
        cause = f"{prefix}roll, pitch or yaw is beyond 2π: degrees? Angles must be in radians"
        _refuse(file, np.abs(poses[:, 3:]).max(axis=1) > MAX_ANGLE, cause)
        poses = geometry.join(poses[:, :3], geometry.from_rpy(poses[:, 3:]))
    if fault := geometry.first_fault(poses):
        raise file.error(fault[0], f"{prefix.rstrip('_') or 'pose'}: {fault[1]}")
    poses[:, 3:] /= np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
    return poses


def _check_reach(file: CsvFile, poses: Array, pivot: Array | None, subject: str) -> None:
    """A few far poses are just outside the region; a file of nothing else has wrong units."""
    offsets = poses[:, :3]
    if _far(offsets).mean() > 0.9:
        offsets = geometry.transform(poses, find_pivot(poses) if pivot is None else pivot)
    if (far := _far(offsets)).mean() > 0.9:
        metres = np.linalg.norm(offsets[far.argmax()])
        _refuse(
            file, far, f"{subject} {metres:.4g} m from the palm: millimetres? Positions must be in metres"
        )


def _far(offsets: Array) -> np.ndarray:
    return np.einsum("ij,ij->i", offsets, offsets) > MAX_REACH**2


def _angles(file: CsvFile, columns: Mapping[str, np.ndarray], valid: np.ndarray) -> Array:
    names = _finger_names(file)
    for name in names:
        angle = columns[name]
        _refuse(file, valid & ~np.isfinite(angle), f"{name} is empty or not finite")
        _refuse(
            file,
            valid & (angle > MAX_ANGLE),
            f"{name} is beyond 2π: degrees? Use radians, or metres for a jaw that slides",
        )
        _refuse(
            file, valid & (angle < MIN_ANGLE), f"{name} is negative; it is 0 when open and grows on closing"
        )
    return np.where(valid[:, None], np.column_stack([columns[name] for name in names]), np.nan)
