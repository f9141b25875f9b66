"""A grasp log through the tracker: one estimate and verdict for each row."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from grasp_models.estimation.results import Estimate, Verdict
from grasp_models.estimation.settings import Settings
from grasp_models.estimation.tracker import Tracker
from grasp_models.io.tables import POSE, GraspLog, named_columns
from grasp_models.model import GraspModel

_FOR_LOGS: dict[str, Any] = {"plan_goal": "off", "spread_joints": (), "spread_positions": ()}

Row = tuple[Estimate, Verdict]


def localize(
    models: Sequence[GraspModel], log: GraspLog, settings: Settings | None = None, *, threads: int = 1
) -> list[Row]:
    """Rows in the log's order, without their particles. An episode's rows need not be adjacent."""
    episodes: dict[str, list[int]] = {}
    for index, name in enumerate(log.episodes):
        episodes.setdefault(name, []).append(index)
    run = partial(_episode, models, log, replace(settings or Settings(), **_FOR_LOGS))
    with ThreadPoolExecutor(threads) as pool:
        rows = {index: row for episode in pool.map(run, episodes.values()) for index, row in episode.items()}
    return [rows[index] for index in range(len(rows))]


def result_columns(rows: Sequence[Row]) -> dict[str, np.ndarray]:
    """The columns of a result table, for `write_csv`."""
    estimates, verdicts = [estimate for estimate, _ in rows], [verdict for _, verdict in rows]
    covariances = np.array([estimate.covariance for estimate in estimates]).reshape(-1, 36)
    columns = {
        **named_columns(POSE, np.array([estimate.pose for estimate in estimates]).reshape(-1, 7)),
        **named_columns([f"cov_{index}" for index in range(36)], covariances),
        "stability": [verdict.stability for verdict in verdicts],
        "stable_probability": [verdict.stable_probability for verdict in verdicts],
        "lost": [verdict.lost for verdict in verdicts],
        "verdict": [verdict.word for verdict in verdicts],
        "lift_probability": [verdict.probability for verdict in verdicts],
        "mass": [estimate.mass for estimate in estimates],
        "outside": [estimate.outside for estimate in estimates],
        "object": [estimate.model.name for estimate in estimates],
        "object_probability": [max(estimate.objects) for estimate in estimates],
        "reason": [verdict.reason for verdict in verdicts],
    }
    return {name: np.asarray(column) for name, column in columns.items()}


def _episode(
    models: Sequence[GraspModel], log: GraspLog, settings: Settings, indices: list[int]
) -> dict[int, Row]:
    tracker, rows = Tracker(models, settings), {}
    for stamp, index in enumerate(indices):
        tracker.on_object_pose(stamp, settings.fixed_frame, log.guesses[index])
        tracker.on_palm_pose(stamp, settings.fixed_frame, log.palms[index])
        tracker.on_grasp(stamp + 0.5, log.angles[index].tolist())
        for result in tracker.process():
            if isinstance(result, Estimate):
                estimate = replace(result, particles=np.empty((0, 7)))
            elif isinstance(result, Verdict):
                rows[index] = (estimate, result)
    return rows
