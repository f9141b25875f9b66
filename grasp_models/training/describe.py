"""The metadata of a new model, from its rows and its held-out predictions."""

from collections.abc import Sequence

import numpy as np

from grasp_models.geometry import Array
from grasp_models.io.tables import GraspTable
from grasp_models.metadata import HandInfo, ModelInfo, ObjectInfo, Readings, StabilitySpread
from grasp_models.region import Region
from grasp_models.training.fitted import HEAD_OUTPUTS, Examples, Fitted, missed
from grasp_models.training.metrics import score, score_stability

_READING_BINS = 24
_UNIFORM_SHARE = 0.02  # of the readings' density, so that no reading is impossible
_ROWS_PER_STABILITY_BIN = 100


def describe(
    method: str,
    regions: Sequence[Region],
    hand: HandInfo,
    object_info: ObjectInfo,
    fits: Sequence[Fitted],
    examples: Sequence[Examples],
) -> ModelInfo:
    """Readings come from the held-out rows too: only those are sure to be a fair sample of the regions."""
    pairs = zip(fits, examples, strict=True)
    table = GraspTable.concatenate([rows.table[fit.held_out_rows] for fit, rows in pairs])
    outputs = {name: np.concatenate([fit.held_out[name] for fit in fits]) for name in HEAD_OUTPUTS}
    settings = fits[0].settings
    if len(fits) > 1:
        settings = {"width": max(f.settings["width"] for f in fits), "regions": [f.settings for f in fits]}
    return ModelInfo(
        method=method,
        regions=list(regions),
        hand=hand,
        object=object_info,
        readings=_readings(table, hand.closed_angle),
        stability=_stability_spread(outputs["stability"][:, 0], table.stability),
        rows=sum(len(rows.table) for rows in examples),
        errors=score(outputs, table, hand.closed_angle) | _stability_errors(fits, examples),
        settings=settings,
    )


def _stability_errors(fits: Sequence[Fitted], examples: Sequence[Examples]) -> dict[str, float]:
    pairs = [
        (fit.held_out["stability"][:, 0], rows.table.stability[fit.held_out_rows])
        if fit.unseen_stability is None
        else (fit.unseen_stability, rows.table.stability)
        for fit, rows in zip(fits, examples, strict=True)
    ]
    return score_stability(*np.concatenate(pairs, axis=1))


def _readings(table: GraspTable, closed_angle: float) -> Readings:
    angles = table.angles[table.valid].clip(0, closed_angle)
    misses = missed(angles, closed_angle)
    densities = []
    for finger in range(table.fingers):
        counts = np.histogram(angles[~misses[:, finger], finger], _READING_BINS, (0, closed_angle))[0]
        counts = counts + max(1.0, _UNIFORM_SHARE * counts.sum()) / _READING_BINS
        densities.append(counts / counts.sum() * _READING_BINS / closed_angle)
    return Readings(
        miss_rate=((misses.sum(axis=0) + 1) / (len(angles) + 2)).tolist(),
        contact_density=np.round(densities, 6).tolist(),
        collision_rate=float(1 - table.valid.mean()),
    )


def _stability_spread(predicted: Array, true: Array) -> StabilitySpread:
    stable = true > 0
    if not stable.any():
        return StabilitySpread([0.0], [[0.0, 0.0]])
    predicted, true = predicted[stable].astype(float), true[stable]
    groups = np.array_split(np.argsort(predicted), np.clip(len(true) // _ROWS_PER_STABILITY_BIN, 1, 32))
    quantiles = [np.quantile(true[group], np.linspace(0, 1, 41)) for group in groups]
    return StabilitySpread(
        [float(predicted[group].mean()) for group in groups],
        [[float(f"{value:.4g}") for value in row] for row in quantiles],
    )
