"""The predictor over DDS against a bare echo node: round trips, 1,000 poses/s, batches, and idle cost."""

import copy
import sys
import time
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseArray, PoseStamped
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState, PointCloud2

from benchmarks.live import MODEL, Bench, bench, cpu_seconds
from benchmarks.timing import best_times, print_table
from grasp_models import GraspModel, geometry
from grasp_models.demo.processes import FILTER, PREDICTOR
from grasp_models.io.messages import header, pose_fields
from grasp_models.ros.convert import build

BLOCK, STREAM, IDLE_SECONDS = 50, 5000, 10
PALM = geometry.as_poses([0.4, 0, 0.3, 0, 0.6, 0, 0.8])


class Link:
    """One way there and back. Messages stay serialised here, so that only the other side is timed."""

    def __init__(self, live: Bench, message: Any, there: str, kind: Any, back: str) -> None:
        self._live, self._data = live, serialize_message(message)
        self._publisher = live.publisher(type(message), there)
        self.arrivals: list[float] = []
        live.listen(kind, back, lambda _: self.arrivals.append(time.perf_counter()), raw=True)
        while not self.arrivals:  # until the node has discovered this subscription
            live.spin_to(self.send() + 0.5)
        live.spin_to(time.perf_counter() + 0.5)

    def with_message(self, message: Any) -> "Link":
        other = copy.copy(self)
        other._data = serialize_message(message)
        return other

    def send(self) -> float:
        sent = time.perf_counter()
        self._publisher.publish(self._data)
        return sent

    def trip(self) -> float:
        self.arrivals.clear()
        sent = self.send()
        self._live.until(lambda: self.arrivals)
        return self.arrivals[0] - sent


def pose_message(frame: str, pose: np.ndarray) -> Any:
    return build(PoseStamped, {"header": header(1, frame), "pose": pose_fields(pose)})


def round_trips(live: Bench, links: dict[str, Link], pause: float, trips: int) -> None:
    """The links take turns, a block of trips each, so that noise hits them alike."""
    times = np.empty((trips, len(links)))
    for block in np.split(times, trips // BLOCK):
        for column, link in enumerate(links.values()):
            for row in block:
                live.spin_to(time.perf_counter() + pause)
                row[column] = link.trip()
    middle, tail = np.quantile(1e6 * times, [0.5, 0.99], axis=0)
    rows = zip(links, middle, middle / middle[0], tail, tail / tail[0], strict=True)
    print_table(
        [f"Round trip, {1e3 * pause:g} ms apart", "Median (µs)", "× echo", "99th percentile (µs)", "× echo"],
        rows,
    )


def stream(live: Bench, name: str, link: Link, process: Any) -> list[Any]:
    link.arrivals.clear()
    start, cpu, sent = time.perf_counter(), cpu_seconds(process), []
    for index in range(STREAM):
        live.spin_to(start + index / 1000)
        sent.append(link.send())
    live.until(lambda: len(link.arrivals) == STREAM)
    delays = 1e3 * (np.array(link.arrivals) - sent)
    share = 100 * (cpu_seconds(process) - cpu) / (time.perf_counter() - start)
    return [name, len(delays), np.median(delays[:500]), np.median(delays[-500:]), delays.max(), share]


def batch(live: Bench, model: GraspModel, count: int) -> list[Any]:
    poses = model.info.regions[0].from_unit(np.random.default_rng(0).uniform(-1, 1, (count, 6)))
    message = build(PoseArray, {"header": header(1, "palm"), "poses": map(pose_fields, poses)})
    link = Link(live, message, "grasp_predictor/candidates", PointCloud2, "grasp_predictor/scores")
    (alone,) = best_times(lambda: model.predict(poses), seconds=0.2)
    return [count, 1e3 * np.median([link.trip() for _ in range(15)]), 1e3 * alone]


def main() -> None:
    model = GraspModel(MODEL)
    centre = model.info.regions[0].centre
    with bench() as live:
        echoes = {
            name: live.run([sys.executable, "-m", "benchmarks.echo_node", name])
            for name in ("echo", "events_echo")
        }
        predictor = live.start(PREDICTOR)
        live.publisher(PoseStamped, "palm_pose").publish(pose_message("world", PALM))
        near, far = pose_message("palm", centre), pose_message("world", geometry.compose(PALM, centre))
        served = ("object_pose", JointState, "grasp_predictor/joint_states")
        links = {
            "Bare echo node": Link(live, near, "echo/in", PoseStamped, "echo/out"),
            "Echo on the events executor": Link(live, near, "events_echo/in", PoseStamped, "events_echo/out"),
            "Predictor, pose in the palm's frame": (served_link := Link(live, near, *served)),
            "Predictor, pose in the fixed frame": served_link.with_message(far),
        }
        round_trips(live, links, 0, 3000)
        round_trips(live, links, 0.005, 1000)
        rows = [stream(live, "Bare echo node", links["Bare echo node"], echoes["echo"])]
        rows.append(stream(live, "Predictor", served_link, predictor))
        columns = ["Answered", "First 500 (ms)", "Last 500 (ms)", "Worst (ms)", "CPU (% of a core)"]
        print_table([f"{STREAM:,} poses at 1,000/s", *columns], rows)
        print_table(
            ["Candidates", "Round trip (ms)", "Model alone (ms)"],
            [batch(live, model, n) for n in (100, 10_000)],
        )

        nodes = {"grasp_predictor": predictor, "pose_filter": live.start(FILTER)}
        live.publisher(JointState, "joint_states")
        live.spin_to(time.perf_counter() + 2)
        before = [cpu_seconds(process) for process in nodes.values()]
        time.sleep(IDLE_SECONDS)
        rows = [
            [name, 100 * (cpu_seconds(process) - cpu) / IDLE_SECONDS, process.memory_info().rss / 1e6]
            for (name, process), cpu in zip(nodes.items(), before, strict=True)
        ]
        print_table(["Idle node", "CPU (% of a core)", "Memory (MB)"], rows)


if __name__ == "__main__":
    main()
