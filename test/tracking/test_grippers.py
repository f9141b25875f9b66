"""Hands with one to five readings, sliding jaws, any open position and either closing direction."""

import numpy as np
import pytest
from support.toy_gripper import picking, toy_gripper
from support.toy_model import CLOSED, palm_for, toy_angles, toy_model
from support.tracker_rig import GUESS, TRUE, Rig, shifted

from grasp_models import geometry
from grasp_models.errors import GraspModelsError
from grasp_models.estimation import Tracker, Verdict
from grasp_models.tracking.travel import closing_threshold

# readings, travel, sliding, ratio, open position
FRANKA, ROBOTIQ = (1, 0.04, True, -1.0, 0.04), (1, 0.79, False, 1.0, 0.0)
HANDS = [
    FRANKA,
    ROBOTIQ,
    (2, 0.025, True, 1.0, -0.025),
    (4, 1.5, False, -2.0, 0.5),
    (5, 2.44, False, 1.0, -1.2),
]


class Gripper(Rig):
    """`shares` of the travel go to the tracker as the driver's positions."""

    def __init__(self, hand, **settings):
        super().__init__([toy_gripper(*hand)], max_particles=300, **settings)
        self.count, self.travel, _, self.ratio, self.open_at = hand
        self.move(palm_for(GUESS))
        self.grip = toy_angles(geometry.relative(self.palm, TRUE)) @ picking(self.count, 1.0)
        self.at(0, 0.1)

    def at(self, shares, seconds=0.4):
        self.rest(self.open_at + self.ratio * self.travel * np.broadcast_to(shares, self.count), seconds)


@pytest.mark.parametrize("hand", HANDS)
def test_a_grasp_a_slip_and_a_release_are_found_at_any_scale(hand):
    rig = Gripper(hand)
    for share in np.linspace(0, 1, 30):
        rig.at(share * rig.grip, 0.02)
    rig.at(rig.grip)
    assert rig.estimate.angles == pytest.approx(rig.grip * rig.travel, abs=1e-6)
    rig.at(rig.grip + 0.005)
    assert (rig.told(), rig.tracker.problems()) == (["lift"], {})
    rig.at(rig.grip + 0.06 * np.eye(rig.count)[-1])
    rig.at(0)
    rig.at(1)
    assert rig.told()[1::2] == ["withdrawn"] * 2
    assert [verdict.grasp for verdict in rig.all(Verdict)] == [1, 1, 2]
    assert rig.verdict.word == "empty"


def test_a_sliding_jaws_range_is_in_metres():
    rig = Gripper(FRANKA)
    rig.at(1.2)
    assert "0.048 m, outside the model's 0 to 0.04" in rig.tracker.problems()["range"]


@pytest.mark.parametrize("hand", [FRANKA, ROBOTIQ])
def test_a_single_readings_pre_grasp_opening_is_neither_a_grasp_nor_a_stall(hand):
    rig = Gripper(hand)
    rig.at(0.2, 3)
    assert not rig.told()


def test_a_squeeze_that_pushes_the_part_in_steps_is_one_grasp_at_its_last_reading():
    halting, direct = (Gripper(FRANKA, nudge_mm=1.5) for _ in range(2))
    halting.at(halting.grip - 0.08)
    halting.at(halting.grip - 0.04)
    for rig in (halting, direct):
        rig.at(rig.grip)
    assert halting.verdict.grasp == 1
    assert np.array_equal(halting.estimate.pose, direct.estimate.pose)


def test_the_closing_threshold_follows_the_travel():
    small, large = (closing_threshold([toy_gripper(1, travel, True)]) for travel in (0.01, 0.1))
    assert small == pytest.approx(large / 10, rel=1e-3)


def test_another_number_of_readings_is_refused_by_name():
    with pytest.raises(GraspModelsError, match="different hands, with 3 and 1 readings"):
        Tracker([toy_model(), toy_gripper(1, CLOSED)])
    with pytest.raises(GraspModelsError, match="joint_names must have 1 values"):
        Gripper(ROBOTIQ, joint_names=["a", "b", "c"])
    with pytest.raises(GraspModelsError, match="one finger angle"):
        Gripper(ROBOTIQ).tracker.on_grasp(200, [0.4] * 3)


def test_the_hand_can_be_swapped_for_another_while_it_is_closed():
    rig = Rig(max_particles=300)
    rig.close()
    rig.tracker.configure([toy_gripper(*ROBOTIQ)], rig.tracker.settings)
    rig.rest([0.0])
    rig.see(shifted(GUESS, 0.001))
    rig.rest([0.45])
    assert (rig.verdict.grasp, len(rig.estimate.angles)) == (1, 1)


def closings(*readings):
    rig = Rig(guess=None, transform_timeout=0)
    for angles in readings:
        rig.rest(angles)
        rig.open()
    return rig.tracker.problems().get("closed_angle", "")


@pytest.mark.parametrize(
    "readings", [[[2.25] * 3] * 3, [[2.25, 1.3, 1.4], [1.5, 2.25, 1.6], [2.25, 1.4, 1.4]]]
)
def test_readings_that_pile_up_short_of_the_closed_angle_are_named(readings):
    assert not closings(*readings[:2])
    assert "pile up at 2.25 rad, short of the model's closed angle, 2.44" in closings(*readings)
    assert not closings(*readings, [CLOSED] * 3)


@pytest.mark.parametrize("angles", [[2.0, 1.4, 1.4], [1.4] * 3, [CLOSED] * 3])
def test_a_repeated_grasp_is_no_pile(angles):
    assert not closings(*[angles] * 5)
