"""Tables, models and commands for hands that do not have three turning fingers."""

from dataclasses import replace

import numpy as np
import pytest
from support.smooth_grasps import CLOSED, REGION, smooth_table

from grasp_models import GraspModel, Region, geometry
from grasp_models.cli import main
from grasp_models.errors import ModelError, TableError
from grasp_models.io.tables import read_grasp_table, read_poses, write_grasp_table
from grasp_models.metadata import HandInfo
from grasp_models.training.evaluate import evaluate
from grasp_models.training.train import infer_closed_angle, train

STROKE = 0.025  # m


def table_of(fingers, rows, seed=0, travel=CLOSED):
    table = smooth_table(rows, seed)
    return replace(table, angles=table.angles[:, np.arange(fingers) % 3] * travel / CLOSED)


def noisy_jaws(rows, seed):
    table = table_of(1, rows, seed, STROKE)
    noise = np.random.default_rng(seed).normal(0, 5e-5, (rows, 1)) * (table.angles < 0.99 * STROKE)
    return replace(table, angles=table.angles + noise)


@pytest.fixture(scope="module")
def jaws(tmp_path_factory):
    path = tmp_path_factory.mktemp("jaws") / "jaws.onnx"
    path.write_bytes(train(noisy_jaws(2400, 0), regions=[REGION]))
    return path


def test_a_sliding_jaw_is_learned_as_well_as_a_finger_for_its_travel(jaws):
    model = GraspModel(jaws)
    errors = evaluate(model, table_of(1, 1000, 1, STROKE)).errors
    assert (model.info.hand.closed_angle, model.info.hand.sliding) == (STROKE, True)
    assert errors["finger_median"] < 0.004 * STROKE
    assert errors["miss_error_rate"] < 0.04


def test_intervals_set_on_spared_rows_hold_nine_in_ten_new_contacts(jaws):
    errors = evaluate(GraspModel(jaws), noisy_jaws(3000, 1)).errors
    assert errors["contact_coverage"] == pytest.approx(0.9, abs=0.045)  # two standard errors of 160 contacts


def test_a_classic_method_learns_five_readings():
    model = GraspModel(train(table_of(5, 150), "ls2svm", regions=[REGION]))
    result = evaluate(model, table_of(5, 300, 1))
    assert result.outputs["contact_std"].shape == (300, 5)
    assert result.errors["finger_median"] < 0.03


def test_predict_names_one_reading_as_a_finger(jaws, tmp_path):
    write_grasp_table(poses := tmp_path / "poses.csv", table_of(1, 5))
    assert main(["predict", str(jaws), str(poses), "--all", "-o", str(tmp_path / "out.csv")]) == 0
    header = (tmp_path / "out.csv").read_text().splitlines()[0].split(",")
    assert header[:4] == ["finger_1", "stability", "in_region", "contact_angles_finger_1"]


@pytest.mark.parametrize("fingers", [1, 2, 5])
def test_a_table_keeps_its_number_of_readings(tmp_path, fingers):
    write_grasp_table(tmp_path / "t.csv", table := table_of(fingers, 20))
    np.testing.assert_allclose(read_grasp_table(tmp_path / "t.csv").angles, table.angles, rtol=1e-6)


@pytest.mark.parametrize(
    ("new", "cause"), [("finger_4", "no column finger_3"), ("finger_6", "finger_6"), ("finger_0", "finger_0")]
)
def test_readings_must_be_numbered_from_1_to_at_most_5(tmp_path, new, cause):
    write_grasp_table(path := tmp_path / "t.csv", table_of(3, 20))
    path.write_text(path.read_text().replace("finger_3", new))
    with pytest.raises(TableError, match=cause):
        read_grasp_table(path)


def test_another_number_of_readings_is_refused_by_name(jaws, tmp_path, capsys):
    with pytest.raises(TableError, match=r"has 2 readings \(finger_1, finger_2\), but .* 1 reading"):
        evaluate(GraspModel(jaws), table_of(2, 50))
    with pytest.raises(ModelError, match=r"the table has 2 readings .* the hand has 3 readings"):
        train(table_of(2, 50), hand=HandInfo(CLOSED))
    paths = [str(tmp_path / f"{fingers}.csv") for fingers in (1, 2)]
    for fingers, path in enumerate(paths, 1):
        write_grasp_table(path, table_of(fingers, 200))
    for command, output in ("train", "m.onnx"), ("study", "study"):
        assert main([command, *paths, "-o", str(tmp_path / output)]) == 1
        assert "has 1 reading (finger_1), but" in capsys.readouterr().err


def test_a_study_takes_a_hand_with_one_reading(tmp_path, capsys):
    write_grasp_table(table := tmp_path / "jaws.csv", table_of(1, 200, travel=STROKE))
    options = ["--methods", "svr", "--preset", "thesis", "--folds", "1", "--jobs", "1"]
    assert main(["study", str(table), *options, "-o", str(tmp_path / "study")]) == 0
    header, row = (tmp_path / "study/results.csv").read_text().splitlines()[:2]
    column = header.split(",").index("finger_mse") - header.count(",") - 1
    assert 0 < float(row.split(",")[column]) < (0.3 * STROKE) ** 2


def test_the_closed_angle_of_a_short_stroke_is_found_through_noise():
    table = table_of(1, 500, travel=STROKE)
    noisy = table.angles + np.random.default_rng(0).normal(0, 1e-4, (500, 1))
    assert infer_closed_angle(replace(table, angles=noisy)) == pytest.approx(STROKE, abs=1e-4)


def test_poses_of_a_mesh_with_a_far_origin_are_within_reach(tmp_path):
    pivot, table = np.array([3.0, -2.0, 0.5]), table_of(3, 50)
    moved = geometry.compose(table.poses, geometry.join(-pivot, geometry.IDENTITY[3:]))
    write_grasp_table(path := tmp_path / "t.csv", replace(table, poses=moved))
    assert Region.around(read_grasp_table(path).poses).pivot == pytest.approx(pivot, abs=0.05)
    write_grasp_table(path, replace(table, poses=moved)[:1])
    assert len(read_poses(path, pivot)) == 1
    with pytest.raises(TableError, match="millimetres"):
        read_poses(path)
