"""`lift` rests on a known mass and force, or on a margin that the user chose."""

from dataclasses import replace

import pytest
from support.toy_model import toy_model, toy_model_bytes
from support.toy_motion import FINGER, loose_model, with_info
from support.tracker_rig import GUESS, Rig, millimetres

from grasp_models.estimation import Plan
from grasp_models.filter.motion.holding import least_grip_force

LEARNED = {"nudge_mm": -1, "nudge_deg": -1}


def closed(model=None, **settings):
    rig = Rig(
        [model or toy_model()],
        **{"prior_mm": 2, "prior_deg": 1, "lift_margin": 0, "plan_goal": "hold"} | settings,
    )
    rig.true = GUESS
    rig.close()
    return rig


@pytest.mark.parametrize(
    ("settings", "wanted"),
    [
        ({}, "set object_mass and grip_force, or lift_margin"),
        ({"grip_force": 40}, "set object_mass, or lift_margin"),
        ({"object_mass": 5}, "set grip_force"),
        ({"object_mass": 5, "lift_margin": 0.01}, "set grip_force"),
    ],
)
def test_an_unknown_load_never_lifts_and_still_gives_the_pose_and_a_plan(settings, wanted):
    rig = closed(**settings)
    assert (rig.verdict.word, rig.verdict.probability) == ("unknown", 0)
    assert wanted in rig.verdict.reason
    assert millimetres(rig.estimate.pose, GUESS) < 1
    assert len(rig.all(Plan)[-1].palms)


def test_a_load_that_no_grasp_bears_names_the_force_and_ends_the_plans():
    """The toy's stability is at most 0.1, so 5 kg takes 2 × 5 × 9.81 / 0.1 N."""
    rig = closed(object_mass=5, grip_force=40)
    assert rig.verdict.word == "unknown"
    assert float(rig.verdict.reason.split("grip_force of ")[1].split()[0]) == pytest.approx(981, rel=0.12)
    assert [(len(plan.palms), plan.reason) for plan in rig.all(Plan)] == [(0, rig.verdict.reason)] * 2


def test_the_grip_force_is_the_effort_over_the_longest_lever():
    assert least_grip_force(loose_model().info.hand) == pytest.approx(2 / 0.05, rel=1e-3)


@pytest.mark.parametrize(("mass", "word"), [(0.1, "lift"), (1.0, "unknown")])
def test_a_fixed_part_model_uses_its_stored_mass_and_effort(mass, word):
    info = toy_model().info
    hand = replace(info.hand, stall_effort=2.0, links=[FINGER])
    assert (
        closed(with_info(toy_model_bytes(), hand=hand, object=replace(info.object, mass=mass))).verdict.word
        == word
    )


@pytest.mark.parametrize(
    ("model", "settings", "word", "reason"),
    [
        ({}, {}, "lift", "the grasp holds"),
        ({}, {"object_mass": 4}, "unknown", "it would take a stall_effort of 8."),
        ({}, {"object_mass": 50}, "unknown", "it would take a stall_effort"),
        ({}, {"grip_force": 4}, "unknown", "no grasp of the model holds"),
        ({"mass": 0.0}, {}, "unknown", "set object_mass"),
        ({"mass": 0.0}, {"object_mass": 0.2}, "lift", "the grasp holds"),
        ({"effort": 0.0}, {}, "unknown", "set grip_force, or build with stall_effort"),
        ({"effort": 0.0}, {"grip_force": 100}, "lift", "margin of 0.0392"),
    ],
)
def test_the_learned_hold_needs_a_mass_and_an_effort(model, settings, word, reason):
    verdict = closed(loose_model(**model), **LEARNED, **settings).verdict
    assert verdict.word == word
    assert reason in verdict.reason
