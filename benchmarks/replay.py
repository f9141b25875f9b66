"""`replay` and `dataset` as commands, on bags of 250 Hz, beside real time and rosbags' decoding."""

import argparse
import struct
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.processes import cost
from benchmarks.robot_bag import Robot
from benchmarks.timing import print_table
from grasp_models import GraspModel, geometry
from grasp_models.io import messages
from grasp_models.io.bags import BagReader, write_bag

GRASPS = 6  # of each part
IMAGE = "sensor_msgs/msg/CompressedImage"
DECODE = """
import sys
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore
store = get_typestore(Stores.ROS2_JAZZY)
for path in sys.argv[1:]:
    with Reader(path) as bag:
        for each, _, data in bag.messages([each for each in bag.connections if each.topic != "/image"]):
            store.deserialize_cdr(data, each.msgtype)
"""


def write_part(path: Path, model: GraspModel, seconds: int, whole_robot: bool) -> None:
    """One part's grasps. A whole robot has an arm of seven links on tf, and 2 MB a second of images."""
    rng, region = np.random.default_rng(0), model.info.regions[0]
    truth = geometry.as_poses([0.5, 0.1, 0.2, *rng.normal(size=4)])
    with write_bag(path) as bag:
        robot = Robot(bag, model.info.hand.joint_names, rate=250, tf=whole_robot, links=1 + 6 * whole_robot)
        robot.camera_rate, robot.camera_lag, start = 25, 33_000_000, robot.now
        robot.seen = geometry.perturb(truth, rng.normal(0, np.repeat([0.005, 0.05], 3)))
        for _ in range(GRASPS):
            in_palm = region.from_unit(rng.uniform(-0.3, 0.3, 6))
            angles = model.predict(in_palm).joint_angles[0] * model.info.hand.ratios
            robot.grasp(geometry.compose(truth, geometry.invert(in_palm)), angles, seconds / GRASPS / 1.25)
        robot.seen = geometry.perturb(truth, np.eye(6)[0])  # taken away, which ends the episode
        robot.wait(seconds - (robot.now - start) / messages.NANOSECONDS)
        image = {"data": np.zeros(80_000, np.uint8)}
        for now in range(start, robot.now, 40_000_000) if whole_robot else ():
            bag.write("/image", IMAGE, now, {"header": messages.header(now), **image})


def repeat(part: Path, path: Path, seconds: int, times: int, storage: str) -> None:
    """A bag again and again. Shifting the stamps in its bytes is many times faster than making it anew."""
    with BagReader(part) as source, write_bag(path, storage) as bag:
        for shift in range(0, times * seconds, seconds):
            for topic, time_ns, data in source.raw(source.topics):
                kind = source.topics[topic].type
                stamp = struct.unpack_from("<iI", data, 8 if kind == messages.TF else 4)
                old, new = (struct.pack("<iI", stamp[0] + each, stamp[1]) for each in (0, shift))
                bag.write_raw(topic, kind, time_ns + shift * messages.NANOSECONDS, data.replace(old, new))


def measure(model: str, seconds: int, parts: int, storage: str, whole_robot: bool) -> list[list[object]]:
    label = (
        f"{'whole robot' if whole_robot else 'hand'}, {storage}, {seconds * parts} s, {GRASPS * parts} grasps"
    )
    with tempfile.TemporaryDirectory() as folder:
        part, bag, out, table = (Path(folder, name) for name in ("part", "bag", "out", "out.csv"))
        write_part(part, GraspModel(model), seconds, whole_robot)
        repeat(part, bag, seconds, parts, storage)
        replay = ["-m", "grasp_models", "replay", model, bag, "-p", "motion:=fixed", "-o"]
        jobs = {
            "rosbags, only decoding": ["-c", DECODE, bag],
            "replay to a table": [*replay, table],
            "replay both nodes to a bag": [*replay, out],
            "dataset": ["-m", "grasp_models", "dataset", bag, "--model", model, "-o", f"{out}_rows.csv"],
        }
        rows = []
        for job, words in jobs.items():
            cpu, megabytes = cost(*words, runs=3 if parts == 1 and out not in words else 1)
            rows.append([label, job, cpu, seconds * parts / cpu, megabytes])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="barrett_mug1")
    parser.add_argument("--long", action="store_true", help="only a whole robot's bag of 20 minutes (2.8 GB)")
    args = parser.parse_args()
    usual = [(12, 1, "mcap", False), (30, 4, "sqlite3", False), (30, 4, "mcap", True)]
    bags = [(30, 40, "mcap", True)] if args.long else usual
    rows = (row for bag in bags for row in measure(args.model, *bag))
    print_table(["Bag", "Job", "CPU s", "Times real time", "Peak MB"], rows)


if __name__ == "__main__":
    main()
