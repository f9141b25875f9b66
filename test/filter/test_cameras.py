"""What views add to a belief."""

import numpy as np
import pytest
from support.tracker_rig import GUESS, TRUE, Rig, millimetres, shifted

from grasp_models import geometry
from grasp_models.settings import per_axis

SHARP, COARSE = (np.diag(per_axis(*each) ** 2) for each in [(0.5, 0.3), (8, 5)])


def lookup(target, source, stamp):
    return geometry.IDENTITY


@pytest.mark.parametrize("grasped", [False, True])
def test_300_repeats_of_a_view_shrink_nothing(grasped):
    rig, rng = Rig(), np.random.default_rng(0)
    if grasped:
        rig.grasp()
    rig.see(TRUE, SHARP)
    once = rig.estimate.covariance
    for _ in range(300):
        rig.see(geometry.perturb(TRUE, per_axis(0.5, 0.3) * rng.standard_normal(6)), SHARP)
    assert np.diag(once) == pytest.approx(np.diag(SHARP), rel=0.3)
    assert rig.estimate.covariance == pytest.approx(once)


def test_300_coarse_views_do_not_drag_a_sharp_one_away():
    rig = Rig(guess=None)
    rig.see(TRUE, SHARP)
    for _ in range(300):
        rig.see(GUESS, COARSE)
    assert millimetres(rig.tracker.guess, TRUE) < 1e-6


@pytest.mark.parametrize("grasped", [False, True])
def test_two_cameras_multiply(grasped):
    rig = Rig(guess=None, lookup=lookup, joint_noise=0.1, max_particles=4000)
    rig.see(shifted(TRUE, 0.0004), SHARP, "left")
    if grasped:
        rig.move(shifted(geometry.IDENTITY, 3))  # far from the part: it teaches nothing
        rig.tracker.on_grasp(rig.now + 0.01, [1.4] * 3)
    rig.now += 0.5
    rig.see(shifted(TRUE, -0.0004), SHARP, "right")
    assert millimetres(rig.estimate.pose, TRUE) < 0.1
    assert np.diag(rig.estimate.covariance) == pytest.approx(np.diag(SHARP) / 2, rel=0.25)


def test_one_camera_keeps_the_sharper_of_two_views_along_each_axis():
    rig = Rig(guess=None)
    for axis in (0, 1):
        covariance = COARSE.copy()
        covariance[axis, axis] = SHARP[axis, axis]
        rig.see(shifted(TRUE, *(0.005 * np.eye(3)[1 - axis])), covariance)
    assert rig.estimate.pose == pytest.approx(TRUE)
    assert np.diag(rig.estimate.covariance) == pytest.approx(
        np.r_[np.diag(SHARP)[:2], np.diag(COARSE)[2:]], rel=1e-2
    )


def test_a_part_that_a_camera_sees_outside_the_hand_no_longer_rides_with_the_palm():
    rig = Rig(nudge_mm=1.5, nudge_deg=1)
    rig.close()
    angles, fallen = rig.estimate.angles, shifted(TRUE, z=-0.2)
    rig.see(fallen, SHARP)
    rig.move(shifted(rig.palm, z=0.1))
    rig.rest(angles)
    assert rig.verdict.word == "lost"
    assert millimetres(rig.estimate.pose, fallen) < 0.01
    assert rig.estimate.in_hand is None
