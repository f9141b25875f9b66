"""A rest at the planned opening is no grasp. The toy's fingers meet the part at about 1.4 rad."""

import numpy as np
import pytest
from support.toy_model import palm_for, toy_angles
from support.tracker_rig import AIMS, GUESS, Rig, script_plans, shifted

from grasp_models import geometry
from grasp_models.estimation import Estimate, Verdict

FIRST, SECOND = palm_for(GUESS), palm_for(GUESS, 0.3 * np.array(AIMS[2]))
CONTACT = [1.4] * 3


def loose():
    rig = Rig(max_particles=300, nudge_mm=1.5, nudge_deg=1, closed_above=0.5)
    rig.true = GUESS
    return rig


def stay(rig, palm, angle):
    rig.move(palm)
    rig.rest([angle] * 3, 0.5)


@pytest.mark.parametrize("hover", [0.01, 0.1])
@pytest.mark.parametrize("openings", [[1.0, 1.25], [1.25, 1.0], [0.0, 1.2]])
def test_two_squeezes_with_every_pause_on_the_way_are_two_grasps(monkeypatch, openings, hover):
    script_plans(monkeypatch, [FIRST, SECOND], openings)
    rig, released = loose(), 0.0
    for palm, opening in zip([FIRST, SECOND], openings, strict=True):
        above = shifted(palm, z=hover)
        for pose, angle in [
            (above if rig.palm is None else rig.palm, released),
            (above, released),
            (above, opening),
            (palm, opening),
        ]:
            stay(rig, pose, angle)
        rig.rest(toy_angles(geometry.relative(palm, GUESS)))
        released = opening
    assert rig.told() == ["lift", "withdrawn", "lift"]
    assert [(each.cause, each.grasp) for each in rig.all(Estimate)] == [
        ("guess", 0),
        ("grasp", 1),
        ("grasp", 2),
    ]


@pytest.mark.parametrize("other", [SECOND, shifted(FIRST, z=-0.008), shifted(FIRST, 0.002)])
def test_another_palms_opening_may_be_this_ones_contact(monkeypatch, other):
    script_plans(monkeypatch, [other, FIRST], [1.4, 1.0])
    rig = loose()
    stay(rig, FIRST, 0.0)
    rig.rest(CONTACT)
    assert rig.told() == ["lift"]


def test_a_grasp_that_nobody_planned_counts_at_any_angle(monkeypatch):
    script_plans(monkeypatch, [SECOND], [1.4])
    rig = loose()
    stay(rig, FIRST, 1.4)
    assert rig.told() == ["lift"]


def test_the_opening_may_be_set_on_the_way(monkeypatch):
    script_plans(monkeypatch, [FIRST], [1.2])
    rig = loose()
    stay(rig, shifted(FIRST, 0.08, z=0.05), 1.2)
    stay(rig, FIRST, 1.2)
    assert not rig.told()
    rig.rest(CONTACT)
    assert (rig.told(), rig.verdict.grasp) == (["lift"], 1)


def test_the_robot_may_follow_a_plan_that_has_since_been_replaced(monkeypatch):
    script_plans(monkeypatch, [FIRST], [1.2])
    rig = loose()
    script_plans(monkeypatch, [SECOND], [1.0])
    rig.tracker.on_candidates(rig.now, "world", [SECOND])
    rig.run()
    stay(rig, FIRST, 1.2)
    assert not rig.told()


def test_going_back_to_the_opening_is_a_release_even_if_the_contact_came_early(monkeypatch):
    script_plans(monkeypatch, [FIRST], [1.33])
    rig = loose()
    for angle in (1.33, 1.4, 1.33, 1.4):
        stay(rig, FIRST, angle)
    assert [verdict.grasp for verdict in rig.all(Verdict)] == [1, 2]


def test_the_camera_counts_while_the_fingers_wait_at_the_opening(monkeypatch):
    script_plans(monkeypatch, [FIRST], [1.2])
    rig = loose()
    stay(rig, FIRST, 1.2)
    rig.see(seen := geometry.perturb(GUESS, np.full(6, 0.002)))
    rig.rest(CONTACT)
    assert rig.tracker.guess == pytest.approx(seen)
