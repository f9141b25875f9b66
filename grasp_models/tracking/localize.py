"""A grasp log through the tracker: one estimate and verdict for each row."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from grasp_models.io.tables import POSE, GraspLog, named_columns
from grasp_models.model import GraspModel
from grasp_models.results import Estimate, Verdict
from grasp_models.settings import Settings
from grasp_models.tracking.monitor import PartRecord
from grasp_models.tracking.tracker import Tracker

_FOR_LOGS: dict[str, Any] = {"plan_goal": "off", "spread_joints": (), "spread_positions": ()}
_PART = 60  # grasps that a process takes at a time

Row = tuple[Estimate, Verdict]
Columns = dict[str, np.ndarray]


def localize(models: Sequence[GraspModel], log: GraspLog, settings: Settings | None = None) -> list[Row]:
    """Rows in the log's order, without their particles. An episode's rows need not be adjacent."""
    return _localize(models, log, settings or Settings())[0]


def localize_table(
    sources: Sequence[str], log: GraspLog, settings: Settings, jobs: int = 1
) -> tuple[Columns, list[PartRecord]]:
    """`result_columns` for model files, and each episode's record for a `Monitor`.

    It runs on up to `jobs` processes. Their number changes no result.
    """
    parts: list[list[int]] = [[]]
    for indices in _episodes(log):
        if len(parts[-1]) >= _PART:
            parts.append([])
        parts[-1] += indices
    logs = [GraspLog(log.episodes[p], log.guesses[p], log.palms[p], log.angles[p]) for p in parts]
    with _mapping(min(jobs, len(parts) // 2)) as each:
        tables, records = zip(*each(partial(_columns, sources, settings), logs), strict=True)
    order = np.argsort(np.concatenate(parts))
    columns = {name: np.concatenate([table[name] for table in tables])[order] for name in tables[0]}
    return columns, [record for some in records for record in some]


def result_columns(rows: Sequence[Row]) -> Columns:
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
        "tolerance_probability": [verdict.tolerance_probability for verdict in verdicts],
        "reason": [verdict.reason for verdict in verdicts],
    }
    return {name: np.asarray(column) for name, column in columns.items()}


@contextmanager
def _mapping(processes: int) -> Iterator[Callable[..., Any]]:
    """A `map`. Threads would not do: half of an update holds the interpreter's lock."""
    if processes < 2:
        yield map
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(
        processes, get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_DFL)
    )
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


def _columns(sources: Sequence[str], settings: Settings, log: GraspLog) -> tuple[Columns, list[PartRecord]]:
    rows, records = _localize([GraspModel(source) for source in sources], log, settings)
    return result_columns(rows), records


def _localize(
    models: Sequence[GraspModel], log: GraspLog, settings: Settings
) -> tuple[list[Row], list[PartRecord]]:
    settings, rows, records = replace(settings, **_FOR_LOGS), {}, []
    for indices in _episodes(log):
        found, record = _episode(models, log, settings, indices)
        rows.update(found)
        records.append(record.settled())
    return [rows[index] for index in range(len(rows))], records


def _episodes(log: GraspLog) -> list[list[int]]:
    episodes: dict[str, list[int]] = {}
    for index, name in enumerate(log.episodes):
        episodes.setdefault(name, []).append(index)
    return list(episodes.values())


def _episode(
    models: Sequence[GraspModel], log: GraspLog, settings: Settings, indices: list[int]
) -> tuple[dict[int, Row], PartRecord]:
    tracker, rows, record = Tracker(models, settings), {}, PartRecord()
    for stamp, index in enumerate(indices):
        tracker.on_object_pose(stamp, settings.fixed_frame, log.guesses[index])
        tracker.on_palm_pose(stamp, settings.fixed_frame, log.palms[index])
        tracker.on_grasp(stamp + 0.5, log.angles[index].tolist())
        for result in tracker.process():
            record = record.after(result)
            if isinstance(result, Estimate):
                estimate = replace(result, particles=np.empty((0, 7)), misfit=None)
            elif isinstance(result, Verdict):
                rows[index] = (estimate, result)
    return rows, record
