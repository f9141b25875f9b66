import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.regressors import GRID, NOISE, error, noisy_sinc, sparsity
from grasp_models.regressors import RVR
from grasp_models.regressors.sparse_bayes import fit_sparse_bayes


def test_on_a_noisy_sinc_it_keeps_under_a_quarter_of_the_vectors_of_svr_at_no_worse_error():
    svr, rvr = np.mean([sparsity(seed) for seed in range(10)], axis=0)
    assert rvr[0] < svr[0] / 4
    assert rvr[1] <= svr[1]


def test_no_change_of_one_prior_variance_raises_the_marginal_likelihood():
    x, y = (values[:40] for values in noisy_sinc(0))
    basis, target = rbf_kernel(x, gamma=0.2), y - y.mean()
    fit = fit_sparse_bayes(basis @ basis.T, basis @ target, target, tol=1e-6, max_rounds=1000)
    used = basis[fit.used]
    variances = np.zeros(len(basis))
    variances[fit.used] = 1 / np.diag(np.linalg.inv(fit.covariance) - used @ used.T / fit.noise)

    def evidence(index=0, variance=variances[0], noise=fit.noise):
        changed = np.where(np.arange(len(basis)) == index, variance, variances)
        return multivariate_normal(cov=noise * np.eye(40) + basis.T * changed @ basis).logpdf(target)

    trials = [evidence(i, v) for i, old in enumerate(variances) for v in (0, old / 2, 2 * old, 1e-3, 0.1)]
    trials += [evidence(noise=fit.noise * factor) for factor in (0.9, 1.1)]
    assert max(trials) < evidence() + 1e-4
    np.testing.assert_allclose(fit.mean, fit.covariance @ used @ target / fit.noise, atol=1e-9)


def test_it_finds_the_noise_and_its_interval_holds_new_readings():
    fit, (x, y) = RVR(gamma=0.1).fit(*noisy_sinc(0)), noisy_sinc(1)
    mean, std = fit.predict(x, return_std=True)
    assert fit.noise_std_[0] == pytest.approx(NOISE, rel=0.15)
    assert (std > fit.noise_std_[0]).all()
    assert np.mean(np.abs(y - mean) < 1.645 * std) == pytest.approx(0.9, abs=0.06)


def test_several_outputs_are_fitted_as_if_alone():
    x, y = noisy_sinc(0)
    targets = np.column_stack([y, 100 * np.cos(x[:, 0] / 3) + y])
    together = RVR(gamma=0.1).fit(x, targets).predict(GRID, return_std=True)
    alone = [RVR(gamma=0.1).fit(x, target).predict(GRID, return_std=True) for target in targets.T]
    np.testing.assert_allclose(together, np.stack(alone, axis=-1), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("gamma", [0.03, 0.1, 1.0])
@pytest.mark.parametrize("repeats", [1, 3])
def test_noiseless_and_repeated_rows_are_fitted_closely(gamma, repeats):
    x = np.repeat(GRID[::3], repeats, axis=0)
    assert error(RVR(gamma=gamma).fit(x, np.sinc(x[:, 0] / np.pi))) < 1e-3


def test_fewer_candidates_than_rows_still_fit():
    assert error(RVR(gamma=0.1, max_candidates=50).fit(*noisy_sinc(0))) < NOISE**2 / 5


def test_an_unfinished_fit_warns():
    with pytest.warns(ConvergenceWarning):
        RVR(max_iter=1).fit(*noisy_sinc(0))
