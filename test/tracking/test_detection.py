"""One grasp is one measurement, whatever the driver's habits."""

import numpy as np
import pytest
from support.toy_model import CLOSED, palm_for
from support.tracker_rig import GUESS, Rig

from grasp_models.estimation import Answer, Estimate, Verdict, Withdrawal
from grasp_models.metadata import FINGERS

ANGLES = np.array([1.45, 1.41, 1.36])
# rate, resolution, joint names, sign, offset
DRIVERS = {
    "barrett_robotnik": (250, 0.01, ["bh_j12_joint", "bh_j22_joint", "bh_j32_joint"], 1, 0),
    "barrett_jhu": (50, 0.001, [f"bh/finger_{n}/med_joint" for n in (1, 2, 3)], -1, 0),
    "robotiq": (20, 0.0083, ["finger_1_joint_1", "finger_2_joint_1", "finger_middle_joint_1"], 1, 0),
    "kinova": (10, 0.001, [f"j2n6s300_joint_finger_{n}" for n in (1, 2, 3)], 1, 0),
    "sdh": (5, 0.001, ["sdh_thumb_2_joint", "sdh_finger_12_joint", "sdh_finger_22_joint"], 1, -np.pi / 2),
}


def ready(**settings):
    rig = Rig(**settings)
    rig.move(palm_for(GUESS))
    return rig


@pytest.mark.parametrize("speed", [0.15, 3.0])
@pytest.mark.parametrize("driver", DRIVERS)
def test_each_drivers_closing_counts_once_and_at_its_final_angles(driver, speed):
    rate, step, names, sign, offset = DRIVERS[driver]
    rig = ready(
        joint_names=names,
        joint_signs=[sign] * 3,
        joint_offsets=[offset] * 3,
        joint_resolution=step,
        palm_timeout=0,
    )
    rng = np.random.default_rng(0)
    for time in np.arange(-0.5, 0.5 / speed + 1.5, 1 / rate):
        angles = np.minimum(1 + speed * time, ANGLES) * (time >= 0)  # zeros before the first hardware reading
        positions = sign * np.round((angles + 0.002 * rng.standard_normal(3)) / step) * step + offset
        order = rng.permutation(3)
        rig.tracker.on_joints(rig.now + 9 + time, ["elbow", "wrist"], [0.3, float("nan")])
        rig.tracker.on_joints(rig.now + 1 + time, [names[i] for i in order], positions[order])
        rig.tracker.on_joints(rig.now + 1 + time, ["one_more_joint"], [1.0])
    rig.run()
    assert len(rig.all(Verdict)) == 1
    assert rig.estimate.angles == pytest.approx(ANGLES, abs=0.006)


def test_fingers_sent_one_to_a_message_are_merged():
    rig = ready()
    rig.open()
    for index in range(90):
        rig.tracker.on_joints(rig.now + index / 100, [FINGERS[index % 3]], [ANGLES[index % 3]])
    rig.run()
    assert rig.estimate.angles == pytest.approx(ANGLES)


def test_the_same_reading_a_thousand_times_gives_the_same_belief_as_once():
    brief, long = ready(), ready()
    brief.rest(ANGLES)
    long.rest(ANGLES, 20)
    assert len(long.all(Verdict)) == 1
    assert np.array_equal(long.estimate.covariance, brief.estimate.covariance)


def test_a_pause_at_a_pre_grasp_opening_is_not_a_grasp():
    rig = ready()
    rig.rest([0.9] * 3, 2)
    assert not rig.all(Verdict)
    rig.rest(ANGLES)
    rig.rest([1.25] * 3, 2)  # opened only a little, and still within the object's range
    assert len(rig.all(Verdict)) == 1
    rig.rest(ANGLES)
    assert [verdict.grasp for verdict in rig.all(Verdict)] == [1, 2]


def test_squeezing_harder_is_not_a_second_grasp():
    rig = ready()
    rig.rest(ANGLES)
    rig.rest(ANGLES + 0.05)
    rig.rest(ANGLES - 0.02)
    assert {verdict.grasp for verdict in rig.all(Verdict)} == {1}


def test_a_grasp_waits_for_its_slowest_finger():
    rig = ready()
    for angle in np.arange(1.36, CLOSED, 0.02):
        rig.rest([angle, 1.41, 1.36], 0.02)
    assert not rig.all(Verdict)


def test_a_halt_on_the_way_in_is_replaced_by_the_real_grasp():
    halting, direct = ready(), ready()
    halting.rest([1.2] * 3)
    for rig in (halting, direct):
        rig.rest(ANGLES)
    assert halting.verdict.grasp == 1
    assert np.array_equal(halting.estimate.pose, direct.estimate.pose)


@pytest.mark.parametrize("angles", [[1.4, 3.1, 1.4], [-1.4] * 3, [80, 80, 80]])
def test_a_reading_outside_the_models_range_is_reported_and_not_clipped(angles):
    rig = ready()
    rig.rest(angles)
    assert rig.verdict.word == "unknown"
    assert "joint_signs" in rig.verdict.reason
    assert "outside the model's 0 to 2.44" in rig.tracker.problems()["range"]
    assert [estimate.cause for estimate in rig.all(Estimate)] == ["guess"]


@pytest.mark.parametrize(
    ("name", "settings"), [("spread", {}), ("bh_j11_joint", {"spread_joints": ["bh_j11_joint"]})]
)
def test_a_spread_other_than_the_models_gives_unknown(name, settings):
    rig = ready(**settings)
    for spread in (0.4, 0.01):
        rig.tracker.on_joints(rig.now, [name], [spread])
        rig.rest(ANGLES)
        rig.open()
    assert [verdict.word for verdict in rig.all(Verdict)] == ["unknown", "lift"]
    assert name in rig.all(Verdict)[0].reason


def test_unknown_joints_are_named_with_those_that_do_come():
    rig = ready()
    rig.tracker.on_joints(rig.now, ["bh_j12_joint", "finger_1"], [0, 0])
    assert "finger_2, finger_3 (joints seen: bh_j12_joint, finger_1)" in rig.tracker.problems()["joints"]


def stopped_at(angles):
    rig = ready()
    rig.open()
    rig.rest(angles, 2.5)
    return rig


def test_a_much_larger_object_raises_lost_until_the_hand_opens_and_is_no_measurement():
    rig = stopped_at([0.7, 0.75, 0.5])
    assert (rig.verdict.word, rig.verdict.lost) == ("lost", True)
    rig.open()
    assert len(rig.all(Withdrawal)) == 1
    assert np.array_equal(rig.grasp().pose, Rig().grasp().pose)


def test_a_grasp_that_takes_long_to_count_is_no_stall():
    rig = ready(settle_time=3)
    rig.open()
    rig.rest(ANGLES, 3.5)
    assert [verdict.lost for verdict in rig.all(Verdict)] == [False]


def test_a_long_wait_at_an_even_pre_grasp_opening_raises_nothing():
    assert not stopped_at([0.7, 0.71, 0.69]).all(Verdict)


def test_an_update_asked_for_at_an_uneven_pre_grasp_opening_waits_for_the_grasp():
    rig = stopped_at([0.7, 0.7, 0.5])
    rig.tracker.request_update(rig.now)
    rig.rest([0.7, 0.7, 0.5])
    rig.close()
    assert [answer.verdict.word for answer in rig.all(Answer)] == ["lift"]
