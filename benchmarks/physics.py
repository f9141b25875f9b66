"""Grasps of a loose part per second on one core, beside the PyBullet robot of the reference data.

The peer is timed from outside, through `picks.py --grasps 0`: an episode then is one grasp with its lift, and
the part settling twice. Ours is one grasp with its lift. Both aim with a camera's error.
`--steps` adds how far the gripped pose is from that of a simulation with steps of 1 ms.
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.peers import CACHE
from benchmarks.timing import SHARED, print_table
from grasp_models import geometry
from grasp_models.descriptions import cutting
from grasp_models.geometry import Array
from grasp_models.simulation import PhysicsSimulator, SupportPlane, load_hand, load_object
from grasp_models.simulation.physics import motors, world

SCENES = [  # hand, part, kg, and the part in the palm
    ("barrett_physics", "objects/mug", 0.118, [0, 0, 0.175, 1, 0, 0, 0]),
    ("barrett_physics", "objects/mustard_bottle", 0.603, [-0.015, 0, 0.15, 0.6917, -0.147, 0.6917, -0.147]),
    ("robotiq_2f_85", "parts/block", 0.177, [0, 0, 0.157, 0.7071, 0.7071, 0, 0]),
]
GRASPS, EPISODES = 300, 20


def aimed(grasp: list[float]) -> Array:
    errors = np.random.default_rng(0).normal(size=(GRASPS, 6)) * [0.008, 0.008, 0, 0, 0, np.radians(5)]
    return geometry.compose(geometry.as_poses(grasp), geometry.perturb(geometry.IDENTITY, errors))


def child_seconds(*arguments: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def peer_seconds(hand: Path, mesh: Path, mass: float, grasp: list[float]) -> float:
    """Of one episode, without the start. The model only says where to grasp, so a crude one does."""
    if not (model := CACHE / f"{hand.stem}_{mesh.stem}.onnx").exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        scene = ["--hand", hand, "--object", mesh, "--grasp", *grasp]
        child_seconds("-m", "grasp_models", "build", *scene, "--effort", 0.005, "-o", model)
    picks = [SHARED / "reference" / "picks.py", model, hand, mesh, "--mass", mass, "--grasps", 0, "-n"]
    return (child_seconds(*picks, EPISODES + 1) - child_seconds(*picks, 1)) / EPISODES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", action="store_true")
    args, rows = parser.parse_args(), []
    if not SHARED.is_dir():
        return print("Needs the reference data, ../shared, and the `bench` extra.")
    for name, part, mass, grasp in SCENES:
        files = SHARED / "reference" / "hands" / f"{name}.yaml", SHARED / "assets" / f"{part}.obj"
        obj, poses, start = load_object(files[1]), aimed(grasp), time.process_time()
        cutting.cut_up(obj.mesh)
        cut = time.process_time() - start
        simulator = PhysicsSimulator(load_hand(files[0]), obj, SupportPlane.under(obj, [0, 0, 1]))
        simulator.run(poses[0], mass)
        start = time.process_time()
        grasps = simulator.run(poses, mass, release=False)
        ours, peer = (time.process_time() - start) / grasps.valid.sum(), peer_seconds(*files, mass, grasp)
        rows.append([f"{name}, {obj.name}", cut, 1000 * ours, 1000 * peer, peer / ours])
        if args.steps:
            with patch.object(motors, "_LONGEST_STEP", 0.001), patch.object(world, "_STEPS", 16):
                fine = simulator.run(poses, mass, lift=False, release=False)
            gaps = 1000 * geometry.distance(grasps.gripped, fine.gripped)[0]
            rows[-1] += np.nanpercentile(gaps, [50, 90]).tolist()
    header = ["Scene", "Cutting up, s", "A grasp, ms", "Peer, ms", "Ratio"]
    print_table(header + ["From 1 ms steps: median, mm", "90%, mm"] * args.steps, rows)


if __name__ == "__main__":
    main()
