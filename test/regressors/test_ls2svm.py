import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.regressors import GRID, error, noisy_sinc, reduction, robustness
from grasp_models.regressors import LS2SVMClassifier, LS2SVMRegressor
from grasp_models.regressors.column_choice import CHOICES


def solve_bordered(matrix, border, right):
    """Suykens' system. Returns b and α."""
    solution = np.linalg.solve(np.block([[0, border], [border[:, None], matrix]]), np.append(0, right))
    return solution[0], solution[1:]


@pytest.mark.parametrize("selection", [None, "pruning", "fixed_size"])
@pytest.mark.parametrize("weighted", [False, True])
def test_with_nothing_dropped_it_is_the_ls_svm(selection, weighted):
    x, y = noisy_sinc(0)
    weights = np.random.default_rng(1).uniform(0.1, 5, len(y)) if weighted else np.ones(len(y))
    b, alpha = solve_bordered(rbf_kernel(x, gamma=0.3) + np.diag(1 / (50 * weights)), np.ones(len(y)), y)
    fit = LS2SVMRegressor(gamma=0.3, C=50, selection=selection).fit(x, y, weights)
    np.testing.assert_allclose(fit.predict(GRID), rbf_kernel(GRID, x, 0.3) @ alpha + b, atol=1e-10)


def test_with_nothing_dropped_the_classifier_is_the_ls_svm_classifier():
    x, labels = make_moons(80, noise=0.2, random_state=0)
    signs = 2.0 * labels - 1
    b, alpha = solve_bordered(
        np.outer(signs, signs) * rbf_kernel(x, gamma=1) + np.eye(80) / 5, signs, signs**2
    )
    fit = LS2SVMClassifier(gamma=1, C=5, selection=None).fit(x, labels)
    np.testing.assert_allclose(
        fit.decision_function(x), rbf_kernel(x, gamma=1) @ (alpha * signs) + b, atol=1e-10
    )


def test_at_equal_size_it_beats_classic_pruning():
    _, classic, *choices = np.mean([reduction(seed) for seed in range(5)], axis=0)
    reduced = dict(zip(CHOICES, choices, strict=True))
    for name in ("row_echelon", "pruning", "feature_vectors", "fixed_size"):
        assert reduced[name][0] <= classic[0]
        assert reduced[name][1] < classic[1] / 2


def test_the_robust_fit_survives_outliers_that_ruin_the_plain_one():
    plain, robust = np.mean([robustness(seed) for seed in range(20)], axis=0)
    assert plain[1] > 10 * plain[0]
    assert robust[1] < 1.5 * min(plain[0], robust[0])


def test_an_outlier_in_one_output_leaves_the_others_alone():
    (x, clean), (_, dirty) = noisy_sinc(0), noisy_sinc(0, outliers=0.1)
    fit = LS2SVMRegressor(gamma=0.1, C=10, robust=True)
    together = fit.fit(x, np.column_stack([clean, dirty])).predict(GRID)
    np.testing.assert_allclose(together[:, 0], fit.fit(x, clean).predict(GRID), atol=1e-8)


def test_known_weights_lower_the_error_under_uneven_noise():
    x, _ = noisy_sinc(0)
    noise = np.tile([0.02, 0.5], len(x) // 2)
    y = np.sinc(x[:, 0] / np.pi) + np.random.default_rng(1).normal(0, noise)
    fit = LS2SVMRegressor(gamma=0.1)
    assert error(fit.fit(x, y, noise**-2)) < error(fit.fit(x, y)) / 10


@pytest.mark.parametrize("selection", ["row_echelon", "feature_vectors"])
def test_a_larger_tolerance_trades_error_for_size(selection):
    tight, loose = (
        LS2SVMRegressor(gamma=0.1, selection=selection, tol=t).fit(*noisy_sinc(0)) for t in (1e-3, 0.8)
    )
    assert len(loose.centres_) < len(tight.centres_) < 30
    assert error(tight) < error(loose)


@pytest.mark.parametrize("selection", CHOICES)
@pytest.mark.parametrize("size", [1, 7])
def test_every_choice_fills_its_size_with_distinct_columns(selection, size):
    fit = LS2SVMRegressor(gamma=2.0, selection=selection, max_vectors=size).fit(*noisy_sinc(0))
    assert len(np.unique(fit.centres_)) == len(fit.centres_) == size


def test_inverse_pruning_drops_the_outliers_that_pruning_keeps():
    x, y = noisy_sinc(0, outliers=0.1)
    for selection, kept in (("pruning", 20), ("inverse_pruning", 0)):
        fit = LS2SVMRegressor(gamma=0.1, C=1, selection=selection, max_vectors=100).fit(x, y)
        assert np.isin(x[:20], fit.centres_).sum() == kept


def test_a_sparse_classifier_separates_two_moons():
    x, labels = make_moons(600, noise=0.15, random_state=0)
    assert (
        LS2SVMClassifier(gamma=1, max_vectors=20).fit(x[:300], labels[:300]).score(x[300:], labels[300:])
        > 0.96
    )


def test_an_unknown_selection_lists_the_valid_ones():
    with pytest.raises(ValueError, match=r"selection.*row_echelon"):
        LS2SVMRegressor(selection="best").fit(*noisy_sinc(0))


@pytest.mark.parametrize("selection", [None, "pruning"])
def test_too_many_rows_for_the_whole_system_are_refused(selection):
    x = np.arange(10_001.0)
    with pytest.raises(ValueError, match="10,001 rows are too many"):
        LS2SVMRegressor(selection=selection).fit(x[:, None], x)
