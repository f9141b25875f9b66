"""A held object moves with the palm, and the next part starts afresh."""

from dataclasses import replace

import numpy as np
import pytest
from support.toy_model import CLOSED, palm_for, toy_angles, toy_model
from support.tracker_rig import AIMS, GUESS, TRUE, Rig, millimetres, shifted

from grasp_models import geometry
from grasp_models.errors import ConfigError
from grasp_models.estimation import FrameError, Verdict, Withdrawal

FREE = {"nudge_mm": 1.5, "nudge_deg": 1}
MOTION = geometry.join(np.array([0.1, 0.2, 0.3]), geometry.from_rotvec(np.array([0, 0, np.pi / 2])))


def holding(**settings):
    rig = Rig(**FREE | settings)
    rig.close()
    return rig, rig.estimate


def ended(rig):
    return any(withdrawal.forgotten for withdrawal in rig.all(Withdrawal))


def test_a_held_object_and_its_covariance_move_with_the_palm():
    rig, held = holding()
    rig.move(geometry.compose(MOTION, rig.palm))
    rig.rest(held.angles)
    assert rig.estimate.pose == pytest.approx(geometry.compose(MOTION, held.pose))
    assert np.diag(rig.estimate.covariance) == pytest.approx(np.diag(held.covariance)[[1, 0, 2, 4, 3, 5]])
    assert not rig.all(Withdrawal)


def test_releasing_after_a_carry_ends_the_episode_and_the_next_part_starts_from_its_own_guess():
    rig, first = holding()
    rig.move(shifted(rig.palm, z=0.1))
    rig.open()
    assert (ended(rig), rig.tracker.guess) == (True, None)
    rig.see(GUESS)
    second = rig.grasp()
    assert second.grasp == 1
    assert np.array_equal(second.covariance, first.covariance)


def test_lifting_and_putting_back_is_a_carry_too():
    rig, _ = holding()
    start = rig.palm
    rig.move(shifted(start, z=0.1))
    rig.move(start)
    rig.open()
    assert ended(rig)


def test_a_carry_is_seen_through_a_lagging_tf():
    start = palm_for(GUESS)

    def lookup(target, source, stamp):
        if stamp > rig.now - 0.15:
            raise FrameError("not yet")
        return shifted(start, z=0.1 * (101 < stamp < 101.5))

    rig = Rig(lookup=lookup, **FREE)
    rig.rest([1.4] * 3, 2.5)
    rig.rest([0] * 3)
    assert (rig.verdict.word, ended(rig)) == ("lift", True)


def test_a_small_shift_while_holding_carries_the_belief_into_the_next_grasp():
    rig = Rig(nudge_mm=0.1, nudge_deg=0.1)
    rig.grasp(*AIMS[:5])
    rig.close(AIMS[5])
    rig.move(shifted(rig.palm, 0.004))
    rig.open()
    rig.true = shifted(TRUE, 0.004)
    assert millimetres(rig.grasp().pose, rig.true) < 1.5
    assert (rig.verdict.word, rig.verdict.grasp) == ("lift", 7)


def test_moving_the_open_or_empty_hand_is_no_carry():
    rig = Rig(**FREE)
    rig.grasp()
    rig.move(shifted(rig.palm, z=0.3))
    rig.rest([CLOSED] * 3)
    rig.move(shifted(rig.palm, z=0.3))
    rig.open()
    assert not ended(rig)


def test_a_palm_pose_that_overtakes_the_opening_is_no_carry():
    rig, held = holding()
    rig.tracker.on_palm_pose(rig.now + 1, "world", shifted(rig.palm, z=0.3))
    rig.rest(held.angles)
    rig.open()
    assert not ended(rig)


def test_a_reset_withdraws_the_verdict_and_the_held_grasp_does_not_count_again():
    rig, held = holding()
    rig.tracker.reset(rig.now)
    rig.see(GUESS)
    rig.rest(held.angles, 2)
    assert (ended(rig), len(rig.all(Verdict))) == (True, 1)


def test_a_change_of_model_ends_the_episode():
    rig, _ = holding()
    rig.tracker.configure([toy_model("other")], rig.tracker.settings)
    rig.open()
    rig.see(GUESS)
    assert ended(rig)
    assert (rig.grasp().grasp, rig.estimate.model.name) == (1, "other")


def test_a_change_of_margin_or_a_failed_swap_keeps_the_episode():
    rig, _ = holding()
    rig.open()
    with pytest.raises(ConfigError, match="no such file"):
        rig.tracker.configure([toy_model("other")], replace(rig.tracker.settings, calibration="missing.yaml"))
    rig.tracker.configure(rig.tracker.models, replace(rig.tracker.settings, lift_margin=0.5))
    assert (rig.grasp().grasp, rig.estimate.model.name, rig.verdict.word) == (2, "box", "unknown")


def test_results_do_not_depend_on_when_the_heavy_work_runs():
    prompt, late = Rig(**FREE), Rig(**FREE)
    late.run = lambda: None
    for rig in (prompt, late):
        for aim in AIMS[:3]:
            rig.close(aim)
            rig.rest(toy_angles(geometry.relative(rig.palm, TRUE)))
            rig.open()
    Rig.run(late)
    assert late.all(Verdict) == prompt.all(Verdict)
    assert np.array_equal(late.estimate.pose, prompt.estimate.pose)
