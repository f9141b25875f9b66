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


def robotiq_2f(joint, closed):
    return lambda shares: {**ARM, joint: closed * round(227 * shares[0]) / 227}


def hande(shares):
    return {"robotiq_hande_left_finger_joint": 0.025 - round(255 * shares[0]) * 0.025 / 255}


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
    "robotiq_2f_85": Driver(
        (1, 0.793), 500, 0.7929 / 227, robotiq_2f("robotiq_85_left_knuckle_joint", 0.7929)
    ),
    "robotiq_2f_140": Driver((1, 0.695), 500, 0.695 / 227, robotiq_2f("finger_joint", 0.695)),
    "robotiq_hande": Driver((1, 0.025, True), 10, 0.025 / 255, hande),
    "franka_hand": Driver((1, 0.04, True), 15, 0, franka),
    "kinova_gen3_lite": Driver((1, 0.81), 1000, 0, gen3_lite),
    "tesollo_dg3f": Driver((3, 1.7), 100, np.radians(0.1), tesollo),
    "allegro_v5_3f": Driver((3, 1.4), 1000, np.radians(0.088), allegro),
    "robotiq_3f_ros2": Driver((3, 1.2218), 100, 1.2218 / 140, robotiq_3f),
}


def test_every_ros_2_preset_is_tested_and_the_others_say_ros_1():
    for path in CONFIG.glob("driver_*.yaml"):
        assert ("ROS 2" if path.stem.removeprefix("driver_") in DRIVERS else "ROS 1") in path.read_text()


@pytest.mark.parametrize("name", DRIVERS)
def test_a_preset_finds_a_grasp_and_an_empty_hand(name):
    driver = DRIVERS[name]
    preset = yaml.safe_load((CONFIG / f"driver_{name}.yaml").read_text())["/**"]["ros__parameters"]
    assert preset["joint_resolution"] == pytest.approx(driver.step, rel=0.03)
    rig, (count, travel, *_) = Rig([toy_gripper(*driver.hand)], max_particles=300, **preset), driver.hand
    rig.move(palm_for(GUESS))
    grip = toy_angles(geometry.relative(rig.palm, TRUE)) @ picking(count, 1.0)

    def travel_between(start, end):
        for share in np.arange(-0.2, 1.5, 1 / driver.rate).clip(0, 0.6) / 0.6:
            rig.now += 1 / driver.rate
            joints = driver.message(start + share * (end - start) + np.zeros(count))
            rig.tracker.on_palm_pose(rig.now, "world", rig.palm)
            rig.tracker.on_joints(rig.now, list(joints), list(joints.values()))
        rig.run()

    travel_between(0, grip)
    assert rig.estimate.angles == pytest.approx(grip * travel, abs=driver.step / 2 + 2e-4 * travel)
    assert not rig.tracker.problems()
    travel_between(grip, 0)
    travel_between(0, 1)
    assert [verdict.word == "empty" for verdict in rig.all(Verdict)] == [False, True]
