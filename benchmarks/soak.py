"""The filter node over many pick-and-place cycles: missed grasps, inherited beliefs, latency and memory.

Joint states come at 250 Hz: first in real time, then as fast as the node takes them. `--full` runs a thousand
cycles, which is over a million messages.
"""

import argparse
import time
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from sensor_msgs.msg import JointState

from benchmarks.live import MODEL, Bench, bench, cpu_seconds
from benchmarks.timing import print_table
from grasp_models import GraspModel, geometry
from grasp_models.demo.processes import FILTER, PREDICTOR
from grasp_models.io.messages import NANOSECONDS, header, pose_fields, pose_of, stamp_ns
from grasp_models.ros.convert import build

RATE, GRASPS, PLACES = 250, 2, 5
_PERIOD = NANOSECONDS // RATE


class Cell:
    """Picks parts from a few places, with two grasps each. A place gives the same readings every time, so a
    part that inherits nothing gets the same estimate every time.
    """

    def __init__(self, live: Bench) -> None:
        self._live, self._model = live, GraspModel(MODEL)
        self._topics = {name: live.publisher(PoseStamped, name) for name in ("object_pose", "palm_pose")}
        self._topics["joint_states"] = live.publisher(JointState, "joint_states")
        live.until(lambda: self._topics["object_pose"].get_subscription_count() == 2)
        live.listen(DiagnosticArray, "pose_filter/verdict", self._on_verdict)
        live.listen(PoseWithCovarianceStamped, "pose_filter/pose", self._on_pose)
        self._joints = JointState(name=self._model.info.hand.joint_names)
        self._now, self._real_time = 1000 * NANOSECONDS, False
        self._sent_at: dict[int, float] = {}
        self._verdicts: list[tuple[int, str]] = []
        self._poses: dict[int, np.ndarray] = {}
        self._first: dict[int, np.ndarray] = {}
        self._standing, self._palm = False, geometry.IDENTITY
        self.messages = self.missed = self.inherited = 0
        self.latencies: list[float] = []

    def cycle(self, number: int, real_time: bool) -> None:
        self._real_time, place = real_time, number % PLACES
        for record in (self._sent_at, self._verdicts, self._poses):
            record.clear()
        rng = np.random.default_rng(place)
        guess = geometry.join(np.array([0.5, 0.1 * place, 0.05]), geometry.IDENTITY[3:])
        truth = geometry.perturb(guess, rng.normal(0, [0.004] * 3 + [0.04] * 3))
        for _ in range(GRASPS):
            self._hold(np.zeros(3), 0.5, guess)
            in_palm = self._model.info.regions[0].from_unit(rng.uniform(-0.15, 0.15, 6))
            self._move(palm := geometry.compose(guess, geometry.invert(in_palm)))
            angles = self._model.predict(geometry.relative(palm, truth)).joint_angles[0].round(2)
            for share in np.linspace(0, 1, RATE // 2):
                self._hold(share * angles, 1 / RATE)
            self._hold(angles, 0.5)
        for height in np.linspace(0, 0.2, 10):
            self._move(geometry.perturb(palm, np.array([0, 0, height, 0, 0, 0])))
            self._hold(angles, 0.1)
        self._hold(np.zeros(3), 0.1)
        self._live.until(lambda: self._verdicts and not self._standing)
        self._live.until(lambda: all(stamp in self._poses for stamp, _ in self._verdicts))
        self.missed += GRASPS - len(self._verdicts)
        estimate = self._poses[self._verdicts[0][0]]
        fresh = self._verdicts[0][1] == "1" and np.array_equal(
            self._first.setdefault(place, estimate), estimate
        )
        self.inherited += not fresh

    def _move(self, palm: np.ndarray) -> None:
        self._palm = palm
        self._pose("palm_pose", palm)

    def _hold(self, angles: np.ndarray, seconds: float, seen: np.ndarray | None = None) -> None:
        self._joints.position, stamp = angles.astype(float).tolist(), self._joints.header.stamp
        for index in range(round(seconds * RATE)):
            self._now += _PERIOD
            stamp.sec, stamp.nanosec = divmod(self._now, NANOSECONDS)
            self._topics["joint_states"].publish(self._joints)
            self.messages += 1
            if seen is not None and index % 10 == 5:
                self._pose("object_pose", seen)
            if self._now // _PERIOD % 50 == 0:
                self._pose("palm_pose", self._palm)
            if self._real_time:
                self._sent_at[self._now] = sent = time.perf_counter()
                self._live.spin_to(sent + 1 / RATE)
            elif self.messages % 10 == 0:
                time.sleep(0.0005)  # a burst without any pause overruns DDS' shared memory

    def _pose(self, topic: str, pose: np.ndarray) -> None:
        fields = {"header": header(self._now, "world"), "pose": pose_fields(pose)}
        self._topics[topic].publish(build(PoseStamped, fields))
        self.messages += 1

    def _on_verdict(self, message: Any) -> None:
        values, stamp = {pair.key: pair.value for pair in message.status[0].values}, stamp_ns(message.header)
        self._standing = "carry" not in values["reason"]
        if values["withdrawn"] == "false":
            self._verdicts.append((stamp, values["grasp"]))
            if stamp in self._sent_at:
                self.latencies.append(time.perf_counter() - self._sent_at[stamp])

    def _on_pose(self, message: Any) -> None:
        self._poses[stamp_ns(message.header)] = pose_of(message.pose.pose)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    live_cycles, cycles = (25, 1000) if parser.parse_args().full else (5, 50)
    with bench() as live:
        nodes = [live.start(FILTER, lift_margin=0.01), live.start(PREDICTOR)]
        cell, rows = Cell(live), []
        for number in range(1, cycles + 1):
            cell.cycle(number, real_time=number <= live_cycles)
            if number == live_cycles or number % (cycles // 5) == 0:
                memory = [f"{node.memory_info().rss / 1e6:.1f}" for node in nodes]
                rows.append(
                    [
                        number,
                        f"{cell.messages:,}",
                        cell.missed,
                        cell.inherited,
                        *memory,
                        cpu_seconds(nodes[0]),
                    ]
                )
        columns = ["Missed grasps", "Parts that inherited", "Filter (MB)", "Predictor (MB)", "Filter CPU (s)"]
        print_table(["Cycles", "Messages", *columns], rows)
        delays = 1e3 * np.array(cell.latencies)
        print_table(
            ["Grasps in real time", "Settled to verdict: median (ms)", "Worst (ms)"],
            [[len(delays), np.median(delays), delays.max()]],
        )


if __name__ == "__main__":
    main()
