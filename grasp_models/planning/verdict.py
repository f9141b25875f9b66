"""Whether to lift: the chance, over the belief, that the present grasp holds with a margin."""

import numpy as np

from grasp_models.filter.belief import Belief
from grasp_models.filter.prediction import INSIDE, STABILITY, STABLE
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.results import Verdict, Word
from grasp_models.settings import Settings

_GRAVITY = 9.81
_SAFETY = 2.0  # for acceleration, and friction below the model's
_EMPTY = 0.03  # rad from the closed angle


def lift_margin(settings: Settings) -> float:
    """Stability is the load that a grasp resists in its worst direction, per unit of total normal force."""
    if settings.object_mass and settings.grip_force:
        return _SAFETY * settings.object_mass * _GRAVITY / settings.grip_force
    return settings.lift_margin or 0.05


def hold_probability(model: GraspModel, predicted: Array, margin: float) -> Array:
    """The chance that true stability exceeds the margin, at each pose of `predicted` [14, ...]."""
    return predicted[STABLE] * model.info.stability.share_above(margin, predicted[STABILITY])


def is_empty(angles: Array, model: GraspModel) -> bool:
    return bool(np.min(angles) >= model.info.hand.closed_angle - _EMPTY)


def outside_mass(belief: Belief) -> float:
    """Of the last grasp."""
    fits = [account.track.latest for account in belief.accounts]
    return float(belief.weights @ [1 - fit.predicted[INSIDE].mean() if fit else 0.0 for fit in fits])


def judge(belief: Belief, angles: Array, settings: Settings, stamp: float, number: int) -> Verdict:
    """The verdict on the belief's last grasp. Where the readings do not fit, the model promises nothing."""
    margin, totals = lift_margin(settings), np.zeros(3)
    for weight, account in zip(belief.weights, belief.accounts, strict=True):
        if fit := account.track.latest:
            holding = hold_probability(account.track.model, fit.predicted, margin)
            values = np.array([holding, fit.predicted[STABILITY], fit.predicted[STABLE]])
            totals += weight * (values * fit.explained).mean(axis=1)
    probability, stability, stable = (float(total) for total in np.clip(totals, 0, [1, np.inf, 1]))
    lost, outside = belief.lost > 0.5, outside_mass(belief)
    word: Word
    if is_empty(angles, belief.models[0]):
        return Verdict(stamp, number, "empty", "all three fingers closed without touching", lost=lost)
    if lost:
        word, reason = (
            "lost",
            "the readings do not fit: the object was moved or swapped, or a reading is faulty",
        )
    elif outside > 0.5:
        word, reason = "unknown", f"{outside:.0%} of the belief is outside the model's trained region"
    else:
        word = "lift" if probability >= settings.lift_probability else "regrasp"
        reason = (
            f"stability exceeds the margin of {margin:.3g} with probability {probability:.2f}; "
            f"lift needs {settings.lift_probability:.2f}"
        )
    return Verdict(stamp, number, word, reason, probability, stability, stable, lost)
