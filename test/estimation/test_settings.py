import pytest

from grasp_models.errors import ConfigError
from grasp_models.estimation import Settings
from grasp_models.settings import per_axis


def test_whole_numbers_are_accepted_for_floating_point_settings():
    settings = Settings(nudge_mm=1, joint_offsets=[0, 0, 0])
    assert [type(value) for value in (settings.nudge_mm, *settings.joint_offsets)] == [float] * 4


def test_words_that_yaml_takes_for_other_things_keep_their_meaning():
    settings = Settings(plan_goal=False, fixed_frame=7)
    assert (settings.plan_goal, settings.fixed_frame) == ("off", "7")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"prior_mm": -0.5}, "prior_mm must be from 0.01 to 100"),
        ({"prior_mm": float("nan")}, "prior_mm must be a finite number"),
        ({"seed": 1.5}, "seed must be a whole number"),
        ({"plan_goal": "fast"}, "plan_goal must be hold or learn or off"),
        ({"joint_names": "finger_1"}, "joint_names must be a list"),
        ({"joint_names": ["a", "a", "b"]}, "different names"),
        ({"joint_signs": [1, 0, 1]}, "must not be 0"),
        ({"motion": "fixed", "nudge_mm": 2}, "motion is fixed, which takes no nudge_mm"),
        ({"nudge_deg": -0.5}, "must be 0 or more"),
        ({"on_table": True}, "on_table needs support_plane"),
        ({"support_plane": [0, 0, 0, 1]}, "no normal"),
    ],
)
def test_a_bad_setting_is_refused_by_name(values, cause):
    with pytest.raises(ConfigError, match=cause):
        Settings(**values)


@pytest.mark.parametrize(
    ("values", "nudge"),
    [
        ({}, None),
        ({"motion": "learned"}, None),
        ({"motion": "fixed"}, (0, 0)),
        ({"nudge_mm": 0}, (0, 0)),
        ({"motion": "nudge"}, (2, 1.5)),
        ({"nudge_mm": 4.6}, (4.6, 3.45)),
        ({"nudge_mm": 0, "nudge_deg": 2}, (0, 2)),
    ],
)
def test_a_given_nudge_is_the_whole_motion(values, nudge):
    found = Settings(**values).nudge
    assert found is None if nudge is None else found == pytest.approx(per_axis(*nudge))
