"""The pictures of a study's report."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grasp_models.io.tables import finger_columns
from grasp_models.metadata import ERROR_LABELS
from grasp_models.training import METHODS
from grasp_models.training.study.summary import Summary
from grasp_models.training.study.trials import ERROR_BINS

ERRORS = ("finger_mse", "stability_mse")
_COLOURS = dict(zip(METHODS, ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"), strict=True))
_MARKERS = dict(zip(METHODS, "os^vDx", strict=True))


def errors_by_object(summary: Summary) -> Figure:
    figure = Figure(figsize=(11, 1.4 + 0.3 * len(summary.objects)), layout="constrained")
    places = np.arange(len(summary.objects))
    for axes, name in zip(figure.subplots(1, 2, sharey=True), ERRORS, strict=True):
        for method, errors in zip(summary.methods, summary.by_object(name).T, strict=True):
            axes.plot(errors, places, linestyle="", fillstyle="none", **_style(method))
        axes.set(xlabel=ERROR_LABELS[name], xscale=_scale(axes, 0), ylim=(len(places) - 0.5, -0.5))
        axes.set_yticks(places, summary.objects, parse_math=False)
        axes.grid(axis="y", alpha=0.3)
    return _with_legend(figure)


def signed_errors(summary: Summary) -> Figure:
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    names = [*finger_columns(len(summary.histograms(summary.methods[0])) - 1), "stability"]
    panels = figure.subplots(1, len(names), sharey=True, subplot_kw={"yscale": "log"})
    for method in summary.methods:
        for axes, name, shares in zip(panels, names, summary.histograms(method), strict=True):
            axes.stairs(shares, ERROR_BINS, color=_COLOURS[method], label=method)
            axes.set_title(name)
    panels[0].set_ylabel("share of test rows")
    figure.supxlabel("predicted minus true, as a share of the output's range", fontsize="medium")
    return _with_legend(figure)


def learning_curves(summary: Summary) -> Figure:
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2), ERRORS, strict=True):
        for method in summary.methods:
            rows, errors = summary.learning_curve(name, method)
            axes.plot(rows, errors, fillstyle="none", **_style(method))
        axes.set(xlabel="valid rows fitted", ylabel=ERROR_LABELS[name], xscale="log", yscale=_scale(axes, 1))
        axes.set_xticks(rows, [f"{count:,.0f}" for count in rows])
        axes.set_xticks([], minor=True)
    return _with_legend(figure)


def _style(method: str) -> dict[str, Any]:
    return {"color": _COLOURS[method], "marker": _MARKERS[method], "label": method}


def _scale(axes: Axes, axis: int) -> str:
    return "log" if 0 < 10 * axes.dataLim.min[axis] < axes.dataLim.max[axis] else "linear"


def _with_legend(figure: Figure) -> Figure:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(METHODS))
    return figure
