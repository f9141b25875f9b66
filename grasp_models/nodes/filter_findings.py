"""The filter's diagnostics of the hand and of its belief."""

from collections.abc import Iterable
from typing import Any

from grasp_models.nodes.contents import ERROR, OK, WARN
from grasp_models.nodes.filter_outputs import FilterOutputs
from grasp_models.nodes.logic import Finding
from grasp_models.nodes.stamps import CLOCKS_AGREE
from grasp_models.tracking.tracker import Tracker

_MOSTLY_OUTSIDE = 0.5


def hand_finding(tracker: Tracker, faults: Iterable[str], warning: str, lag: float) -> Finding:
    """`lag` is how far the joints' stamps are behind the node's clock, in seconds."""
    detector = tracker.detector
    values = {"closed_above": detector.closed_above, "stamp_lag_s": lag}
    values.update(zip(tracker.joints.names, detector.angles or (), strict=False))
    if message := "; ".join(filter(None, faults)):
        return Finding("hand", ERROR, message, values)
    clocks = f"its stamps are {abs(lag):.4g} s off the node's clock; check use_sim_time"
    if message := "; ".join(filter(None, [warning, clocks if abs(lag) > CLOCKS_AGREE else ""])):
        return Finding("hand", WARN, message, values)
    return Finding("hand", OK, "closed" if detector.closed else f"no grasp: {detector.why_not()}", values)


def belief_finding(outputs: FilterOutputs, no_guess: str, **values: Any) -> Finding:
    last = outputs.last_verdict
    values |= {"lost": bool(last and last.lost), **outputs.belief_values()}
    if outputs.plan and not outputs.estimate:
        return Finding("belief", WARN, f"no part to pick: {outputs.plan.reason}", values)
    if no_guess or (outputs.withdrawn and not outputs.estimate):
        return Finding("belief", WARN, no_guess or f"no pose: {outputs.withdrawn}", values)
    notes = []
    if outputs.estimate and outputs.estimate.outside > _MOSTLY_OUTSIDE:
        notes.append(f"{outputs.estimate.outside:.0%} of the belief is outside the trained region")
    if outputs.plan and not len(outputs.plan.palms):
        notes.append(f"no next grasp: {outputs.plan.reason}")
    state = f"grasp {last.grasp}: {last.word}: {last.reason}" if last else "first guess; no grasp yet"
    level = ERROR if last and last.word in ("lost", "unknown") else WARN if notes else OK
    return Finding("belief", level, "; ".join([state, *notes]), values)


def place_finding(outputs: FilterOutputs) -> Finding:
    palm, reason, fault = outputs.placement()
    return Finding("place", ERROR if fault else OK, reason if palm is None else "place_palm is published")
