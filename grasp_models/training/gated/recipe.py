"""The sizes and schedules of the networks, which follow from the number of rows.

A large table gets one network for each job, sized so that the whole model stays under a microsecond a pose.
A small one gets an ensemble of narrow networks under a weight prior, and then one network for each job that
imitates it.
"""

from dataclasses import dataclass, replace

import numpy as np

from grasp_models.training.gated.networks import (
    FAST_GATE,
    GATE,
    MIXTURE,
    STABILITY,
    STUDENT_MIXTURE,
    SWEEP,
    TOUCHING_MIXTURE,
    NetworkKind,
)
from grasp_models.training.gated.soap import Schedule

_FEW_ROWS = 4000
_FEWEST_STEPS, _FULL_RUN = 500, 4000


@dataclass(frozen=True)
class Design:
    """Networks that differ only in their seeds."""

    kind: NetworkKind
    hidden: tuple[int, ...]
    schedule: Schedule
    members: int = 1
    batch: int = 256
    focus: float = 0.0  # the share of each batch that is drawn by doubt


@dataclass(frozen=True)
class Recipe:
    """To be exported, it needs one member for each job, and the same layers for misses and collision."""

    components: int
    angle: Design
    miss: tuple[Design, ...]
    collision: Design
    stability: Design


def ensemble_recipe(rows: int, stable_rows: int) -> Recipe:
    """Only the stable rows show the shape of stability, so the fewer they are, the stronger its prior."""
    prior = 1.2 / np.sqrt(rows * max(stable_rows, 1))
    steps = int(np.clip(rows, 500, _FEW_ROWS))
    gate = Design(GATE, (24,), Schedule(steps // 2, 0.03, prior=0.1 / rows), members=2)
    angle = Design(MIXTURE, (32, 32, 32), Schedule(steps, 0.01, decay=min(0.1, 200 / rows)), members=4)
    stability = Design(STABILITY, (32, 32), Schedule(steps // 2, 0.01, prior=float(prior)), members=6)
    if rows > _FEW_ROWS:  # the time is better spent on fewer members that fit closer
        angle = replace(angle, members=3, batch=512)
        stability = Design(STABILITY, (32, 32, 32), stability.schedule._replace(steps=steps), members=3)
    sweep = Design(SWEEP, (), Schedule(steps // 2, 0.03), members=3)
    return Recipe(components=2, angle=angle, miss=(gate, sweep), collision=gate, stability=stability)


def single_recipe(rows: int, effort: float = 1.0, *, simulated: bool = False) -> Recipe:
    """`effort` multiplies the steps. `simulated` rows follow the time given, so the steps follow them."""
    steps = int(effort * np.clip(rows / 40, _FEWEST_STEPS if simulated else _FULL_RUN, 40_000))
    rate = 0.006 * float(np.clip(_FULL_RUN / steps, 1, 5))  # a short run must hurry
    plenty = min(1.0, rows / 400_000)  # at 1, no network can overfit its rows
    focus, decay, prior = 0.5 * plenty, 0.02 - 0.015 * plenty, 1.5 * (1 - plenty) / rows
    gate = Design(
        FAST_GATE, (32, 32, 32), Schedule(steps, min(2 * rate, 0.04), decay=0.02, prior=0.1 / rows), batch=512
    )
    return Recipe(
        components=3,
        angle=Design(MIXTURE, (48, 32, 32, 32), Schedule(steps, rate, decay), batch=512, focus=focus),
        miss=(replace(gate, focus=1.4 * focus),),
        collision=replace(gate, schedule=gate.schedule._replace(steps=steps // 2), focus=focus),
        stability=Design(STABILITY, (48, 32, 32, 32), Schedule(steps, rate, decay, prior), batch=512),
    )


def with_touches(recipe: Recipe) -> Recipe:
    """The angles' networks also learn where the fingers touch, from which stability is soon learned."""
    steps, rate, *penalties = recipe.stability.schedule
    schedule = Schedule(max(steps // 3, _FEWEST_STEPS), max(rate, 0.012), *penalties)
    return replace(
        recipe,
        angle=replace(recipe.angle, kind=TOUCHING_MIXTURE),
        stability=replace(recipe.stability, hidden=(32, 32, 32), schedule=schedule),
    )


def student_recipe(rows: int, teacher: Recipe) -> Recipe:
    """For imitating an ensemble, which has the more detail the more rows it saw."""
    steps = int(np.clip(1.25 * rows, 1000, 8000))
    schedule = Schedule(steps, 0.01, decay=0.005)
    gate = Design(GATE, (32, 32, 32), schedule._replace(steps=steps // 3), focus=0.5)
    return Recipe(
        components=3,
        angle=Design(STUDENT_MIXTURE, (32,) * 4, schedule),
        miss=(gate,),
        collision=gate,
        stability=Design(STABILITY, teacher.stability.hidden, schedule._replace(steps=steps // 2)),
    )
