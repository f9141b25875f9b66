"""The picture that `evaluate` saves."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grasp_models.geometry import Array
from grasp_models.io.files import PathArg, save_figure
from grasp_models.io.tables import finger_columns
from grasp_models.training.evaluate import Evaluation
from grasp_models.training.metrics import events, reliability

_MOST_POINTS = 5000
_LEAST_IN_BIN = 10  # rows; fewer show only noise
_EVENTS = {"miss": "miss", "stable": "force closure", "collision": "collision"}


def save_error_plots(result: Evaluation, path: PathArg, title: str) -> None:
    """Predicted against true values and signed errors, for each finger and stability, and calibration."""
    names = [*(f"{finger} ({result.unit})" for finger in finger_columns(result.table.fingers)), "stability"]
    figure = Figure(figsize=(3.2 * (len(names) + 1), 6.4))
    figure.suptitle(title, parse_math=False)
    margin = 0.275 / (len(names) + 1)
    grid = figure.add_gridspec(
        2, len(names) + 1, left=margin, right=1 - margin / 4, bottom=0.08, top=0.89, wspace=0.4, hspace=0.27
    )
    valid = result.table.valid
    true = np.column_stack([result.table.angles, result.table.stability])[valid]
    predicted = np.hstack([result.outputs["joint_angles"], result.outputs["stability"]])[valid]
    for column, name in enumerate(names):
        if not (known := np.isfinite(true[:, column])).any():
            continue
        _agreement(
            figure.add_subplot(grid[0, column], title=name), true[known, column], predicted[known, column]
        )
        _histogram(figure.add_subplot(grid[1, column]), (predicted - true)[known, column])
    _calibration(figure.add_subplot(grid[:, -1], title="probabilities"), result)
    save_figure(path, figure)


def _agreement(axes: Axes, true: Array, predicted: Array) -> None:
    shown = slice(None, None, 1 + len(true) // _MOST_POINTS)
    axes.plot(true[shown], predicted[shown], ".", markersize=2, alpha=0.5, rasterized=True)
    axes.axline((true[0], true[0]), slope=1, color="black", linewidth=0.5)
    axes.set(xlabel="true", ylabel="predicted")


def _histogram(axes: Axes, errors: Array) -> None:
    axes.hist(errors, bins=61, log=True, histtype="stepfilled")
    axes.set(xlabel="predicted minus true", ylabel="rows")
    axes.locator_params("x", nbins=4)
    axes.yaxis.set_major_formatter("{x:g}")  # powers of ten, and their minor ticks, are slow to draw
    axes.minorticks_off()


def _calibration(axes: Axes, result: Evaluation) -> None:
    for name, (probability, happened) in events(result.outputs, result.table, result.closed_angle).items():
        promised, seen, share = reliability(probability, happened)
        shown = share * len(happened) >= _LEAST_IN_BIN
        axes.plot(promised[shown], seen[shown], "o-", markersize=3, label=_EVENTS[name])
    axes.axline((0, 0), slope=1, color="black", linewidth=0.5)
    axes.set(xlabel="predicted probability", ylabel="share that happened", aspect="equal")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.25))
