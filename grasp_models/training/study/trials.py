"""One fit and its test: the unit of work that is spread over workers and kept on disk."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from grasp_models.geometry import Array
from grasp_models.model import GraspModel, open_session
from grasp_models.regressors.rbfn import gamma_from_spread
from grasp_models.training.features import pose_features
from grasp_models.training.methods import Settings, convert, fit_estimator, scaled_targets
from grasp_models.training.search import Split
from grasp_models.training.study.costs import best_seconds, fit_costs
from grasp_models.training.study.subjects import Subject
from grasp_models.training.train import bare_hand, train

Result = dict[str, Any]  # JSON

THESIS_SETTINGS: dict[str, Settings] = {
    "svr": {"C": 3.0, "gamma": 5.0, "epsilon": 0.1, "tol": 0.02525},
    "rvr": {"gamma": 3.0, "tol": 0.02},
    "mlp": {"units": 95, "alpha": 0.01, "max_iter": 1000},
    "rbfn": {
        "gamma": round(gamma_from_spread(0.7), 4),
        "max_units": 200,
        "goal": 0.001,
        "max_candidates": 5000,
    },
}
ERROR_BINS = np.linspace(-1, 1, 102)  # of an output's range; the middle bin is centred on 0
_THESIS_LEAST_STABILITY = 0.1  # of its range: smaller predictions became 0
_TIMED_POSES = 453  # one test fold of the thesis


@dataclass(frozen=True, eq=False)
class Trial:
    subject: Subject
    method: str
    settings: Settings
    fit: np.ndarray  # rows
    test: np.ndarray  # valid rows
    seed: int
    as_thesis: bool = False  # six coordinates as inputs, and the thesis' treatment of outputs

    def loss(self) -> Result:
        """What the search needs."""
        return {"loss": self._split().loss(self.method, self.settings, self.seed)}

    def measure(self) -> Result:
        """Errors on the test rows, and costs."""
        table, figures = self.subject.table, dict[str, Any]()
        predicted, model, run = (self._gated if self.method == "gated" else self._classic)(figures)
        targets, scales = scaled_targets(table, self.subject.closed_angle)
        errors = predicted - targets[self.test] * scales
        return {
            "fit_rows": int(table.valid[self.fit].sum()),
            "test_rows": len(self.test),
            "finger_mse": float(np.mean(errors[:, :-1] ** 2)),
            "stability_mse": float(np.mean(errors[:, -1] ** 2)),
            **figures,
            "predict_us": 1e6 * best_seconds(run) / _TIMED_POSES,
            "model_kb": len(model) / 1000,
            "histograms": [np.histogram(e.clip(-1, 1), ERROR_BINS)[0].tolist() for e in (errors / scales).T],
        }

    def _split(self) -> Split:
        table, region = self.subject.table, self.subject.region
        inputs = region.to_unit(table.poses) if self.as_thesis else pose_features(region, table.poses)
        targets, scales = scaled_targets(table, self.subject.closed_angle)
        return Split(inputs, targets, scales, self.fit[table.valid[self.fit]], self.test)

    def _classic(self, figures: Result) -> tuple[Array, bytes, Callable[[], object]]:
        split = self._split()
        inputs, targets = split.inputs[split.fit], split.targets[split.fit]
        with fit_costs(figures):
            estimator = fit_estimator(self.method, self.settings, inputs, targets, self.seed)
        predicted = estimator.predict(split.inputs[self.test].astype(np.float64))
        if self.as_thesis:
            predicted[predicted[:, -1] < _THESIS_LEAST_STABILITY, -1] = 0
        else:
            predicted = predicted.clip(0, 1)
        model = convert(estimator).SerializeToString()
        session = open_session(model)
        feed = {"X": split.inputs[np.resize(self.test, _TIMED_POSES)].astype(np.float32)}
        return predicted * split.scales, model, lambda: session.run(None, feed)

    def _gated(self, figures: Result) -> tuple[Array, bytes, Callable[[], object]]:
        table, hand = self.subject.table, bare_hand(self.subject.table.fingers, self.subject.closed_angle)
        with fit_costs(figures):
            content = train(
                table[self.fit], "gated", regions=[self.subject.region], hand=hand, seed=self.seed
            )
        model, timed = GraspModel(content), table.poses[np.resize(self.test, _TIMED_POSES)]
        outputs = model.predict(table.poses[self.test])
        return (
            np.column_stack([outputs.joint_angles, outputs.stability]),
            content,
            lambda: model.predict(timed),
        )
