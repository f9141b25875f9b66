"""What is known before touch: the camera's guess, and the table that the object may lie on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from grasp_models import geometry
from grasp_models.errors import PoseError
from grasp_models.geometry import Array, turn_covariance
from grasp_models.model import GraspModel
from grasp_models.settings import Settings, per_axis

_UNKNOWN_ABOVE = per_axis(1000, 180) ** 2
_UNKNOWN = per_axis(30, 20) ** 2  # a hand cannot search farther than about its own region
_JITTER = np.diag(per_axis(1, 0.5) ** 2)  # from frame to frame, whatever a camera claims
_ON_TABLE = per_axis(0.5, 0.3) ** 2  # error of the table's plane and of the model's coarse shape


class Guess(NamedTuple):
    pose: Array  # [7]
    covariance: Array  # [6, 6]
    camera: str = ""  # the frame that it came in, if the covariance is the camera's own
    model: int | None = None  # index of the model that a detection's class chose

    def moved(self, transform: Array) -> "Guess":
        """The same in the frame that `transform` maps into."""
        pose = geometry.compose(transform, self.pose)
        return self._replace(pose=pose, covariance=turn_covariance(self.covariance, transform[3:]))


def check_covariance(covariance: ArrayLike | None, settings: Settings) -> Array:
    """A usable [6, 6]. None or all zeros is the configured prior; a huge variance is an unknown axis."""
    matrix = np.zeros(36) if covariance is None else np.array(covariance, dtype=float)
    if matrix.size != 36:
        raise PoseError(f"object_pose: a covariance has 36 values, not {matrix.size}")
    matrix = matrix.reshape(6, 6)
    if not matrix.any():
        return np.diag(per_axis(settings.prior_mm, settings.prior_deg) ** 2)
    if np.isnan(matrix).any():
        raise PoseError("object_pose: the covariance holds a NaN")
    unknown = np.diag(matrix) > _UNKNOWN_ABOVE
    matrix[unknown] = matrix[:, unknown] = 0
    tolerance = 1e-5 * np.abs(np.diag(matrix)).max()  # for one that passed through float32
    if not np.abs(matrix).max() <= _UNKNOWN_ABOVE.max() or np.linalg.eigvalsh(matrix)[0] < -tolerance:
        raise PoseError("object_pose: the covariance is not positive semi-definite")
    if np.abs(matrix - matrix.T).max() > tolerance:
        raise PoseError("object_pose: the covariance is not symmetric")
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, 0)) @ vectors.T + np.diag(_UNKNOWN * unknown)


def separation(pose: Array, guess: Guess, model: GraspModel) -> float:
    """Standard deviations, in position or angle, from the guess to the pose's nearest symmetric twin."""
    gaps = geometry.deviation(geometry.compose(pose, symmetries(model)), guess.pose)
    spread = guess.covariance + _JITTER
    position, angle = (
        np.einsum("ni,ij,nj->n", gaps[:, part], np.linalg.inv(spread[part, part]), gaps[:, part])
        for part in (slice(0, 3), slice(3, 6))
    )
    return float(np.sqrt(np.maximum(position, angle).min()))


def symmetries(model: GraspModel) -> Array:
    """[S, 7], the identity first."""
    return np.array([geometry.IDENTITY, *model.info.object.symmetries])


def placed_alike(guess: Guess, guessed: GraspModel, other: GraspModel) -> Guess:
    """The guess for another object: it lies in its first region as the guessed one does in its own."""
    if other is guessed:
        return guess
    offset = geometry.relative(guessed.info.regions[0].centre, other.info.regions[0].centre)
    return Guess(geometry.compose(guess.pose, offset), guess.covariance)


def on_support(guess: Guess, model: GraspModel, settings: Settings) -> Guess:
    """With `on_table`, the guess laid on the nearest face that the object can rest on.

    A model without the object's shape keeps the guess' own height and tilt, and their spread.
    """
    shape = model.info.object.shape
    if not settings.on_table or settings.plane is None or not shape.faces:
        return guess
    up, height = settings.plane[:3], settings.plane[3]
    vertices = np.array(shape.vertices)
    downs = geometry.rotate(guess.pose[3:], _resting_normals(vertices, shape.triangles()))
    down = downs[np.argmin(downs @ up)]
    axis = np.cross(up, down)
    tilt = axis / max(np.linalg.norm(axis), 1e-12) * np.arccos(np.clip(-down @ up, -1, 1))
    pose = geometry.perturb(guess.pose, np.r_[0, 0, 0, tilt])
    pose[:3] += up * (height - (geometry.transform(pose, vertices) @ up).min())
    free = freedom(settings)
    return Guess(pose, free @ guess.covariance @ free + _ON_TABLE * (np.eye(6) - free))


def freedom(settings: Settings) -> Array:
    """The projection [6, 6] onto the ways that the object can move."""
    if not settings.on_table or (plane := settings.plane) is None:
        return np.eye(6)
    return planar(np.outer(plane[:3], plane[:3]))


def planar(along: Array) -> Array:
    """[6, 6]: shifts in a plane and turns about its normal n, from n nᵀ."""
    return np.block([[np.eye(3) - along, np.zeros((3, 3))], [np.zeros((3, 3)), along]])


def _resting_normals(vertices: Array, triangles: Array) -> Array:
    """Outward normals of the hull's faces that lie straight below the centroid."""
    from scipy.spatial import ConvexHull  # slow to import, and only `on_table` needs it

    areas = np.linalg.norm(
        np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]), axis=1
    )
    centroid = np.average(triangles.mean(axis=1), axis=0, weights=areas)
    planes = ConvexHull(vertices, qhull_options="QJ").equations
    normals = planes[:, :3]
    feet = centroid - normals * (normals @ centroid + planes[:, 3])[:, None]
    return normals[(feet @ normals.T + planes[:, 3]).max(axis=1) < 1e-6]
