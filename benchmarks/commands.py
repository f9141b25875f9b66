"""Commands as users start them, in wall time, beside the least that each job could take or a stock peer."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.processes import cost
from benchmarks.timing import print_table
from grasp_models import GraspModel
from grasp_models.io.csv_file import write_csv
from grasp_models.io.tables import POSE, named_columns

MODEL = "barrett_mug1"
SCENE = ["--hand", "barrett", "--object", "mug1"]
READ = """
import sys, numpy as np, pyarrow as pa, pyarrow.csv as csv
rows = np.column_stack([column.to_numpy() for column in csv.read_csv(sys.argv[1]).columns])
"""
MODEL_RUN = f"""{READ}
from grasp_models import GraspModel
outputs = GraspModel("{MODEL}").run(rows[:, :7], ["joint_angles", "stability", "in_region"], check=False)
"""
BASELINES = {
    "import NumPy": "import numpy",
    "import NumPy and ONNX Runtime": "import numpy, onnxruntime",
    "Arrow's read and write, and the model": f"""{MODEL_RUN}
csv.write_csv(pa.table(list(np.hstack(outputs).T), list("abcde")), sys.argv[2])""",
    "Arrow's read, the model, and nine empty plots": f"""{MODEL_RUN}
from matplotlib.figure import Figure
Figure(figsize=(16, 6.4)).subplots(3, 3)[0, 0].figure.savefig(sys.argv[2], format="png")""",
    "import numba, trimesh and SciPy's Sobol": "import numba, trimesh, scipy.stats.qmc",
    "one stock scikit-learn MLP": f"""{READ}
from sklearn.neural_network import MLPRegressor
rows = rows[rows[:, 11] > 0]
rows = (rows - rows.mean(axis=0))[:, :11] / rows[:, :11].std(axis=0)
mlp = MLPRegressor(hidden_layer_sizes=(64, 64), random_state=0, max_iter=10_000)
mlp.fit(rows[:, :7], rows[:, 7:])""",
}
NUMPY, RUNTIME, READ_AND_WRITE, PLOTS, SIMULATOR, MLP = BASELINES


def write_poses(path: Path, count: int) -> Path:
    unit = np.random.default_rng(count).uniform(-1, 1, (count, 6))
    write_csv(path, named_columns(POSE, GraspModel(MODEL).info.regions[0].from_unit(unit).round(8)))
    return path


def compare(
    name: str, words: list[object], baseline: str, files: tuple[Path, ...] = (), runs: int = 3
) -> list:
    jobs = (["-m", "grasp_models", *words], ["-c", BASELINES[baseline], *files])
    rounds = [[cost(*job, wall=True) for job in jobs] for _ in range(runs)]
    (ours, megabytes), (other, _) = map(min, zip(*rounds, strict=True))
    return [name, ours, megabytes, baseline, other, ours / other]


def rows(folder: Path, large: bool) -> Iterator[list]:
    table, out = folder / "in.csv", folder / "out.csv"
    files = (table, folder / "baseline")
    yield compare("`--help`", ["--help"], NUMPY, runs=10)
    yield compare("`info`", ["info", MODEL], RUNTIME, runs=10)
    for count, baseline in ((1, RUNTIME), (100_000, READ_AND_WRITE), (1_000_000, READ_AND_WRITE)):
        words = ["predict", MODEL, write_poses(table, count), "-o", out]
        yield compare(f"`predict`, {count:,}", words, baseline, files, runs=10 if count == 1 else 3)
    table.unlink()  # no command replaces a file of another kind
    for count in (300, 2500, 25_000, 250_000, 1_000_000) if large else (2500,):
        simulate = ["simulate", *SCENE, "-n", count, "--seed", 4, "-o", table]
        yield compare(f"`simulate`, {count:,}", simulate, SIMULATOR, runs=2 if count < 100_000 else 1)
        evaluate = ["evaluate", MODEL, table, "-o", out.with_suffix(".png")]
        yield compare(f"`evaluate`, {count:,}", evaluate, PLOTS, files, runs=2)
        yield compare(f"`train`, {count:,}", ["train", table, "-o", out.with_suffix(".onnx")], MLP, files, 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="tables of 300 to a million rows: some minutes")
    with tempfile.TemporaryDirectory() as name:
        header = ["Command, rows", "s", "Peak MB", "Baseline or peer", "s", "Ratio"]
        print_table(header, rows(Path(name), parser.parse_args().large))
