"""What a plain regressor's held-out errors say about each of its predictions.

A regressor smooths over the jump between touching and missing, so a prediction part of the way up means
"perhaps a miss", and its error there is many times the usual. Generalised linear models learn that from
held-out predictions: the chance of a miss, the angle given contact and its spread, and the chances of force
closure and of collision. They share a fixed layer of hinges, in each prediction and across the pose.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit
from sklearn.linear_model import GammaRegressor, LogisticRegression, Ridge

from grasp_models.geometry import Array
from grasp_models.training.fitted import HEAD_OUTPUTS, Examples, Outputs, output_widths
from grasp_models.training.folds import folds
from grasp_models.training.graph import GraphBuilder
from grasp_models.training.metrics import INTERVAL_90
from grasp_models.travel import travel_scale

_KNOTS = np.linspace(-0.1, 1, 12)  # in scaled predictions
_POSE_HINGES = 112
_PREDICTION_GAIN, _POSE_GAIN = 5.0, 1.0  # a larger gain is a weaker prior on that hinge's weight
_SHIFT_PENALTY, _SPREAD_PENALTY, _EVENT_PENALTY = 3.0, 30.0, 3.0
_LEAST_STD = 0.002  # rad
_LEAST_CONTACTS = 5
_FOLDS = 4


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """Two affine layers, each with its bias as the last row."""

    scales: Array  # [T] of the regressor's targets: the fingers' angles and stability
    hinges: Array  # [F + T + 1, H]
    linear: Array  # [H + 1, sum(sizes)]

    @property
    def sizes(self) -> list[int]:
        """The columns of `linear`: shifts, log standard deviations, misses, force closure and collision."""
        return [len(self.scales) - 1] * 3 + [1, 1]

    def predict(self, features: Array, predicted: Array) -> Outputs:
        """Every output of a model, from features [N, F] and the regressor's scaled predictions [N, T]."""
        z = _affine(_basis(self.hinges, features, predicted), self.linear)
        shift, log_std, miss, stable, collision = np.split(z, np.cumsum(self.sizes[:-1]), axis=1)
        closed, values = self.scales[0], predicted.clip(0, 1) * self.scales
        return {
            "joint_angles": values[:, :-1],
            "contact_angles": (values[:, :-1] + shift).clip(0, closed),
            "contact_std": np.exp(log_std.clip(*self._log_std_limits)),
            "miss_probability": expit(miss),
            "stability": values[:, -1:],
            "stable_probability": expit(stable),
            "collision_probability": expit(collision),
        }

    def add_nodes(self, g: GraphBuilder, features: str, predicted: str) -> dict[str, tuple[str, int]]:
        """`predict` as nodes of a graph."""
        inputs = g.op("Concat", features, predicted, axis=1)
        basis = g.op("Relu", g.op("Gemm", inputs, self.hinges[:-1], self.hinges[-1]))
        z = g.op("Gemm", basis, self.linear[:-1], self.linear[-1])
        shift, log_std, miss, stable, collision = g.ops("Split", 5, z, self.sizes, axis=1)
        values = g.op("Mul", g.op("Clip", predicted, 0.0, 1.0), self.scales)
        angles, stability = g.ops("Split", 2, values, [self.sizes[0], 1], axis=1)
        outputs = {
            "joint_angles": angles,
            "contact_angles": g.op("Clip", g.op("Add", angles, shift), 0.0, self.scales[0]),
            "contact_std": g.op("Exp", g.op("Clip", log_std, *self._log_std_limits)),
            "miss_probability": g.op("Sigmoid", miss),
            "stability": stability,
            "stable_probability": g.op("Sigmoid", stable),
            "collision_probability": g.op("Sigmoid", collision),
        }
        widths = output_widths(self.sizes[0])
        return {name: (tensor, widths[name]) for name, tensor in outputs.items()}

    @property
    def _log_std_limits(self) -> Array:
        return np.log([_LEAST_STD * travel_scale(self.scales[0]), self.scales[0] / 2])


def fit_error_model(
    examples: Examples, predicted: Array, scales: Array, seed: int
) -> tuple[ErrorModel, Outputs]:
    """From held-out scaled predictions [N, T]. Also returns each row's outputs from a fit without it."""
    fingers, least_std = examples.table.fingers, _LEAST_STD * travel_scale(examples.closed_angle)
    hinges = _random_hinges(examples.features, len(scales), seed)
    basis = _basis(hinges, examples.features, predicted)
    errors = examples.table.angles - predicted[:, :-1].clip(0, 1) * scales[:-1]
    errors[examples.missed] = np.nan
    stable = np.where(examples.table.valid, examples.table.stability > 0, np.nan)
    misses = np.where(examples.table.valid[:, None], examples.missed, np.nan)
    events = np.column_stack([misses, stable, ~examples.table.valid])

    def fit(rows: np.ndarray) -> ErrorModel:
        contacts = [_fit_contact(basis[rows], column, least_std) for column in errors[rows].T]
        chances = [_fit_event(basis[rows], column) for column in events[rows].T]
        shifts, log_stds = zip(*contacts, strict=True)
        return ErrorModel(scales, hinges, np.column_stack([*shifts, *log_stds, *chances]))

    everything = np.arange(len(basis))
    held_out: Outputs = {name: np.empty((len(basis), output_widths(fingers)[name])) for name in HEAD_OUTPUTS}
    for rows, test in folds(examples.features, everything, _FOLDS, seed):
        for name, values in fit(rows).predict(examples.features[test], predicted[test]).items():
            held_out[name][test] = values
    model = fit(everything)
    misfit = np.abs(held_out["contact_angles"] - examples.table.angles) / held_out["contact_std"]
    factor = _coverage_factor(misfit[np.isfinite(errors)])
    model.linear[-1, fingers : 2 * fingers] += np.log(factor)
    held_out["contact_std"] = (factor * held_out["contact_std"]).clip(*np.exp(model._log_std_limits))
    return model, held_out


def _affine(values: Array, layer: Array) -> Array:
    return values @ layer[:-1] + layer[-1]


def _basis(hinges: Array, features: Array, predicted: Array) -> Array:
    return _affine(np.hstack([features, predicted]), hinges).clip(0)


def _random_hinges(features: Array, targets: int, seed: int) -> Array:
    """Knots along each prediction, and planes of random direction through rows of the table."""
    rng, width = np.random.default_rng(seed), features.shape[1]
    directions = _POSE_GAIN * rng.normal(size=(width, _POSE_HINGES))
    through = features[rng.integers(len(features), size=_POSE_HINGES)]
    across = np.vstack(
        [directions, np.zeros((targets, _POSE_HINGES)), -np.sum(through.T * directions, axis=0)]
    )
    picks = np.repeat(np.eye(targets), len(_KNOTS), axis=1)
    along = _PREDICTION_GAIN * np.vstack(
        [np.zeros((width, picks.shape[1])), picks, -np.tile(_KNOTS, targets)]
    )
    return np.hstack([along, across])


def _constant(basis: Array, value: float) -> Array:
    return np.append(np.zeros(basis.shape[1]), value)


def _fit_event(basis: Array, happened: Array) -> Array:
    """Weights of the log odds. `happened` is NaN where unknown."""
    basis, happened = basis[np.isfinite(happened)], happened[np.isfinite(happened)]
    if len(np.unique(happened)) < 2:
        return _constant(basis, logit((happened.sum() + 0.5) / (len(happened) + 1)))
    fit = LogisticRegression(C=1 / _EVENT_PENALTY, solver="newton-cholesky").fit(basis, happened)
    return np.append(fit.coef_, fit.intercept_)


def _fit_contact(basis: Array, errors: Array, least_std: float) -> tuple[Array, Array]:
    """Weights of the error's centre and of the log of its mean size. `errors` is NaN without contact."""
    basis, errors = basis[np.isfinite(errors)], errors[np.isfinite(errors)]
    if len(errors) < _LEAST_CONTACTS:
        return _constant(basis, 0.0), _constant(basis, 0.0)

    def fit_size(residuals: Array) -> Array:
        sizes = np.hypot(residuals, least_std)
        if np.allclose(sizes, sizes[0]) or np.allclose(basis, basis[0]):
            return _constant(basis, np.log(sizes.mean()))  # Newton's method has no step to take
        fit = GammaRegressor(alpha=_SPREAD_PENALTY / len(errors), solver="newton-cholesky").fit(basis, sizes)
        return np.append(fit.coef_, fit.intercept_)

    size, residuals = np.exp(_affine(basis, fit_size(errors))), errors
    for _ in range(3):  # reweighted least squares for Student's t, which gross errors do not move
        weights = np.median(size) ** 2 / (size**2 + residuals**2 / 3)
        fit = Ridge(_SHIFT_PENALTY).fit(basis, errors, sample_weight=weights)
        residuals = errors - fit.predict(basis)
    return np.append(fit.coef_, fit.intercept_), fit_size(residuals)


def _coverage_factor(misfit: Array) -> float:
    """What the spreads must be multiplied by for the 90% interval to hold 90% of new contacts."""
    if len(misfit) < _LEAST_CONTACTS:
        return 1.0
    level = min(0.9 * (1 + 1 / len(misfit)), 1)
    return max(float(np.quantile(misfit, level, method="higher")) / INTERVAL_90, 0.1)
