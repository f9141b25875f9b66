"""The motion that `build` learned under physics: the part is pushed, turned and tipped, and rocks back."""

import numpy as np

from grasp_models.filter.body import Body
from grasp_models.filter.motion.model import MotionModel
from grasp_models.filter.palm import Palm
from grasp_models.geometry import Array

_DRAW = 7  # numbers in one draw from a model's mixture
# Where a grasp begins to slip is the least sure thing that a simulator says: it rests on pads, backlash and
# shocks that it lacks. These factors on the mass, a log-normal's quantiles, allow it an error of about 1.5.
_LIMIT_ERRORS = 1.5 ** np.array([0, 0.79, -0.79, 1.47, -1.47, 0.37, -0.37])


class LearnedMotion(MotionModel):
    """`mass` is in kg.

    At 0 it is unknown, and one more number of the noise draws it from the learned range.
    """

    # A grip forgets most of where the part stood, and makes the next pose a rough function of older noise.
    memory, stays_clear, particle_share = 1, False, 1.0

    def __init__(self, body: Body, mass: float) -> None:
        self.face = learned = body.model.info.faces[body.face]
        self._body, self._mass, self._log_range = body, mass, np.log(learned.mass_range)
        self.grip_noise = self.release_noise = _DRAW + (not mass)
        self.reading_std = learned.reading_std

    def grip(self, poses: Array, palm: Palm, noise: Array) -> Array:
        before = self._in_palm(poses, palm)
        return self._in_fixed(
            self._body.model.grip(before, *self._draws(noise, before), self._body.face), palm, before.shape
        )

    def release(self, before: Array, gripped: Array, palm: Palm, noise: Array) -> Array:
        before, gripped = self._in_palm(before, palm), self._in_palm(gripped, palm)
        resting = self._body.model.release(before, gripped, *self._draws(noise, before), self._body.face)
        return self._in_fixed(resting, palm, before.shape)

    def hold_probability(self, before: Array, gripped: Array, palm: Palm, mass: float) -> Array:
        """The chance [..., N] that a part of this mass stays in the lifted hand."""
        before, gripped = self._in_palm(before, palm), self._in_palm(gripped, palm)
        masses = np.broadcast_to(mass * np.resize(_LIMIT_ERRORS, before.shape[-2]), before.shape[:-1])
        chances = self._body.model.hold_probability(before, gripped, masses.ravel(), self._body.face)
        return chances.reshape(before.shape[:-1])

    def _draws(self, noise: Array, poses: Array) -> tuple[Array, Array | float]:
        rows = np.broadcast_to(noise.T, (*poses.shape[:-1], len(noise))).reshape(-1, len(noise))
        std = np.ptp(self._log_range) / np.sqrt(12)
        return rows[:, :_DRAW], self._mass or np.exp(self._log_range.mean() + std * rows[:, _DRAW])

    def _in_palm(self, poses: Array, palm: Palm) -> Array:
        return self._body.to_mesh(palm.to_palm(poses))

    def _in_fixed(self, in_palm: Array, palm: Palm, shape: tuple[int, ...]) -> Array:
        return palm.to_fixed(self._body.from_mesh(in_palm.reshape(shape)))
