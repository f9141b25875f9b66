"""Each preset for a ROS 2 driver, against messages as that driver's source makes them."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import yaml
from support.toy_gripper import picking, toy_gripper
from support.toy_model import palm_for, toy_angles
from support.tracker_rig import GUESS, TRUE, Rig

from grasp_models import geometry
from grasp_models.estimation import Verdict

CONFIG = Path(__file__).parents[2] / "config"
ARM = {f"joint_{n}": 0.3 * n for n in range(1, 7)}


class Driver(NamedTuple):
    hand: tuple  # readings, travel, whether it slides
    rate: float
    step: float
    message: Callable  # from each finger's share of its travel


def robotiq_2f_85(shares):
    return {**ARM, "robotiq_85_left_knuckle_joint": 0.7929 * round(227 * shares[0]) / 227}


def robotiq_2f_140(shares):
    """Robotiq gives 0.77 rad for the 227 counts. The last of them is the URDF's 0.695."""
    return {**ARM, "finger_joint": 0.695 * round(227 - 227 * 0.695 * (1 - shares[0]) / 0.77) / 227}


def hande(shares):
    return {"robotiq_hande_left_finger_joint": 0.025 - round(3 + 247 * shares[0]) * 0.025 / 255}


def hande_distance(shares):
    return {**ARM, "hande_finger_distance": 0.05 * round(247 * shares[0]) / 247}


def franka(shares):
    return {f"fr3_finger_joint{n}": 0.08 * (1 - shares[0]) / 2 for n in (1, 2)}


def gen3_lite(shares):
    return {**ARM, "right_finger_bottom_joint": float(np.float32(100 * shares[0])) / 100 * 0.81}


def tesollo(shares):
    degrees = np.round(np.outer(np.degrees(1.7 * shares), [0, 0, 1, 0.5]), 1)
    return {f"j_dg_{finger + 1}_{k + 1}": np.radians(value) for (finger, k), value in np.ndenumerate(degrees)}


def allegro(shares):
    counts = np.round(np.outer(np.degrees(1.4 * shares), [0, 1, 0.5]) / 0.088).ravel()
    return {f"joint_{index}_0": np.radians(0.088 * count) for index, count in enumerate(counts)}


def robotiq_3f(shares):
    angles = np.outer(np.round(140 * shares) * 1.2218 / 140, [1, 0, -1])
    joints = {f"finger_{'abc'[finger]}_joint_{k + 1}": value for (finger, k), value in np.ndenumerate(angles)}
    return {**joints, "palm_finger_b_joint": 0.007, "palm_finger_c_joint": -0.007}


DRIVERS = {
    "robotiq_2f_85": Driver((1, 0.793), 500, 0.7929 / 227, robotiq_2f_85),
    "robotiq_2f_140": Driver((1, 0.695), 500, 0.77 / 227, robotiq_2f_140),
    "robotiq_hande": Driver((1, 0.025, True), 10, 0.025 / 247, hande),
    "robotiq_hande_distance": Driver((1, 0.025, True), 500, 0.025 / 247, hande_distance),
    "franka_hand": Driver((1, 0.04, True), 15, 0, franka),
    "kinova_gen3_lite": Driver((1, 0.81), 1000, 0, gen3_lite),
    "tesollo_dg3f": Driver((3, 1.7), 100, np.radians(0.1), tesollo),
    "allegro_v5_3f": Driver((3, 1.4), 1000, np.radians(0.088), allegro),
    "robotiq_3f_ros2": Driver((3, 1.2218), 100, 1.2218 / 140, robotiq_3f),
}


def test_every_ros_2_preset_is_tested_and_the_others_say_ros_1():
    for path in CONFIG.glob("driver_*.yaml"):
        assert ("ROS 2" if path.stem.removeprefix("driver_") in DRIVERS else "ROS 1") in path.read_text()


ROBOTIQ = [name for name in DRIVERS if name.startswith("robotiq")]


class Driven(Rig):
    """A toy hand behind a driver and its preset. Positions are shares of the model's travel."""

    def __init__(self, name):
        self.driver = DRIVERS[name]
        self.preset = yaml.safe_load((CONFIG / f"driver_{name}.yaml").read_text())["/**"]["ros__parameters"]
        super().__init__([toy_gripper(*self.driver.hand)], max_particles=300, **self.preset)
        self.count, self.travel, *_ = self.driver.hand
        self.move(palm_for(GUESS))
        self.grip = toy_angles(geometry.relative(self.palm, TRUE)) @ picking(self.count, 1.0)
        self.step, self.position = self.driver.step / self.travel, 0.0

    def go(self, end):
        for share in np.arange(-0.2, 1.5, 1 / self.driver.rate).clip(0, 0.6) / 0.6:
            self.now += 1 / self.driver.rate
            joints = self.driver.message(self.position + share * (end - self.position) + np.zeros(self.count))
            self.tracker.on_palm_pose(self.now, "world", self.palm)
            self.tracker.on_joints(self.now, list(joints), list(joints.values()))
        self.position = end
        self.run()


@pytest.mark.parametrize("name", DRIVERS)
def test_a_preset_finds_a_grasp_and_an_empty_hand(name):
    rig = Driven(name)
    assert rig.preset["joint_resolution"] == pytest.approx(rig.driver.step, rel=0.03)
    rig.go(rig.grip)
    assert rig.estimate.angles / rig.travel == pytest.approx(rig.grip, abs=rig.step / 2 + 2e-4)
    assert not rig.tracker.problems()
    rig.go(0)
    rig.go(1)
    assert [verdict.word == "empty" for verdict in rig.all(Verdict)] == [False, True]


def test_a_2f_140_that_opens_wider_than_its_urdf_is_just_open():
    rig = Driven("robotiq_2f_140")
    rig.go(-0.075 / 0.695)
    assert (rig.told(), rig.tracker.problems()) == ([], {})
    assert rig.tracker.joints.read(["finger_joint"], [0.0]) == (0.0,)


@pytest.mark.parametrize("name", ROBOTIQ)
@pytest.mark.parametrize("way", [-1, 1])
def test_a_robotiq_keeps_its_lift_through_one_count_and_not_through_two(name, way):
    rig = Driven(name)
    rig.go(rig.grip)
    rig.go(rig.grip + way * rig.step)
    assert rig.told() == ["lift"]
    rig.go(rig.grip + 2 * way * rig.step)
    assert rig.told()[1] == "withdrawn"


@pytest.mark.parametrize("name", ROBOTIQ)
def test_fingers_that_creep_by_five_counts_are_read_again_as_the_same_grasp(name):
    rig = Driven(name)
    for counts in range(-5, 1):
        rig.go(rig.grip + counts * rig.step)
    assert (rig.told()[-1], rig.verdict.grasp) == ("lift", 1)
    assert rig.estimate.angles / rig.travel == pytest.approx(rig.grip, abs=1.6 * rig.step)


@pytest.mark.parametrize("name", [name for name, driver in DRIVERS.items() if driver.hand[0] == 1])
def test_two_jaws_that_give_way_by_a_sixtieth_of_their_travel_lose_their_lift(name):
    rig = Driven(name)
    rig.go(rig.grip)
    rig.go(rig.grip - 1 / 60)
    assert rig.told()[:2] == ["lift", "withdrawn"]
