"""Valyon's LS²-SVM: a sparse, weighted and optionally robust least-squares support vector machine."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.preprocessing import label_binarize
from sklearn.utils import check_array
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from grasp_models.geometry import Array
from grasp_models.regressors.column_choice import CHOICES
from grasp_models.regressors.kernel import (
    COUNT,
    GAMMA,
    POSITIVE,
    KernelModel,
    KernelRegressor,
    gaussian_kernel,
)
from grasp_models.regressors.lssvm_system import System

_ROBUST_ROUNDS = 30
_CUBIC, _MOST_CUBIC_ROWS = (None, "pruning", "inverse_pruning"), 10_000  # these solve the whole system


class _LS2SVM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelModel):
    """gamma: of the kernel exp(-gamma d²); "scale" is one over the rows' total variance.
    C: larger fits the rows more closely.
    selection: how columns are chosen, a name in `column_choice.CHOICES`. None keeps all: the plain LS-SVM.
    max_vectors: the most columns kept.
    tol: larger keeps fewer columns, for `row_echelon` and `feature_vectors`.
    robust: fit by Tukey's bisquare, which ignores a row in any output that it misses by far.
    """

    _parameter_constraints: ClassVar = {
        "gamma": GAMMA,
        "C": POSITIVE,
        "selection": [StrOptions(set(CHOICES)), None],
        "max_vectors": COUNT,
        "tol": POSITIVE,
        "robust": ["boolean"],
    }

    def __init__(
        self,
        *,
        gamma: float | str = "scale",
        C: float = 100.0,
        selection: str | None = "row_echelon",
        max_vectors: int = 500,
        tol: float = 1e-3,
        robust: bool = False,
    ) -> None:
        self.gamma = gamma
        self.C = C
        self.selection = selection
        self.max_vectors = max_vectors
        self.tol = tol
        self.robust = robust

    def transform(self, X: ArrayLike) -> Array:
        """Rows [N, F] in the reduced kernel space [N, M]: the kernel to each of `centres_`.

        The model is linear in that space. A later step of a `Pipeline` can be any other model there, which
        gives Valyon's locally linear and two-layer generalisations.
        """
        return gaussian_kernel(self._checked(X), self.centres_, self.gamma_)

    @property
    def _n_features_out(self) -> int:
        return len(self.centres_)

    def _fit(self, rows: Array, targets: Array, sample_weight: ArrayLike | None) -> None:
        rows, targets, weights = _distinct_examples(rows, targets, sample_weight)
        if self.selection in _CUBIC and len(rows) > _MOST_CUBIC_ROWS:
            raise ValueError(
                f"{len(rows):,} rows are too many for selection={self.selection!r}, whose limit is "
                f"{_MOST_CUBIC_ROWS:,}; the default has none"
            )
        self._set_gamma(rows)
        system = System(rows, targets, weights, self.gamma_, self.C)
        columns = np.arange(len(rows))
        if self.selection is not None:
            columns = CHOICES[self.selection](system, min(self.max_vectors, len(rows)), self.tol)
        self.centres_ = rows[columns]
        solve = system.solver(columns)
        self.weights_, self.intercept_ = solve(targets)
        if self.robust:
            kernel = system.kernel(columns)
            for influence in (_huber, _bisquare):  # the first has one optimum: a safe start for the second
                for _ in range(_ROBUST_ROUNDS):
                    fitted = kernel @ self.weights_ + self.intercept_
                    self.weights_, self.intercept_ = solve(fitted + _tamed(targets - fitted, influence))


class LS2SVMRegressor(_LS2SVM, KernelRegressor):
    __doc__ = f"LS²-SVM regression. All outputs share the chosen columns.\n\n    {_LS2SVM.__doc__}"

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> "LS2SVMRegressor":
        """A row's weight is best made inversely proportional to its noise variance."""
        self._fit(*self._training_data(X, y), sample_weight)
        return self


class LS2SVMClassifier(ClassifierMixin, _LS2SVM):
    __doc__ = (
        f"LS²-SVM classification: regression on ±1, each class against the rest.\n\n    {_LS2SVM.__doc__}"
    )

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> "LS2SVMClassifier":
        self._validate_params()
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) < 2:
            raise ValueError("the rows hold only one class; a classifier needs two or more")
        self._fit(rows, label_binarize(labels, classes=self.classes_, neg_label=-1), sample_weight)
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """[N, classes], or [N] for two classes, positive for the second."""
        scores = self._outputs(self._checked(X))
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]


def _tamed(errors: Array, influence: Callable[[Array], Array]) -> Array:
    """Errors [N, T] with the gross ones cut down.

    Refitting to these reaches the same M-estimate as reweighting the rows would, with no new factorisation.
    """
    deviation = np.maximum(1.4826 * np.median(np.abs(errors), axis=0), 1e-100)
    return deviation * influence(errors / deviation)


def _huber(errors: Array) -> Array:
    return errors.clip(-1.345, 1.345)  # standard deviations; 95% efficient on Gaussian noise, as is 4.685


def _bisquare(errors: Array) -> Array:
    return errors * (1 - np.minimum(np.abs(errors) / 4.685, 1) ** 2) ** 2


def _distinct_examples(rows: Array, targets: Array, given: ArrayLike | None) -> tuple[Array, Array, Array]:
    """Repeats become weight, and rows without weight go. The order is shuffled, alike for any input order."""
    weights = check_array(np.ones(len(rows)) if given is None else given, ensure_2d=False, dtype=float)
    if weights.shape != (len(rows),) or weights.min() < 0 or weights.max() == 0:
        raise ValueError("sample_weight needs one weight for each row: none negative, and not all zero")
    examples, index = np.unique(np.hstack([rows, targets])[weights > 0], axis=0, return_inverse=True)
    order = np.random.default_rng(0).permutation(len(examples))
    summed = np.bincount(index.ravel(), weights[weights > 0]).astype(float)
    return examples[order, : rows.shape[1]], examples[order, rows.shape[1] :], summed[order]
