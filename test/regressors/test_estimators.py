import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR
from sklearn.utils.estimator_checks import check_estimator

from grasp_models.regressors import (
    RBFN,
    RVR,
    LocallyLinearRegressor,
    LS2SVMClassifier,
    LS2SVMRegressor,
    SharedSVR,
    svr,
)
from grasp_models.regressors.kernel import gaussian_kernel

REGRESSORS = [SharedSVR(), RVR(), RBFN(), LS2SVMRegressor(), LS2SVMRegressor(robust=True)]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [*REGRESSORS, LS2SVMClassifier(), LocallyLinearRegressor()], ids=repr)
def test_passes_scikit_learns_checks(estimator):
    results = check_estimator(estimator)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("estimator", REGRESSORS, ids=repr)
def test_a_constant_target_is_predicted_everywhere(estimator):
    x = np.random.default_rng(0).normal(size=(30, 3))
    np.testing.assert_allclose(clone(estimator).fit(x, np.full(30, 0.7)).predict(5 * x), 0.7, atol=1e-9)


@pytest.mark.parametrize("estimator", REGRESSORS, ids=repr)
def test_identical_rows_give_their_middle(estimator):
    fit = clone(estimator).fit(np.ones((21, 2)), np.linspace(1, 2, 21))
    assert fit.predict(np.ones((1, 2))) == pytest.approx(1.5, abs=0.06)


@pytest.mark.parametrize("estimator", REGRESSORS[:4], ids=repr)
@pytest.mark.parametrize("gamma", [0, -1.0, float("nan"), float("inf"), "auto"])
def test_a_bad_gamma_is_named(estimator, gamma):
    with pytest.raises((TypeError, ValueError), match="gamma"):
        clone(estimator).set_params(gamma=gamma).fit(np.eye(3), np.arange(3))


def test_the_kernel_keeps_its_digits_far_from_the_origin():
    x = np.random.default_rng(0).normal(size=(20, 3))
    np.testing.assert_allclose(
        gaussian_kernel(x + 1e6, x[:5] + 1e6, 0.3), rbf_kernel(x, x[:5], 0.3), atol=1e-8
    )


@pytest.mark.parametrize("most_precomputed", [0, 1000])
def test_shared_svr_predicts_as_one_svr_for_each_output(most_precomputed, monkeypatch):
    monkeypatch.setattr(svr, "_MOST_PRECOMPUTED_ROWS", most_precomputed)
    x, new = np.random.default_rng(0).normal(size=(2, 100, 3))
    settings = {"gamma": 0.5, "C": 2.0, "epsilon": 0.05, "tol": 1e-8}
    expected = np.column_stack([SVR(**settings).fit(x, y).predict(new) for y in np.sin(x).T])
    np.testing.assert_allclose(SharedSVR(**settings).fit(x, np.sin(x)).predict(new), expected, atol=1e-6)
