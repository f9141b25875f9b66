"""A grasp table to a model file, by any method."""

from collections.abc import Sequence

import numpy as np

from grasp_models.errors import ModelError
from grasp_models.io.tables import MIN_ANGLE, GraspTable, describe_readings, finger_columns
from grasp_models.metadata import HandInfo, ObjectInfo
from grasp_models.region import Region
from grasp_models.training import METHODS
from grasp_models.training.export import export
from grasp_models.training.features import locate
from grasp_models.training.fitted import MISS_TOLERANCE, Examples, Fitted
from grasp_models.travel import travel_scale

MIN_VALID_ROWS = 20
_OVERSHOOT = 0.1  # rad past the closed angle that noise and offsets can explain
_NO_MISS_MARGIN = 0.2  # rad
_LONGEST_SLIDE = 0.15  # m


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
    hand = hand or bare_hand(table.fingers, infer_closed_angle(table))
    _check_readings(table, hand)
    regions, object = regions or [Region.around(table.poses)], object or ObjectInfo()
    examples = split_by_region(table, regions, object, hand.closed_angle)
    fits = [_fit(method, rows, region, seed) for rows, region in zip(examples, regions, strict=True)]
    return export(method, regions, hand, object, fits, examples)


def bare_hand(fingers: int, closed_angle: float) -> HandInfo:
    """All that a table says of its hand. No finger turns by as little as the longest jaws slide."""
    names, sliding = finger_columns(fingers), closed_angle < _LONGEST_SLIDE
    return HandInfo(closed_angle, joint_names=names, ratios=[1.0] * len(names), sliding=sliding)


def _check_readings(table: GraspTable, hand: HandInfo) -> None:
    if table.fingers != len(hand.joint_names):
        raise ModelError(
            f"the table has {describe_readings(finger_columns(table.fingers))}, but the hand has "
            f"{describe_readings(hand.joint_names)}"
        )
    scale, unit = travel_scale(hand.closed_angle), hand.unit
    if (largest := np.nanmax(table.angles)) > hand.closed_angle + _OVERSHOOT * scale:
        raise ModelError(
            f"a finger reaches {largest:.3g} {unit}, past the hand's closed angle {hand.closed_angle:g}"
        )
    if (least := np.nanmin(table.angles)) < MIN_ANGLE * scale:
        raise ModelError(f"a finger reads {least:.3g} {unit}; it is 0 when open and grows on closing")


def infer_closed_angle(table: GraspTable) -> float:
    """Where the largest readings pile up. Without such a pile no finger missed, and it lies past them all."""
    angles = table.angles[table.valid].ravel()
    if angles.max() <= 0:
        raise ModelError("no finger ever closes; a reading is 0 when open and grows on closing")
    scale = travel_scale(float(angles.max()))
    pile = angles[angles >= angles.max() - 3 * MISS_TOLERANCE * scale]
    below = np.count_nonzero(angles >= angles.max() - 9 * MISS_TOLERANCE * scale) - len(pile)
    exact = np.count_nonzero(angles == angles.max())
    if exact >= 3 and exact > len(pile) / 2:
        return round(float(angles.max()), 6)
    if len(pile) >= 3 + 2 * below:
        return round(float(np.median(pile)), 6)
    return round(float(angles.max()) + _NO_MISS_MARGIN * scale, 6)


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
