"""Whether further grasps can bring the pose within its tolerance, and if not, along what axis and why.

The forecast of many grasps is run ahead, each time with the one that teaches most. It is linear about a pose
that is nearly known, and so errs towards hope: the loop is not ended too soon.
"""

from dataclasses import replace

import numpy as np

from grasp_models.geometry import Array
from grasp_models.planning.forecast import Forecast, given_errors
from grasp_models.planning.planner import NoPlan, Planner

_CANDIDATES = 100


def why_out_of_reach(
    planner: Planner, grasps: int, last: Array | None, offered: Array | None, rng: np.random.Generator
) -> str:
    """Why the tolerance cannot be met within `max_grasps`, of which that many are made; or ''."""
    settings, tolerance, belief = planner.settings, planner.tolerance, planner.forecaster
    left = max(settings.max_grasps - grasps, 0)
    roaming = replace(  # each grasp may go a move further than the last
        settings,
        plan_goal="learn",
        max_move_mm=min(settings.max_move_mm * max(left // 2, 1), 10_000),
        max_move_deg=min(settings.max_move_deg * max(left // 2, 1), 180),
    )
    shortlist = Planner(belief, tolerance, roaming).shortlist
    try:
        palms = shortlist(last, offered, rng)[:_CANDIDATES]
        if last is None:  # a symmetric part's other sides are candidates only from the second grasp on
            palms = np.concatenate([palms, shortlist(palms[0], offered, rng)[:_CANDIDATES]])
    except NoPlan:
        return ""  # which the plan itself says
    forecast = belief.narrowed(rng).forecast(palms, 2 * len(belief.states) + 16)
    best = _sharpest(planner, forecast, belief.covariance, left)
    if left and tolerance.probability(best) >= settings.lift_probability:
        return ""
    variances, axes = np.linalg.eigh(tolerance.blocks(best))
    turn = int(np.argmax(variances[:, -1] / tolerance.limits**2))
    axis, std = axes[turn, :, -1], np.sqrt(variances[turn, -1])
    axis = axis * np.sign(axis[np.abs(axis).argmax()])
    direction = (
        f"({', '.join(f'{each + 0:.1f}' for each in axis.round(1))}), near {'xyz'[np.abs(axis).argmax()]}"
    )
    error = f"{np.degrees(std):.2g} deg about" if turn else f"{1000 * std:.2g} mm along"
    return (
        f"the tolerance of {tolerance} cannot be reached in {settings.max_grasps} grasps: "
        f"a deviation of {error} {direction} of {settings.fixed_frame} stays, "
        f"because {_cause(planner, forecast, left)}"
    )


def _cause(planner: Planner, forecast: Forecast, left: int) -> str:
    belief, known = planner.forecaster, given_errors(planner.forecaster.covariance)
    if belief.errors.size and (
        planner.tolerance.probability(_sharpest(planner, forecast, known, left))
        >= planner.settings.lift_probability
    ):
        return "of the robot's own errors (mount_mm, mount_deg, joint_bias, size_error): calibrate it"
    if belief.motion.grip_noise:
        return "each grasp moves the part more than the fingers feel: fix it, or add a sharper camera"
    return (
        "this hand feels too little of the part's shape that way: allow larger moves, or add a sharper camera"
    )


def _sharpest(planner: Planner, forecast: Forecast, covariance: Array, grasps: int) -> Array:
    """The pose's covariance [6, 6] at its best over that many greedy grasps."""
    of_origin, lack = planner.forecaster.of_origin, planner.tolerance.lack
    passed = [covariance]
    for _ in range(grasps):
        after = forecast.after(passed[-1])
        passed.append(after[lack(of_origin(after)).argmin()])
    return min(map(of_origin, passed[bool(grasps) :]), key=lambda each: float(lack(each)))
