"""Rigid poses in batches.

A pose is an array [..., 7] of x, y, z in metres and a unit quaternion x, y, z, w. A name such as
`object_in_palm` is the pose that maps points of the object's frame into the palm's. A deviation is
[..., 6]: [p - p̂, log(R R̂ᵀ)], both in the parent frame. Everything broadcasts.

SciPy's `Rotation` is not used here: importing it takes longer than a whole `predict` command, and its
cost per call exceeds that of a model.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from grasp_models.errors import PoseError

Array = NDArray[np.floating]

IDENTITY = np.array([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0])
MAX_COORDINATE = 1e7  # m: above any map frame's, UTM included
_QUATERNION_LENGTHS = (1e-3, 1e3)
_CONJUGATE = np.array([-1.0, -1.0, -1.0, 1.0])


def _product_table() -> Array:
    """T [16, 4] with a * b = outer(a, b) @ T."""
    table = np.zeros((4, 4, 4))
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        table[i, j, k], table[j, i, k] = 1, -1
        table[i, 3, i] = table[3, i, i] = 1
        table[i, i, 3] = -1
    table[3, 3, 3] = 1
    return table.reshape(16, 4)


_PRODUCT = _product_table()
_UNITS = _PRODUCT.reshape(4, 4, 4)
# A rotation matrix is quadratic in its quaternion: R.ravel() = outer(q, q).ravel() @ MATRIX_TABLE.
MATRIX_TABLE = np.einsum("acm,mbr,b->abrc", _UNITS[:, :3], _UNITS[..., :3], _CONJUGATE).reshape(16, 9)


def _bilinear(a: Array, b: Array, table: Array) -> Array:
    if b.ndim == 1:
        return a @ (b @ table.reshape(4, 4, -1))
    if a.ndim == 1:
        return b @ (a @ table.reshape(4, -1)).reshape(4, -1)
    outer = np.einsum("...i,...j->...ij", a, b)
    return outer.reshape(*outer.shape[:-2], 16) @ table


def _length(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]


def quaternion_product(a: Array, b: Array) -> Array:
    """The rotation `b` followed by `a`."""
    return _bilinear(a, b, _PRODUCT)


def to_matrix(quaternions: Array) -> Array:
    """Rotation matrices [..., 3, 3] of unit quaternions."""
    return _bilinear(quaternions, quaternions, MATRIX_TABLE).reshape(*quaternions.shape[:-1], 3, 3)


def from_rotvec(rotvecs: Array) -> Array:
    angle = np.maximum(_length(rotvecs), 1e-30)
    return np.concatenate([rotvecs * (np.sin(angle / 2) / angle), np.cos(angle / 2)], axis=-1)


def to_rotvec(quaternions: Array) -> Array:
    """The shorter turn, so q and -q agree."""
    axis, w = quaternions[..., :3], quaternions[..., 3:]
    sine = np.maximum(_length(axis), 1e-30)
    return axis * np.copysign(2 * np.arctan2(sine, np.abs(w)) / sine, w)


def from_rpy(angles: Array) -> Array:
    """Quaternions of roll, pitch and yaw about the fixed x, y and z axes, in that order."""
    (sr, sp, sy), (cr, cp, cy) = (np.moveaxis(f(angles / 2), -1, 0) for f in (np.sin, np.cos))
    x, y = sr * cp * cy - cr * sp * sy, cr * sp * cy + sr * cp * sy
    return np.stack([x, y, cr * cp * sy - sr * sp * cy, cr * cp * cy + sr * sp * sy], axis=-1)


def to_rpy(quaternions: Array) -> Array:
    m = to_matrix(quaternions)
    roll, yaw = np.arctan2(m[..., 2, 1], m[..., 2, 2]), np.arctan2(m[..., 1, 0], m[..., 0, 0])
    return np.stack([roll, np.arcsin(np.clip(-m[..., 2, 0], -1, 1)), yaw], axis=-1)


def rotate(quaternions: Array, vectors: Array) -> Array:
    matrix = to_matrix(quaternions)
    return vectors @ matrix.T if matrix.ndim == 2 else np.einsum("...ij,...j->...i", matrix, vectors)


def join(positions: Array, quaternions: Array) -> Array:
    """Poses from their two parts."""
    poses = np.empty((*np.broadcast_shapes(positions.shape[:-1], quaternions.shape[:-1]), 7))
    poses[..., :3], poses[..., 3:] = positions, quaternions
    return poses


def transform(poses: Array, points: Array) -> Array:
    """Points of the child frame, in the parent's."""
    return poses[..., :3] + rotate(poses[..., 3:], points)


def _compose_one(*numbers: float) -> Array:
    """Two single poses in plain floats, ten times as fast as NumPy's calls: the nodes' case."""
    px, py, pz, i, j, k, w, x, y, z, a, b, c, d = numbers
    tx, ty, tz = 2 * (j * z - k * y), 2 * (k * x - i * z), 2 * (i * y - j * x)
    return np.array(
        [
            px + x + w * tx + j * tz - k * ty,
            py + y + w * ty + k * tx - i * tz,
            pz + z + w * tz + i * ty - j * tx,
            w * a + i * d + j * c - k * b,
            w * b + j * d + k * a - i * c,
            w * c + k * d + i * b - j * a,
            w * d - i * a - j * b - k * c,
        ]
    )


def compose(b_in_a: Array, c_in_b: Array) -> Array:
    """`c_in_a`."""
    if b_in_a.ndim == c_in_b.ndim == 1:
        return _compose_one(*b_in_a.tolist(), *c_in_b.tolist())
    return join(transform(b_in_a, c_in_b[..., :3]), quaternion_product(b_in_a[..., 3:], c_in_b[..., 3:]))


def invert(poses: Array) -> Array:
    back = poses[..., 3:] * _CONJUGATE
    return join(-rotate(back, poses[..., :3]), back)


def relative(b_in_a: Array, c_in_a: Array) -> Array:
    """`c_in_b`: `relative(palm_in_world, object_in_world)` is `object_in_palm`."""
    if b_in_a.ndim == c_in_a.ndim == 1:
        (bx, by, bz, i, j, k, w), (x, y, z, *turn) = b_in_a.tolist(), c_in_a.tolist()
        return _compose_one(0, 0, 0, -i, -j, -k, w, x - bx, y - by, z - bz, *turn)
    return compose(invert(b_in_a), c_in_a)


def perturb(poses: Array, deviations: Array) -> Array:
    """Poses shifted, and turned about their own origins. The inverse of `deviation`."""
    turned = quaternion_product(from_rotvec(deviations[..., 3:]), poses[..., 3:])
    return join(poses[..., :3] + deviations[..., :3], turned)


def deviation(poses: Array, reference: Array) -> Array:
    turn = to_rotvec(quaternion_product(poses[..., 3:], reference[..., 3:] * _CONJUGATE))
    return np.concatenate([poses[..., :3] - reference[..., :3], turn], axis=-1)


def distance(poses: Array, reference: Array) -> tuple[Array, Array]:
    """Metres and radians between poses."""
    gap = deviation(poses, reference)
    return _length(gap[..., :3])[..., 0], _length(gap[..., 3:])[..., 0]


def turn_covariance(covariance: Array, quaternion: Array) -> Array:
    """The covariance [6, 6] of a deviation, in the frame that `quaternion` turns into."""
    turn = np.kron(np.eye(2), to_matrix(quaternion))
    return turn @ covariance @ turn.T


def mean_pose(poses: Array, weights: Array | None = None) -> Array:
    """The mean of poses [N, 7]; the rotation is the chordal mean, which ignores quaternion signs."""
    weights = np.full(len(poses), 1 / len(poses)) if weights is None else weights / weights.sum()
    quaternion = np.linalg.eigh((poses[:, 3:].T * weights) @ poses[:, 3:])[1][:, -1]
    return join(weights @ poses[:, :3], quaternion * np.copysign(1, quaternion[3]))


def _plainly_real(x: float, y: float, z: float, *quaternion: float) -> bool:
    """A quick test of one pose in plain floats."""
    shortest, longest = _QUATERNION_LENGTHS
    return abs(x) + abs(y) + abs(z) <= MAX_COORDINATE and shortest <= math.hypot(*quaternion) <= longest


def first_fault(poses: Array) -> tuple[int, str] | None:
    """The index of the first of poses [N, 7] that cannot be real, and why."""
    if len(poses) == 1 and _plainly_real(*poses[0].tolist()):
        return None
    with np.errstate(all="ignore"):
        lengths = _length(poses[:, 3:])[:, 0]
    shortest, longest = _QUATERNION_LENGTHS
    if not len(poses) or (
        np.abs(poses).max() <= MAX_COORDINATE and lengths.min() >= shortest and lengths.max() <= longest
    ):
        return None
    faults = {
        "a value is not finite (NaN or infinity)": ~np.isfinite(poses).all(axis=1),
        f"a coordinate is beyond {MAX_COORDINATE:g} m": np.abs(poses[:, :3]).max(axis=1) > MAX_COORDINATE,
        "the quaternion is zero": lengths < shortest,
        "the quaternion is far from unit length": lengths > longest,
    }
    found = [(int(rows.argmax()), cause) for cause, rows in faults.items() if rows.any()]
    return min(found, key=lambda fault: fault[0])


def check_poses(poses: ArrayLike, name: str = "pose") -> Array:
    """Poses as given, [7] or [N, 7], in float64. Raises `PoseError` for one that cannot be real."""
    try:
        array = np.asarray(poses, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise PoseError(f"{name}: not an array of numbers ({error})") from None
    if array.ndim not in (1, 2) or array.shape[-1] != 7:
        raise PoseError(f"{name}: expected x, y, z, qx, qy, qz, qw as [7] or [N, 7], got {list(array.shape)}")
    if fault := first_fault(array.reshape(-1, 7)):
        raise PoseError(f"{name}{f' {fault[0]}' if array.ndim == 2 else ''}: {fault[1]}")
    return array


def as_poses(poses: ArrayLike, name: str = "pose") -> Array:
    """A checked copy with unit quaternions: the way in for poses from outside."""
    array = check_poses(poses, name)
    if array.ndim == 1:
        x, y, z, i, j, k, w = array.tolist()
        length = math.hypot(i, j, k, w)
        return np.array([x, y, z, i / length, j / length, k / length, w / length])
    array = array.copy()
    array[:, 3:] /= _length(array[:, 3:])
    return array
