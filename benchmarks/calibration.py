"""The filter's error with a miscalibrated hand, before and after calibrating it on 30 grasps.

Readings are shifted by 0.03 rad and scaled by 3%. With --models the hand is calibrated on the reference mug
and tested on the reference episodes of the mustard bottle; without, both are simulated on the built-in mug.
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.episodes import FIXTURED, REFERENCE, Scene, random_log, read_sensors
from benchmarks.processes import cost
from benchmarks.timing import best_times, print_table
from grasp_models import GraspModel, geometry
from grasp_models.calibration.file import write_calibration
from grasp_models.calibration.learning import fit_calibration
from grasp_models.calibration.state import Calibration
from grasp_models.io.tables import GraspLog, GraspTable, read_grasp_log, read_grasp_table, write_grasp_table
from grasp_models.settings import Settings
from grasp_models.tracking.localize import localize

GRASPS = 30
DISTORTIONS = {  # offset and gain of each finger
    "+0.03 rad, +3%": ([0.03] * 3, [1.03] * 3),
    "-0.03 rad, -3%": ([-0.03] * 3, [0.97] * 3),
    "signs mixed": ([0.03, -0.03, 0.03], [0.97, 1.03, 1.03]),
}


def median_errors(scene: Scene, log: GraspLog, calibration: str = "") -> np.ndarray:
    """Millimetres and degrees after each episode's last grasp."""
    rows = localize([scene.model], log, Settings(**FIXTURED, calibration=calibration))
    last = list({name: index for index, name in enumerate(log.episodes)}.values())
    poses = np.array([rows[index][0].pose for index in last])
    return np.median(geometry.distance(poses, log.truths[last]), axis=1) * [1000, 180 / np.pi]


def print_speeds(model: GraspModel, grasps: GraspTable, calibration: Calibration) -> None:
    """Fitting beside the model alone, and the command beside `predict` on the same table."""
    rng, rows = np.random.default_rng(0), []
    for count in (GRASPS, 3000, 100_000):
        table = grasps[rng.integers(len(grasps), size=count)]
        table.angles[:] += rng.normal(0.03, 0.005, (count, 3))
        fit = partial(fit_calibration, model, table.poses, table.angles)
        times = best_times(fit, partial(model.predict, table.poses), seconds=0.3)
        with tempfile.TemporaryDirectory() as folder:
            write_grasp_table(path := f"{folder}/table.csv", table)
            ours, peer = (
                cost("-m", "grasp_models", command, "barrett_mug1", path, "-o", f"{folder}/{command}", runs=2)
                for command in ("calibrate", "predict")
            )
        rows.append((f"{count:,}", 1000 * times[0], 1000 * times[1], ours[0], peer[0], ours[1]))
    print_table(["Grasps", "Fit, ms", "Model alone, ms", "`calibrate`, s", "`predict`, s", "Peak MB"], rows)
    (one,) = best_times(partial(calibration.to_model, grasps.angles[0]), seconds=0.2)
    print(f"Correcting one reading takes {1e6 * one:.0f} µs.\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, help="a folder with mug.onnx and mustard_bottle.onnx")
    parser.add_argument("--episodes", type=int, default=15, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="picks the calibration grasps")
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    if args.models:
        fixture, scene = Scene("mug", args.models), Scene("mustard_bottle", args.models)
        table = read_grasp_table(REFERENCE / "grasps" / "barrett_mug.csv")
        whole = read_grasp_log(REFERENCE / "episodes" / "barrett_mustard_bottle.csv")
        log = GraspLog(*(column[: 6 * args.episodes] for column in vars(whole).values()))
    else:
        fixture = scene = Scene()
        table = fixture.simulator.run(fixture.aims.from_unit(rng.uniform(-1, 1, (10 * GRASPS, 6))))
        log = random_log(scene, args.episodes)
    table = table[table.valid]

    clean = median_errors(scene, log)
    rows = [("none", f"{clean[0]:.2f} / {clean[1]:.2f}", "")]
    for name, (offset, gain) in DISTORTIONS.items():
        chosen = table[rng.choice(len(table), GRASPS, replace=False)]
        readings = np.array([read_sensors(angles, rng) for angles in chosen.angles]) * gain + offset
        calibration = fit_calibration(fixture.model, chosen.poses, readings).calibration
        distorted = replace(log, angles=log.angles * gain + offset)
        with tempfile.TemporaryDirectory() as folder:
            write_calibration(path := f"{folder}/calibration.yaml", calibration)
            before, after = median_errors(scene, distorted), median_errors(scene, distorted, path)
        rows.append((name, *("{:.2f} / {:.2f}".format(*pair) for pair in (before, after))))
    print_table(["Distortion", "Uncalibrated, mm / deg", "Calibrated"], rows)

    if not args.models:
        print_speeds(fixture.model, table, calibration)


if __name__ == "__main__":
    main()
