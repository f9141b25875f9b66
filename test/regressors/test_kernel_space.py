"""The LS²-SVM's `transform`, and Valyon's two models in that space."""

import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

from benchmarks.regressors import GRID, noisy_sinc
from grasp_models.model import open_session
from grasp_models.regressors import LocallyLinearRegressor, LS2SVMRegressor

SINC = np.sinc(GRID[:, 0] / np.pi)


def few_vectors():
    return LS2SVMRegressor(gamma=0.02, selection="fixed_size", max_vectors=4)


def error(model):
    return np.mean((model.predict(GRID) - SINC) ** 2)


def test_the_model_is_linear_in_the_space_that_transform_gives():
    fit = few_vectors().fit(*noisy_sinc(0))
    np.testing.assert_allclose(fit.transform(GRID), rbf_kernel(GRID, fit.centres_, 0.02), atol=1e-12)
    np.testing.assert_allclose(fit.transform(GRID) @ fit.weights_[:, 0] + fit.intercept_, fit.predict(GRID))


def test_a_second_layer_fits_what_four_vectors_cannot_and_is_exported():
    two_layers = make_pipeline(few_vectors(), LS2SVMRegressor(gamma=3, max_vectors=12)).fit(*noisy_sinc(0))
    assert error(two_layers) < min(0.002, error(two_layers[0]) / 10)
    session = open_session(to_onnx(two_layers, GRID[:1].astype(np.float32)).SerializeToString())
    assert session.run(None, {"X": GRID.astype(np.float32)})[0][:, 0] == pytest.approx(
        two_layers.predict(GRID), abs=1e-4
    )


def test_a_locally_linear_model_learns_on_without_new_vectors():
    x, y = noisy_sinc(0)
    left = x[:, 0] < 3
    local = make_pipeline(few_vectors(), LocallyLinearRegressor(alpha=0.001)).fit(x[left], y[left])
    before = error(local)
    local[-1].partial_fit(local[0].transform(x[~left]), y[~left])
    assert error(local) < min(0.003, before / 3)


def test_with_every_row_a_neighbour_it_is_ridge_regression():
    x, y = np.random.default_rng(0).normal(size=(2, 20, 3))
    local = LocallyLinearRegressor(n_neighbors=20, alpha=0.5).fit(x, y)
    np.testing.assert_allclose(local.predict(2 * x), Ridge(0.5).fit(x, y).predict(2 * x))
