"""Picks of a fixtured part to 2 mm by robots with the default errors, with and without calibration.

Each episode has a robot and a part of its own. The robot is calibrated as the docs say, on a bar whose
measured pose has the default errors too. Without --models, the built-in mug is part and fixture alike.
"""

import argparse
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import trimesh
from scipy.stats import norm

from benchmarks.episodes import REFERENCE_HAND, Scene, Session, coverage, jitter, place, read_sensors, share
from benchmarks.timing import print_table
from grasp_models import GraspModel, geometry
from grasp_models.calibration.file import write_calibration
from grasp_models.calibration.learning import FIXTURE_DEG, FIXTURE_MM, fit_calibration
from grasp_models.geometry import Array
from grasp_models.settings import Settings, per_axis
from grasp_models.simulation import Simulator, load_hand, load_object

SETTINGS = Settings(motion="fixed", tolerance_mm=2.0, lift_margin=0.01)
MOST_GRASPS = 8
SIZES = 1 + SETTINGS.size_error * norm.ppf((np.arange(10) + 0.5) / 10)
# Half widths of the calibration grasps, along and about the palm's axes; and about the bar's own.
HALF_WIDTHS, ROUND = np.array([20, 30, 20, 0, 25, 25]) * per_axis(1, 1), np.radians(60)


@dataclass(frozen=True)
class Robot:
    zeros: Array  # [3]
    hand_in_palm: Array  # [7]

    def close(self, simulator: Simulator, in_palm: Array, rng: np.random.Generator) -> Array | None:
        """The readings, or None where the open hand collides."""
        hand = jitter(self.hand_in_palm, SETTINGS.palm_mm, SETTINGS.palm_deg, rng)
        table = simulator.run(geometry.relative(hand, in_palm))
        return read_sensors(table.angles[0] + self.zeros, rng) if table.valid[0] else None


def calibrate(
    robot: Robot, model: GraspModel, fixture: Simulator, count: int, path: str, rng: np.random.Generator
) -> None:
    region = replace(model.info.regions[0], half_widths=HALF_WIDTHS)
    error, rows = jitter(geometry.IDENTITY, FIXTURE_MM, FIXTURE_DEG, rng), []
    while len(rows) < count:
        turn = rng.uniform(-ROUND, ROUND) * bool(model.info.object.symmetries) * np.eye(6)[5]
        pose = geometry.compose(
            region.from_unit(rng.uniform(-1, 1, 6)), geometry.perturb(geometry.IDENTITY, turn)
        )
        if (readings := robot.close(fixture, geometry.compose(pose, error), rng)) is not None:
            rows.append((pose, readings))
    write_calibration(path, fit_calibration(model, *map(np.array, zip(*rows, strict=True))).calibration)


def pick(robot: Robot, model: GraspModel, part: Simulator, path: str, rng: np.random.Generator) -> tuple:
    """The last estimate, the truth, the number of grasps, and whether `lift` came."""
    guess, true = place(rng)
    session, choice, count = Session([model], guess, replace(SETTINGS, calibration=path)), 0, 0
    while count < MOST_GRASPS and choice < len(session.plan.palms):
        palm, count = session.plan.palms[choice], count + 1
        if (readings := robot.close(part, geometry.relative(palm, true), rng)) is None:
            choice += 1
            continue
        session.grasp(palm, readings)
        if session.verdict.word == "lift":
            return session.estimate, true, count, True
        choice = 0
    return session.estimate, true, count, False


def trial(model: GraspModel, parts: list, fixture: tuple, grasps: int, episodes: int) -> list[object]:
    results = []
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/calibration.yaml" if grasps else ""
        for episode in range(episodes):
            rng, other = np.random.default_rng(episode).spawn(2)
            mount = jitter(geometry.IDENTITY, SETTINGS.mount_mm, SETTINGS.mount_deg, rng)
            robot = Robot(rng.normal(0, SETTINGS.joint_bias, 3), mount)
            if grasps:
                calibrate(robot, *fixture, grasps, path, other)
            results.append(pick(robot, model, parts[episode % len(parts)], path, rng))
    estimates, truths, counts, lifted = zip(*results, strict=True)
    mm = 1000 * geometry.distance(np.array([each.pose for each in estimates]), np.array(truths))[0]
    within = share(mm[np.array(lifted)] <= SETTINGS.tolerance_mm)
    return [grasps, share(lifted), within, np.median(counts), np.median(mm), coverage(estimates, truths)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models", type=Path, help="a folder with mug.onnx and cylinder.onnx of the reference hand"
    )
    parser.add_argument("--episodes", type=int, default=10, help="default: %(default)s")
    parser.add_argument("--grasps", type=int, nargs="+", default=[0, 60], help="of the fixture; 0: none")
    args = parser.parse_args()
    scene = Scene("mug", args.models) if args.models else Scene()
    hand = load_hand(REFERENCE_HAND if args.models else "barrett")
    parts = [Simulator(hand, load_object(scene.mesh if args.models else scene.name, size)) for size in SIZES]
    fixture = scene.model, scene.simulator
    if args.models:
        with tempfile.TemporaryDirectory() as folder:
            trimesh.creation.cylinder(radius=0.035, height=0.2, sections=256).export(
                bar := f"{folder}/bar.stl"
            )
            fixture = GraspModel(args.models / "cylinder.onnx"), Simulator(hand, load_object(bar))
    header = ["Fixture grasps", "Lifted", "Lifts within 2 mm", "Median grasps", "Median mm", "Coverage"]
    print_table(header, (trial(scene.model, parts, fixture, count, args.episodes) for count in args.grasps))


if __name__ == "__main__":
    main()
