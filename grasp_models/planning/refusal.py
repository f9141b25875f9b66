"""Why a tolerance is out of reach, and what would be reachable."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.planning.forecast import Ensemble, centre_of
from grasp_models.planning.limits import Obstacles, Reach
from grasp_models.planning.planner import Planner

_ERRORS = ("mount_mm", "mount_deg", "joint_bias", "give_mm", "support_mm")


def why_out_of_reach(
    planner: Planner, start: Ensemble, misses: Array, chance: Callable[[Planner], float]
) -> str:
    """`misses` [N, 6] are the least that can be reached. `chance` is that of fitting, by any planner."""
    settings, goal = planner.forecaster.settings, planner.goal
    tolerance = goal.tolerance
    needed = np.quantile(tolerance.sizes(misses), settings.lift_probability, axis=0)
    reachable, turn = (
        np.maximum(needed, tolerance.limits),
        (needed / tolerance.limits).argmax() in (3, 4, 5, 7),
    )
    scaled = misses[:, 3 * turn : 3 * turn + 3] * _limited(tolerance.limits, turn)
    axis = np.linalg.eigh(scaled.T @ scaled)[1][:, -1]
    pose = planner.forecaster.body.reported(
        centre_of(start.grip.poses, start.weights) if start.grip else start.centre
    )
    direction = geometry.rotate(pose[3:], axis)
    direction *= np.sign(direction[np.abs(direction).argmax()])
    numbers = ", ".join(f"{each + 0:.1f}" for each in direction.round(1))
    where = f"{'about' if turn else 'along'} ({numbers}), near {'xyz'[np.abs(direction).argmax()]}"
    return (
        f"the tolerance of {tolerance} cannot be reached in {settings.max_grasps} actions; about "
        f"{tolerance.describe(reachable)} could be. Most is unknown {where} of {settings.fixed_frame}, "
        f"because {_cause(planner, chance)}"
    )


def _limited(limits: Array, turn: bool) -> Array:
    """[3]: how much each axis of the position, or of the turn, counts."""
    return 1 / np.minimum(limits[3 * turn : 3 * turn + 3], limits[6 + turn])


def _cause(planner: Planner, chance: Callable[[Planner], float]) -> str:
    settings, goal, now = planner.forecaster.settings, planner.goal, chance(planner)

    def helps(other: Planner) -> bool:
        """Whether it at least halves the chance to miss."""
        return chance(other) >= (1 + now) / 2

    def without(kind: type) -> Planner:
        return replace(planner, limits=[limit for limit in planner.limits if not isinstance(limit, kind)])

    if any(isinstance(limit, Obstacles) for limit in planner.limits) and helps(without(Obstacles)):
        return "the obstacles are in the way of the actions that would find it"
    if settings.max_move_deg < 180 and planner.forecaster.motion.face and helps(without(Reach)):
        return "the hand may not move far enough: raise max_move_mm and max_move_deg"
    errors = ", ".join(
        name
        for name in _ERRORS
        if getattr(settings, name) and (name != "support_mm" or settings.support_plane)
    )
    if (goal.nest or not goal.cancels) and helps(
        replace(planner, goal=replace(goal, nest=None, cancels=True, noise=np.zeros((6, 0))))
    ):
        if goal.nest:
            return (
                "the taught place is not known well enough for a part that is held this way: teach more parts"
            )
        return f"of the robot's own errors ({errors}): teach the place with place_file, or calibrate it"
    if planner.forecaster.motion.face and not settings.touch:
        return "no squeeze pushes the part to a known place that way: set touch, or add a sharper camera"
    if planner.forecaster.motion.grip_noise:
        return "each grasp moves the part more than the fingers feel: fix it, or add a sharper camera"
    return (
        "this hand feels too little of the part's shape that way: allow larger moves, or add a sharper camera"
    )
