from dataclasses import replace

import numpy as np
import pytest

from grasp_models import GraspModel, Region, geometry
from grasp_models.errors import ModelError
from grasp_models.io.tables import GraspTable, read_grasp_table
from grasp_models.metadata import HandInfo, ObjectInfo
from grasp_models.simulation import Simulator, built_in_region, load_hand, load_object, sample_region
from grasp_models.symmetry import parse_symmetries
from grasp_models.training.evaluate import evaluate
from grasp_models.training.sensor import learn_sensor
from grasp_models.training.train import infer_closed_angle, train

CLOSED = 2.44
TOP, SIDE = (
    Region(geometry.as_poses([x, 0, 0.15, 0, 0, 0, 1]), np.array([0.03] * 3 + [0.3] * 3)) for x in (0, 0.1)
)


def formula_table(region, rows, seed, offset=0.0):
    """Finger 1 misses past a plane, the hand collides below another, and stability is a ramp."""
    u = np.random.default_rng(seed).uniform(-1, 1, (rows, 6))
    angles = 1.2 + offset + 0.2 * u[:, :3] + 0.1 * np.sin(2 * u[:, 3:])
    angles[u[:, 0] + 0.5 * u[:, 4] > 0.7, 0] = CLOSED
    valid = u[:, 2] > -0.7
    angles[~valid] = np.nan
    return GraspTable(region.from_unit(u), angles, np.where(valid, 0.1 * u[:, 1].clip(0), np.nan), valid)


@pytest.fixture(scope="module")
def two_regions():
    table = GraspTable.concatenate([formula_table(TOP, 300, 0), formula_table(SIDE, 300, 1, 0.3)])
    symmetric = ObjectInfo(symmetries=parse_symmetries(["z:2"]))
    return GraspModel(train(table, regions=[TOP, SIDE], hand=HandInfo(CLOSED), object=symmetric))


def test_300_rows_teach_every_output_in_each_region(two_regions):
    table = GraspTable.concatenate([formula_table(TOP, 1000, 2), formula_table(SIDE, 1000, 3, 0.3)])
    errors = evaluate(two_regions, table[np.random.default_rng(0).permutation(2000)]).errors
    assert errors["finger_median"] < 0.01
    assert errors["miss_error_rate"] < 0.02
    assert errors["stability_r2"] > 0.9
    assert errors["collision_calibration"] < 0.03
    assert 0.8 < errors["contact_coverage"] < 0.98


def test_a_flipped_pose_gives_its_twins_outputs(two_regions):
    poses = formula_table(SIDE, 20, 4).poses
    flipped = two_regions.predict(geometry.compose(poses, np.array([0, 0, 0, 0, 0, 1.0, 0])))
    assert flipped.in_region.all()
    assert flipped.joint_angles == pytest.approx(two_regions.predict(poses).joint_angles, abs=1e-3)


def test_on_the_reference_mug_it_halves_the_best_stock_error(shared):
    from sklearn.ensemble import HistGradientBoostingRegressor

    table = read_grasp_table(shared / "reference/grasps/barrett_mug.csv")
    seen, unseen = table[:1500], table[1500:]
    errors = evaluate(GraspModel(train(seen)), unseen).errors
    seen, unseen = seen[seen.valid], unseen[unseen.valid]
    boosted = [
        HistGradientBoostingRegressor().fit(seen.poses, a).predict(unseen.poses) for a in seen.angles.T
    ]
    assert errors["finger_mse"] < 0.5 * np.mean((np.transpose(boosted) - unseen.angles) ** 2)
    assert errors["finger_median"] < 0.005
    assert 0.88 < errors["contact_coverage"] < 0.96  # too few rows to spare any: on the safe side


@pytest.fixture(scope="module")
def mug():
    simulator, region = Simulator(load_hand("barrett"), load_object("mug1")), built_in_region("mug1")
    return simulator, region, simulator.run(sample_region(region, 5000, seed=9))


def test_a_few_very_stable_rows_spoil_neither_the_model_nor_its_printed_stability(mug):
    simulator, region, fresh = mug
    model = GraspModel(train(simulator.run(sample_region(region, 2500, seed=1))))
    true = evaluate(model, fresh).errors["stability_r2"]
    assert true > 0.53
    assert model.info.errors["stability_r2"] == pytest.approx(true, abs=0.12)
    assert model.predict(fresh.poses).stability.max() < np.nanquantile(fresh.stability, 0.999)


def test_a_brief_build_learns_angles_and_stability_from_the_touches(mug):
    simulator, region, fresh = mug
    model = GraspModel(learn_sensor(simulator, [region], simulator.object.info, [0.02], 0))
    errors = evaluate(model, fresh).errors
    assert errors["stability_r2"] > 0.68
    assert errors["finger_median"] < 0.003
    assert 0.85 < errors["contact_coverage"] < 0.95


def test_repeated_rows_of_constant_angles_without_stability_give_a_model():
    poses = np.repeat(formula_table(TOP, 12, 0).poses, 30, axis=0)
    table = GraspTable(poses, np.tile([1.0, 1.1, CLOSED], (360, 1)), np.full(360, np.nan), np.ones(360, bool))
    result = GraspModel(train(table)).predict(poses[0])
    assert result.joint_angles[0] == pytest.approx([1.0, 1.1, CLOSED], abs=0.01)
    assert result.stability[0] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("noise", [0, 0.005])
def test_the_closed_angle_is_where_readings_pile_up(noise):
    table = formula_table(TOP, 500, 0)
    noisy = table.angles + np.random.default_rng(0).normal(0, noise, (500, 3))
    assert infer_closed_angle(replace(table, angles=noisy)) == pytest.approx(CLOSED, abs=0.003)


def test_without_a_miss_no_contact_is_taken_for_one():
    table = formula_table(TOP, 500, 0)
    table = table[table.angles[:, 0] < CLOSED]
    assert infer_closed_angle(table) > table.angles.max() + 0.1


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (10, {}, "too few"),
        (100, {"regions": [SIDE]}, "only 0 valid rows lie in the region"),
        (100, {"hand": HandInfo(1.2)}, "past the hand's closed angle"),
        (200_000, {"method": "svr"}, "too many for svr.*gated"),
    ],
)
def test_a_table_that_cannot_be_fitted_is_refused_with_the_cause(rows, options, cause):
    with pytest.raises(ModelError, match=cause):
        train(formula_table(TOP, rows, 0), **options)


def test_no_poses_give_no_rows(two_regions):
    assert two_regions.predict(np.empty((0, 7))).joint_angles.shape == (0, 3)
