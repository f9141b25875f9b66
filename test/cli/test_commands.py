import json
import sys

import numpy as np
import pytest

from grasp_models import GraspModel
from grasp_models.cli import COMMANDS, main
from grasp_models.io.tables import read_grasp_table

SCENE = ["--hand", "barrett", "--object", "mug1"]


def run(*words):
    return main([str(word) for word in words])


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("commands") / "mug.csv"
    assert run("simulate", *SCENE, "-n", 600, "--seed", 9, "-o", path) == 0
    return path


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        run(command, "--help")
    assert f"grasp-models {command}" in capsys.readouterr().out


def test_predict_writes_the_models_outputs_row_by_row(table, tmp_path):
    assert run("predict", "barrett_mug1", table, "-o", tmp_path / "out.csv") == 0
    expected = GraspModel("barrett_mug1").predict(read_grasp_table(table).poses)
    header, *rows = (tmp_path / "out.csv").read_text().split()
    assert header == "finger_1,finger_2,finger_3,stability,in_region"
    columns = np.column_stack([expected.joint_angles, expected.stability, expected.in_region])
    assert np.loadtxt(rows, delimiter=",") == pytest.approx(columns, abs=1e-6)


def test_evaluate_prints_errors_and_saves_plots(table, tmp_path, capsys):
    assert run("evaluate", "barrett_mug1", table, "--json", "-o", tmp_path / "errors.png") == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["rows"] == 600 and printed["finger_median"] < 0.003
    assert (tmp_path / "errors.png").read_bytes().startswith(b"\x89PNG")


def test_train_says_what_it_inferred_and_info_repeats_it(table, tmp_path, capsys):
    assert run("train", table, "--method", "RBFN", "--jobs", 1, "-o", tmp_path / "m.onnx") == 0
    trained = capsys.readouterr().out
    assert (
        "Closed angle: 2.44 rad" in trained and "Inferred from the rows: closed angle and region" in trained
    )
    assert run("info", tmp_path / "m.onnx") == 0
    assert capsys.readouterr().out in trained


def test_build_over_a_dask_cluster_makes_a_model_there(table, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 2, "processes": False, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", protocol="tcp://", **options) as cluster:
        address = cluster.scheduler_address
        assert run("build", *SCENE, "--effort", 0.001, "--dask", address, "-o", tmp_path / "m.onnx") == 0
        assert cluster.workers[0].state.executed_count > 10
    rows = read_grasp_table(table)
    error = GraspModel(tmp_path / "m.onnx").predict(rows.poses).joint_angles - rows.angles
    assert np.nanmedian(np.abs(error)) < 0.02


def test_bad_input_gets_one_line_and_keeps_the_old_output(tmp_path, capsys):
    (tmp_path / "poses.csv").write_text("x,y,z,qx,qy,qz,qw\n0,0,0.1,0,0,0,0\n")
    (tmp_path / "out.csv").write_text("finger_1,in_region")
    assert run("predict", "barrett_mug1", tmp_path / "poses.csv", "-o", tmp_path / "out.csv") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith("poses.csv, line 2: pose: the quaternion is zero")
    assert (tmp_path / "out.csv").read_text() == "finger_1,in_region"


def test_a_missing_library_names_its_extra(table, tmp_path, capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "grasp_models.parallel", raising=False)
    monkeypatch.setitem(sys.modules, "joblib", None)
    assert run("train", table, "-o", tmp_path / "m.onnx") == 1
    assert 'pip install ".[train]"' in capsys.readouterr().err
