"""A grasp is where the fingers stopped, and only a closing that was seen is one."""

import numpy as np
import pytest
from support.toy_model import palm_for
from support.tracker_rig import GUESS, Rig, millimetres, shifted

from grasp_models.estimation import Answer, Estimate, FrameError

PALM, STOP = palm_for(GUESS), 1.4  # the fingers close at 1 rad/s, and so stop on the part after 1.4 s
LOOSE = {"nudge_mm": 1.5, "nudge_deg": 1, "max_particles": 300}


def pick(height, joint_rate=50, palm_rate=50, tf=False):
    """`height(time)` is the palm's above the grasp."""

    def lookup(target, source, stamp):
        if stamp > rig.now - 0.03:
            raise FrameError("not yet")
        return shifted(PALM, z=height(stamp - start))

    rig = Rig(lookup=lookup if tf else None, **LOOSE)
    start = rig.now
    for step in range(1, 1200):
        time = step / 500
        rig.now = start + time
        if not (tf or (step - 1) % (500 // palm_rate)):
            rig.tracker.on_palm_pose(rig.now, "world", shifted(PALM, z=height(time)))
        if not step % (500 // joint_rate):
            rig.tracker.on_joints(rig.now, rig.tracker.joints.names, [min(time, STOP)] * 3)
            rig.tracker.tick(rig.now)
    rig.run()
    return rig


def rising(start, speed=0.04):
    return lambda time: float(np.clip(speed * (time - start), 0, 0.02))


@pytest.mark.parametrize("tf", [False, True])
@pytest.mark.parametrize("delay", [0.0, 0.03, 0.15, 0.245])
def test_an_arm_that_rises_before_the_verdict_gets_the_pose_of_one_that_waits(delay, tf):
    patient, hasty = pick(rising(2.0), tf=tf), pick(rising(STOP + delay), tf=tf)
    assert hasty.told() == ["lift"]
    for estimate in hasty.all(Estimate)[1:]:
        assert millimetres(estimate.in_hand[0], patient.estimate.in_hand[0]) < 0.1
        assert millimetres(estimate.palm, shifted(PALM, z=rising(STOP + delay)(estimate.stamp - 100.02))) < 1


@pytest.mark.parametrize(
    ("start", "rates"),
    [(STOP - 0.05, (50, 50)), (STOP - 0.3, (50, 50)), (STOP - 0.07, (5, 50)), (STOP - 0.07, (50, 10))],
)
def test_a_palm_that_moves_while_the_fingers_close_on_the_part_earns_no_lift(start, rates):
    rig = pick(rising(start), *rates)
    assert rig.told() == ["forgotten", "unknown"]
    assert "palm moved" in rig.verdict.reason
    rig.move(shifted(PALM, z=0.02))
    rig.silence(3)
    rig.rest([STOP] * 3)
    rig.rest([STOP + 0.05, STOP, STOP])
    assert "lift" not in rig.told()


def test_a_hand_may_begin_to_close_before_it_has_arrived():
    assert pick(lambda time: max(0.05 * (1.0 - time), 0)).told() == ["lift"]


def test_a_closing_and_a_rise_in_a_silence_earn_no_lift():
    rig = Rig(**LOOSE, palm_timeout=0)
    rig.move(PALM)
    rig.open()
    rig.now += 3
    rig.move(shifted(PALM, z=0.01))
    rig.rest([STOP] * 3)
    assert rig.verdict.word == "unknown"


def test_a_tracker_that_starts_during_a_carry_has_no_grasp_until_the_next_closing():
    rig = Rig(**LOOSE, update_timeout=0.5)
    rig.joints_sent = rig.now  # the hand was never seen open
    rig.move(shifted(PALM, z=0.01))
    rig.tracker.request_update(rig.now)
    rig.rest([STOP] * 3, 1)
    assert not rig.told()
    assert "not been seen to close" in rig.all(Answer)[0].verdict.reason
    rig.open()
    rig.close()
    assert rig.told() == ["lift"]


def test_a_slip_after_a_reset_is_no_grasp_of_the_next_part():
    rig = Rig(**LOOSE)
    rig.close()
    rig.tracker.reset(rig.now)
    rig.see(GUESS)
    rig.rest(rig.all(Estimate)[1].angles + np.array([0.05, 0, 0]))
    assert rig.told() == ["lift", "forgotten", "unknown"]
