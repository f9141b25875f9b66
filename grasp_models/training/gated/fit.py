"""Fit the ensemble, and measure its errors on rows that it did not see."""

from dataclasses import replace

import numpy as np

from grasp_models.region import Region
from grasp_models.training.fitted import HEAD_OUTPUTS, Examples, Fitted, Outputs
from grasp_models.training.folds import folds
from grasp_models.training.gated.head import ensemble_graph
from grasp_models.training.gated.labels import measured_labels, taught_labels
from grasp_models.training.gated.recipe import ensemble_recipe, single_recipe, student_recipe
from grasp_models.training.gated.teaching import fit_ensemble
from grasp_models.training.metrics import INTERVAL_90

_SMALL_TABLE = 20_000  # valid rows
_WIDTH = 64  # gives chunks of 2,048 poses: the graph works on one network's layer at a time
_FOLDS = 6
_LEAST_HELD_OUT, _MOST_HELD_OUT = 200, 30_000  # rows
_REFIT_GAIN = 0.92  # errors shrink at least this much, against their intervals, from a fold's fit to the last


def fit_gated(examples: Examples, region: Region, seed: int = 0, *, fair: int | None = None) -> Fitted:
    """With `fair`, only that many first rows are a fair sample.

    A large table spares the held-out rows for good. A small one is fitted again with them, and that ensemble
    teaches the networks that are exported. A very small one holds out several folds in turn, to have enough
    rows to set the intervals by.
    """
    table = examples.table
    valid_rows = int(table.valid.sum())
    small = valid_rows < _SMALL_TABLE
    recipe = ensemble_recipe(valid_rows) if small else single_recipe(valid_rows)
    settings = {"members": recipe.angle.members, "steps": recipe.angle.schedule.steps, "width": _WIDTH}
    tests = _held_out(examples, fair or len(table), seed)
    if not small:
        tests = [tests[0][: min(_MOST_HELD_OUT, len(table) // 10)]]
    parts = []
    for fold in tests:
        ensemble = fit_ensemble(measured_labels(examples, fold), recipe, seed)
        parts.append(ensemble.predict(examples.features[fold]))
    rows = np.concatenate(tests)
    held_out = {name: np.concatenate([part[name] for part in parts]) for name in HEAD_OUTPUTS}
    widening = _widening(held_out, examples, rows)
    held_out["contact_std"] *= widening
    if small:
        widening *= _REFIT_GAIN
        teacher = fit_ensemble(measured_labels(examples), recipe, seed)
        labels = taught_labels(teacher, region, examples.features, seed)
        ensemble = fit_ensemble(labels, student_recipe(valid_rows), seed)
    ensemble = replace(ensemble, widening=widening)
    return Fitted(ensemble_graph(ensemble), ensemble.predict, rows, held_out, settings)


def _held_out(examples: Examples, fair: int, seed: int) -> list[np.ndarray]:
    """The test rows of as many folds as are needed, each in a random order."""
    rng = np.random.default_rng(seed)
    tests = [rng.permutation(test) for _, test in folds(examples.features, np.arange(fair), _FOLDS, seed)]
    counts = np.cumsum([examples.table.valid[test].sum() for test in tests])
    return tests[: 1 + np.searchsorted(counts, _LEAST_HELD_OUT)]


def _widening(held_out: Outputs, examples: Examples, rows: np.ndarray) -> float:
    """The factor that makes the 90% intervals hold 90% of the held-out contacts."""
    touched = examples.table.valid[rows, None] & ~examples.missed[rows]
    ratios = np.abs(held_out["contact_angles"] - examples.table.angles[rows]) / held_out["contact_std"]
    return float(max(np.quantile(ratios[touched], 0.9) / INTERVAL_90, 0.1)) if touched.any() else 1.0
