"""How far a grasp and its release may move the part, by the filter's own motion models and no reading."""

from collections.abc import Sequence

import numpy as np

from grasp_models import geometry
from grasp_models.filter.errors import ConstantErrors
from grasp_models.filter.motion.choice import motion_models
from grasp_models.filter.motion.nudge import square_root
from grasp_models.filter.palm import Palm
from grasp_models.filter.prior import Guess
from grasp_models.filter.table import stances
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.settings import Settings


def pushes(guess: Guess, model: GraspModel, palms: Sequence[Array], settings: Settings) -> Array:
    """The mean squares [2, 6, 6] of the moves in the last of the grips at `palms`, and in its release."""
    stance = stances(guess, model, ConstantErrors.of(settings, len(model.info.hand.joint_names)), settings)[0]
    rng, count = np.random.default_rng(settings.seed), settings.max_particles
    factor, squares = square_root(stance.covariance), np.zeros((2, 6, 6))
    for motion in motion_models(stance.body, settings):
        resting = geometry.perturb(stance.pose, rng.standard_normal((count, factor.shape[1])) @ factor.T)
        for palm in map(Palm.at, palms):
            before = resting
            gripped = motion.grip(before, palm, rng.standard_normal((motion.grip_noise, count)))
            resting = motion.release(
                before, gripped, palm, rng.standard_normal((motion.release_noise, count))
            )
        moves = geometry.deviation(np.array([gripped, resting]), np.array([before, gripped]))
        squares += moves.swapaxes(1, 2) @ moves / count
    return squares
