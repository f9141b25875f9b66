"""Each classic method: its estimator beside scikit-learn's nearest, and the whole `train` command.

Both fit three angles and stability of the built-in mug, with the settings that the search starts from. The
peer of `svr` is one stock `SVR` for each output. The sparse methods' baseline is ridge regression on
as many centres, taken at random. `mlp` is scikit-learn's own. Times are CPU time on one thread.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

from benchmarks import peers
from benchmarks.timing import print_table
from grasp_models.geometry import Array
from grasp_models.io.tables import GraspTable, write_grasp_table
from grasp_models.simulation import built_in_region, load_hand
from grasp_models.training.features import pose_features
from grasp_models.training.methods import CLASSIC, fit_estimator
from grasp_models.training.study.costs import fit_costs

TEST_ROWS = 2000
# A child's peak memory starts from its parent's, so a small process stands between.
METER = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "grasp_models", *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""
CLOSED = load_hand("barrett").info.closed_angle


def examples(table: GraspTable) -> tuple[Array, Array]:
    targets = np.column_stack([table.angles / CLOSED, table.stability / table.stability.max()])
    return pose_features(built_in_region("mug1"), table.poses).astype(float), targets


def measure(fit) -> tuple[object, list[float]]:
    """The estimator; its fit's seconds and MB, µs for each predicted row, and finger MSE."""
    costs: dict[str, float] = {}
    with fit_costs(costs):
        estimator = fit()
    inputs, targets = examples(peers.mug_table(TEST_ROWS, seed=1))
    start = time.process_time()
    predicted = estimator.predict(inputs)
    seconds = time.process_time() - start
    error = np.mean((CLOSED * (predicted.clip(0, 1) - targets)[:, :3]) ** 2)
    return estimator, [*costs.values(), 1e6 * seconds / TEST_ROWS, error]


def peer(method: str, centres: int):
    settings = CLASSIC[method].start
    if method == "svr":
        return MultiOutputRegressor(SVR(**settings))
    return make_pipeline(Nystroem(gamma=settings["gamma"], n_components=centres, random_state=0), Ridge(0.1))


def command(method: str, table: GraspTable) -> list[float]:
    """Seconds and peak MB, with start-up, search, error model and export."""
    with tempfile.TemporaryDirectory() as name:
        write_grasp_table(path := Path(name, "table.csv"), table)
        words = ["train", path, "--method", method, "--jobs=1", "-o", Path(name, "model.onnx")]
        return list(map(float, subprocess.check_output([sys.executable, "-c", METER, *words]).split()))


def row(method: str, count: int) -> list[object]:
    table = peers.mug_table(count)
    data = examples(table)
    estimator, ours = measure(lambda: fit_estimator(method, CLASSIC[method].start, *data, seed=0))
    theirs = ["", "", "", ""]
    if method != "mlp":
        theirs = measure(lambda: peer(method, len(estimator.centres_)).fit(*data))[1]
    return [f"`{method}`", f"{count:,}", *ours, *theirs, *command(method, table)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[300, 2500], help="25000 takes ten minutes")
    parser.add_argument("--methods", nargs="+", choices=CLASSIC, default=CLASSIC)
    args = parser.parse_args()
    figures = ["fit (s)", "MB", "predict (µs a row)", "finger MSE"]
    print_table(
        ["Method", "Rows", *figures, *(f"Peer: {name}" for name in figures), "`train` (s)", "MB"],
        (row(method, count) for count in args.rows for method in args.methods),
    )
