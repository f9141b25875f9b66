"""Thresholds on a reading, from the joint's travel, the driver's step and what the models predict.

An "angle" is the closing angle: 0 for the open hand, in radians, or in metres for sliding jaws.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from grasp_models.metadata import HandInfo
from grasp_models.model import GraspModel
from grasp_models.settings import Settings
from grasp_models.tracking.scatter import FEWEST

Angles = tuple[float, ...]  # one for each reading

_SIGMAS = 5  # noise passes this once in two million readings
# Shares of the travel. A BarrettHand's is 2.44 rad.
_RELEASE = 0.08 / 2.44  # more than backlash and the give of a finger when its motor stops
_OVERTRAVEL = 0.2 / 2.44  # an uncalibrated zero is off by less, and a wrong sign or offset by more
MODEL_ERROR = 0.02  # by which a real hand may stop short of, or beyond, what its model predicts
_SAMPLES = 1000  # poses in each region


class Thresholds(NamedTuple):
    noise: float  # two readings of a finger at rest differ by less
    release: float  # an opening of the mean angle that lets the object go
    overtravel: float  # how far a reading may be outside the travel

    @classmethod
    def of(cls, settings: Settings, travel: float) -> "Thresholds":
        noise = settings.joint_resolution + _SIGMAS * settings.joint_noise
        return cls(noise, max(_RELEASE * travel, 2 * noise), max(_OVERTRAVEL * travel, noise))


def unit(hand: HandInfo) -> str:
    return "m" if hand.sliding else "rad"


def mean_angle(angles: Angles) -> float:
    """Of magnitudes: a hand with a wrong sign still closes, and is then told that it is out of range."""
    return sum(map(abs, angles)) / len(angles)


def closing_threshold(models: Sequence[GraspModel]) -> float:
    """A mean finger angle a little below that of any grasp that the models know."""
    return min(_known_grasps(model)[0] for model in models)


def deepest_grasp(models: Sequence[GraspModel]) -> float:
    """An angle that some finger stays short of, in any grasp that the models know."""
    return max(_known_grasps(model)[1] for model in models)


@lru_cache(maxsize=32)
def _known_grasps(model: GraspModel) -> tuple[float, float]:
    points = np.random.default_rng(0).uniform(-1, 1, (_SAMPLES, 6))
    seen = model.predict(np.concatenate([region.from_unit(points) for region in model.info.regions]))
    angles = seen.joint_angles[seen.collision_probability <= max(0.5, seen.collision_probability.min())]
    travel = model.info.hand.closed_angle
    margin, first_touch = MODEL_ERROR * travel, angles.min(axis=1)
    wild = (FEWEST - 1) / _SAMPLES  # the share of predictions that is passed over
    least = np.quantile(angles.mean(axis=1), wild, method="lower")
    touching = first_touch[first_touch < travel - margin]
    deepest = np.quantile(touching, 1 - wild) if len(touching) else travel
    # A hand that has closed by less than a release is open, unless the part all but fills it.
    lower_bound = min(_RELEASE * travel + margin, np.median(angles.mean(axis=1)) / 2)
    return float(max(least - margin, lower_bound)), float(deepest + margin)
