"""`lift` with a tolerance, and the planner's way to it."""

import numpy as np
import pytest
from grasp_models.planning.tolerance import Tolerance
from scipy.stats import chi2
from support.toy_model import toy_angles, toy_model, toy_model_bytes
from support.toy_motion import with_info
from support.tracker_rig import GUESS, TRUE, Rig, millimetres, shifted

from grasp_models import geometry
from grasp_models.estimation import Plan, Settings
from grasp_models.metadata import ObjectInfo
from grasp_models.settings import per_axis
from grasp_models.symmetry import parse_symmetries

PERFECT = {"joint_bias": 0, "mount_mm": 0, "mount_deg": 0, "size_error": 0}
FREE = {"plan_goal": "hold", "max_move_mm": 1000, "max_move_deg": 180}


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
    assert ("deg about (" if "tolerance_deg" in settings else "mm along (") in reason
    rig.open()
    rig.close()
    assert rig.verdict.word == "unknown"
    assert cause in rig.verdict.reason


def test_the_probability_of_a_gaussian_is_chi_squared():
    tolerance = Tolerance.of(toy_model(), GUESS, Settings(tolerance_mm=2))
    assert tolerance.probability(np.diag(per_axis(1, 30) ** 2)) == pytest.approx(chi2.cdf(4, 3), abs=0.04)


@pytest.mark.parametrize(("fold", "within"), [("round", 1), (4, 0), (24, 0), (40, 0)])
def test_a_turn_that_the_symmetry_hides_does_not_count(fold, within):
    part = ObjectInfo(symmetries=parse_symmetries([f"z:{fold}@0.1,0,0"]), toothed=fold == 24)
    model = with_info(toy_model_bytes(), object=part)
    axis = shifted(geometry.IDENTITY, 0.1)
    turned = geometry.compose(geometry.perturb(axis, np.array([0, 0, 0, 0, 0, 0.1])), geometry.invert(axis))
    deviation = geometry.deviation(geometry.compose(GUESS, turned), GUESS)
    assert (
        Tolerance.of(model, GUESS, Settings(tolerance_mm=1, tolerance_deg=1)).share_within(deviation[None])
        == within
    )


def test_finding_the_position_is_worth_spoiling_an_angle_that_hardly_moves_the_surface():
    lack = Tolerance(np.full(2, np.inf), np.eye(6), radius=0.04).lack
    squeezed, crossed = (np.diag(per_axis(*errors) ** 2) for errors in ((8, 0.1), (2, 4)))
    assert lack(crossed) < 0.2 * lack(squeezed)
