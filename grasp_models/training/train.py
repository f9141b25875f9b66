"""A grasp table to a model file, by any method."""

from collections.abc import Sequence

import numpy as np

from grasp_models.errors import ModelError
from grasp_models.io.tables import GraspTable
from grasp_models.metadata import HandInfo, ObjectInfo
from grasp_models.region import Region
from grasp_models.training import METHODS
from grasp_models.training.export import export
from grasp_models.training.features import locate
from grasp_models.training.fitted import MISS_TOLERANCE, Examples, Fitted

MIN_VALID_ROWS = 20
_OVERSHOOT = 0.1  # rad past the closed angle that noise and offsets can explain
_NO_MISS_MARGIN = 0.2  # rad


def train(
    table: GraspTable,
    method: str = "gated",
    *,
    regions: Sequence[Region] | None = None,
    hand: HandInfo | None = None,
    object: ObjectInfo | None = None,
    seed: int = 0,
) -> bytes:
    """The bytes of an ONNX model. What is not given is inferred; rows in no region are left out."""
    if method not in METHODS:
        raise ModelError(f"unknown method {method}; the methods are {', '.join(METHODS)}")
    if table.valid.sum() < MIN_VALID_ROWS:
        raise ModelError(
            f"{table.valid.sum()} valid rows are too few to train on; {MIN_VALID_ROWS} is the least"
        )
    if method != "gated" and (unknown := np.isnan(table.stability[table.valid]).sum()):
        raise ModelError(f"{unknown:,} valid rows have no stability, which {method} needs; gated does not")
    hand = hand or HandInfo(infer_closed_angle(table))
    if (largest := np.nanmax(table.angles)) > hand.closed_angle + _OVERSHOOT:
        raise ModelError(
            f"a finger reaches {largest:.3g} rad, past the hand's closed angle {hand.closed_angle:g}"
        )
    regions, object = regions or [Region.around(table.poses)], object or ObjectInfo()
    examples = split_by_region(table, regions, object, hand.closed_angle)
    fits = [_fit(method, rows, region, seed) for rows, region in zip(examples, regions, strict=True)]
    return export(method, regions, hand, object, fits, examples)


def infer_closed_angle(table: GraspTable) -> float:
    """Where the largest readings pile up. Without such a pile no finger missed, and it lies past them all."""
    angles = table.angles[table.valid].ravel()
    pile = angles[angles >= angles.max() - 3 * MISS_TOLERANCE]
    below = np.count_nonzero(angles >= angles.max() - 9 * MISS_TOLERANCE) - len(pile)
    exact = np.count_nonzero(angles == angles.max())
    if exact >= 3 and exact > len(pile) / 2:
        return round(float(angles.max()), 6)
    if len(pile) >= 3 + 2 * below:
        return round(float(np.median(pile)), 6)
    return round(float(angles.max()) + _NO_MISS_MARGIN, 6)


def split_by_region(
    table: GraspTable, regions: Sequence[Region], object_info: ObjectInfo, closed_angle: float
) -> list[Examples]:
    features, nearest, inside = locate(regions, object_info.symmetries, table.poses)
    examples = []
    for index, region in enumerate(regions):
        rows = inside & (nearest == index)
        if (count := table.valid[rows].sum()) < MIN_VALID_ROWS:
            raise ModelError(
                f"only {count} valid rows lie in the region ({region}); "
                f"the rows span {Region.around(table.poses)}"
            )
        examples.append(Examples(features[rows], table[rows], closed_angle))
    return examples


def _fit(method: str, examples: Examples, region: Region, seed: int) -> Fitted:
    if method == "gated":  # each branch imports its own training library
        from grasp_models.training.gated import fit_gated

        return fit_gated(examples, region, seed)
    from grasp_models.training.classic import fit_classic

    return fit_classic(method, examples, seed)
