import numpy as np
import pytest
from support.toy_model import REGION, palm_for
from support.toy_motion import GRIP_STD, loose_model
from support.tracker_rig import AIMS, GUESS, TRUE, Rig, shifted

from grasp_models import geometry
from grasp_models.estimation import Plan, Settings
from grasp_models.filter.body import Body
from grasp_models.filter.errors import BIAS
from grasp_models.filter.motion.holding import load_of
from grasp_models.filter.motion.learned import LearnedMotion
from grasp_models.planning.forecast import Ensemble, Forecaster
from grasp_models.planning.limits import Plane
from grasp_models.settings import per_axis


def plan_of(rig):
    return rig.all(Plan)[-1]


@pytest.mark.parametrize("goal", ["hold", "learn"])
def test_plans_are_ranked_and_stay_within_the_given_move(goal):
    rig = Rig(plan_goal=goal, max_move_mm=20, max_move_deg=10)
    rig.grasp([0.02, 0, 0, 0, 0, 0])
    metres, radians = geometry.distance(plan_of(rig).palms, rig.palm)
    assert len(metres) > 1
    assert metres.max() <= 0.02 + 1e-8
    assert radians.max() <= np.radians(10) + 1e-8
    assert (np.diff(plan_of(rig).scores) <= 0).all()


def test_a_plan_keeps_the_whole_belief_in_the_region_and_clear_of_the_open_hand():
    rig = Rig(plan_goal="learn")
    for palm in plan_of(rig).palms:
        seen = geometry.relative(palm, rig.estimate.particles)
        assert (REGION.contains(seen) & (seen[:, 2] > 0.12)).mean() > 0.9


def test_planning_to_hold_turns_a_regrasp_into_a_lift():
    rig = Rig(plan_goal="hold", lift_margin=0.07)
    rig.true = GUESS
    rig.grasp([0.028, 0, 0, 0, 0, 0])
    assert rig.verdict.word == "regrasp"
    assert abs(geometry.relative(plan_of(rig).palms[0], GUESS)[0]) < 0.015


def test_planning_to_learn_beats_grasping_near_the_same_place():
    planned, timid = Rig(plan_goal="learn"), Rig()
    for aim in AIMS[:3]:
        seen = geometry.relative(plan_of(planned).palms[0], GUESS)
        planned.grasp(geometry.deviation(seen, REGION.centre))
        timid.grasp(0.2 * np.array(aim))
    assert np.linalg.det(planned.estimate.covariance) < 0.1 * np.linalg.det(timid.estimate.covariance)


def test_the_users_candidates_are_the_only_ones_and_those_that_collide_are_dropped():
    rig = Rig(plan_goal="hold", lift_margin=0.05)
    offered = np.array(
        [palm_for(GUESS, [x, 0, z, 0, 0, 0]) for x, z in [(0.02, 0), (0, -0.04), (0, 0), (0.3, 0)]]
    )
    rig.tracker.on_candidates(rig.now, "world", offered)
    rig.run()
    assert plan_of(rig).palms == pytest.approx(offered[[2, 0]])


def test_with_nowhere_to_go_the_plan_is_empty_and_says_why():
    rig = Rig(plan_goal="hold", max_move_mm=20, max_move_deg=10)
    rig.move(shifted(palm_for(TRUE), 0.3))
    rig.rest([1.4] * 3)
    assert plan_of(rig).palms.shape == (0, 7)
    assert "trained regions" in plan_of(rig).reason


def test_planned_palms_stay_above_the_support_plane():
    height = palm_for(GUESS)[2]
    rig = Rig(plan_goal="hold", support_plane=[0, 0, 1, height])
    assert plan_of(rig).palms[:, 2].min() >= height + 0.005


def test_a_finger_must_clear_the_plane_all_the_way_from_open_to_closed():
    """A box on a hinge: its corner at (y, z) = (30, -40) mm swings to 50 mm below the palm."""
    palms = np.array([shifted(geometry.IDENTITY, z=z) for z in (0.053, 0.056)])
    risks = Plane(loose_model(), np.array([0, 0, 1.0, 0]), 0.005).risks(palms, None, closing=True)
    assert risks.min(axis=1).tolist() == [1, 0]


@pytest.mark.parametrize(("jams", "typical"), [(False, 1), (True, 0.8)])
def test_a_jam_is_counted_and_does_not_blur_the_forecast_of_the_usual_outcome(jams, typical):
    model, rng = loose_model(jams=jams), np.random.default_rng(0)
    settings, body = Settings(joint_noise=0.05).for_model(model.info), Body(model, geometry.IDENTITY)
    poses = geometry.perturb(geometry.IDENTITY, per_axis(0.1, 0.1) * rng.standard_normal((1024, 6)))
    ensemble = Ensemble(poses, np.zeros((BIAS.start + 3, 1024)), np.ones(1024))
    forecaster = Forecaster(body, LearnedMotion(body, 0.2), load_of(model, settings), settings)
    forecast = forecaster.squeeze(ensemble, palm_for(geometry.IDENTITY)[None])
    assert forecast.typical[0] == pytest.approx(typical, abs=0.05)
    errors = forecast.poses[0, forecast.weights[0] > 0, 0] - forecast.about[0, 0]
    assert np.quantile(np.abs(errors), 0.68) == pytest.approx(GRIP_STD, rel=0.2)
