"""SVR, RVR, MLP, RBFN and LS²-SVM as grasp models: search, cross-validate, fit, and build the graph."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator

from grasp_models.geometry import Array
from grasp_models.model import open_session
from grasp_models.regressors.kernel import KernelModel
from grasp_models.training.error_model import ErrorModel, fit_error_model
from grasp_models.training.export import TOLERANCE, largest_gap
from grasp_models.training.fitted import HEAD_OUTPUTS, Examples, Fitted, Outputs
from grasp_models.training.folds import folds
from grasp_models.training.graph import GraphBuilder, to_model
from grasp_models.training.methods import Settings, check_size, convert, fit_estimator, scaled_targets
from grasp_models.training.search import Split, search

_FOLDS = 5
_LARGE_C_HANDICAP = 1.1  # such an SVR tends to need double precision, which predicts four times slower
_SEARCH_ROWS = 2500  # the most that the search uses
_SEARCH_TEST_ROWS, _HELD_OUT_ROWS = 400, 2000  # valid rows: folds are run until this many were tested


def fit_classic(method: str, examples: Examples, seed: int) -> Fitted:
    """The regressor sees the valid rows only. The error model also learns where the hand collides."""
    features, valid = examples.features, examples.table.valid
    check_size(method, int(valid.sum()))
    targets, scales = scaled_targets(examples.table, examples.closed_angle)

    def splits(rows: np.ndarray, enough: int) -> list[Split]:
        """Only valid rows are fitted, so the others can be tested in any fold."""
        pairs = folds(features, rows[valid[rows]], _FOLDS, seed)
        colliding = np.array_split(rows[~valid[rows]], _FOLDS)
        count = int(np.ceil(_FOLDS * enough / valid[rows].sum()))
        return [
            Split(features, targets, scales, fit, np.append(test, others))
            for (fit, test), others in zip(pairs[:count], colliding, strict=False)
        ]

    shuffled = np.random.default_rng(seed).permutation(len(valid))
    settings = _search(method, splits(shuffled[valid[shuffled]][:_SEARCH_ROWS], _SEARCH_TEST_ROWS), seed)
    held_out = splits(shuffled, _HELD_OUT_ROWS)
    estimator, *predictions = Parallel()(
        [
            delayed(fit_estimator)(method, settings, features[valid], targets[valid], seed),
            *(delayed(split.predict)(method, settings, seed) for split in held_out),
        ]
    )
    rows = np.concatenate([split.test for split in held_out])
    tested = Examples(features[rows], examples.table[rows], examples.closed_angle)
    errors, outputs = fit_error_model(tested, np.concatenate(predictions), scales, seed)

    def predict(inputs: Array) -> Outputs:
        return errors.predict(inputs, estimator.predict(inputs.astype(np.float64)))

    head, precision = _head(estimator, errors, np.float32), "float32"
    if not _agrees(head, predict, examples):  # large weights that cancel
        head, precision = _head(estimator, errors, np.float64), "float64"
    details = {**settings, "precision": precision, "width": errors.hinges.shape[1]}
    if isinstance(estimator, KernelModel):
        details |= {
            "vectors": len(estimator.centres_),
            "width": max(len(estimator.centres_), details["width"]),
        }
    return Fitted(head, predict, rows, outputs, details)


def _search(method: str, splits: Sequence[Split], seed: int) -> Settings:
    def losses(candidates: Sequence[Settings]) -> list[float]:
        each = Parallel()(delayed(split.loss)(method, s, seed) for s in candidates for split in splits)
        handicaps = [_LARGE_C_HANDICAP if method == "svr" and s["C"] > 1 else 1 for s in candidates]
        return (handicaps * np.reshape(each, (-1, len(splits))).sum(axis=1)).tolist()

    return search(method, losses)


def _head(estimator: BaseEstimator, errors: ErrorModel, dtype: type) -> onnx.GraphProto:
    g = GraphBuilder({"features": estimator.n_features_in_})
    inputs = g.op("Cast", "features", to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
    (outputs,) = g.include(convert(estimator, dtype).graph, [inputs]).values()
    if not isinstance(estimator, KernelModel):  # skl2onnx flattens an MLP's outputs into one column
        outputs = g.op("Reshape", outputs, [-1, len(errors.scales)])
    return g.graph(errors.add_nodes(g, "features", g.op("Cast", outputs, to=onnx.TensorProto.FLOAT)))


def _agrees(head: onnx.GraphProto, predict: Callable[[Array], Outputs], examples: Examples) -> bool:
    """Within the export's tolerance, with a margin for the poses that are not tried."""
    session = open_session(to_model(head).SerializeToString())
    return all(
        largest_gap(session.run(HEAD_OUTPUTS, {"features": chunk}), predict(chunk), examples)[0]
        <= 0.6 * TOLERANCE
        for chunk in np.array_split(examples.features, 1 + len(examples.features) // 256)
    )
