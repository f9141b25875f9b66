"""Commands as users start them, in wall time, beside the least that each job could take."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import best_times, print_table
from grasp_models import GraspModel
from grasp_models.io.csv_file import write_csv
from grasp_models.io.tables import POSE, named_columns

MODEL = "barrett_mug1"
BARE_PREDICT = f"""
import sys, numpy as np, pyarrow as pa, pyarrow.csv as csv
from grasp_models import GraspModel
poses = np.column_stack([column.to_numpy() for column in csv.read_csv(sys.argv[1]).columns])
outputs = GraspModel("{MODEL}").run(poses, ["joint_angles", "stability", "in_region"], check=False)
csv.write_csv(pa.table(list(np.hstack(outputs).T), list("abcde")), sys.argv[2])
"""


def python(*words: object) -> float:
    """Run Python to its end, with byte code cached as an installed package has it. Returns its peak MB."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    process = subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {words}")
    return usage.ru_maxrss / 1024


def write_poses(path: Path, count: int) -> Path:
    poses = (
        GraspModel(MODEL).info.regions[0].from_unit(np.random.default_rng(count).uniform(-1, 1, (count, 6)))
    )
    write_csv(path, named_columns(POSE, poses.round(8)))
    return path


def compare(name: str, words: list[object], floor: str, floor_words: list[object]) -> list[object]:
    ours = partial(python, "-m", "grasp_models", *words)
    times = best_times(ours, partial(python, *floor_words), seconds=3, clock=time.perf_counter)
    return [name, times[0], floor, times[1], times[0] / times[1]]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        out, runtime = Path(name, "out.csv"), ["-c", "import numpy, onnxruntime"]
        rows = [
            compare("--help", ["--help"], "import NumPy", ["-c", "import numpy"]),
            compare("info", ["info", MODEL], "import NumPy and ONNX Runtime", runtime),
        ]
        poses = write_poses(Path(name, "poses.csv"), 1)
        predict = ["predict", MODEL, poses, "-o", out]
        rows.append(compare("predict, 1 pose", predict, "import NumPy and ONNX Runtime", runtime))
        for count in (100_000, 1_000_000):
            write_poses(poses, count)
            bare = ["-c", BARE_PREDICT, poses, out]
            rows.append(
                compare(f"predict, {count:,} poses", predict, "Arrow's read and write, and the model", bare)
            )
        print_table(["Command", "s", "Floor", "s", "Ratio"], rows)
        print(f"Peak memory of the last: {python('-m', 'grasp_models', *predict):.0f} MB\n")


if __name__ == "__main__":
    main()
