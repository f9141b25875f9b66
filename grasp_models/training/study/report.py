"""A study's results as one HTML page that needs no other file, and as CSV."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from grasp_models import __version__
from grasp_models.io.csv_file import write_csv
from grasp_models.io.files import write_atomically
from grasp_models.metadata import ERROR_LABELS
from grasp_models.training.study import TEST_FOLDS, figures
from grasp_models.training.study.protocol import Protocol
from grasp_models.training.study.summary import Summary

_COSTS = {
    "fit_seconds": "fit (CPU s)",
    "predict_us": "prediction (µs a pose)",
    "memory_mb": "memory (MB)",
    "model_kb": "model (kB)",
}
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; border-bottom: 1px solid #ddd; text-align: right }
th:first-child, td:first-child, .text td, .text th { text-align: left }
img { max-width: 100% }
"""


def write_results(path: Path, summary: Summary) -> None:
    names = [name for name in summary.results[0] if name != "histograms"]
    write_csv(path, {name: [result[name] for result in summary.results] for name in names})


def overview(summary: Summary) -> tuple[list[str], list[list[str]]]:
    """A header and a row for each method: mean errors and median costs."""
    errors = [summary.by_object(name) for name in figures.ERRORS]
    wins = (errors[0] == errors[0].min(axis=1, keepdims=True)).sum(axis=0)
    rows = []
    for index, method in enumerate(summary.methods):
        values = [table[:, index].mean() for table in errors]
        values += [np.median(summary.select(name, method=method)) for name in _COSTS]
        rows.append([method, f"{wins[index]} of {len(summary.objects)}", *map(_number, values)])
    return [
        "method",
        "best fingers on",
        *(ERROR_LABELS[name] for name in figures.ERRORS),
        *_COSTS.values(),
    ], rows


def write_report(path: Path, summary: Summary, protocol: Protocol, source: str) -> None:
    """`source` is a sentence on where the tables came from."""
    parts = [
        "<h1>Grasp regression study</h1>",
        _paragraph(f"{source} {_method_text(summary, protocol)}"),
        _table(*overview(summary)),
        _paragraph(
            "Errors are means over the objects, and costs are medians over the fits. Prediction is one "
            "call of ONNX Runtime for 453 poses, on one thread. Memory is the rise in resident memory "
            "during a fit. The costs of gated are those of a whole model file, with pose features, error "
            "estimates and export; the others' are those of the regressor alone."
        ),
        "<h2>Errors by object</h2>",
        _image(figures.errors_by_object(summary), "Finger and stability MSE of each method on each object"),
        *(f"<h3>{ERROR_LABELS[name]}</h3>{_error_table(summary, name)}" for name in figures.ERRORS),
        "<h2>Signed errors</h2>",
        _image(figures.signed_errors(summary), "Histograms of the signed error of each output"),
        _paragraph("Test rows whose predicted stability is off by more than 1% of its range:"),
        _table(["method", "too high", "too low"], (_stability_sides(summary, m) for m in summary.methods)),
        "<h2>Error against the amount of data</h2>",
        _image(figures.learning_curves(summary), "Finger and stability MSE against the rows fitted"),
        _paragraph("The first fold of each object, with the same settings and test rows at every size."),
        "<h2>Settings</h2>",
        _table(
            ["method", "settings"],
            ([m, summary.select("settings", method=m)[0]] for m in summary.methods),
            "text",
        ),
        _paragraph(f"grasp_models {__version__}, seed {protocol.seed}."),
    ]
    head = f'<meta charset="utf-8"><title>Grasp regression study</title><style>{_STYLE}</style>'
    body = "\n".join(parts)
    write_atomically(
        path, f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'
    )


def _method_text(summary: Summary, protocol: Protocol) -> str:
    rows = summary.select("fit_rows")
    searched = [m for m in summary.methods if m != "gated" and not protocol.as_thesis(m)]
    fixed = [m for m in summary.methods if protocol.as_thesis(m)]
    text = (
        f"Even and odd rows are tested apart, 10-fold each; {protocol.folds} of these {TEST_FOLDS} folds "
        f"were run, each fitting {rows.min():,} to {rows.max():,} valid rows."
    )
    if searched:
        limit = f"at most {protocol.search_rows:,}" if protocol.search_rows else "all"
        text += (
            f" The settings of {', '.join(searched)} were searched by 2-fold cross-validation on {limit} "
            "valid rows of each object, with the errors summed over the objects."
        )
    return text + (f" The thesis' own settings and inputs were used for {', '.join(fixed)}." if fixed else "")


def _error_table(summary: Summary, name: str) -> str:
    errors = summary.by_object(name)
    rows = [[label, *map(_number, values)] for label, values in zip(summary.objects, errors, strict=True)]
    return _table(["object", *summary.methods], rows, bold=(1 + errors.argmin(axis=1)).tolist())


def _stability_sides(summary: Summary, method: str) -> list[str]:
    shares = summary.histograms(method)[-1]
    middle = len(shares) // 2
    return [method, f"{shares[middle + 1 :].sum():.0%}", f"{shares[:middle].sum():.0%}"]


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _table(
    header: Sequence[str], rows: Iterable[Sequence[str]], kind: str = "", bold: Sequence[int] = ()
) -> str:
    """`bold` gives the column to stress in each row."""
    lines = ["".join(f"<th>{escape(name)}</th>" for name in header)]
    for index, row in enumerate(rows):
        cells = [escape(cell) for cell in row]
        if bold:
            cells[bold[index]] = f"<b>{cells[bold[index]]}</b>"
        lines.append("".join(f"<td>{cell}</td>" for cell in cells))
    return f'<table class="{kind}">' + "\n".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def _image(figure: Figure, description: str) -> str:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=130)
    encoded = base64.b64encode(content.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{encoded}">'
