"""`lift` with a tolerance, and the planner's way to it."""

import re

import numpy as np
import pytest
from support.toy_model import toy_angles
from support.tracker_rig import GUESS, TRUE, Rig, millimetres, shifted

from grasp_models import geometry
from grasp_models.estimation import Plan, Settings
from grasp_models.metadata import ObjectInfo
from grasp_models.placing.nest import own_deviation
from grasp_models.placing.tolerance import Tolerance
from grasp_models.settings import per_axis
from grasp_models.symmetry import parse_symmetries
from grasp_models.twins import Twins

PERFECT = {"joint_bias": 0, "mount_mm": 0, "mount_deg": 0, "size_error": 0}
FREE = {"plan_goal": "hold"}


def follow_plans(rig):
    while len(palms := rig.all(Plan)[-1].palms):
        rig.open()
        rig.move(palms[0])
        rig.rest(toy_angles(geometry.relative(palms[0], TRUE)))
        if rig.verdict.word == "lift":
            break
    return rig


def test_lift_waits_for_the_tolerance_and_the_plans_reach_it():
    rig = follow_plans(Rig(tolerance_mm=3, **FREE, **PERFECT))
    assert rig.verdict.word == "lift"
    assert 1 < rig.verdict.grasp <= 6
    assert min(rig.verdict.probability, rig.verdict.tolerance_probability) >= 0.95
    assert millimetres(rig.estimate.pose, TRUE) < 3


def test_a_hold_alone_is_a_regrasp_that_gives_both_probabilities():
    rig = Rig(tolerance_mm=3, **FREE, **PERFECT)
    rig.close()
    assert rig.verdict.word == "regrasp"
    assert rig.verdict.probability > 0.9 > 0.6 > rig.verdict.tolerance_probability


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"tolerance_mm": 2, "mount_mm": 5, "joint_bias": 0.05, "max_grasps": 6}, "the robot's own errors"),
        ({"tolerance_mm": 0.05, **PERFECT}, "feels too little"),
        ({"tolerance_deg": 0.5, "nudge_mm": 2, "nudge_deg": 2, **PERFECT}, "each grasp moves the part"),
    ],
)
def test_a_tolerance_out_of_reach_ends_the_loop_with_the_axis_and_the_cause(settings, cause):
    rig = follow_plans(Rig(**FREE, **settings))
    reason = rig.all(Plan)[-1].reason
    assert cause in reason
    assert ("unknown about (" if "tolerance_deg" in settings else "unknown along (") in reason
    rig.open()
    rig.close()
    assert rig.verdict.word == "unknown"
    assert cause in rig.verdict.reason


@pytest.mark.parametrize(
    ("limits", "fits"),
    [
        ({"tolerance_mm": 1}, False),
        ({"tolerance_mm": 2.3, "tolerance_deg": 5.1}, True),
        ({"tolerance_axes_mm": (1.1, 0, 2.1)}, True),
        ({"tolerance_axes_mm": (0.9, 0, 0)}, False),
        ({"tolerance_axes_mm": (1.1, 0, 2.1), "tolerance_mm": 2}, False),
        ({"tolerance_axes_deg": (3.1, 0.1, 0)}, True),
        ({"tolerance_axes_deg": (0, 0, 3.9)}, False),
    ],
)
def test_limits_by_axis_apply_beside_those_on_the_whole(limits, fits):
    assert Tolerance.of(Settings(**limits), 0.04).fits(per_axis(1, 1) * [1, 0, -2, 3, 0, -4]) == fits


@pytest.mark.parametrize(("fold", "within"), [("round", True), (4, False), (24, False), (40, False)])
def test_a_turn_that_the_symmetry_hides_does_not_count(fold, within):
    twins = Twins.of(ObjectInfo(symmetries=parse_symmetries([f"z:{fold}@0.1,0,0"]), toothed=fold == 24))
    axis = shifted(geometry.IDENTITY, 0.1)
    turned = geometry.compose(geometry.perturb(axis, np.array([0, 0, 0, 0, 0, 0.1])), geometry.invert(axis))
    miss = own_deviation(twins.nearest(geometry.compose(GUESS, turned), GUESS), GUESS)
    assert Tolerance.of(Settings(tolerance_mm=1, tolerance_deg=1), 0.04).fits(miss) == within


def test_a_perfect_robot_is_never_told_to_calibrate_and_hears_what_could_be_reached():
    reason = follow_plans(Rig(tolerance_mm=0.05, **FREE, **PERFECT)).all(Plan)[-1].reason
    assert "calibrate" not in reason
    reachable = float(re.search(r"about ([\d.]+) mm could be", reason)[1])
    assert follow_plans(Rig(tolerance_mm=1.5 * reachable, **FREE, **PERFECT)).verdict.word == "lift"
