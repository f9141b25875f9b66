"""Where long jobs run: on this machine's cores, or on a Dask cluster.

Library code calls `joblib.Parallel()` without a job count, and `workers` decides for all of it.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import joblib

from grasp_models.errors import ConfigError


@contextmanager
def workers(jobs: int | None = None, dask_address: str | None = None) -> Iterator[None]:
    """Run the joblib work inside the block on `jobs` cores (default: all), or on a cluster."""
    if dask_address is None:
        with joblib.parallel_config(n_jobs=jobs or -1):
            yield
        return
    try:
        from distributed import Client
        from joblib._dask import DaskDistributedBackend

        client = Client(dask_address, timeout=10)
    except ModuleNotFoundError:
        raise ConfigError('--dask needs an extra: in the source folder, run pip install ".[dask]"') from None
    except (OSError, ValueError) as error:
        raise ConfigError(f"no Dask scheduler answers at {dask_address} ({error})") from None

    class Cluster(DaskDistributedBackend):
        def effective_n_jobs(self, n_jobs: int) -> int:
            return max(2, super().effective_n_jobs(n_jobs))  # with one, joblib would do the work here

    with client, joblib.parallel_config(backend=Cluster(client=client), n_jobs=-1):
        yield
