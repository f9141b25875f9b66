"""Whether to lift: the chance, over the belief, that the present grasp holds and the pose is good enough."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from grasp_models.filter.belief import Belief
from grasp_models.filter.hypothesis import Grasp
from grasp_models.filter.part import INSIDE, STABILITY, STABLE
from grasp_models.filter.sensors.fingers import stop_variance
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.planning.holding import load_of
from grasp_models.planning.tolerance import Tolerance
from grasp_models.results import Verdict
from grasp_models.settings import Settings


class Accuracy(NamedTuple):
    tolerance: Tolerance
    probability: float = 1.0  # that the pose is within it
    unreachable: str = ""  # why it never will be


def is_empty(angles: Array, model: GraspModel, settings: Settings) -> bool:
    """Whether every finger reads the closed angle, to three standard deviations."""
    return bool(np.min(angles) >= model.info.hand.closed_angle - 3 * stop_variance(settings) ** 0.5)


def outside_mass(belief: Belief) -> float:
    """Of the last grasp."""
    fits = [each.fit for each in belief.hypotheses]
    return float(belief.weights @ [1 - fit.predicted[INSIDE].mean() if fit else 0.0 for fit in fits])


def table_note(belief: Belief) -> str:
    """How the part contradicts the table, or ''."""
    if fault := belief.hypotheses[0].fault:
        return fault
    if belief.off_table < 0.05:
        return ""
    return (
        f"the part may stand off the table (probability {belief.off_table:.2f}): check support_plane, "
        "support_mm and on_table"
    )


def judge(
    belief: Belief, grasp: Grasp, accuracy: Accuracy, settings: Settings, stamp: float, number: int
) -> Verdict:
    """The verdict on the belief's last grasp."""
    lost, outside, note = belief.lost > 0.5, outside_mass(belief), table_note(belief)
    if is_empty(grasp.angles, belief.models[0], settings):
        return Verdict(stamp, number, "empty", "the fingers closed without touching", lost=lost)
    load, needed = load_of(belief.likeliest()[0].part.model, settings), settings.lift_probability
    holds, stability, stable = _chances(belief, grasp.slipped, settings)
    verdict = Verdict(stamp, number, "unknown", "", holds, stability, stable, lost, accuracy.probability)
    if belief.hypotheses[0].fault or belief.off_table > 0.5:
        return replace(verdict, reason=note)
    if lost:
        reason = "the readings do not fit: the object was moved or swapped, or a reading is faulty"
        return replace(verdict, word="lost", reason="; ".join(filter(None, [reason, note])))
    if outside > 0.5:
        return replace(verdict, reason=f"{outside:.0%} of the belief is outside the model's trained region")
    if load.missing:
        return replace(verdict, reason=load.missing)
    lift = min(holds, accuracy.probability) >= needed
    if not lift and (reason := load.unreachable or accuracy.unreachable):
        return replace(verdict, reason=reason)
    reason = f"{load} with probability {holds:.2f}"
    if accuracy.tolerance:
        reason += f", and the pose is within {accuracy.tolerance} with {accuracy.probability:.2f}"
    reason = "; ".join(filter(None, [reason, f"lift needs {needed:.2f}", note]))
    return replace(verdict, word="lift" if lift else "regrasp", reason=reason)


def _chances(belief: Belief, slipped: bool, settings: Settings) -> tuple[float, float, float]:
    """The chance to hold, the stability and the chance of force closure.

    Where the readings do not fit, or the load is not known, the model promises nothing.
    """
    totals = np.zeros(3)
    for weight, each in zip(belief.weights, belief.hypotheses, strict=True):
        if each.fit and (state := each.filter.state):
            load, predicted = load_of(each.part.model, settings), each.fit.predicted
            holds = load.probability(each.part.model, each.motion, state, predicted)
            if slipped and load.mass and not load.margin:  # no simulated closing ended as a slip does
                holds *= predicted[STABLE]
            holds *= not (load.missing or each.fault or (load.mass and load.unreachable))
            totals += weight * np.mean(
                np.array([holds, predicted[STABILITY], predicted[STABLE]]) * each.fit.explained, axis=1
            )
    holds, stability, stable = np.clip(totals, 0, [1, np.inf, 1]).tolist()
    return holds, stability, stable
