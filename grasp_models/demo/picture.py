"""The belief narrowing, grasp by grasp."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.io.files import PathArg, save_figure

_VIEWS = (("From above", 0, 1), ("From the side", 0, 2))
_MOST_PANELS = 6


class Panel(NamedTuple):
    title: str
    truth: Array  # [7]
    pose: Array  # [7]
    particles: Array  # [N, 3]


def draw_belief(path: PathArg, steps: Sequence[Panel]) -> None:
    """Particles about the true position, from two sides, for the first guess and each grasp."""
    shown = [steps[round(index)] for index in np.linspace(0, len(steps) - 1, min(len(steps), _MOST_PANELS))]
    reach = max(1000 * np.quantile(np.abs(step.particles - step.truth[:3]), 0.995) for step in shown)
    figure = Figure(figsize=(2.1 * len(shown) + 0.6, 5.3), layout="constrained")
    panels = figure.subplots(2, len(shown), sharex=True, sharey=True, squeeze=False)
    for column, step in enumerate(shown):
        cloud, estimate = 1000 * (step.particles - step.truth[:3]), 1000 * (step.pose - step.truth)[:3]
        metres, radians = geometry.distance(step.pose, step.truth)
        panels[0, column].set_title(
            f"{step.title}\n{1000 * metres:.1f} mm, {np.degrees(radians):.1f}° off", size=10
        )
        panels[1, column].set_xlabel("x (mm)")
        for axes, (view, across, up) in zip(panels[:, column], _VIEWS, strict=True):
            axes.scatter(
                cloud[:, across], cloud[:, up], s=3, alpha=0.3, lw=0, color="#2a6fbb", label="particles"
            )
            axes.plot(estimate[across], estimate[up], "o", color="#e8710a", mec="white", label="estimate")
            axes.plot(0, 0, "+", color="black", ms=12, label="truth")
            axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
            if not column:
                axes.set_ylabel(f"{view}: {'xyz'[up]} (mm)")
    figure.legend(
        *panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    figure.suptitle("Where the part is, as a simulated hand feels it")
    save_figure(path, figure)
