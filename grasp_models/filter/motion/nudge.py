"""Gaussian pushes: for a part whose model has not learned how it moves."""

import numpy as np

from grasp_models import geometry
from grasp_models.filter.motion.model import FIXED, MotionModel
from grasp_models.filter.palm import Palm
from grasp_models.geometry import Array
from grasp_models.metadata import ModelInfo

# Where a finger's contact passes from one link or face to another, a model is at its worst, and that is where
# a shoved part jams. Its error there is about this share of the fingers' travel.
_JAMMED = 0.008


class Nudge(MotionModel):
    """Each grasp pushes the part by a zero-mean deviation of this covariance [6, 6], in the fixed frame."""

    memory = 4  # pushes blur what older grasps said

    def __init__(self, covariance: Array) -> None:
        self._factor = square_root(covariance)
        self.grip_noise = self._factor.shape[1]

    def grip(self, poses: Array, palm: Palm, noise: Array) -> Array:
        return geometry.perturb(poses, (self._factor @ noise).T)


class Shove(MotionModel):
    """Fingers shove a light part to anywhere in the region, in the plane in which they move, and tip it by
    `tipping` [6] in the other directions. `freedom` [6, 6] projects onto the ways that it can move at all.
    """

    memory, stays_clear, scatters = 1, False, True
    particle_share = 1 / 5  # its belief is always wide, and only the moments reach the next grasp

    def __init__(self, info: ModelInfo, tipping: Array, freedom: Array) -> None:
        self._freedom, self.reading_std = freedom, _JAMMED * info.hand.closed_angle
        in_plane = _closing_plane(info)
        self._factor = square_root(in_plane * region_std(info) ** 2 + (np.eye(6) - in_plane) * tipping**2)
        self.grip_noise = self._factor.shape[1]

    def grip(self, poses: Array, palm: Palm, noise: Array) -> Array:
        turn = np.kron(np.eye(2), geometry.to_matrix(palm.pose[3:]))
        return geometry.perturb(poses, (self._freedom @ turn @ self._factor @ noise).T)

    def foreseen(self) -> MotionModel:
        """A shove comes as the fingers close, and brings the part to the hand's middle: no risk to a plan."""
        return FIXED


class Slip(MotionModel):
    """Another motion, after which the part has shifted in the closed hand, by `std` [6] on each axis."""

    stays_clear = False

    def __init__(self, motion: MotionModel, std: Array) -> None:
        self._motion, self._std = motion, std
        self.grip_noise, self.reading_std = motion.grip_noise + 6, motion.reading_std
        self.release_noise, self.memory = motion.release_noise, motion.memory

    def grip(self, poses: Array, palm: Palm, noise: Array) -> Array:
        return geometry.perturb(self._motion.grip(poses, palm, noise[6:]), self._std * noise[:6].T)

    def release(self, before: Array, gripped: Array, palm: Palm, noise: Array) -> Array:
        return self._motion.release(before, gripped, palm, noise)


def region_std(info: ModelInfo) -> Array:
    """The standard deviations [6] of a pose that may be anywhere in the model's first region."""
    return np.repeat(info.regions[0].half_widths.reshape(2, 3).mean(axis=1), 3) / np.sqrt(3)


def planar(along: Array) -> Array:
    """The projection [6, 6] onto shifts in a plane and turns about its normal n, from n nᵀ."""
    return np.block([[np.eye(3) - along, np.zeros((3, 3))], [np.zeros((3, 3)), along]])


def square_root(covariance: Array) -> Array:
    """L [6, rank] with L Lᵀ = covariance."""
    variances, axes = np.linalg.eigh(covariance)
    kept = variances > 1e-16
    return axes[:, kept] * np.sqrt(variances[kept])


def _closing_plane(info: ModelInfo) -> Array:
    """Shifts across the fingers' hinges and turns about them, in the palm.

    Any way, if there are no hinges.
    """
    hand = info.hand
    poses = hand.link_poses(np.zeros(len(hand.joint_names)))
    hinges = np.reshape([np.array(link.axis) * (not link.sliding) for link in hand.links], (-1, 3))
    axes = geometry.rotate(poses[:, 3:], hinges)
    return planar(axes.T @ axes / np.sum(axes**2) if axes.any() else np.eye(3) / 3)
