import pickle

import numpy as np
import pytest
from scipy.interpolate import BSpline
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.utils.estimator_checks import check_estimator

from benchmarks import smoothing as paper
from grasp_models.regressors.sequential import SequentialSmoother
from grasp_models.smoothing import BASES, METHODS, Basis

UNIT = (np.zeros(1), np.ones(1))


def noisy_sine(count, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((count, 1))
    return x, np.sin(np.pi * x[:, 0]) + rng.normal(0, 0.01, count)


def test_passes_scikit_learns_checks():
    check_estimator(SequentialSmoother())


@pytest.mark.parametrize(("shape", "degree"), [("triangle", 1), ("parabola", 2), ("cubic", 3)])
def test_the_spline_bases_are_scipys_b_splines(shape, degree):
    spline = BSpline.basis_element(np.arange(degree + 2) - (degree + 1) / 2, extrapolate=False)
    distances = np.linspace(0, 3, 61)
    np.testing.assert_allclose(BASES[shape](distances), np.nan_to_num(spline(distances)), atol=1e-12)


@pytest.mark.parametrize("shape", BASES)
@pytest.mark.parametrize("method", ["nearest", "pair", "shared"])
def test_running_sums_give_what_the_papers_stored_residuals_give(method, shape):
    x, y = noisy_sine(80)
    stored = paper.with_stored_residuals(method, Basis(shape, 10, *UNIT), x, y[None])
    smoother = SequentialSmoother(method, shape, interval=(0, 1)).fit(x, y)
    np.testing.assert_allclose(smoother.coef_[0], stored, atol=1e-6)


def test_regression_with_forgetting_is_weighted_least_squares():
    x, y = noisy_sine(5000)
    root = np.sqrt(0.999 ** np.arange(len(y))[::-1])
    expected = np.linalg.lstsq(Basis("cubic", 10, *UNIT).values(x) * root[:, None], y * root, rcond=None)[0]
    smoother = SequentialSmoother(basis="cubic", interval=(0, 1), forgetting=0.999, stiffness=0).fit(x, y)
    np.testing.assert_allclose(smoother.coef_[0], expected, atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_point_by_point_equals_all_at_once_in_constant_memory(method):
    x, y = noisy_sine(600)
    stepwise, sizes = SequentialSmoother(method, interval=(0, 1), forgetting=0.99), set()
    for index in range(len(y)):
        stepwise.partial_fit(x[index : index + 1], y[index : index + 1])
        if index in (300, 599):
            sizes.add(len(pickle.dumps(stepwise)))
    whole = SequentialSmoother(method, interval=(0, 1), forgetting=0.99).fit(x, y)
    np.testing.assert_allclose(stepwise.coef_, whole.coef_, atol=1e-8)
    assert len(sizes) == 1


@pytest.mark.parametrize("method", METHODS)
def test_forgetting_follows_a_change(method):
    x, y = noisy_sine(2000)
    y[1000:] += 0.5
    errors = [
        paper.error(SequentialSmoother(method, forgetting=keep).fit(x, y).predict(paper.GRID) - 0.5)
        for keep in (0.99, 1.0)
    ]
    assert errors[0] < 0.02
    assert errors[1] == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_a_stretch_that_is_never_visited_again_stays_finite(method):
    x, y = noisy_sine(3000)
    x[50:] *= 0.2
    assert np.isfinite(SequentialSmoother(method, "gaussian", forgetting=0.5).fit(x, y).coef_).all()


@pytest.mark.parametrize("key", [key for key in paper.STATIC if key[2:] == (0.01, 10)])
def test_ten_passes_over_the_sine_are_as_good_as_the_papers(key):
    assert paper.static_error(*key, "triangle") < 1.2 * paper.STATIC[key][0]


@pytest.mark.parametrize(
    "key", [key for key in paper.STATIC if key[0] in ("nearest", "shared") and key[3] == 1]
)
def test_one_pass_over_the_sine_is_as_good_as_the_papers(key):
    assert paper.static_error(*key, "triangle") < paper.STATIC[key][0]


def test_the_pair_method_tracks_a_drifting_sine_best_as_in_the_paper():
    nearest, pair, shared = (paper.drifting_errors(method, 50, 100, 2.0, "cubic") for method in METHODS[:3])
    assert pair[0] < min(nearest[0], shared[0])
    assert pair[0] == pytest.approx(paper.DRIFTING["pair", 50, 100, 2.0][2], rel=0.2)
    assert pair[2] < pair[0] / 4


def test_several_features_get_a_curve_each():
    x = np.random.default_rng(0).random((1000, 2))
    y = np.sin(np.pi * x[:, 0]) + x[:, 1] ** 2
    search = GridSearchCV(SequentialSmoother(passes=2), {"method": METHODS}, cv=KFold(2)).fit(x, y)
    assert search.cv_results_["mean_test_score"].min() > 0.99


@pytest.mark.parametrize(
    ("settings", "rows", "cause"),
    [
        ({}, 1, "set `interval`"),
        ({"interval": (1, 0)}, 5, "low < high"),
        ({"method": "pair", "preset_steps": 10}, 5, "nearest and shared"),
        ({"basis": "square"}, 5, "triangle"),
        ({"n_bases": 10**6}, 5, "limit"),
    ],
)
def test_bad_settings_are_named(settings, rows, cause):
    with pytest.raises(ValueError, match=cause):
        SequentialSmoother(**settings).partial_fit(*noisy_sine(rows))


def test_a_later_nan_is_refused_and_changes_nothing():
    smoother = SequentialSmoother().fit(*noisy_sine(50))
    with pytest.raises(ValueError, match="NaN"):
        smoother.partial_fit(np.array([[0.5]]), np.array([np.nan]))
    assert smoother.n_samples_seen_ == 50
