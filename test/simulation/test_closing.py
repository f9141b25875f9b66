import pickle
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.optimize import nnls
from support.hands import (
    BAR,
    CLOSED,
    GAP,
    HALF_THICKNESS,
    LENGTH,
    REACH,
    at,
    bar_urdf,
    simulator_for,
    soup,
    write_hand,
)

from grasp_models import geometry
from grasp_models.errors import PoseError
from grasp_models.parallel import workers
from grasp_models.simulation import Simulator, built_in_region, load_hand, load_object, sample_region

CORNER, CORNER_ANGLE = np.hypot(LENGTH, HALF_THICKNESS), np.arctan2(HALF_THICKNESS, LENGTH)
SLAB = trimesh.creation.box([0.6, 0.6, 0.02])


@pytest.fixture(scope="module")
def mug():
    return Simulator(load_hand("barrett"), load_object("mug1"))


@pytest.mark.parametrize("height", [0.01, 0.05, 0.099])
def test_a_slab_stops_each_finger_at_its_corner(tmp_path, height):
    grasp = simulator_for(write_hand(tmp_path), SLAB).grasp(at(0, 0, height + 0.01))
    assert grasp.angles == pytest.approx(np.arcsin((height - GAP) / CORNER) - CORNER_ANGLE, abs=1e-4)
    assert grasp.normals == pytest.approx(np.tile([0, 0, 1], (3, 1)), abs=1e-6)
    assert grasp.stability == 0


def test_a_sphere_stops_each_finger_at_its_tangent(tmp_path):
    radius, height = 0.05, 0.06
    grasp = simulator_for(write_hand(tmp_path), trimesh.creation.icosphere(5, radius)).grasp(at(0, 0, height))
    tangent = np.arctan2(height, -REACH) - np.arcsin(
        (radius + HALF_THICKNESS + GAP) / np.hypot(REACH, height)
    )
    assert grasp.angles == pytest.approx(tangent, abs=4e-4)
    assert grasp.normals == pytest.approx(-grasp.points / radius, abs=0.03)
    assert grasp.stability > 0.1


def test_a_touch_is_a_lever_and_a_normal_along_the_palms_axes(tmp_path):
    simulator = simulator_for(write_hand(tmp_path), trimesh.creation.icosphere(5, 0.05))
    turned = geometry.as_poses([0, 0, 0.06, 1, 2, 3, 4])
    (touches, missed) = simulator.run([turned, at(0, 0, 0.3)], touches=True).touches
    tangent = np.arctan2(0.06, -REACH) - np.arcsin((0.05 + HALF_THICKNESS + GAP) / np.hypot(REACH, 0.06))
    assert touches[:, 5] == pytest.approx(np.cos(tangent), abs=0.03)
    assert touches[:, :3] == pytest.approx(-touches[:, 3:], abs=0.03)
    assert np.isnan(missed).all()


def test_two_jaws_give_no_touches():
    simulator = Simulator(load_hand("parallel"), load_object("flange"))
    assert simulator.run(built_in_region("flange").centre, touches=True).touches is None


def test_a_finger_that_misses_stops_at_the_closed_angle(tmp_path):
    table = simulator_for(write_hand(tmp_path), SLAB).run(at(0, 0, 0.3))
    assert (table.angles.tolist(), table.stability[0], table.valid[0]) == ([[CLOSED] * 3], 0, True)


@pytest.mark.parametrize(("margin", "touches"), [(-5e-6, True), (5e-6, False)])
def test_a_graze_of_microns_is_told_from_a_miss(tmp_path, margin, touches):
    angles = simulator_for(write_hand(tmp_path), SLAB).run(at(0, 0, CORNER + GAP + margin + 0.01)).angles
    assert ((angles < CLOSED) == touches).all()


@pytest.mark.parametrize("place", [(0, 0), (0.12, 0)], ids=["palm", "finger"])
@pytest.mark.parametrize(("gap", "valid"), [(-0.003, False), (0.9 * GAP, False), (1.1 * GAP, True)])
def test_a_pose_is_invalid_where_the_open_hand_is_within_the_gap(tmp_path, place, gap, valid):
    table = simulator_for(write_hand(tmp_path), trimesh.creation.box([0.01] * 3)).run(at(*place, 0.01 + gap))
    assert table.valid[0] == valid
    assert np.isnan([*table.angles[0], table.stability[0]]).tolist() == [not valid] * 4


def test_fingers_reach_into_a_concave_object(tmp_path):
    ring = trimesh.creation.annulus(0.145, 0.16, 0.02, sections=128)  # its hull would stop them at once
    assert (simulator_for(write_hand(tmp_path), ring).run(at(0, 0, 0.05)).angles == CLOSED).all()


def test_a_finger_that_lands_flat_on_a_fine_mesh_outgrows_the_queue_and_is_still_right(tmp_path):
    wall = trimesh.creation.box([0.002, 0.02, 0.08]).subdivide().subdivide().subdivide().subdivide()
    simulator = simulator_for(write_hand(tmp_path), wall)
    pose = at(REACH - HALF_THICKNESS - GAP - 0.001, 0, 0.055)
    assert simulator._scene.close(pose[None], True, queue=16)[0][0, 0] == pytest.approx(np.pi / 2, abs=1e-4)


def test_with_breakaway_the_tip_closes_on_after_the_inner_link_is_blocked(tmp_path):
    # A peg there blocks the bar upright, and the tip bends towards a plate.
    wall = REACH - HALF_THICKNESS - GAP
    peg, plate = (
        [[wall, -0.005, 0.05], [wall, 0.005, 0.05], [0.03, 0, 0.05]],
        [[-0.02, -0.02, 0.12], [-0.02, 0.02, 0.12], [-0.02, 0, 0.5]],
    )
    hand = write_hand(tmp_path, bar_urdf(tip=BAR), tip_ratio=0.4, breakaway=True)
    simulator = simulator_for(hand, soup([peg, plate]))
    grasp = simulator.grasp(geometry.IDENTITY)
    bend = np.arcsin((REACH + 0.02 - GAP) / CORNER) - CORNER_ANGLE
    assert grasp.stops[:2] == pytest.approx([np.pi / 2, bend / 0.4], abs=1e-4)
    assert grasp.angles[0] == pytest.approx(np.pi / 2, abs=1e-4)
    rigid = Simulator(replace(simulator.hand, breakaway=False), simulator.object).grasp(geometry.IDENTITY)
    assert rigid.stops[:2] == pytest.approx([np.pi / 2] * 2, abs=1e-4)


def hull_distance(points, triangle):
    """The least norm in the hull of the differences, by non-negative least squares."""
    differences = (triangle[:, None] - points).reshape(-1, 3)
    weights = nnls(np.vstack([differences.T, np.ones(len(differences))]), [0, 0, 0, 1], maxiter=10_000)[0]
    return np.linalg.norm(weights @ differences) / weights.sum()


@pytest.mark.parametrize("seed", range(6))
def test_skewed_fingers_of_random_hulls_stop_at_the_first_touch(tmp_path, seed):
    rng = np.random.default_rng(seed)
    trimesh.convex.convex_hull(rng.uniform([0, -0.01, -0.01], [0.08, 0.01, 0.01], (20, 3))).export(
        tmp_path / "tip.stl"
    )
    tip = '<collision><geometry><mesh filename="tip.stl"/></geometry></collision>'
    urdf = bar_urdf(tip=tip, tip_axis=" ".join(map(str, rng.normal(size=3))))
    triangles = rng.uniform([-0.1, -0.1, 0.1], [0.1, 0.1, 0.14], (10, 1, 3)) + rng.uniform(
        -0.05, 0.05, (10, 3, 3)
    )
    simulator = simulator_for(write_hand(tmp_path, urdf, tip_ratio=rng.uniform(-1, 1)), soup(triangles))
    hand = simulator.hand

    def gap(finger, angle):
        frames = hand.frames(np.full(len(hand.joints), angle))
        links = [link for link in hand.links if link.joint >= 0 and hand.joints[link.joint].finger == finger]
        parts = [trimesh.transform_points(link.parts[0].vertices, frames[link.joint]) for link in links]
        return min(hull_distance(part, triangle) for part in parts for triangle in triangles)

    angles = simulator.run(geometry.IDENTITY).angles[0]
    assert (angles < CLOSED).any()
    for finger, angle in enumerate(angles):
        assert angle == CLOSED or gap(finger, angle) == pytest.approx(GAP, abs=2e-6)
        assert min(gap(finger, before) for before in np.linspace(0, angle, 25)) > 0.99 * GAP


def test_results_do_not_depend_on_cores_batches_or_pickling(mug):
    poses = sample_region(built_in_region("mug1"), 1100)
    whole, counts = mug.run(poses), []
    with workers(3):
        spread = pickle.loads(pickle.dumps(mug)).run(poses, progress=counts.append)
    alone = [mug.run(pose) for pose in poses[:40]]
    assert sum(counts) == len(poses) and len(counts) > 1
    for column in ("angles", "stability", "valid"):
        np.testing.assert_array_equal(getattr(spread, column), getattr(whole, column))
        np.testing.assert_array_equal([getattr(row, column)[0] for row in alone], getattr(whole, column)[:40])


def test_leaving_out_stability_keeps_the_angles(mug):
    poses = sample_region(built_in_region("mug1"), 200)
    quick = mug.run(poses, stability=False)
    np.testing.assert_array_equal(quick.angles, mug.run(poses).angles)
    assert np.isnan(quick.stability).all()


def test_no_poses_give_an_empty_table(mug):
    assert mug.run(np.empty((0, 7))).angles.shape == (0, 3)


def test_a_pose_that_cannot_be_real_is_refused(mug):
    with pytest.raises(PoseError, match="pose 1: the quaternion is zero"):
        mug.run([at(0, 0, 0.2), np.zeros(7)])
