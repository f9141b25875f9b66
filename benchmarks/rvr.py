"""RVR against fastrvm: one finger's angle from 4,000 simulated grasps, on one thread, with the same kernel.

fastrvm takes minutes, so its result is kept in the user's cache folder. --fresh measures it again.
"""

import argparse
import platform
import time
from importlib.metadata import version

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.timing import print_table
from grasp_models.geometry import Array
from grasp_models.regressors import RVR

ROWS, TEST_ROWS = 4000, 4000
GAMMA = 1.0


def measure(estimator, train: tuple[Array, Array], test: tuple[Array, Array]) -> list[float]:
    """CPU seconds of the fit, and the test MSE."""
    start = time.process_time()
    estimator.fit(*train)
    seconds = time.process_time() - start
    return [seconds, float(np.mean((estimator.predict(test[0]) - test[1]) ** 2))]


@peers.cached
def measure_fastrvm(train, test, gamma: float, release: str, machine: str) -> list[float]:
    """`release` and `machine` only keep apart the cached results."""
    import fastrvm

    estimator = fastrvm.RVR(gamma=gamma, fit_intercept=True)
    with threadpool_limits(1):  # after the import, which loads its own BLAS
        return [*measure(estimator, train, test), estimator.n_relevance_]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fresh", action="store_true", help="measure fastrvm even if its result is cached")
    fresh = parser.parse_args().fresh
    train, test = ((x, y[:, 0]) for x, y in (peers.mug_rows(ROWS), peers.mug_rows(TEST_ROWS, seed=1)))
    key = (train, test, GAMMA, version("fastrvm"), platform.node())
    reused = not fresh and measure_fastrvm.check_call_in_cache(*key)
    if fresh:
        measure_fastrvm.clear(warn=False)
    peer = measure_fastrvm(*key)
    estimator = RVR(gamma=GAMMA)
    with threadpool_limits(1):
        ours = [*measure(estimator, train, test), int(estimator.n_vectors_[0])]
    print_table(
        [
            f"{ROWS:,} rows",
            "Fit (CPU s)",
            "Test MSE (angle from 0 to 1)",
            "Vectors",
            "Times as fast",
            "MSE ratio",
        ],
        [
            [f"fastrvm {version('fastrvm')}{' (cached)' if reused else ''}", *peer, 1.0, 1.0],
            ["RVR", *ours, peer[0] / ours[0], ours[1] / peer[1]],
        ],
    )
    if reused:
        print(
            "fastrvm's row is from an earlier run on this machine and these rows; --fresh measures it again."
        )


if __name__ == "__main__":
    main()
