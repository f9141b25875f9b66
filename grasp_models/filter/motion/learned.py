"""The motion that `build` learned under physics: the part is pushed, turned and tipped, and rocks back."""

import numpy as np

from grasp_models.filter.motion.model import MotionModel
from grasp_models.filter.palm import Palm
from grasp_models.filter.part import Part
from grasp_models.geometry import Array

_DRAW = 7  # numbers in one draw from a model's mixture


class LearnedMotion(MotionModel):
    """`mass` is in kg.

    At 0 it is unknown, and one more number of the noise draws it from the learned range.
    """

    # A grip forgets most of where the part stood, and makes the next pose a rough function of older noise.
    memory, stays_clear, particle_share = 1, False, 1.0

    def __init__(self, part: Part, mass: float) -> None:
        learned = part.model.info.motion
        assert learned
        self._part, self._mass, self._log_range = part, mass, np.log(learned.mass_range)
        self.grip_noise = self.release_noise = _DRAW + (not mass)
        self.reading_std = learned.reading_std

    def grip(self, poses: Array, palm: Palm, noise: Array) -> Array:
        before = self._in_palm(poses, palm)
        return self._in_fixed(self._part.model.grip(before, *self._draws(noise, before)), palm, before.shape)

    def release(self, before: Array, gripped: Array, palm: Palm, noise: Array) -> Array:
        before, gripped = self._in_palm(before, palm), self._in_palm(gripped, palm)
        resting = self._part.model.release(before, gripped, *self._draws(noise, before))
        return self._in_fixed(resting, palm, before.shape)

    def hold_probability(self, before: Array, gripped: Array, palm: Palm, mass: float) -> Array:
        """The chance [..., N] that a part of this mass stays in the lifted hand."""
        before, gripped = self._in_palm(before, palm), self._in_palm(gripped, palm)
        return self._part.model.hold_probability(before, gripped, mass).reshape(before.shape[:-1])

    def _draws(self, noise: Array, poses: Array) -> tuple[Array, Array | float]:
        rows = np.broadcast_to(noise.T, (*poses.shape[:-1], len(noise))).reshape(-1, len(noise))
        std = np.ptp(self._log_range) / np.sqrt(12)
        return rows[:, :_DRAW], self._mass or np.exp(self._log_range.mean() + std * rows[:, _DRAW])

    def _in_palm(self, poses: Array, palm: Palm) -> Array:
        return self._part.to_mesh(palm.to_palm(poses))

    def _in_fixed(self, in_palm: Array, palm: Palm, shape: tuple[int, ...]) -> Array:
        return palm.to_fixed(self._part.from_mesh(in_palm.reshape(shape)))
