"""The toy's stability is 0.1 - 2 |x|, and a grasp finds x to about half a millimetre."""

import pytest
from support.toy_model import CLOSED, palm_for
from support.tracker_rig import GUESS, Rig

from grasp_models.estimation import Answer, Verdict, Withdrawal


def closed_at(x, **settings):
    rig = Rig(prior_mm=2, prior_deg=1, **settings)
    rig.true = GUESS
    rig.close([x, 0, 0, 0, 0, 0])
    return rig


def test_a_grasp_with_a_margin_earns_lift():
    verdict = closed_at(0.02).verdict
    assert (verdict.word, verdict.grasp) == ("lift", 1)
    assert verdict.stability == pytest.approx(0.06, abs=0.003)


def test_force_closure_by_a_hair_does_not_earn_lift():
    verdict = closed_at(0.046).verdict
    assert verdict.stable_probability > 0.95
    assert verdict.word == "regrasp"


@pytest.mark.parametrize(("mass", "word"), [(0.1, "lift"), (0.15, "regrasp")])
def test_mass_and_grip_force_set_the_margin(mass, word):
    """Twice the weight over 40 N is 0.049 and 0.074, on either side of the grasp's 0.06."""
    assert closed_at(0.02, object_mass=mass, grip_force=40).verdict.word == word


def test_the_probability_is_taken_over_the_belief():
    assert closed_at(0.02, lift_margin=0.06).verdict.probability == pytest.approx(0.5, abs=0.12)


def test_fingers_that_close_on_nothing_give_empty():
    rig = Rig()
    rig.move(palm_for(GUESS))
    rig.rest([CLOSED, CLOSED - 0.01, CLOSED])
    assert (rig.verdict.word, rig.verdict.probability) == ("empty", 0)


def test_opening_the_hand_withdraws_the_verdict_and_keeps_the_belief():
    rig = closed_at(0)
    rig.open()
    assert [(w.grasp, w.forgotten) for w in rig.all(Withdrawal)] == [(1, False)]


def test_an_object_that_slips_out_loses_its_lift_and_the_grasp_keeps_its_number():
    rig = closed_at(0)
    rig.rest([CLOSED] * 3)
    told = [getattr(r, "word", "withdrawn") for r in rig.all(Verdict | Withdrawal)]
    assert (told, rig.verdict.grasp) == (["lift", "withdrawn", "empty"], 1)


def test_an_update_waits_for_the_fingers_and_counts_that_grasp_once():
    rig = Rig()
    rig.tracker.request_update(rig.now)
    rig.rest([0, 0, 0])
    assert not rig.all(Answer)
    rig.close()
    rig.tracker.request_update(rig.now)
    rig.run()
    assert [answer.verdict for answer in rig.all(Answer)] == 2 * rig.all(Verdict) == 2 * [rig.verdict]


def test_an_update_never_answers_with_the_last_grasps_lift_and_says_why_it_gave_up():
    rig = closed_at(0, update_timeout=1)
    rig.open()
    rig.tracker.request_update(rig.now)
    rig.rest([0.5] * 3, 1.2)
    (answer,) = rig.all(Answer)
    assert answer.verdict.word == "unknown"
    assert "0.50 rad" in answer.verdict.reason
    assert not rig.tracker.waiting


def test_a_reset_answers_an_update_that_is_waiting_behind_a_transform():
    rig = Rig()
    rig.see(GUESS, frame="camera")
    rig.tracker.request_update(rig.now)
    rig.tracker.reset(rig.now)
    rig.run()
    assert [(answer.verdict.word, answer.verdict.reason) for answer in rig.all(Answer)] == [
        ("unknown", "reset")
    ]


def test_a_lift_lapses_when_the_joint_readings_stop_and_returns_with_them():
    rig = closed_at(0, palm_timeout=0)
    first = rig.estimate
    for seconds in (2.0, 3.0):
        rig.silence(seconds)
    rig.run()
    assert [(w.reason, w.forgotten) for w in rig.all(Withdrawal)] == [("no joint reading for 2 s", False)]
    rig.rest(first.angles)
    assert [(verdict.word, verdict.grasp) for verdict in rig.all(Verdict)] == [("lift", 1)] * 2
    assert rig.estimate.covariance.tolist() == first.covariance.tolist()


def test_a_slow_driver_that_drops_a_few_messages_keeps_its_lift():
    rig = closed_at(0)
    rig.silence(5 * 0.2)
    rig.run()
    assert not rig.all(Withdrawal)
