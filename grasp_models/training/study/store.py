"""Run trials on the workers, and keep each result on disk as it arrives, so that a study can resume.

A result is filed under a hash of all that it depends on: rows, settings, code and libraries. So no study
meets a stale result, and studies that overlap share their fits.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path

from joblib import Parallel, delayed, parallel_config

import grasp_models
from grasp_models.errors import ConfigError
from grasp_models.io.files import write_atomically
from grasp_models.progress import progress_bar
from grasp_models.training.study.trials import Result, Trial

FORMAT_VERSION = 1
_SOURCES = ("*.py", "io/*.py", "regressors/*.py", "training/**/*.py")  # all that a fit may import
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "skl2onnx", "onnx", "onnxruntime", "jax", "optax")

Job = Callable[[Trial], Result]


def software_digest(package: Path) -> str:
    sources = [path.read_text("utf-8") for pattern in _SOURCES for path in sorted(package.glob(pattern))]
    return hashlib.sha256(json.dumps([sources, [version(name) for name in _LIBRARIES]]).encode()).hexdigest()


_SOFTWARE = software_digest(Path(grasp_models.__file__).parent)  # now, while the files are what was imported


def run_trials(job: Job, trials: Sequence[Trial], folder: Path, label: str) -> list[Result]:
    """The results in the trials' order. Only this process touches `folder`: workers need no shared disk."""
    paths = [folder / f"{trial.method}-{job.__name__}-{_digest(trial)}.json" for trial in trials]
    results = {path: result for path in paths if (result := _read(path))}
    waiting = {path: trial for path, trial in zip(paths, trials, strict=True) if path not in results}
    if waiting:
        folder.mkdir(parents=True, exist_ok=True)
        parallel = Parallel(return_as="generator_unordered", batch_size=1)
        finished = parallel(delayed(_run)(job, trial, path, _SOFTWARE) for path, trial in waiting.items())
        for path, result in progress_bar(len(waiting), label, "fit", finished):
            write_atomically(path, json.dumps({"format_version": FORMAT_VERSION, "result": result}))
            results[path] = result
    return [results[path] for path in paths]


def _run(job: Job, trial: Trial, path: Path, software: str) -> tuple[Path, Result]:
    if software != _SOFTWARE:
        raise ConfigError(f"a worker has another version of grasp_models, or of {', '.join(_LIBRARIES)}")
    with parallel_config(backend="sequential"):  # a fit that spread out again would hide its costs
        return path, job(trial)


def _read(path: Path) -> Result | None:
    """None where the trial has yet to run, or must run again."""
    try:
        stored = json.loads(path.read_bytes())
        return stored["result"] if stored["format_version"] == FORMAT_VERSION else None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def _digest(trial: Trial) -> str:
    subject, table = trial.subject, trial.subject.table
    scene = [subject.region.to_dict(), subject.closed_angle, len(trial.fit)]
    digest = hashlib.sha256(
        json.dumps([_SOFTWARE, scene, trial.settings, trial.seed, trial.as_thesis]).encode()
    )
    for values in (table.poses, table.angles, table.stability, table.valid, trial.fit, trial.test):
        digest.update(values.tobytes())
    return digest.hexdigest()[:24]
