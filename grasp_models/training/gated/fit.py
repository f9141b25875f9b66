"""Fit the ensemble, and measure its errors on rows that it did not see."""

from dataclasses import replace

import numpy as np

from grasp_models.training.fitted import HEAD_OUTPUTS, Examples, Fitted, Outputs
from grasp_models.training.gated.ensemble import fit_ensemble
from grasp_models.training.gated.head import ensemble_graph
from grasp_models.training.gated.recipe import SMALL_TABLE, choose_recipe
from grasp_models.training.metrics import INTERVAL_90

_FOLDS = 6
_LEAST_HELD_OUT, _MOST_HELD_OUT = 200, 30_000  # rows


def fit_gated(examples: Examples, seed: int = 0, *, fair: int | None = None) -> Fitted:
    """With `fair`, only that many first rows are a fair sample.

    A large table spares the held-out rows for good. A small one is fitted again with them, and a very small
    one holds out several folds in turn, to have enough rows to set the intervals by.
    """
    table = examples.table
    valid_rows = int(table.valid.sum())
    recipe = choose_recipe(valid_rows)
    folds = _folds(examples, fair or len(table), seed)
    if valid_rows >= SMALL_TABLE:
        folds = [folds[0][: min(_MOST_HELD_OUT, len(table) // 10)]]
    rows = np.concatenate(folds)
    parts = []
    for fold in folds:
        used = np.ones(len(table), bool)
        used[fold] = False
        ensemble = fit_ensemble(examples, used, recipe, seed)
        parts.append(ensemble.predict(examples.features[fold]))
    held_out = {name: np.concatenate([part[name] for part in parts]) for name in HEAD_OUTPUTS}
    if valid_rows < SMALL_TABLE:
        ensemble = fit_ensemble(examples, np.ones(len(table), bool), recipe, seed)
    ensemble = replace(ensemble, widening=_widening(held_out, examples, rows))
    held_out["contact_std"] *= ensemble.widening
    settings = {
        "members": recipe.angle.members,
        "hidden": list(recipe.angle.hidden),
        "sheets": recipe.sheets,
        "steps": recipe.angle.schedule.steps,
        "width": 64 if recipe.angle.members == 1 else 128,
    }
    return Fitted(ensemble_graph(ensemble), ensemble.predict, rows, held_out, settings)


def _folds(examples: Examples, fair: int, seed: int) -> list[np.ndarray]:
    """As many folds as are needed. Repeats of a pose share a fold, or they would flatter the errors."""
    rng = np.random.default_rng(seed)
    poses = np.unique(
        examples.features[:fair] @ rng.normal(size=examples.features.shape[1]), return_inverse=True
    )[1]
    if poses.max() < _FOLDS:
        poses = np.arange(fair)
    fold_of = rng.permutation(poses.max() + 1)[poses] % _FOLDS
    folds = [rng.permutation(np.flatnonzero(fold_of == fold)) for fold in range(_FOLDS)]
    held_out = np.cumsum([examples.table.valid[fold].sum() for fold in folds])
    return folds[: 1 + np.searchsorted(held_out, _LEAST_HELD_OUT)]


def _widening(held_out: Outputs, examples: Examples, rows: np.ndarray) -> float:
    """The factor that makes the 90% intervals hold 90% of the held-out contacts."""
    touched = examples.table.valid[rows, None] & ~examples.missed[rows]
    ratios = np.abs(held_out["contact_angles"] - examples.table.angles[rows]) / held_out["contact_std"]
    return float(max(np.quantile(ratios[touched], 0.9) / INTERVAL_90, 0.1)) if touched.any() else 1.0
