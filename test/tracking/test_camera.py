"""A pose without a covariance sets the first guess. After that, only a change between frames counts."""

import numpy as np
import pytest
from support.toy_model import toy_model
from support.tracker_rig import AIMS, GUESS, TRUE, Rig, millimetres, shifted

from grasp_models import geometry
from grasp_models.estimation import Estimate, Plan, Withdrawal
from grasp_models.settings import per_axis

FAR = shifted(GUESS, 0.1)
FLIPPED = geometry.compose(GUESS, np.array([0, 0, 0, 0, 0, 1.0, 0]))


def forgotten(rig):
    return [withdrawal.reason for withdrawal in rig.all(Withdrawal) if withdrawal.forgotten]


def test_camera_poses_do_not_pile_up_as_evidence_or_as_work():
    once, often = Rig(), Rig(plan_goal="hold")
    for _ in range(100):
        often.see(GUESS)
    assert len(often.all(Plan)) == 1
    assert np.array_equal(often.grasp().covariance, once.grasp().covariance)


def test_the_latest_pose_before_a_grasp_is_the_first_guess():
    rig = Rig(guess=shifted(GUESS, 0.004))
    rig.see(GUESS)
    assert np.array_equal(rig.grasp().pose, Rig().grasp().pose)


def test_camera_poses_do_not_erase_what_touch_has_found():
    blind, seeing = Rig(), Rig()
    for aim in AIMS[:3]:
        blind.grasp(aim)
        seeing.grasp(aim)
        seeing.see(shifted(GUESS, 0.003, -0.01))
    assert np.array_equal(seeing.grasp().pose, blind.grasp().pose)


def test_one_wild_frame_is_ignored_while_the_hand_is_closed():
    rig = Rig()
    rig.close()
    rig.see(FAR)
    assert not forgotten(rig)
    assert rig.tracker.guess == pytest.approx(GUESS)


def test_a_pose_stamped_before_the_last_release_is_ignored():
    rig = Rig()
    rig.grasp()
    rig.see(FAR, age=0.2)
    assert not forgotten(rig)


def test_a_pose_stamped_before_a_reset_is_ignored():
    rig = Rig()
    rig.tracker.reset(rig.now)
    rig.see(GUESS, age=0.2)
    assert "no first guess" in rig.tracker.problems()["guess"]
    rig.see(FAR)
    assert rig.estimate.pose == pytest.approx(FAR)


@pytest.mark.parametrize("seen", [FAR, FLIPPED])
def test_a_jump_far_beyond_the_guess_spread_starts_a_new_episode(seen):
    rig = Rig()
    rig.grasp()
    rig.see(seen)
    assert forgotten(rig) == ["the camera saw the object move"]
    assert (rig.estimate.grasp, rig.estimate.pose) == (0, pytest.approx(seen))
    assert rig.estimate.covariance == pytest.approx(np.diag(per_axis(8, 5) ** 2))


def test_a_pose_flipped_by_a_declared_symmetry_is_not_a_jump():
    rig = Rig([toy_model(symmetric=True)])
    rig.grasp()
    rig.see(FLIPPED)
    assert not forgotten(rig)
    assert rig.grasp(AIMS[0]).grasp == 2


def test_one_wild_frame_does_not_cost_the_belief():
    rig = Rig()
    rig.grasp(*AIMS[:5])
    rig.see(FAR)
    rig.see(GUESS)
    assert millimetres(rig.estimate.pose, TRUE) < 2
    assert rig.grasp(AIMS[5]).grasp == 6


@pytest.mark.parametrize("grasps", [0, 2])
@pytest.mark.parametrize("wild", [FAR, geometry.perturb(GUESS, np.eye(6)[5] * 2)])
def test_a_wild_frame_that_is_the_last_before_a_closing_costs_nothing(wild, grasps):
    rig, plain = Rig(), Rig()
    for aim in AIMS[:grasps]:
        rig.grasp(aim)
        plain.grasp(aim)
    rig.see(wild)
    assert np.array_equal(rig.grasp().pose, plain.grasp().pose)
    assert (rig.verdict.word, rig.verdict.grasp) == ("lift", grasps + 1)


def test_a_guess_that_its_own_grasp_overtakes_still_counts():
    rig = Rig(guess=None)
    rig.close()
    assert not rig.all(Estimate)
    rig.see(GUESS, age=1.0)
    assert np.array_equal(rig.estimate.pose, Rig().grasp().pose)


def test_a_grasp_without_a_guess_is_unknown():
    rig = Rig(guess=None, transform_timeout=0.05)
    rig.close()
    assert rig.verdict.word == "unknown"
    assert "no first guess" in rig.verdict.reason


def test_a_pose_that_overtakes_the_readings_of_a_closing_hand_changes_nothing():
    rig = Rig()
    rig.see(shifted(GUESS, 0.004), age=-0.2)
    assert np.array_equal(rig.grasp().pose, Rig().grasp().pose)


def test_a_pose_that_overtakes_the_readings_of_a_release_still_counts():
    rig = Rig()
    rig.close()
    rig.see(FAR, age=-0.2)
    rig.open()
    assert rig.tracker.guess == pytest.approx(FAR)
