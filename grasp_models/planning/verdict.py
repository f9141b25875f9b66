"""Whether the last grasp is sound, and the chance over the belief that it holds."""

from dataclasses import replace

import numpy as np

from grasp_models.filter.belief import Belief
from grasp_models.filter.body import INSIDE, STABILITY, STABLE
from grasp_models.filter.evidence import GraspReading
from grasp_models.filter.motion.holding import load_of
from grasp_models.filter.sensors.fingers import stop_variance
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.results import Verdict
from grasp_models.settings import Settings


def is_empty(angles: Array, model: GraspModel, settings: Settings) -> bool:
    """Whether every finger reads the closed angle, to three standard deviations."""
    return bool(np.min(angles) >= model.info.hand.closed_angle - 3 * stop_variance(settings) ** 0.5)


def outside_mass(belief: Belief) -> float:
    """Of the last grasp."""
    fits = [each.fit for each in belief.hypotheses]
    return float(belief.weights @ [1 - fit.predicted[INSIDE].mean() if fit else 0.0 for fit in fits])


def table_note(belief: Belief) -> str:
    """How the part contradicts the table, or ''."""
    if fault := belief.hypotheses[0].stance.fault:
        return fault
    if belief.off_table < 0.05:
        return ""
    return (
        f"the part may stand off the table (probability {belief.off_table:.2f}): check support_plane, "
        "support_mm and on_table"
    )


def weigh(belief: Belief, grasp: GraspReading, settings: Settings) -> Verdict:
    """The verdict on the belief's last grasp, without its stamp. `regrasp` stands for a sound one."""
    lost, outside, note = belief.lost > 0.5, outside_mass(belief), table_note(belief)
    if is_empty(grasp.angles, belief.models[0], settings):
        return Verdict(0.0, grasp.number, "empty", "the fingers closed without touching", lost=lost)
    load = load_of(belief.likeliest()[0].body.model, settings)
    verdict = Verdict(0.0, grasp.number, "unknown", "", *_chances(belief, grasp.slipped, settings), lost)
    if belief.hypotheses[0].stance.fault or belief.off_table > 0.5:
        return replace(verdict, reason=note)
    if lost:
        reason = "the readings do not fit: the object was moved or swapped, or a reading is faulty"
        return replace(verdict, word="lost", reason="; ".join(filter(None, [reason, note])))
    if outside > 0.5:
        return replace(verdict, reason=f"{outside:.0%} of the belief is outside the model's trained region")
    return replace(verdict, word="unknown" if load.missing else "regrasp", reason=load.missing)


def _chances(belief: Belief, slipped: bool, settings: Settings) -> tuple[float, float, float]:
    """The chance to hold, the stability and the chance of force closure.

    Where the readings do not fit, or the load is not known, the model promises nothing.
    """
    totals = np.zeros(3)
    for weight, each in zip(belief.weights, belief.hypotheses, strict=True):
        if each.fit and (state := each.filter.state):
            load, predicted = load_of(each.body.model, settings), each.fit.predicted
            holds = load.probability(each.body.model, each.motion, state, predicted)
            if slipped and load.mass:  # no simulated closing ended as a slip does
                holds *= predicted[STABLE]
            holds *= not (load.missing or each.stance.fault or (load.mass and load.unreachable))
            totals += weight * np.mean(
                np.array([holds, predicted[STABILITY], predicted[STABLE]]) * each.fit.explained, axis=1
            )
    holds, stability, stable = np.clip(totals, 0, [1, np.inf, 1]).tolist()
    return holds, stability, stable
