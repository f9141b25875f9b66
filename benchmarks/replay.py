"""`replay` and `dataset` as commands, on bags of 250 Hz, beside real time and beside only reading the bag."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.robot_bag import Robot
from benchmarks.timing import print_table
from grasp_models import GraspModel, geometry
from grasp_models.io import messages
from grasp_models.io.bags import write_bag

CYCLE = 4.8  # s from one grasp to the next
READ = """
import sys
from grasp_models.io.bags import BagReader
with BagReader(sys.argv[1]) as bag:
    for _ in bag.messages([name for name in bag.topics if name != "/cloud"]):
        pass
"""


def write(path: Path, model: GraspModel, grasps: int, storage: str, whole_robot: bool) -> None:
    """Six grasps to a part. A whole robot has an arm of seven links on tf, and a topic of 2 MB a second."""
    rng, region = np.random.default_rng(0), model.info.regions[0]
    with write_bag(path, storage) as bag:
        robot = Robot(
            bag, model.info.hand.joint_names, rate=250, tf=whole_robot, links=7 if whole_robot else 1
        )
        robot.camera_rate, robot.camera_lag = 25, 33_000_000
        for index in range(grasps):
            if index % 6 == 0:
                truth = geometry.as_poses([0.5, 0.1 * (index % 4), 0.2, *rng.normal(size=4)])
                robot.seen = geometry.perturb(truth, rng.normal(0, np.repeat([0.005, 0.05], 3)))
            in_palm = region.from_unit(rng.uniform(-0.3, 0.3, 6))
            for _ in range(10 * whole_robot):
                robot.send("/cloud", messages.CLOUD, {"data": np.zeros(960_000, np.uint8)}, "camera")
            angles = model.predict(in_palm).joint_angles[0] * model.info.hand.ratios
            robot.grasp(geometry.compose(truth, geometry.invert(in_palm)), angles, pace=CYCLE / 1.2)


def cost(*arguments: object) -> tuple[float, float]:
    """CPU seconds and peak megabytes of a Python process, start-up included."""
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    child = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, env=environment
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"failed: {arguments}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="barrett_mug1")
    parser.add_argument("--grasps", type=int, default=24, help="per bag (default: %(default)s)")
    args = parser.parse_args()
    seconds, rows = args.grasps * CYCLE, []
    for label, storage, whole_robot in (
        ("hand, sqlite3", "sqlite3", False),
        ("whole robot, MCAP", "mcap", True),
    ):
        with tempfile.TemporaryDirectory() as folder:
            bag, command = Path(folder, "bag"), ["-m", "grasp_models"]
            write(bag, GraspModel(args.model), args.grasps, storage, whole_robot)
            jobs = {
                "only read and decode": ["-c", READ, bag],
                "replay to a table": [*command, "replay", args.model, bag, "-o", f"{folder}/out.csv"],
                "replay both nodes to a bag": [*command, "replay", args.model, bag, "-o", f"{folder}/out"],
                "dataset": [*command, "dataset", bag, "--model", args.model, "-o", f"{folder}/table.csv"],
            }
            for job, arguments in jobs.items():
                cpu, megabytes = cost(*arguments)
                rows.append((label, job, cpu, seconds / cpu, megabytes))
    print_table([f"Bag of {seconds:.0f} s", "Job", "CPU s", "Times real time", "Peak MB"], rows)


if __name__ == "__main__":
    main()
