"""`lift` ends the moment that anything it rests on changes or goes unknown."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from support.toy_model import CLOSED, palm_for
from support.tracker_rig import GUESS, Rig, shifted

from grasp_models.errors import GraspModelsError
from grasp_models.estimation import Answer, Estimate, FrameError, Plan, Settings, Verdict, Withdrawal
from grasp_models.metadata import FINGERS
from grasp_models.tracking.detection import GraspDetector
from grasp_models.tracking.episode import Episode

ANGLES = np.array([1.45, 1.41, 1.36])
LOOSE = {"nudge_mm": 1.5, "nudge_deg": 1}


def lifted(carry=0.1, **options):
    rig = Rig(**{"max_particles": 300} | options)
    if "lookup" not in options:
        rig.move(palm_for(GUESS))
    rig.rest(ANGLES)
    if carry:
        rig.move(shifted(rig.palm, z=carry))
        rig.rest(ANGLES)
    assert rig.told() == ["lift"]
    return rig


@pytest.fixture
def slips(monkeypatch):
    """The `slipped` argument of each grasp that an episode gets."""
    seen, update = [], Episode.update

    def spy(episode, stamp, grasp, *arguments, **options):
        seen.append(grasp.slipped)
        return update(episode, stamp, grasp, *arguments, **options)

    monkeypatch.setattr(Episode, "update", spy)
    return seen


@pytest.mark.parametrize("move", [[0.4, 0, 0], [0.7, -0.7, 0], [0, 0, -0.4], [0, 0.05, 0], [0.2] * 3])
def test_any_finger_that_moves_ends_the_verdict_and_the_grasp_is_judged_as_slipped(move, slips):
    rig = lifted()
    rig.rest(ANGLES + move, 0.04)
    assert rig.told() == ["lift", "withdrawn"]
    rig.rest(ANGLES + move)
    assert (len(rig.told()), rig.verdict.grasp, slips) == (3, 1, [False, True])
    assert rig.estimate.angles == pytest.approx(ANGLES + move)


def test_a_finger_that_creeps_ends_the_verdict_too():
    rig = lifted()
    for creep in np.arange(0, 0.05, 0.002):
        rig.rest(ANGLES + np.array([creep, 0, 0]), 0.2)
    assert rig.all(Withdrawal)[0].reason == "finger_1 moved"


def test_only_a_halt_of_every_finger_before_any_carry_is_no_slip(slips):
    rig = lifted(carry=0, **LOOSE)
    for move in ([0.1] * 3, [0.2, 0.1, 0.1], [0.3] * 3):
        rig.rest(ANGLES + move)
    assert slips == [False, False, True, True]


def test_a_drivers_noise_never_ends_a_grasp():
    detector, rng = (
        GraspDetector(Settings(joint_resolution=0.01, joint_noise=0.005), 1.0, CLOSED),
        np.random.default_rng(0),
    )
    readings = np.round(np.array([1.4049, 1.405, 1.41]) + 0.005 * rng.standard_normal((30_000, 3)), 2)
    detector.feed(-1, (0, 0, 0))
    events = [detector.feed(index / 250, tuple(each)) for index, each in enumerate(readings.tolist())]
    assert [event.kind for event in events if event] == ["closed"]


def test_the_part_is_not_said_to_be_in_the_hand_while_its_fingers_move():
    rig = lifted()
    assert rig.estimate.in_hand is not None
    rig.rest(ANGLES + 0.2, 0.04)
    rig.move(shifted(rig.palm, z=0.1))
    rig.rest(ANGLES + 0.3, 0.14)
    assert (rig.estimate.cause, rig.estimate.in_hand) == ("carry", None)


@pytest.mark.parametrize("options", [{}, {"carry": 0, **LOOSE}])
def test_a_dropped_part_is_forgotten_and_does_not_ride_on(options):
    rig = lifted(**options)
    rig.rest([CLOSED] * 3)
    count = len(rig.results)
    rig.move(shifted(rig.palm, z=0.1))
    rig.rest([CLOSED] * 3)
    assert rig.told() == ["lift", "withdrawn", "forgotten", "empty"]
    assert (len(rig.results), rig.tracker.guess) == (count, None)
    rig.see(GUESS, age=0.8)  # of the part while it was still in the hand
    assert rig.tracker.guess is None
    rig.see(GUESS)
    assert rig.estimate.cause == "guess"


def test_an_empty_hand_holds_nothing():
    rig = Rig(max_particles=300)
    rig.move(palm_for(GUESS))
    rig.rest([CLOSED] * 3)
    assert (rig.verdict.word, rig.estimate.in_hand) == ("empty", None)


@pytest.mark.parametrize(
    ("names", "positions", "frozen"),
    [
        (FINGERS, [1.45, np.nan, 1.36], False),
        (FINGERS, [np.inf] * 3, False),
        (FINGERS, [], False),
        (FINGERS[:1], [1.45], False),
        (["elbow"], [0.3], False),
        (FINGERS, ANGLES, True),
    ],
)
def test_unusable_readings_do_not_keep_a_verdict_alive(names, positions, frozen):
    rig = lifted(palm_timeout=0)
    start = rig.now
    for step in range(1, 24):
        assert (rig.told() == ["lift"]) or step > 20
        rig.now = start + step / 10
        with suppress(GraspModelsError):
            rig.tracker.on_joints(start if frozen else rig.now, names, positions)
        rig.tracker.tick(rig.now)
        rig.run()
    assert rig.told() == ["lift", "withdrawn"]
    assert "no joint reading for 2 s" in rig.tracker.problems()["joints"]
    rig.rest(ANGLES)
    assert (rig.told()[2:], rig.tracker.problems()) == (["lift"], {})
    assert rig.estimate.in_hand is not None


def test_one_finger_with_a_frozen_stamp_is_no_life():
    rig = lifted()
    for step in range(1, 25):
        rig.tracker.on_joints(rig.now, FINGERS[:1], ANGLES[:1])
        rig.tracker.on_joints(rig.now + step / 10, FINGERS[1:], ANGLES[1:])
        rig.tracker.on_palm_pose(rig.now + step / 10, "world", rig.palm)
    rig.run()
    assert rig.told() == ["lift", "withdrawn"]


def test_the_stamps_of_unusable_readings_time_the_silence_without_any_tick():
    rig = lifted()
    rig.tracker.on_joints(rig.now + 2.1, FINGERS, [])
    rig.run()
    assert rig.told() == ["lift", "withdrawn"]


def test_a_paused_simulation_keeps_its_verdict():
    rig = lifted()
    for wall in range(10):
        rig.tracker.tick(wall, rig.now)
    rig.run()
    assert rig.told() == ["lift"]


def test_the_pose_goes_too_once_the_palm_moves_on_with_silent_fingers():
    rig = lifted(palm_timeout=0)
    rig.tracker.tick(rig.now + 3)
    rig.tracker.on_palm_pose(rig.now + 3, "world", shifted(rig.palm, 0.05))
    rig.tracker.tick(rig.now + 3.1)
    rig.run()
    assert rig.told() == ["lift", "withdrawn", "forgotten"]


def test_a_dead_palm_topic_withdraws_verdict_and_pose_until_it_returns():
    rig = lifted(plan_goal="hold")
    held = rig.estimate
    rig.move(rig.palm)
    rig.sends_palm = False
    rig.rest(ANGLES, 0.9)
    assert rig.told() == ["lift"]
    rig.rest(ANGLES, 0.3)
    assert rig.told() == ["lift", "forgotten"]
    assert "palm_timeout" in rig.tracker.problems()["palm"]
    rig.results.clear()
    rig.move(shifted(rig.palm, 0.2))
    rig.rest(ANGLES, 0.2)
    assert [type(result) for result in rig.results] == [Estimate, Verdict, Plan]
    assert (rig.verdict.word, rig.tracker.problems()) == ("lift", {})
    assert rig.estimate.pose == pytest.approx(shifted(held.pose, 0.2))


class Tf:
    """A palm that tf knows up to a stamp, as long as it is not static."""

    newest = np.inf

    def __call__(self, target, source, stamp):
        if self.newest < stamp < np.inf:
            raise FrameError("that is in the future")
        return palm_for(GUESS)


@pytest.mark.parametrize(
    ("dies", "timeout", "told"), [(True, 1, ["lift", "forgotten"]), (False, 1, ["lift"]), (True, 0, ["lift"])]
)
def test_a_dead_tf_ends_the_verdict_unless_it_is_static_or_sent_only_on_moving(dies, timeout, told):
    rig = lifted(carry=0, lookup=(tf := Tf()), palm_timeout=timeout)
    tf.newest = rig.now if dies else np.inf
    rig.rest(ANGLES, 1.3)
    assert (rig.told(), "palm" in rig.tracker.problems()) == (told, len(told) > 1)


@pytest.mark.parametrize(("timeout", "told"), [(1, ["forgotten", "unknown"]), (0, ["lift"])])
def test_an_old_palm_is_named_before_the_grasp_and_earns_no_lift(timeout, told):
    rig = Rig(max_particles=300, palm_timeout=timeout)
    rig.move(palm_for(GUESS))
    rig.sends_palm, rig.now = False, rig.now + 10
    rig.open()
    assert ("palm" in rig.tracker.problems()) == bool(timeout)
    rig.rest(ANGLES, 1)
    assert rig.told() == told


def test_an_update_with_a_dead_palm_is_answered_with_the_cause():
    rig = lifted(update_timeout=0.2)
    rig.sends_palm = False
    rig.rest(ANGLES, 1.2)
    rig.tracker.request_update(rig.now)
    rig.rest(ANGLES)
    assert [(a.verdict.word, "stale" in a.verdict.reason) for a in rig.all(Answer)] == [("unknown", True)]


def test_a_logged_grasp_takes_its_palm_however_old():
    rig = Rig(max_particles=300)
    rig.move(palm_for(GUESS))
    rig.tracker.on_grasp(rig.now + 3600, ANGLES)
    rig.run()
    assert (rig.told(), rig.tracker.problems()) == (["lift", "withdrawn"], {})


def test_the_end_of_a_verdict_does_not_wait_behind_a_transform():
    rig = lifted()
    rig.tracker.on_candidates(rig.now, "nowhere", [GUESS])
    rig.rest(ANGLES + 0.3, 0.02)
    assert rig.told() == ["lift", "withdrawn"]


@pytest.mark.parametrize(
    "change", [{"lift_margin": 0.5}, {"object_mass": 5.0, "grip_force": 40.0}, {"tolerance_mm": 0.05}]
)
def test_a_standing_verdict_is_judged_again_under_new_settings(change):
    rig = lifted()
    first = rig.tracker.settings
    for settings in (replace(first, **change), first, replace(first, update_timeout=9)):
        rig.tracker.configure(rig.tracker.models, settings)
    rig.run()
    assert [word == "lift" for word in rig.told()] == [True, False, True]


def test_new_settings_do_not_revive_a_withdrawn_verdict():
    rig = lifted()
    rig.rest(ANGLES + 0.3, 0.04)
    rig.tracker.configure(rig.tracker.models, replace(rig.tracker.settings, lift_margin=0.01))
    rig.run()
    assert rig.told() == ["lift", "withdrawn"]


def test_a_spread_that_moves_ends_the_verdict_at_once_and_it_is_judged_again():
    rig = lifted()
    for spread in (0.01, 0.4, 0.0):
        rig.tracker.on_joints(rig.now, ["spread"], [spread])
        rig.run()
        assert rig.told()[-1] == ("lift" if spread == 0.01 else "withdrawn")
        rig.rest(ANGLES)
    assert rig.told()[:4] == ["lift", "withdrawn", "unknown", "withdrawn"]
    assert rig.verdict.word in ("lift", "regrasp")


def test_nothing_depends_on_when_the_work_runs():
    prompt, late = Rig(max_particles=300, **LOOSE), Rig(max_particles=300, **LOOSE)
    late.run = lambda: None
    for rig in (prompt, late):
        rig.close()
        rig.move(shifted(rig.palm, z=0.1))
        rig.tracker.configure(rig.tracker.models, replace(rig.tracker.settings, lift_margin=0.04))
        for index in range(30):
            rig.see(shifted(rig.true, 0.002 * (index % 2), z=0.1), np.eye(6) * 1e-6)
            rig.rest(ANGLES, 0.04)
        rig.sends_palm = False
        rig.rest(ANGLES, 1.2)
        rig.sends_palm = True
        rig.rest(ANGLES)
        rig.rest([CLOSED] * 3)
    Rig.run(late)
    assert late.all(Verdict | Withdrawal) == prompt.all(Verdict | Withdrawal)
    assert np.array_equal([e.pose for e in late.all(Estimate)], [e.pose for e in prompt.all(Estimate)])


def test_a_pre_grasp_opening_before_the_approach_holds_nothing():
    rig, plain = Rig(nudge_mm=1.5, nudge_deg=1), Rig(nudge_mm=1.5, nudge_deg=1)
    rig.open()
    rig.move(shifted(palm_for(GUESS), z=0.3))
    rig.rest([1.3] * 3)
    assert (rig.verdict.word, rig.estimate.palm) == ("unknown", None)
    rig.move(palm_for(GUESS))
    rig.rest([1.3] * 3)
    rig.close()
    plain.close()
    assert (rig.verdict.word, rig.verdict.grasp) == ("lift", 1)
    assert rig.estimate.pose == pytest.approx(plain.estimate.pose)
