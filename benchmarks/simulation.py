"""The simulator on one core: grasps per second beside PyBullet, set-up, and agreement.

`--large` adds the memory of a million grasps and of a mesh of 500,000 triangles.
"""

import argparse
import ctypes
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import SHARED, best_times, print_table
from grasp_models.io.regions import write_region
from grasp_models.io.tables import read_grasp_table
from grasp_models.simulation import Simulator, built_in_region, load_hand, load_object, sample_region

REFERENCE = SHARED / "reference"
SCENES = [
    ("barrett", "mug"),
    ("barrett", "mustard_bottle"),
    ("barrett", "hammer"),
    ("robotiq_3f", "mustard_bottle"),
]
PEER_POSES = {"barrett": 60, "robotiq_3f": 10}


def _peer(hand: Path, mesh: Path) -> Any:
    sys.path.insert(0, str(REFERENCE))
    output = os.dup(1)
    os.dup2(2, 1)  # PyBullet prints its warnings to standard output
    try:
        return importlib.import_module("reference_sim").ReferenceSim(hand, mesh)
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(output, 1)


def _run_peer(peer: Any, poses: np.ndarray, stability: bool) -> None:
    for pose in poses:
        if peer.close(pose) and stability:
            peer.stability()


def against_pybullet() -> Iterator[list[object]]:
    for hand, name in SCENES:
        files = REFERENCE / "hands" / f"{hand}.yaml", SHARED / "assets" / "objects" / f"{name}.obj"
        start = time.process_time()
        simulator = Simulator(load_hand(files[0]), load_object(files[1]))
        row: list[object] = [f"{hand}, {name}", time.process_time() - start]
        many = read_grasp_table(REFERENCE / "grasps" / f"{hand}_{name}.csv").poses
        poses, peer = many[: PEER_POSES[hand]], _peer(*files)
        for stability in (False, True):
            jobs = (
                partial(simulator.run, many, stability=stability),
                partial(_run_peer, peer, poses, stability),
            )
            ours, theirs = np.array([len(many), len(poses)]) / best_times(*jobs, seconds=0)
            row += [ours, theirs, f"{ours / theirs:.0f}×"]
        yield row


def agreement() -> Iterator[list[object]]:
    for hand, name in SCENES:
        obj = load_object(SHARED / "assets" / "objects" / f"{name}.obj")
        truth = read_grasp_table(REFERENCE / "grasps" / f"{hand}_{name}.csv")
        ours = Simulator(load_hand(REFERENCE / "hands" / f"{hand}.yaml"), obj).run(truth.poses)
        both = truth.valid & ours.valid
        errors, stable = np.abs(ours.angles - truth.angles)[both], both & (truth.stability > 0)
        shares = [
            ours.valid == truth.valid,
            errors <= 0.005,
            errors <= 0.02,
            ((ours.stability > 0) == stable)[both],
        ]
        medians = np.median(errors), np.median(np.abs(ours.stability - truth.stability)[stable])
        yield [
            f"{hand}, {name}",
            len(truth),
            *(f"{share.mean():.2%}" for share in shares),
            *(f"{m:.0e}" for m in medians),
        ]


def built_in() -> Iterator[list[object]]:
    for name in ("mug1", "car1", "bottle1", "hammer1"):
        simulator, poses = (
            Simulator(load_hand("barrett"), load_object(name)),
            sample_region(built_in_region(name), 2048),
        )
        jobs = (
            partial(simulator.run, poses, stability=False),
            partial(simulator.run, poses),
            partial(simulator.run, poses[0]),
        )
        angles, whole, one = best_times(*jobs, seconds=0.5)
        yield [name, len(poses) / angles, len(poses) / whole, 1e6 * one]


def commands(large: bool) -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as folder:
        jobs = {"1 grasp": ["mug1", "-n", "1"], "20,000 grasps": ["mug1", "-n", "20000"]}
        if large:
            mesh = load_object("mug1").mesh
            while len(mesh.faces) < 500_000:
                mesh = mesh.subdivide(np.argsort(-mesh.area_faces)[: (500_002 - len(mesh.faces)) // 3])
            mesh.export(fine := f"{folder}/fine.obj")
            write_region(region := f"{folder}/region.yaml", built_in_region("mug1"))
            jobs["1,000,000 grasps"] = ["mug1", "-n", "1000000"]
            jobs["500,000 triangles, 10,000 grasps"] = [fine, "--region", region]
        for name, arguments in jobs.items():
            yield [
                name,
                *_measure(
                    ["--hand", "barrett", "--jobs", "1", "-o", f"{folder}/out.csv", "--object", *arguments]
                ),
            ]


def _measure(arguments: list[str]) -> tuple[float, float]:
    """CPU seconds and peak megabytes of one `simulate`, as it reports them itself."""
    code = (
        "import sys, time; from grasp_models.cli import main; assert main(sys.argv[1:]) == 0; "
        "print(time.process_time(), open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, "simulate", *arguments], capture_output=True, check=True
    )
    seconds, kilobytes = done.stdout.split()[-2:]
    return float(seconds), int(kilobytes) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    parser.add_argument(
        "--agreement", action="store_true", help="only the agreement with the reference tables"
    )
    args = parser.parse_args()
    if REFERENCE.is_dir():
        shares = ["`valid` agrees", "Angles within 0.005 rad", "Within 0.02 rad", "Force closure agrees"]
        print_table(["Scene", "Rows", *shares, "Median angle error", "Median stability error"], agreement())
    else:
        print("The reference data is not here, so the comparisons are left out.\n")
    if args.agreement:
        return
    if REFERENCE.is_dir() and importlib.util.find_spec("pybullet"):
        rates = ["Angles/s", "PyBullet", "Ratio", "With stability/s", "PyBullet", "Ratio"]
        print_table(["Scene", "Set-up (s)", *rates], list(against_pybullet()))
    print_table(["Built-in object", "Angles/s", "With stability/s", "One pose (µs)"], built_in())
    print_table(["`simulate`", "CPU (s)", "Peak memory (MB)"], commands(args.large))


if __name__ == "__main__":
    main()
