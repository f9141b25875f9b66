"""The sizes and schedules of the networks, which follow from the number of rows.

A small table gets an ensemble of narrow networks under a weight prior. A large one gets one wider network
for each job, sized so that the whole model stays under a microsecond a pose.
"""

from dataclasses import dataclass, replace

import numpy as np

from grasp_models.training.gated.soap import Schedule

SMALL_TABLE = 20_000  # valid rows


@dataclass(frozen=True)
class Design:
    """One kind of network."""

    members: int
    hidden: tuple[int, ...]
    schedule: Schedule
    batch: int = 256
    focus: float = 0.0  # the share of each batch that is drawn by doubt


@dataclass(frozen=True)
class Recipe:
    sheets: int
    angle: Design
    miss: Design
    sweep: Design
    stability: Design
    collision: Design

    def for_angles(self) -> "Recipe":
        """The same without stability."""
        return replace(self, stability=replace(self.stability, members=0))


def choose_recipe(rows: int, effort: float = 1.0) -> Recipe:
    """`effort` multiplies the number of steps."""
    if rows < SMALL_TABLE:
        steps = int(effort * np.clip(rows, 500, 4000))
        gate = Schedule(steps // 2, 0.03, prior=0.1 / rows)
        return Recipe(
            sheets=2,
            angle=Design(4, (32, 32, 32), Schedule(steps, 0.01, decay=0.1)),
            miss=Design(2, (24,), gate),
            sweep=Design(3, (), Schedule(steps // 2, 0.03)),
            stability=Design(6, (32, 32), Schedule(steps // 2, 0.01, prior=1.5 / rows)),
            collision=Design(2, (24,), gate),
        )
    steps = int(effort * np.clip(rows / 40, 4000, 40_000))
    plenty = min(1.0, rows / 400_000)  # at 1, no network can overfit its rows
    focus, decay = 0.5 * plenty, 0.02 - 0.015 * plenty
    gate = Schedule(steps, 0.005, decay=0.02, prior=0.1 / rows)
    return Recipe(
        sheets=3,
        angle=Design(1, (48, 32, 32, 32), Schedule(steps, 0.006, decay), 512, focus),
        miss=Design(1, (32, 32, 32), gate, 512, 1.4 * focus),
        sweep=Design(0, (), gate),
        stability=Design(1, (48,) * 4, Schedule(steps, 0.006, decay, prior=1.5 * (1 - plenty) / rows), 512),
        collision=Design(1, (32, 32), gate._replace(steps=steps // 2), 512, focus),
    )
