"""Fit the networks, and measure their errors on rows that they did not see."""

from dataclasses import replace

import numpy as np

from grasp_models.geometry import Array
from grasp_models.region import Region
from grasp_models.training.fitted import HEAD_OUTPUTS, Examples, Fitted, Outputs
from grasp_models.training.folds import folds
from grasp_models.training.gated.ensemble import NetworkEnsemble
from grasp_models.training.gated.head import ensemble_graph
from grasp_models.training.gated.labels import Labels, measured_labels, taught_labels
from grasp_models.training.gated.recipe import Recipe, ensemble_recipe, single_recipe, student_recipe
from grasp_models.training.gated.teaching import fit_ensemble
from grasp_models.training.metrics import INTERVAL_90

_SMALL_TABLE = 20_000  # valid rows
_WIDTH = 64  # gives chunks of 2,048 poses: the graph works on one network's layer at a time
_FOLDS, _STABILITY_FOLDS = 6, 4
_ENOUGH_FOR_STABILITY = 1000  # held-out rows
_VOUCHING = 20  # rows
_LEAST_HELD_OUT, _MOST_HELD_OUT = 200, 30_000  # rows


def fit_gated(examples: Examples, region: Region, seed: int = 0, *, fair: int | None = None) -> Fitted:
    """With `fair`, the rows were simulated for this fit, and only that many first ones are a fair sample.

    Such rows, or a large table, train the exported networks directly. A small table trains an ensemble,
    which teaches them.
    Either way, a tenth of the rows, held out throughout, gives the exported networks' errors and intervals.

    A table too small to spare those rows is cross-validated and then fitted in full. Its errors and intervals
    are those of fits to fewer rows, and so err on the safe side.
    """
    valid_rows, stable_rows = int(examples.table.valid.sum()), int((examples.table.stability > 0).sum())
    simulated = fair is not None
    small = valid_rows < _SMALL_TABLE and not simulated
    recipe = (
        ensemble_recipe(valid_rows, stable_rows) if small else single_recipe(valid_rows, simulated=simulated)
    )
    settings = {"members": recipe.angle.members, "steps": recipe.angle.schedule.steps, "width": _WIDTH}

    def fit(held_out: np.ndarray | None) -> NetworkEnsemble:
        return (_fit_teacher if small else fit_ensemble)(measured_labels(examples, held_out), recipe, seed)

    tests, spared = _held_out(examples, fair or len(examples.table), seed, small)
    rows = np.concatenate(tests)
    ensemble = fit(rows if spared else None)
    if small:
        labels = taught_labels(ensemble, region, examples.features, seed)
        ensemble = fit_ensemble(labels, student_recipe(valid_rows, recipe), seed)
    parts = [(ensemble if spared else fit(test)).predict(examples.features[test]) for test in tests]
    held_out = {name: np.concatenate([part[name] for part in parts]) for name in HEAD_OUTPUTS}
    ensemble = replace(ensemble, widening=_widening(held_out, examples, rows))
    held_out["contact_std"] *= ensemble.widening
    few = small and len(rows) < _ENOUGH_FOR_STABILITY and stable_rows
    stability = _cross_validate_stability(examples, recipe, seed) if few else None
    return Fitted(ensemble_graph(ensemble), ensemble.predict, rows, held_out, settings, stability)


def _fit_teacher(labels: Labels, recipe: Recipe, seed: int) -> NetworkEnsemble:
    """An ensemble whose stability stays below a value that enough rows vouch for.

    A rare further contact gives several times the usual stability. A few such rows show neither where that
    happens nor how often, and a network would run wild about them.
    """
    stable = np.sort(labels.stability[labels.stability[:, 0] > 0, 0])
    most = float(stable[-1 - min(len(stable) // 30, _VOUCHING)]) if len(stable) else 0.0
    return replace(fit_ensemble(labels, recipe, seed), most_stable=most)


def _cross_validate_stability(examples: Examples, recipe: Recipe, seed: int) -> Array:
    """[N], by half the ensemble. A few rows hold most of its variance, so a tenth gives a random R²."""
    recipe = replace(recipe, stability=replace(recipe.stability, members=(recipe.stability.members + 1) // 2))
    predicted = np.empty(len(examples.table))
    for _, test in folds(examples.features, np.arange(len(predicted)), _STABILITY_FOLDS, seed):
        labels = measured_labels(examples, test)
        labels.angles[:] = labels.events[:] = np.nan
        predicted[test] = _fit_teacher(labels, recipe, seed).predict(examples.features[test])["stability"][
            :, 0
        ]
    return predicted


def _held_out(examples: Examples, fair: int, seed: int, small: bool) -> tuple[list[np.ndarray], bool]:
    """The test rows of as many folds as are needed, and whether the table can spare them for good."""
    rows, valid = np.arange(fair), examples.table.valid
    if not small or valid[:fair].sum() >= 10 * _LEAST_HELD_OUT:
        tenth = np.random.default_rng(seed).permutation(folds(examples.features, rows, 10, seed)[0][1])
        return [tenth[:_MOST_HELD_OUT]], True
    tests = [test for _, test in folds(examples.features, rows, _FOLDS, seed)]
    return tests[
        : 1 + np.searchsorted(np.cumsum([valid[test].sum() for test in tests]), _LEAST_HELD_OUT)
    ], False


def _widening(held_out: Outputs, examples: Examples, rows: np.ndarray) -> float:
    """The factor that makes the 90% intervals hold 90% of the held-out contacts."""
    touched = examples.table.valid[rows, None] & ~examples.missed[rows]
    ratios = np.abs(held_out["contact_angles"] - examples.table.angles[rows]) / held_out["contact_std"]
    return float(max(np.quantile(ratios[touched], 0.9) / INTERVAL_90, 0.1)) if touched.any() else 1.0
