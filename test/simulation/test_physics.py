"""Closing under physics, against closed forms."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from support.hands import write_hand

from grasp_models import geometry
from grasp_models.errors import ConfigError
from grasp_models.parallel import workers
from grasp_models.simulation import (
    GraspObject,
    PhysicsSimulator,
    SupportPlane,
    Workcell,
    load_hand,
    load_object,
)
from grasp_models.simulation.physics.conditions import mass_of, nominal_conditions

PARALLEL = load_hand("parallel")  # its jaws slide along y, 50 mm each, and reach to z = 0.14
SIZE = np.array([0.05, 0.03, 0.04])


def loose(hand, mesh):
    obj = GraspObject.from_mesh(mesh)
    return PhysicsSimulator(hand, obj, SupportPlane.under(obj, [0, 0, 1]))


def from_above(y=0.0, z=0.128, yaw=0.0):
    return geometry.perturb(np.array([0, y, z, 1, 0, 0, 0]), np.array([0, 0, 0, 0, 0, yaw]))


@pytest.fixture(scope="module")
def box():
    return loose(PARALLEL, trimesh.creation.box(SIZE))


def test_a_squeeze_centres_and_squares_a_box_and_reads_its_width(box):
    slippery = loose(replace(PARALLEL, friction=0.2), box.object.mesh)
    grasps = slippery.run([from_above(y, yaw=yaw) for y in (-0.015, 0.01) for yaw in (-0.1, 0.15)], 0.15)
    assert grasps.angles[:, 0] == pytest.approx(0.05 - SIZE[1] / 2, abs=1e-4)
    for poses in (grasps.gripped, grasps.released):
        gaps = geometry.deviation(poses, from_above())
        assert np.abs(gaps[:, 1]).max() < 2e-4 and np.abs(gaps[:, 5]).max() < 0.01
        assert np.abs(gaps[:, 0]).max() < 0.004  # along the jaws it stays about where it was
    assert grasps.held.all()


@pytest.mark.parametrize("back_drivable", [False, True])
def test_a_box_slips_at_the_load_that_coulomb_gives(box, back_drivable):
    simulator = loose(replace(PARALLEL, back_drivable=back_drivable), box.object.mesh)
    grasps = simulator.run([from_above()] * 40, np.geomspace(1.5, 12, 40), release=False)
    used = 1.3 * 9.81 * grasps.mass / (grasps.friction * grasps.effort)
    assert grasps.held[used < 0.9].all() and not grasps.held[used > 1.1].any()
    assert 10 < grasps.held.sum() < 30


def test_a_tall_part_pushed_high_up_tips_and_falls_back_when_released():
    post = loose(replace(PARALLEL, friction=0.2), trimesh.creation.box([0.03, 0.03, 0.2]))
    cell = Workcell(post, nominal_conditions(post.hand, 0.2))
    cell.move(geometry.compose(cell.part, geometry.invert(from_above(y=0.012, z=0.235))))
    start = cell.part
    tilts = []
    cell.watch = lambda: tilts.append(geometry.distance(cell.part, start)[1])
    cell.close()
    assert max(tilts) == pytest.approx(0.012 / 0.195, rel=0.25)  # about its bottom edge
    cell.open()
    assert np.linalg.norm(geometry.deviation(cell.part, start)[3:5]) < 0.005


def test_a_missed_part_stays_put_and_is_not_held(box):
    grasps = box.run(from_above(z=0.2), 0.1)
    assert grasps.angles[0, 0] == pytest.approx(0.05, abs=1e-4) and not grasps.held[0]
    assert geometry.distance(grasps.released, grasps.before)[0] < 2e-4


def test_an_open_hand_that_hits_the_part_or_the_table_is_not_valid(box):
    grasps = box.run([from_above(y=0.04), from_above(z=0.115), from_above()], 0.1)
    assert grasps.valid.tolist() == [False, False, True] and np.isnan(grasps.gripped[:2]).all()


def test_the_table_stops_a_closing_finger(tmp_path):
    simulator = loose(load_hand(write_hand(tmp_path)), trimesh.creation.box([0.01] * 3))
    angles = simulator.run(from_above(z=0.055), 0.01).angles  # bars of 0.1 by 0.01, and a table at 0.06
    assert 0.1 * np.sin(angles) + 0.005 * np.cos(angles) == pytest.approx(np.full((1, 3), 0.06), abs=3e-4)


def test_three_fingers_stall_on_the_true_surface_of_a_concave_part():
    mug = loose(load_hand("barrett"), load_object("mug1").mesh)
    poses = geometry.perturb(
        from_above(z=0.2, yaw=np.pi / 2), np.outer([-1, 0, 1], [0.006, 0.008, 0, 0, 0, 0])
    )
    grasps = mug.run(poses, 0.3)
    gaps = (grasps.angles - mug.fixed.run(grasps.gripped).angles) * mug.lever
    assert grasps.held.all() and np.abs(gaps).max() < 7e-4


def test_rows_depend_on_the_seed_and_not_on_the_jobs(box):
    poses = np.array([from_above(0.01, yaw=0.1)] * 48)
    one = box.run(poses, 0.1, seed=3)
    with workers(2):
        done = []
        two = pickle.loads(pickle.dumps(box)).run(poses, 0.1, seed=3, progress=done.append)
    np.testing.assert_array_equal(one.released, two.released)
    assert sum(done) == 48 and len(np.unique(one.gripped, axis=0)) == 48
    np.testing.assert_array_equal(box.run(poses[:2], 0.1, seed=3).gripped, one.gripped[:2])
    assert (box.run(poses[:2], 0.1, seed=4).friction != one.friction[:2]).all()


def test_a_far_origin_changes_nothing(box):
    shift = np.array([1.0, -2, 0.5, 0, 0, 0, 1])
    far = loose(PARALLEL, box.object.mesh.copy().apply_translation(shift[:3]))
    gripped = far.run(geometry.compose(from_above(0.01), geometry.invert(shift)), 0.1).gripped
    assert (
        geometry.distance(geometry.compose(gripped, shift), box.run(from_above(0.01), 0.1).gripped)[0] < 5e-4
    )


def test_a_carried_part_lands_where_it_is_put_unless_something_is_in_the_way(box):
    step = trimesh.creation.box([0.1, 0.02, 0.004]).vertices + np.array([0, 0.2, 0.002])
    for y, height in ((0.1, 0), (0.2, 0.004)):
        cell = Workcell(box, nominal_conditions(PARALLEL, 0.1), [step])
        cell.move(palm := geometry.compose(cell.part, geometry.invert(from_above())))
        assert cell.close() is not None and cell.holding
        for way in ([0, 0, 0.03], [0, y, 0.03], [0, y, 0]):
            cell.move(geometry.join(palm[:3] + way, palm[3:]))
        cell.open()
        assert cell.part[:3] == pytest.approx([0, y, SIZE[2] / 2 + height], abs=5e-4)


@pytest.mark.parametrize(
    ("key", "value"), [("closing_speed", 50.0), ("stall_effort", 1e6), ("stall_effort", 1e-4)]
)
def test_an_impossible_motor_is_refused_by_name(box, key, value):
    with pytest.raises(ConfigError, match=key):
        loose(replace(PARALLEL, **{key: value}), box.object.mesh)


@pytest.mark.parametrize("mass", [0, -1, np.nan, 1e4])
def test_an_impossible_mass_is_refused_by_name(box, mass):
    with pytest.raises(ConfigError, match="mass"):
        box.run(from_above(), mass)


def test_a_density_gives_the_mass_and_wrong_units_are_refused(box):
    assert mass_of(box.object, None, 2700) == pytest.approx(2700 * SIZE.prod())
    for mass, density, message in ((162, None, "kilograms"), (None, 2.7, "density")):
        with pytest.raises(ConfigError, match=message):
            mass_of(box.object, mass, density)
