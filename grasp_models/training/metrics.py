"""How good a model's outputs are on rows whose truth is known."""

import numpy as np

from grasp_models.geometry import Array
from grasp_models.io.tables import GraspTable
from grasp_models.metadata import ERROR_LABELS
from grasp_models.training.fitted import Outputs, missed

INTERVAL_90 = 1.6449  # standard deviations


def reliability(probability: Array, happened: np.ndarray, bins: int = 10) -> tuple[Array, Array, Array]:
    """For each occupied bin of probability: its mean, how often the event happened, and its share of rows."""
    index = np.minimum((probability * bins).astype(int), bins - 1)
    counts, promised, seen = (np.bincount(index, w, bins) for w in (None, probability, happened))
    used = counts > 0
    return promised[used] / counts[used], seen[used] / counts[used], counts[used] / len(index)


def events(outputs: Outputs, table: GraspTable, closed_angle: float) -> dict[str, tuple[Array, np.ndarray]]:
    """Each probability beside whether its event happened, on the rows where that is known."""
    scored = np.isfinite(table.stability)
    misses = missed(table.angles[table.valid], closed_angle)
    return {
        "miss": (outputs["miss_probability"][table.valid].ravel(), misses.ravel()),
        "stable": (outputs["stable_probability"][scored, 0], table.stability[scored] > 0),
        "collision": (outputs["collision_probability"][:, 0], ~table.valid),
    }


def score_stability(predicted: Array, true: Array) -> dict[str, float]:
    """The figures that stabilities [N] can give. A true one is NaN where it is not known."""
    if not (known := np.isfinite(true)).any():
        return {}
    mse, variance = float(np.mean((predicted - true)[known] ** 2)), float(true[known].var())
    return {"stability_mse": mse} | ({"stability_r2": 1 - mse / variance} if variance > 1e-20 else {})


def score(outputs: Outputs, table: GraspTable, closed_angle: float) -> dict[str, float]:
    """The figures of `ERROR_LABELS`, less those that these rows cannot give."""
    figures: dict[str, float] = {}
    pairs = events(outputs, table, closed_angle)
    if table.valid.any():
        error = (outputs["joint_angles"] - table.angles)[table.valid]
        figures["finger_mse"], figures["finger_median"] = np.mean(error**2), np.median(np.abs(error))
        figures["miss_error_rate"] = np.mean((pairs["miss"][0] > 0.5) != pairs["miss"][1])
    if (touched := table.valid[:, None] & ~missed(table.angles, closed_angle)).any():
        inside = np.abs(outputs["contact_angles"] - table.angles) <= INTERVAL_90 * outputs["contact_std"]
        figures["contact_coverage"] = inside[touched].mean()
    figures |= score_stability(outputs["stability"][:, 0], table.stability)
    for name, (probability, happened) in pairs.items():
        if len(happened):
            promised, seen, share = reliability(probability, happened)
            figures[f"{name}_calibration"] = float(share @ np.abs(promised - seen))
    return {name: float(figures[name]) for name in ERROR_LABELS if name in figures}
