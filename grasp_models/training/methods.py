"""The methods that regress the angles and stability directly: their settings, targets and limits."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from skl2onnx import to_onnx
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from threadpoolctl import ThreadpoolController

from grasp_models.errors import ModelError
from grasp_models.geometry import Array
from grasp_models.io.tables import GraspTable
from grasp_models.regressors import RBFN, RVR, LS2SVMRegressor, SharedSVR
from grasp_models.training.graph import OPSET

Settings = dict[str, Any]

_THREADS = ThreadpoolController()
_GAMMAS = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4)


@dataclass(frozen=True)
class Method:
    estimator: Callable[..., BaseEstimator]
    start: Settings  # where the search begins, and the settings that it leaves alone
    grids: Mapping[str, tuple[Any, ...]]  # the values that each searched setting may take, in order
    most_rows: int  # valid rows: `train` then takes a few minutes at most, and about 1 GB


def _mlp(units: int, **settings: Any) -> MLPRegressor:
    """The thesis' shape: two tanh layers, the second a fifth of the first."""
    layers = (units, units // 5)
    return MLPRegressor(hidden_layer_sizes=layers, activation="tanh", solver="lbfgs", tol=0.0, **settings)


CLASSIC = {
    "svr": Method(
        SharedSVR,
        {"gamma": 0.4, "C": 1.0, "epsilon": 0.01, "tol": 0.003},
        {"gamma": _GAMMAS, "C": (0.1, 0.3, 1.0, 3.0, 10.0), "epsilon": (0.003, 0.01, 0.03)},
        30_000,
    ),
    "rvr": Method(RVR, {"gamma": 0.4, "tol": 0.02}, {"gamma": _GAMMAS}, 30_000),
    "mlp": Method(
        _mlp,
        {"units": 50, "alpha": 0.01, "max_iter": 1000},
        {"units": (10, 25, 50, 95), "alpha": (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)},
        50_000,
    ),
    "rbfn": Method(
        RBFN,
        {"gamma": 0.4, "alpha": 0.01, "max_units": 400},
        {"gamma": _GAMMAS, "alpha": (1e-4, 1e-3, 0.01, 0.1, 1.0)},
        100_000,
    ),
    "ls2svm": Method(
        LS2SVMRegressor,
        {"gamma": 0.4, "C": 10.0, "robust": False, "selection": "feature_vectors", "max_vectors": 500},
        {"gamma": _GAMMAS, "C": (0.3, 1.0, 3.0, 10.0, 30.0, 100.0), "robust": (False, True)},
        50_000,
    ),
}


def check_size(method: str, valid_rows: int) -> None:
    if method in CLASSIC and valid_rows > (most := CLASSIC[method].most_rows):
        raise ModelError(
            f"{valid_rows:,} valid rows are too many for {method}, whose limit is {most:,}; "
            "the method gated takes a million"
        )


def scaled_targets(table: GraspTable, closed_angle: float) -> tuple[Array, Array]:
    """Angles and stability [N, fingers + 1] from 0 to 1, and what they were divided by."""
    scales = np.array([closed_angle] * table.fingers + [float(np.nanmax(table.stability)) or 1.0])
    return np.column_stack([table.angles, table.stability]) / scales, scales


def fit_estimator(method: str, settings: Settings, inputs: Array, targets: Array, seed: int) -> BaseEstimator:
    """On one thread, so that the result does not depend on where it runs."""
    estimator = CLASSIC[method].estimator(**settings)
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=seed)
    with _THREADS.limit(limits=1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the MLP is meant to stop at `max_iter`
        return estimator.fit(inputs.astype(np.float64), targets)


def convert(estimator: BaseEstimator, dtype: type = np.float32) -> onnx.ModelProto:
    """A fitted regressor as a model with the input `X`, that computes in `dtype`."""
    example = np.zeros((1, estimator.n_features_in_), dtype)
    return to_onnx(estimator, example, target_opset={"": OPSET})
