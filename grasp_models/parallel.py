"""Where long jobs run: on this machine's cores, or on a Dask cluster.

Library code calls `joblib.Parallel()` without a job count, or `in_threads`; `workers` decides for both.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import joblib

from grasp_models.errors import ConfigError

Result = TypeVar("Result")


def in_threads(function: Callable[..., Result], calls: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
    """The results of work that releases the GIL, in order and as they come. A cluster takes it as well."""
    jobs = joblib.effective_n_jobs(None)  # joblib forgets the configured count when threads are preferred
    task = joblib.delayed(function)
    return joblib.Parallel(jobs, prefer="threads", return_as="generator")(task(*call) for call in calls)


@contextmanager
def workers(jobs: int | None = None, dask_address: str | None = None) -> Iterator[None]:
    """Run the joblib work inside the block on `jobs` cores (default: all), or on a cluster.

    joblib passes over a cluster that has a single thread in all, and works here.
    """
    if dask_address is None:
        with joblib.parallel_config(n_jobs=jobs or -1):
            yield
        return
    try:
        from distributed import Client

        client = Client(dask_address, timeout=10)
    except ModuleNotFoundError:
        raise ConfigError('--dask needs an extra: in the source folder, run pip install ".[dask]"') from None
    except (OSError, ValueError) as error:
        raise ConfigError(f"no Dask scheduler answers at {dask_address} ({error})") from None

    with client, joblib.parallel_config(backend="dask", n_jobs=-1):
        yield
