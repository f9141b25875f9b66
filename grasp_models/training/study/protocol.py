"""The thesis' protocol: one search for each method over all objects, then cross-validation on each object."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from grasp_models.errors import ModelError
from grasp_models.io.tables import check_same_readings
from grasp_models.training import METHODS
from grasp_models.training.folds import folds
from grasp_models.training.methods import Settings, check_size
from grasp_models.training.search import search
from grasp_models.training.study import TEST_FOLDS
from grasp_models.training.study.store import run_trials
from grasp_models.training.study.subjects import LEAST_VALID_ROWS, Subject
from grasp_models.training.study.trials import THESIS_SETTINGS, Result, Trial

SHARES = (1 / 16, 1 / 4)  # of the first fold's rows, for error against the amount of data


@dataclass(frozen=True)
class Protocol:
    methods: Sequence[str] = METHODS
    preset: str = "tuned"
    folds: int = TEST_FOLDS  # how many are run
    rows: int | None = None  # the most that are used of each table
    search_rows: int | None = None  # the most valid rows of each table that the search uses
    seed: int = 0

    def as_thesis(self, method: str) -> bool:
        return self.preset == "thesis" and method in THESIS_SETTINGS


def run_study(
    subjects: Sequence[Subject], protocol: Protocol, folder: Path, log: Callable[[str], object] = print
) -> list[Result]:
    """One result for each object, method, fold and share of the rows. `folder` keeps them for a rerun."""
    subjects = [subject.sample(protocol.rows, protocol.seed) for subject in subjects]
    _check_sizes(subjects, protocol)
    results = []
    for method in protocol.methods:
        settings = _settings(method, subjects, protocol, folder)
        log(f"{method}: {describe_settings(settings)}")
        labels, trials = zip(*_tests(method, settings, subjects, protocol), strict=True)
        measured = run_trials(Trial.measure, trials, folder, f"{method}: test")
        results += [label | result for label, result in zip(labels, measured, strict=True)]
    return results


def describe_settings(settings: Settings) -> str:
    return ", ".join(f"{name} {value}" for name, value in settings.items()) or "its defaults"


def _check_sizes(subjects: Sequence[Subject], protocol: Protocol) -> None:
    for subject in subjects:
        check_same_readings({each.name: each.table for each in (subjects[0], subject)})
        for method in protocol.methods:
            try:
                check_size(method, int(subject.table.valid.sum()) // 2)
            except ModelError as error:
                raise ModelError(f"{subject.name}: in each half, {error}; or give --rows") from None


def _settings(method: str, subjects: Sequence[Subject], protocol: Protocol, folder: Path) -> Settings:
    """Those of the least 2-fold error, summed over the objects. `gated` has none to search."""
    if protocol.as_thesis(method):
        return THESIS_SETTINGS[method]
    if method == "gated":
        return {}
    splits = []
    for subject in subjects:
        rows = np.random.default_rng(protocol.seed).permutation(np.flatnonzero(subject.table.valid))
        splits += [
            (subject, *pair)
            for pair in folds(subject.table.poses, rows[: protocol.search_rows], 2, protocol.seed)
        ]

    def losses(candidates: Sequence[Settings]) -> list[float]:
        trials = [
            Trial(s, method, c, fit, test, protocol.seed) for c in candidates for s, fit, test in splits
        ]
        each = [result["loss"] for result in run_trials(Trial.loss, trials, folder, f"{method}: search")]
        return np.reshape(each, (-1, len(splits))).sum(axis=1).tolist()

    return search(method, losses)


def _tests(
    method: str, settings: Settings, subjects: Sequence[Subject], protocol: Protocol
) -> list[tuple[Result, Trial]]:
    tests = []
    for subject in subjects:
        for fold, share in [*((fold, 1.0) for fold in range(protocol.folds)), *((0, s) for s in SHARES)]:
            fit, test = subject.test_fold(fold, protocol.seed)
            fit = fit[: round(share * len(fit))]
            if share == 1 or subject.table.valid[fit].sum() >= LEAST_VALID_ROWS:
                label: Result = {
                    "object": subject.name,
                    "method": method,
                    "settings": describe_settings(settings),
                }
                label |= {"half": ("even", "odd")[fold % 2], "fold": fold // 2 + 1, "share": share}
                trial = Trial(subject, method, settings, fit, test, protocol.seed, protocol.as_thesis(method))
                tests.append((label, trial))
    return tests
