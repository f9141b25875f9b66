"""The nodes' results as tables: a row for each verdict, or for each predicted pose."""

from array import array
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from grasp_models.io.tables import POSE, finger_columns, named_columns
from grasp_models.model import GraspModel
from grasp_models.nodes.predictor import SCORES, Scores
from grasp_models.results import Estimate, Result, Taught, Verdict, Withdrawal
from grasp_models.tracking.localize import Row, result_columns

Columns = dict[str, np.ndarray]


class FilterTable:
    """The columns of `localize`, after `stamp`, `episode` and `grasp`. NaN stands for no estimate."""

    def __init__(self, model: GraspModel) -> None:
        nothing = np.full((6, 7), np.nan)
        self._none = Estimate(
            np.nan, "guess", 0, model, nothing[0], nothing[:, :6], np.nan, np.nan, (np.nan,), nothing
        )
        self._estimate = self._none
        self._rows: list[Row] = []
        self._episodes: list[int] = []
        self._episode = 0
        self.taught: list[Taught] = []

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, result: Result) -> None:
        if isinstance(result, Estimate) and result.cause == "guess":
            self._episode += self._episodes[-1:] == [self._episode]
            self._estimate = self._none
        elif isinstance(result, Estimate):
            self._estimate = replace(result, particles=self._none.particles)
        elif isinstance(result, Taught):
            self.taught.append(result)
        elif isinstance(result, Withdrawal):
            self._estimate = self._none
        elif isinstance(result, Verdict):
            self._rows.append(
                (self._estimate if self._estimate.grasp == result.grasp else self._none, result)
            )
            self._episodes.append(self._episode)

    def columns(self) -> Columns:
        return {
            "stamp": np.array([verdict.stamp for _, verdict in self._rows], float),
            "episode": np.array(self._episodes, int),
            "grasp": np.array([verdict.grasp for _, verdict in self._rows], int),
            **result_columns(self._rows),
        }


class PredictorTable:
    """Poses are in the palm's frame and fingers are joint positions. `candidate` counts from 1, else is 0."""

    def __init__(self, readings: int) -> None:
        self._names = ("stamp", "candidate", *POSE, *finger_columns(readings), *SCORES)
        self._values = array("d")

    def __len__(self) -> int:
        return len(self._values) // len(self._names)

    def add(self, stamps: float | Sequence[float], scores: Scores, candidates: bool) -> None:
        rows = np.empty((len(scores.poses), len(self._names)))
        rows[:, 0], rows[:, 1] = stamps, np.arange(1, len(rows) + 1) if candidates else 0
        rows[:, 2:9], rows[:, 9:] = scores.poses, scores.columns()
        self._values.frombytes(rows.tobytes())

    def columns(self) -> Columns:
        return named_columns(self._names, np.frombuffer(self._values).reshape(-1, len(self._names)))
