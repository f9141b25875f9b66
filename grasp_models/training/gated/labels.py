"""What the networks are taught: measured rows, or an ensemble's answers at made-up poses."""

from dataclasses import dataclass

import numpy as np

from grasp_models.geometry import Array
from grasp_models.parallel import in_threads
from grasp_models.region import Region
from grasp_models.training.features import pose_features
from grasp_models.training.fitted import Examples
from grasp_models.training.gated.ensemble import NetworkEnsemble

_ASKED = 40_960  # poses of each of the two kinds
_PARTS = 8
_JITTER = 0.2  # of the difference between two rows
_RULED_OUT = 0.995  # the chance of a miss or collision beyond which a pose teaches no angle


@dataclass(frozen=True, eq=False)
class Labels:
    """NaN marks what a row does not teach."""

    features: Array  # [N, F]
    angles: Array  # [N, fingers] rad, on contact
    angle_std: Array | None  # [N, fingers] rad, where the angles are a teacher's
    events: Array  # [N, fingers + 1] the chance of each finger's miss, then of collision
    stability: Array  # [N, 2] the stability, and the chance of force closure
    closed_angle: float
    touches: Array | None = None  # as in `GraspTable`


def measured_labels(examples: Examples, held_out: np.ndarray | None = None) -> Labels:
    table = examples.table
    events = np.column_stack([examples.missed, ~table.valid]).astype(np.float32)
    stability = np.column_stack([table.stability, table.stability > 0]).astype(np.float32)
    events[~table.valid, :-1] = np.nan
    if held_out is not None:
        events[held_out] = stability[held_out] = np.nan
    angles = np.where(events[:, :-1] == 0, table.angles.astype(np.float32), np.nan)
    return Labels(examples.features, angles, None, events, stability, examples.closed_angle, table.touches)


def taught_labels(teacher: NetworkEnsemble, region: Region, seen: Array, seed: int) -> Labels:
    """Half of the poses fill the region. Half lie near the `seen` features, which may crowd together."""
    rng = np.random.default_rng(seed)
    row, one, other = seen[rng.integers(len(seen), size=(3, _ASKED))]
    even = pose_features(region, region.from_unit(rng.uniform(-1, 1, (_ASKED, 6))))
    features = np.concatenate([even, row + _JITTER * (one - other)])
    parts = list(in_threads(teacher.predict, ((part,) for part in np.array_split(features, _PARTS))))
    answers = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    collision, misses = answers["collision_probability"], answers["miss_probability"]
    collides, no_contact = collision > _RULED_OUT, 1 - (1 - collision) * (1 - misses) > _RULED_OUT
    return Labels(
        features=features,
        angles=np.where(no_contact, np.nan, answers["contact_angles"]),
        angle_std=answers["contact_std"],
        events=np.hstack([np.where(collides, np.nan, misses), collision]),
        stability=np.where(
            collides, np.nan, np.hstack([answers["stability"], answers["stable_probability"]])
        ),
        closed_angle=teacher.closed_angle,
    )
