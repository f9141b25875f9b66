"""Hands other than three turning fingers: sliding jaws, several jaws on one motor, other open positions."""

import numpy as np
import pytest
import trimesh
from scipy.optimize import brentq
from support.hands import BAR, GAP, LENGTH, PALM, REACH, at, bar_urdf, joint, simulator_for, write_hand

from grasp_models import geometry
from grasp_models.simulation import Simulator, built_in_region, load_hand, load_object, sample_region

PADS = 0.122  # m from the parallel gripper's wrist
BLOCK = trimesh.creation.box([0.06, 0.03, 0.05])
SLAB = trimesh.creation.box([0.6, 0.6, 0.02])


def turned(rpy_deg, y=0.0):
    return geometry.join(np.array([0, y, PADS]), geometry.from_rpy(np.radians(rpy_deg)))


@pytest.fixture(scope="module")
def jaws():
    return simulator_for("parallel", BLOCK)


@pytest.mark.parametrize("y", [0.0, 0.007, -0.012])
def test_a_motor_stalls_when_its_first_jaw_touches(jaws, y):
    grasp = jaws.grasp(at(0, y, PADS))
    assert grasp.angles == pytest.approx([0.05 - 0.015 - abs(y) - GAP], abs=2e-6)
    assert grasp.stability == pytest.approx(jaws.grasp(at(0, 0, PADS)).stability, rel=0.02)


def test_a_turned_block_meets_the_edge_of_a_pad(jaws):
    yaw = np.radians(10)
    reach = (0.015 + GAP) / np.cos(yaw) + 0.012 * np.tan(yaw)
    assert jaws.grasp(turned([0, 0, 10])).angles == pytest.approx([0.05 - reach], abs=2e-6)


def test_jaws_that_touch_nothing_close_and_those_that_start_inside_collide(jaws):
    table = jaws.run([at(0.1, 0, PADS), at(0, 0.045, PADS)])
    assert (table.angles[0].tolist(), table.stability[0]) == ([0.05], 0)
    assert table.valid.tolist() == [True, False]


def test_flat_pads_hold_a_block_by_their_whole_faces(jaws):
    grasp = jaws.grasp(at(0, 0, PADS))
    assert np.abs(grasp.points).max(axis=0) == pytest.approx([0.012, 0.015, 0.018])
    assert grasp.stability > 0.1


def test_a_block_a_few_degrees_off_is_held_nearly_as_well(jaws):
    assert jaws.grasp(turned([4, 3, -5], 0.004)).stability > 0.7 * jaws.grasp(at(0, 0, PADS)).stability


def test_stability_falls_with_the_patch_and_a_wedge_has_none(jaws):
    rod, ball = trimesh.creation.cylinder(0.015, 0.05, sections=64), trimesh.creation.icosphere(4, 0.015)
    corners = [[x, y, z] for x, y in ((-0.016, -0.03), (-0.016, 0.03), (0.014, 0)) for z in (-0.02, 0.02)]
    wedge = trimesh.convex.convex_hull(corners)  # its sides are at 45 degrees, outside the friction cones
    rod, ball = (simulator_for("parallel", mesh).grasp(at(0, 0, PADS)).stability for mesh in (rod, ball))
    assert jaws.grasp(at(0, 0, PADS)).stability > rod > ball > 0
    assert simulator_for("parallel", wedge).grasp(at(0, 0, PADS)).stability == 0


def test_one_motor_may_drive_three_jaws(tmp_path):
    pose = geometry.join(np.array([0, 0, 0.07]), geometry.from_rpy(np.array([0.1, -0.05, 0])))
    apart = simulator_for(write_hand(tmp_path), SLAB).grasp(pose)
    together = simulator_for(write_hand(tmp_path, fingers={"all": {"j1": 1, "j2": 1, "j3": 1}}), SLAB)
    assert together.grasp(pose).angles == pytest.approx([apart.angles.min()])
    assert together.grasp(pose).points == pytest.approx(apart.points)


def test_five_fingers_give_five_readings(tmp_path):
    extra = "".join(
        f'<link name="bar{n}">{BAR}</link>' + joint(f"j{n}", "palm", f"bar{n}", f"{REACH} {0.03 * n} {z}")
        for n, z in ((4, 0.01), (5, 0.02))
    )
    fingers = {f"finger_{n}": {f"j{n}": 1} for n in (5, 1, 2, 3, 4)}
    found = simulator_for(write_hand(tmp_path, bar_urdf(extra=extra), fingers=fingers), SLAB)
    angles = found.run(at(0, 0, 0.07)).angles[0]
    heights = LENGTH * np.sin(angles) + 0.005 * np.cos(angles) + GAP
    assert heights == pytest.approx([0.06, 0.06, 0.06, 0.05, 0.04], abs=2e-6)


def test_a_hand_may_be_open_below_zero(tmp_path):
    plain = simulator_for(write_hand(tmp_path), SLAB).run(at(0, 0, 0.07)).angles[0]
    early = simulator_for(write_hand(tmp_path, open_positions={"j1": -0.6}), SLAB)
    assert early.run(at(0, 0, 0.07)).angles[0] == pytest.approx(np.add(plain, [0.6, 0, 0]), abs=2e-5)
    assert early.hand.info.open_positions == [-0.6, 0, 0]


@pytest.mark.parametrize("slide_first", [True, False])
def test_a_chain_may_both_slide_and_turn(tmp_path, slide_first):
    turn, slide = {"axis": "0 -1 0"}, {"kind": "prismatic", "axis": "0 0 1" if slide_first else "1 0 0"}
    first, second = (slide, turn) if slide_first else (turn, slide)
    urdf = f'<robot name="r"><link name="palm">{PALM}</link><link name="a"/><link name="b">{BAR}</link>'
    urdf += joint("one", "palm", "a", f"{REACH} 0 0", **first) + joint("two", "a", "b", **second) + "</robot>"
    names = ("two", "one") if slide_first else ("one", "two")
    hand = write_hand(tmp_path, urdf, fingers={"f": dict(zip(names, (1, 0.08), strict=True))})

    def height(t):
        return LENGTH * np.sin(t) + 0.005 * np.cos(t) + 0.08 * t * (1 if slide_first else np.sin(t))

    expected = brentq(lambda t: height(t) - 0.12 + GAP, 0, 1.5)
    assert simulator_for(hand, SLAB).run(at(0, 0, 0.13)).angles[0] == pytest.approx([expected], abs=2e-5)


def test_the_drawn_jaws_move_as_the_simulated_ones():
    hand = load_hand("parallel")
    assert hand.info.link_poses(np.array([0.02]))[:2, 1] == pytest.approx([0.03, -0.03])
    assert hand.frames(np.full(2, 0.02))[:2, 1, 3] == pytest.approx([0.03, -0.03])


def test_the_parallel_gripper_holds_the_flange():
    simulator, region = Simulator(load_hand("parallel"), load_object("flange")), built_in_region("flange")
    table = simulator.run(sample_region(region, 256))
    assert simulator.grasp(region.centre).stability > 0.1
    assert table.valid.mean() > 0.6 and (table.stability[table.valid] > 0).mean() > 0.3


def test_the_chains_of_a_linkage_are_one_jaw(shared):
    hand = load_hand(shared / "reference/hands/robotiq_2f_85.yaml")
    sides = {(jaw, "left" in moved.name) for jaw, moved in zip(hand.jaws, hand.joints, strict=True)}
    assert sides == {(0, True), (1, False)}
    block = simulator_for(shared / "reference/hands/robotiq_2f_85.yaml", BLOCK)
    assert (
        block.grasp(geometry.join(np.array([0, 0, 0.145]), geometry.from_rpy(np.r_[0, 0, 1.5]))).stability
        > 0.1
    )


@pytest.mark.parametrize(("case", "reading"), [("sliding_jaws", 0.0249), ("hand_open_below_zero", 0.5172)])
def test_the_shared_cases_give_their_readings(shared, case, reading):
    folder = shared / "cases" / case
    simulator = Simulator(load_hand(folder / "hand.yaml"), load_object(folder / "part.obj"))
    pose = np.loadtxt(folder / "poses.csv", delimiter=",", skiprows=1)
    assert simulator.grasp(pose).angles[0] == pytest.approx(reading, abs=1e-4)
