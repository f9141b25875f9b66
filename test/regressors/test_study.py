import csv
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from sklearn.svm import SVR
from support.smooth_grasps import CLOSED, REGION, smooth_table

from grasp_models.cli import main
from grasp_models.errors import ConfigError, TableError
from grasp_models.io.tables import GraspTable, write_grasp_table
from grasp_models.model import GraspModel
from grasp_models.training.study import store
from grasp_models.training.study.protocol import Protocol, run_study
from grasp_models.training.study.subjects import Subject

OPTIONS = ["--methods", "svr", "rvr", "--folds", "4", "--search-rows", "80"]
NAMES = ("=plain", "<b>$x_$")


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("tables") / f"{name}.csv" for name in NAMES]
    for seed, path in enumerate(paths):
        write_grasp_table(path, smooth_table(480, seed))
    return list(map(str, paths))


@pytest.fixture(scope="module")
def plain(tables, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    assert main(["study", *tables, *OPTIONS, "--jobs", "1", "-o", str(folder)]) == 0
    return folder


def errors(folder):
    with (folder / "results.csv").open() as file:
        names = ("object", "method", "settings", "half", "fold", "share", "finger_mse", "stability_mse")
        return [[row[name] for name in names] for row in csv.DictReader(file)]


def test_the_report_needs_no_other_file_and_keeps_names_as_text(plain):
    page = (plain / "report.html").read_text()
    assert re.findall(r'(?:src|href)="(\w+):', page) == ["data"] * 3
    assert "&lt;b&gt;$x_$" in page and NAMES[1] not in page
    assert "4 of these 20 folds" in page
    assert {row[0] for row in errors(plain)} == {"'=plain", NAMES[1]}


def test_a_killed_study_resumes_to_the_same_errors(tables, plain, tmp_path):
    arguments = ["study", *tables, *OPTIONS, "--jobs", "1", "-o", str(tmp_path)]
    with subprocess.Popen([sys.executable, "-m", "grasp_models", *arguments]) as process:
        while process.poll() is None and not list(tmp_path.glob("fits/svr-measure-*.json")):
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL and not (tmp_path / "results.csv").exists()
    damaged, *done = sorted(tmp_path.glob("fits/*.json"))
    damaged.write_text('{"format_v')
    stamps = [os.stat(path).st_mtime_ns for path in done]
    assert main(arguments) == 0
    assert [os.stat(path).st_mtime_ns for path in done] == stamps
    assert errors(tmp_path) == errors(plain)


def test_study_and_train_over_dask_give_the_same_results(tables, plain, tmp_path):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 2, "threads_per_worker": 1}
    with distributed.LocalCluster(**local) as cluster:
        assert (
            main(["study", *tables, *OPTIONS, "--dask", cluster.scheduler_address, "-o", str(tmp_path)]) == 0
        )
        with distributed.Client(cluster) as client:
            executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
        assert sum(executed.values()) >= len(list(tmp_path.glob("fits/*.json")))
        for name, where in (("here", "--jobs=1"), ("there", f"--dask={cluster.scheduler_address}")):
            assert main(["train", tables[0], "--method", "rbfn", where, "-o", str(tmp_path / name)]) == 0
    assert errors(tmp_path) == errors(plain)
    here, there = (GraspModel(tmp_path / name).info.errors for name in ("here", "there"))
    assert there == pytest.approx(here)


def test_the_twenty_folds_test_each_valid_row_once_within_its_own_half():
    subject = Subject("a", smooth_table(301), REGION, CLOSED)
    folds = [subject.test_fold(index, seed=0) for index in range(20)]
    assert sorted(np.concatenate([test for _, test in folds])) == list(np.flatnonzero(subject.table.valid))
    for index, (fit, test) in enumerate(folds):
        assert not set(fit) & set(test)
        assert set(np.append(fit, test) % 2) == {index % 2}
        assert len(fit) == pytest.approx(0.9 * 150, abs=2)


def test_the_thesis_preset_is_its_svr_on_six_scaled_coordinates(tmp_path):
    subject = Subject("a", table := smooth_table(300), REGION, CLOSED)
    result = run_study([subject], Protocol(["svr"], "thesis", folds=1), tmp_path)[0]
    (fit, test), inputs = subject.test_fold(0, seed=0), REGION.to_unit(table.poses)
    fit, svr = fit[table.valid[fit]], SVR(C=3, gamma=5, tol=0.02525)
    found = [
        svr.fit(inputs[fit], y[fit] / CLOSED).predict(inputs[test]) * CLOSED - y[test] for y in table.angles.T
    ]
    assert result["finger_mse"] == pytest.approx(np.mean(np.square(found)), rel=0.01)


def test_a_changed_table_is_not_answered_from_the_earlier_fits(tmp_path):
    subjects = [Subject("a", smooth_table(300, misses=misses), REGION, CLOSED) for misses in (True, False)]
    first, second = (run_study([s], Protocol(["rbfn"], "thesis", folds=1), tmp_path)[0] for s in subjects)
    assert first["finger_mse"] > 2 * second["finger_mse"]


def test_fits_of_other_code_or_libraries_are_not_reused(tmp_path, monkeypatch):
    source = tmp_path / "training/gated/fit.py"
    source.parent.mkdir(parents=True)
    for code, release in (("steps = 1", "1.0"), ("steps = 2", "1.0"), ("steps = 2", "1.1")):
        source.write_text(code)
        monkeypatch.setattr(store, "version", lambda _, release=release: release)
        monkeypatch.setattr(store, "_SOFTWARE", store.software_digest(tmp_path))
        before = len(list(tmp_path.glob("*.json")))
        subject = Subject("a", smooth_table(200), REGION, CLOSED)
        results = run_study([subject], Protocol(["svr"], "thesis", folds=1), tmp_path)
        assert len(list(tmp_path.glob("*.json"))) == before + len(results)


def test_a_worker_with_other_code_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="a worker has another version"):
        store._run(None, None, tmp_path, "the client's digest")


def test_no_fold_is_tested_on_a_pose_that_it_fitted():
    table = GraspTable.concatenate([smooth_table(200)] * 3)
    fit, test = Subject("a", table, REGION, CLOSED).test_fold(0, seed=0)
    assert not set(fit % 200) & set(test % 200)
    assert len(fit) == pytest.approx(0.9 * 300, abs=6)


def test_a_table_without_stability_is_refused():
    table = smooth_table(200)
    table.stability[:] = np.nan
    with pytest.raises(TableError, match="have no stability"):
        Subject("a", table, REGION, CLOSED)


def test_a_strangers_results_are_not_overwritten(tables, tmp_path, capsys):
    (tmp_path / "results.csv").write_text("mine")
    assert main(["study", *tables, "-o", str(tmp_path)]) == 1
    assert "is not from a study" in capsys.readouterr().err
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_a_small_table_is_refused_before_anything_is_written(tmp_path, capsys):
    write_grasp_table(tmp_path / "small.csv", smooth_table(50))
    assert main(["study", str(tmp_path / "small.csv"), "-o", str(tmp_path / "out")]) == 1
    assert "a study needs 40 of each" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
