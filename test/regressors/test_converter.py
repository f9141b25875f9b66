import subprocess
import sys

import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from grasp_models.model import open_session
from grasp_models.regressors import RBFN, RVR, LS2SVMClassifier, LS2SVMRegressor, SharedSVR
from grasp_models.training.methods import convert

X = np.random.default_rng(0).uniform(-1, 1, (120, 3)).astype(np.float32)
Y = np.sin(2 * X[:, :2]) + np.random.default_rng(1).normal(0, 0.05, (120, 2))
REGRESSORS = [SharedSVR(), RVR(), RBFN(alpha=1e-3), LS2SVMRegressor(C=10)]


def run(model, inputs):
    return open_session(model.SerializeToString()).run(None, {"X": inputs})


@pytest.mark.parametrize("estimator", REGRESSORS, ids=repr)
@pytest.mark.parametrize(("gamma", "offset"), [(1.0, 0), (1.0, 1000), (60.0, 0)])
def test_the_graph_agrees_with_its_estimator(estimator, gamma, offset):
    fit = clone(estimator).set_params(gamma=gamma).fit(X + offset, Y)
    inputs = np.vstack([X, 1.1 * X, 1e4 * X]) + offset
    np.testing.assert_allclose(run(convert(fit), inputs)[0], fit.predict(inputs), atol=1e-4 * np.ptp(Y))


def test_all_outputs_share_one_kernel_of_standard_operators():
    nodes = convert(SharedSVR().fit(X, Y)).graph.node
    assert [node.op_type for node in nodes].count("Exp") == 1
    assert {node.domain for node in nodes} == {""}


def test_double_precision_holds_weights_that_cancel():
    fit = RBFN(gamma=0.05, alpha=1e-10).fit(X, Y)
    np.testing.assert_allclose(run(convert(fit, np.float64), X.astype(float))[0], fit.predict(X), atol=1e-8)


def test_a_model_without_vectors_gives_its_intercept():
    fit = RVR().fit(X, np.full(len(X), 0.25))
    assert len(fit.centres_) == 0
    np.testing.assert_array_equal(run(convert(fit), X)[0], np.full((len(X), 1), 0.25))


def test_no_rows_give_no_rows():
    assert run(convert(RVR().fit(X, Y)), X[:0])[0].shape == (0, 2)


@pytest.mark.parametrize(("dtype", "opset"), [(np.float32, None), (np.int64, None), (np.float32, 11)])
def test_a_pipeline_converts(dtype, opset):
    inputs = (10 * X).astype(dtype)
    for pipeline in (make_pipeline(StandardScaler(), RVR()), make_pipeline(SharedSVR(gamma=0.5))):
        model = to_onnx(pipeline.fit(inputs, Y), inputs[:1], target_opset=opset)
        np.testing.assert_allclose(run(model, inputs)[0], pipeline.predict(inputs), atol=1e-3)


def test_plain_skl2onnx_needs_no_import_but_the_estimators():
    code = "to_onnx(RVR().fit(np.eye(3), np.arange(3)), np.eye(3))"
    imports = "import numpy as np; from skl2onnx import to_onnx; from grasp_models.regressors import RVR"
    assert subprocess.run([sys.executable, "-c", f"{imports}; {code}"], check=False).returncode == 0


@pytest.mark.parametrize("classes", [[3, 7], ["left", "middle", "right"]])
def test_a_classifier_gives_its_labels_and_scores(classes):
    fit = LS2SVMClassifier(C=10).fit(X, np.array(classes)[((X[:, 0] + 1) / 2 * len(classes)).astype(int)])
    labels, scores = run(to_onnx(fit, X[:1], options={"zipmap": False}), X)
    np.testing.assert_array_equal(labels, fit.predict(X))
    np.testing.assert_allclose(scores.squeeze(), fit.decision_function(X), atol=1e-4)
