from dataclasses import astuple, replace

import numpy as np
import pytest
from scipy.stats import chi2
from support.smooth_grasps import CLOSED, REGION, smooth_table

from grasp_models import geometry
from grasp_models.errors import ModelError
from grasp_models.estimation import Settings
from grasp_models.io.tables import GraspLog, GraspTable, read_grasp_log, read_grasp_table
from grasp_models.metadata import HandInfo
from grasp_models.model import OUTPUTS, GraspModel
from grasp_models.tracking.localize import localize
from grasp_models.training import classic, methods
from grasp_models.training.features import pose_features
from grasp_models.training.methods import CLASSIC, fit_estimator, scaled_targets
from grasp_models.training.metrics import score
from grasp_models.training.search import search
from grasp_models.training.train import train


@pytest.fixture(autouse=True)
def brief_mlp(monkeypatch):
    monkeypatch.setitem(CLASSIC["mlp"].start, "max_iter", 60)


@pytest.fixture
def no_search(monkeypatch):
    monkeypatch.setattr(classic, "search", lambda method, losses: CLASSIC[method].start)


def fit(table, method, regions=(REGION,)):
    return GraspModel(train(table, method, regions=regions, hand=HandInfo(CLOSED)))


def scores(model, table):
    return score(dict(zip(OUTPUTS, model.run(table.poses, OUTPUTS), strict=True)), table, CLOSED)


@pytest.mark.parametrize("method", CLASSIC)
def test_the_model_file_agrees_with_an_estimator_fitted_apart(method):
    table, poses = smooth_table(120), smooth_table(500, seed=1).poses
    model, valid = fit(table, method), table[table.valid]
    settings = {name: model.info.settings[name] for name in CLASSIC[method].start}
    targets, scales = scaled_targets(valid, CLOSED)
    estimator = fit_estimator(method, settings, pose_features(REGION, valid.poses), targets, seed=0)
    expected = estimator.predict(pose_features(REGION, poses).astype(float)).clip(0, 1)
    found = np.hstack(model.run(poses, ["joint_angles", "stability"])) / scales
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("method", ["svr", "rbfn"])
def test_the_error_model_holds_on_new_rows(method, no_search):
    model, new = fit(smooth_table(1000), method), smooth_table(3000, seed=1)
    figures = scores(model, new)
    assert figures["contact_coverage"] == pytest.approx(0.9, abs=0.05)
    assert max(figures[f"{event}_calibration"] for event in ("miss", "stable", "collision")) < 0.04
    assert figures["finger_mse"] == pytest.approx(model.info.errors["finger_mse"], rel=0.3)
    outputs = model.predict(new.poses)
    assert np.mean((outputs.collision_probability > 0.5) == new.valid) < 0.03


def test_the_spread_grows_where_the_readings_are_noisy(no_search):
    table = smooth_table(1000)
    noisy = REGION.to_unit(table.poses)[:, 0] > 0
    table.angles[noisy, 2] += np.random.default_rng(0).normal(0, 0.1, noisy.sum())
    std = fit(table, "rbfn").predict(table.poses).contact_std[table.valid, 2]
    assert np.median(std[noisy[table.valid]]) == pytest.approx(0.1, rel=0.35)
    assert np.median(std[~noisy[table.valid]]) < 0.04


def test_repeated_rows_do_not_flatter_the_held_out_error(no_search):
    table = smooth_table(200)
    once, repeated = (
        fit(GraspTable.concatenate([table] * n), "svr").info.errors["finger_mse"] for n in (1, 4)
    )
    assert repeated > 0.7 * once


@pytest.fixture(scope="module")
def mug(shared):
    return fit(read_grasp_table(shared / "reference/grasps/barrett_mug.csv"), "ls2svm", None)


def test_the_reference_mug_is_fitted_as_well_as_by_a_tuned_svr(mug):
    assert mug.info.errors["finger_mse"] < 1.15 * 0.0143


def test_the_filters_covariance_holds_with_a_coarse_model(mug, shared):
    log = read_grasp_log(shared / "reference/episodes/barrett_mug.csv")
    log = GraspLog(*(column[: 6 * 40] for column in astuple(log)))
    estimates = [estimate for estimate, _ in localize([mug], log, Settings(nudge_mm=0, nudge_deg=0))[5::6]]
    gaps = geometry.deviation(log.truths[5::6], np.array([estimate.pose for estimate in estimates]))
    distances = [gap @ np.linalg.solve(e.covariance, gap) for gap, e in zip(gaps, estimates, strict=True)]
    assert np.median(distances) < chi2.median(6)
    assert np.mean(np.less(distances, chi2.ppf(0.9, 6))) >= 0.8


def degenerate_tables():
    table = smooth_table(60)
    table = table[table.valid][:30]
    return {
        "thirty rows": table,
        "one pose": table[np.zeros(30, int)],
        "repeated rows": GraspTable.concatenate([table[:8]] * 4),
        "no miss and nothing stable": replace(
            table, angles=table.angles.clip(0, 1.5), stability=np.zeros(30)
        ),
        "only misses": replace(table, angles=np.full((30, 3), CLOSED), stability=np.full(30, 1e-4)),
        "noise": replace(table, angles=np.random.default_rng(0).uniform(0, CLOSED, (30, 3))),
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", CLASSIC)
@pytest.mark.parametrize("name", degenerate_tables())
def test_a_degenerate_table_gives_a_usable_model(method, name, no_search):
    outputs = fit(degenerate_tables()[name], method).predict(smooth_table(50, seed=1).poses)
    assert all(np.isfinite(output).all() for output in outputs)
    assert (outputs.contact_std > 0).all()


def test_a_model_with_large_weights_computes_in_double_precision(monkeypatch):
    monkeypatch.setattr(classic, "search", lambda *_: {"gamma": 0.02, "alpha": 1e-10})
    assert fit(smooth_table(200), "rbfn").info.settings["precision"] == "float64"


@pytest.mark.parametrize("method", ["mlp", "rvr"])
def test_a_model_of_two_regions_takes_a_pose_in_only_one(method, no_search):
    table, shift = smooth_table(60, misses=False), np.array([0.2, 0, 0, 0, 0, 0, 0])
    both = GraspTable.concatenate([table, replace(table, poses=table.poses + shift)])
    model = fit(both, method, [REGION, replace(REGION, centre=REGION.centre + shift)])
    assert model.predict(REGION.centre + shift).joint_angles == pytest.approx(1.3, abs=0.3)


def test_ls2svm_turns_robust_on_a_table_with_false_readings():
    table, new = smooth_table(300, misses=False), smooth_table(500, seed=1, misses=False)
    table.angles[::10] = np.random.default_rng(0).uniform(0, CLOSED, (30, 3))
    table.angles[~table.valid] = np.nan
    model = fit(table, "ls2svm")
    assert model.info.settings["robust"]
    assert scores(model, new)["finger_median"] < 0.01


def test_a_table_past_the_limit_is_refused_and_gated_is_named(monkeypatch):
    monkeypatch.setitem(methods.CLASSIC, "svr", replace(CLASSIC["svr"], most_rows=50))
    with pytest.raises(ModelError, match=r"too many for svr.*gated"):
        fit(smooth_table(100), "svr")


def test_the_search_finds_the_bottom_of_a_bowl_without_trying_the_whole_grid():
    tried = []

    def losses(candidates):
        tried.extend(candidates)
        return [1 + np.log(s["gamma"] / 3.2) ** 2 + np.log(s["C"] / 0.1) ** 2 for s in candidates]

    best = search("svr", losses)
    assert (best["gamma"], best["C"]) == (3.2, 0.1)
    assert len(tried) == len(set(map(repr, tried))) < 20
