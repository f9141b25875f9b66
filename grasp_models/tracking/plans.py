"""Which planned action the robot is carrying out, judged from where its palm is.

It may be following any of the last few plans, since a new one can come while it is on its way. It is at a
planned pose if it is within `carry_mm` and `carry_deg` of it.
"""

from collections.abc import Sequence

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.results import Plan
from grasp_models.settings import Settings
from grasp_models.tracking.states import STILL


def openings_at(plans: Sequence[Plan], palm: Array, settings: Settings, *, in_reach: bool) -> Array:
    """The closing angles [K] at which the fingers may be waiting for a grasp, with the palm at `palm` [7].

    At a planned palm that is its own opening alone, since another's may be this one's contact angle. Above
    some, it is theirs. Elsewhere it is any, unless the part is `in_reach` of a grasp that nobody planned.
    """
    at, above, every = [], [], []
    for plan in plans:
        if not (grasps := ~plan.directions.any(axis=1)).any():
            continue
        palms, openings = plan.palms[grasps], plan.openings[grasps]
        metres, radians = geometry.distance(palms, palm)
        if (near := (metres <= settings.carry_mm / 1000) & (radians <= np.radians(settings.carry_deg))).any():
            gaps = metres * np.radians(settings.carry_deg) + radians * settings.carry_mm / 1000
            at.append(openings[near][gaps[near].argmin()])
        above += list(openings[are_below(palms, palm, settings)])
        every += list(openings)
    return np.array(at or above or ([] if in_reach else every))


def is_planned(plans: Sequence[Plan], palm: Array) -> bool:
    """Whether `palm` [7] is one of the plans' own, as nearly as an arm stands still."""
    gaps = (geometry.distance(plan.palms, palm) for plan in reversed(plans))
    return any(((1000 * metres <= STILL[0]) & (np.degrees(turn) <= STILL[1])).any() for metres, turn in gaps)


def are_below(palms: Array, palm: Array, settings: Settings) -> np.ndarray:
    """Whether each of `palms` [M, 7] is reached from `palm` [7] straight down, or along its own z axis."""
    up = np.array([0, 0, 1.0]) if settings.plane is None else settings.plane[:3]
    back = -geometry.to_matrix(palms[:, 3:])[..., 2]
    return (
        np.fmax(_along(palms, up, palm, settings), _along(palms, back, palm, settings))
        > -settings.carry_mm / 1000
    )


def touch_direction(plans: Sequence[Plan], palm: Array) -> Array | None:
    """That [3] of the last plan's touch whose palm is turned most like `palm` [7], if it has any touch."""
    if not plans or not (touches := plans[-1].directions.any(axis=1)).any():
        return None
    metres, radians = geometry.distance(plans[-1].palms[touches], palm)
    return plans[-1].directions[touches][np.lexsort((metres, radians.round(1)))[0]]


def overrun(plans: Sequence[Plan], palm: Array, settings: Settings) -> float:
    """Metres by which `palm` [7] is past the end of every planned touch that it is on; -inf if on none."""
    past = []
    for plan in plans:
        if (touches := plan.directions.any(axis=1)).any():
            along = _along(plan.palms[touches], plan.directions[touches], palm, settings)
            past += list((along - plan.travels[touches])[along > 0])
    return min(past, default=-np.inf)


def _along(starts: Array, directions: Array, palm: Array, settings: Settings) -> Array:
    """How far [M] the palm is from each of `starts` [M, 7] along its direction; NaN if off that line."""
    offsets = palm[:3] - starts[:, :3]
    along = (offsets * directions).sum(axis=1)
    aside = np.linalg.norm(offsets - along[:, None] * directions, axis=1)
    turned = geometry.distance(starts, palm)[1] > np.radians(settings.carry_deg)
    return np.where(turned | (aside > settings.carry_mm / 1000), np.nan, along)
