"""The skl2onnx converter of every kernel model.

The stock converter gives each output its own SVMRegressor node, which visits one support vector at a time.
Here all outputs share three dense steps, exp([x, |x|², 1] A) W, as -γ|x - c|² is linear in that row. For one
pose each node costs as much as a thousand centres, so the 1 is left out where W can take over its factor.
"""

from typing import Any

import numpy as np
from skl2onnx import update_registered_converter
from skl2onnx.algebra import onnx_ops
from skl2onnx.common.data_types import (
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    StringTensorType,
    guess_numpy_type,
    guess_proto_type,
)
from sklearn.base import is_classifier

from grasp_models.geometry import Array
from grasp_models.regressors.kernel import KernelModel

_NEAR_ZERO = 0.25  # γ|mean|² of centres that lose no digits by staying where they are
_LARGEST_EXPONENT = 50.0  # float32 overflows at exp(88)


def register(*models: type[KernelModel]) -> None:
    for model in models:
        update_registered_converter(
            model,
            f"GraspModels{model.__name__}",
            _set_shapes,
            _add_nodes,
            parser=_declare_outputs,
            options={"zipmap": [True, False]},  # scores are a plain tensor either way
        )


def _declare_outputs(scope: Any, model: KernelModel, inputs: list[Any], custom_parsers: Any = None) -> Any:
    operator = scope.declare_local_operator(f"GraspModels{type(model).__name__}", model)
    operator.inputs = inputs
    if is_classifier(model):
        labels = StringTensorType() if model.classes_.dtype.kind in "OUS" else Int64TensorType()
        operator.outputs.append(scope.declare_local_variable("label", labels))
    name = "scores" if is_classifier(model) else "variable"
    double = isinstance(inputs[0].type, DoubleTensorType)
    operator.outputs.append(
        scope.declare_local_variable(name, DoubleTensorType() if double else FloatTensorType())
    )
    return operator.outputs


def _read_out(operator: Any) -> tuple[Array, Array]:
    """Weights [M, T] and intercept [T]. As a pipeline's inner step, a model gives its kernel instead.

    skl2onnx does not say which step a model is, so that is told from the estimator that its output feeds.
    """
    model, centres = operator.raw_operator, len(operator.raw_operator.centres_)
    fed = [step.raw_operator for output in operator.outputs for step in output.operators_inputs_]
    if hasattr(model, "transform") and any(getattr(step, "n_features_in_", 0) == centres for step in fed):
        if is_classifier(model):
            raise NotImplementedError("only a regressor is exported as an inner step: use LS2SVMRegressor")
        return np.eye(centres), np.zeros(centres)
    return model.weights_, model.intercept_


def _set_shapes(operator: Any) -> None:
    rows = operator.inputs[0].get_first_dimension()
    operator.outputs[0].type.shape = [rows]
    operator.outputs[-1].type.shape = [rows, len(_read_out(operator)[1])]


def _add_nodes(scope: Any, operator: Any, container: Any) -> None:
    model, x, result = operator.raw_operator, operator.inputs[0], operator.outputs[-1].type
    dtype = guess_numpy_type(result)

    def op(kind: str, *inputs: Any, **attributes: Any) -> Any:
        typed = [x.astype(dtype) if isinstance(x, np.ndarray) and x.dtype.kind == "f" else x for x in inputs]
        return getattr(onnx_ops, f"Onnx{kind}")(*typed, op_version=container.target_opset, **attributes)

    origin, exponents, weights = _matrices(model, *_read_out(operator))
    x = x if guess_numpy_type(x.type) == dtype else op("Cast", x, to=guess_proto_type(result))
    x = op("Sub", x, origin) if origin.any() else x
    lifted = op("Concat", x, op("ReduceSumSquareApi18", x, axes=[1], keepdims=1), axis=1)
    if len(exponents) > len(origin) + 1:
        lifted = op("Pad", lifted, np.array([0, 0, 0, 1]), np.array(1.0))
    kernel = op("Exp", op("MatMul", lifted, exponents))
    # As matrix times vector: ONNX Runtime would pad a right-hand matrix of a few columns to sixteen.
    sums = op("MatMul", weights.T, op("UnsqueezeApi11", kernel, axes=[2]))
    scores = op("Flatten", sums, output_names=operator.outputs[-1:])
    scores.add_to(scope, container)
    if is_classifier(model):
        both = op("MatMul", scores, np.array([[-1.0, 1.0]])) if len(model.classes_) == 2 else scores
        classes = model.classes_.astype(str if model.classes_.dtype.kind in "OUS" else np.int64)
        best = op("ArgMax", both, axis=1, keepdims=0)
        op("Gather", classes, best, output_names=operator.outputs[:1]).add_to(scope, container)


def _matrices(model: KernelModel, weights: Array, intercept: Array) -> tuple[Array, Array, Array]:
    """The origin of x, A and W. The intercept is one more centre, whose exponent is always 0."""
    origin = model.centres_.sum(axis=0) / max(len(model.centres_), 1)
    if model.gamma_ * origin @ origin < _NEAR_ZERO:
        origin = np.zeros_like(origin)
    centres = model.centres_ - origin
    offsets = -model.gamma_ * np.sum(centres**2, axis=1)
    exponents = model.gamma_ * np.vstack([2 * centres.T, -np.ones(len(centres))])
    if (offsets > -_LARGEST_EXPONENT).all():
        weights = weights * np.exp(offsets)[:, None]
    else:
        exponents = np.vstack([exponents, offsets])
    return origin, np.pad(exponents, [(0, 0), (0, 1)]), np.vstack([weights, intercept])
