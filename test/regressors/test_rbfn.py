import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from grasp_models.regressors import RBFN, kernel
from grasp_models.regressors.rbfn import gamma_from_spread

X = np.random.default_rng(0).uniform(-1, 1, (40, 2))
Y = np.column_stack([np.sin(3 * X[:, 0]), X[:, 0] * X[:, 1] + 2])


def test_each_unit_is_the_one_that_a_full_refit_finds_best(monkeypatch):
    monkeypatch.setattr(kernel, "_BLOCK_ENTRIES", 300)
    units, answers = [], rbf_kernel(X, gamma=2.0)

    def cost(columns):
        ridge = Ridge(0.01).fit(answers[:, columns], Y)
        return np.sum((ridge.predict(answers[:, columns]) - Y) ** 2) + 0.01 * np.sum(ridge.coef_**2)

    for _ in range(5):
        units.append(min(set(range(len(X))) - set(units), key=lambda unit: cost([*units, unit])))
    network = RBFN(gamma=2.0, max_units=5, alpha=0.01).fit(X, Y)
    np.testing.assert_array_equal(network.centres_, X[units])
    np.testing.assert_allclose(
        network.predict(X), Ridge(0.01).fit(answers[:, units], Y).predict(answers[:, units])
    )


def test_growth_ends_at_the_first_size_that_meets_the_goal():
    enough = RBFN(gamma=2.0, goal=0.002).fit(X, Y)
    smaller = RBFN(gamma=2.0, max_units=len(enough.centres_) - 1).fit(X, Y)
    assert np.mean((enough.predict(X) - Y) ** 2) <= 0.002 < np.mean((smaller.predict(X) - Y) ** 2)


def test_spread_follows_matlab():
    assert gamma_from_spread(0.7) == pytest.approx((0.8326 / 0.7) ** 2, rel=1e-3)
