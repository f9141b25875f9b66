"""For `topics`: each topic and service of both nodes with one model, beside its floor.

The floor is what a bare echo node takes for the same bytes, plus the same work through the Python API.
"""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseArray, PoseStamped
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState, PointCloud2

from benchmarks.live import Bench, Link, bench, encode, peak_megabytes
from grasp_models import GraspModel, geometry
from grasp_models.demo.processes import FILTER, PREDICTOR
from grasp_models.io.messages import NANOSECONDS, header, stamp_ns
from grasp_models.results import Plan, Verdict
from grasp_models.ros.client import LATCHED
from grasp_models.ros.convert import build
from grasp_models.tracking.tracker import Tracker

CANDIDATES = (10_000, 100_000)
GUESS = geometry.as_poses([0.5, 0, 0.1, 0, 0, 0, 1])
_SHOWN = {Verdict: "verdict", Plan: "next_grasps"}


class Doors:
    """`times` holds (seconds, the floor's) by door, and `peaks` (megabytes, the echo node's) by node."""

    def __init__(self, source: str) -> None:
        self.times: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self.model, self._rng, self._now = GraspModel(source), np.random.default_rng(0), 1000 * NANOSECONDS
        self._source, self._one = source, encode("palm", self.model.info.regions[0].centre)
        bare = self._start_up(lambda live: (live.echo(), self._echo_link(live)))
        for name, start in (("Predictor", self._start_predictor), ("Filter", self._start_filter)):
            self.times[f"{name}: start to first answer"].append((self._start_up(start), bare))
        with bench() as self._live:
            echo, self._echo = self._live.echo(), self._echo_link(self._live)
            many = (PoseArray, "echo/many_in"), (PoseArray, "echo/many_out")
            self._echo_many = Link(self._live, *many, encode("palm", GUESS[None]))
            nodes = {"Predictor": self._predictor(self._live), "Filter": self._filter(self._live)}
            self.peaks = {name: (peak_megabytes(node), peak_megabytes(echo)) for name, node in nodes.items()}

    def _start_up(self, start: Callable[[Bench], Any]) -> float:
        """With no third node about: DDS' discovery then often takes 2 s longer, for the echo node too."""
        with bench() as live:
            started = time.perf_counter()
            start(live)
            return time.perf_counter() - started

    def _echo_link(self, live: Bench) -> Link:
        return Link(live, (PoseStamped, "echo/in"), (PoseStamped, "echo/out"), self._one)

    def _start_predictor(self, live: Bench) -> tuple[Any, Link]:
        ends = (PoseStamped, "object_pose"), (JointState, "grasp_predictor/joint_states")
        return live.start(PREDICTOR, model=self._source), Link(live, *ends, self._one)

    def _start_filter(self, live: Bench) -> Any:
        node = live.start(FILTER, model=self._source)
        live.trigger("pose_filter/reset")()
        return node

    def _predictor(self, live: Bench) -> Any:
        node, one = self._start_predictor(live)
        ends = (PoseArray, "grasp_predictor/candidates"), (PointCloud2, "grasp_predictor/scores")
        many = Link(live, *ends, encode("palm", GUESS[None]))
        live.spin_to(time.perf_counter() + 0.3)
        jobs = [("`object_pose`", one, self._echo, self._poses(1)[0], 200)]
        jobs += [(f"{n:,} `~/candidates`", many, self._echo_many, self._poses(n), 7) for n in CANDIDATES]
        for name, link, echo, poses, trips in jobs:
            data = encode("palm", poses)
            for _ in range(trips):
                start = time.perf_counter()
                self.model.predict(poses)
                floor = time.perf_counter() - start + echo.trip(data)
                self.times[f"Predictor: {name}"].append((link.trip(data), floor))
        return node

    def _filter(self, live: Bench) -> Any:
        node = self._start_filter(live)
        update, reset, bare = map(live.trigger, ("pose_filter/update", "pose_filter/reset", "echo/trigger"))
        self._tracker = tracker = Tracker([self.model])
        self._heard: dict[tuple[str, int], float] = {}
        for topic, kind in (("verdict", DiagnosticArray), ("next_grasps", PoseArray)):
            live.node.create_subscription(kind, f"pose_filter/{topic}", self._keeper(topic), LATCHED)
        kinds = {"object_pose": PoseStamped, "palm_pose": PoseStamped, "joint_states": JointState}
        self._inputs = {name: live.publisher(kind, name) for name, kind in kinds.items()}
        self._inputs["candidates"] = live.publisher(PoseArray, "pose_filter/candidates")
        live.spin_to(time.perf_counter() + 1)
        for _ in range(3):
            self._send_poses("first guess", "object_pose", tracker.on_object_pose, GUESS)
            for in_palm in self._poses(3, 0.2):
                self._send_poses("", "palm_pose", tracker.on_palm_pose, self._palms(in_palm))
                self._send_joints(self.model.predict(in_palm).joint_angles[0].round(2).tolist())
                self.times["Filter: `~/update`"].append((update(), bare()))
                self._send_joints([0.0] * 3)
            for count in (*CANDIDATES, 0):
                door, palms = f"{count:,} `~/candidates`" if count else "", self._palms(self._poses(count))
                self._send_poses(door, "candidates", tracker.on_candidates, palms)
            self.times["Filter: `~/reset`"].append((reset(), bare()))
            tracker.reset(self._now / NANOSECONDS)
        return node

    def _poses(self, count: int, share: float = 1) -> np.ndarray:
        return self.model.info.regions[0].from_unit(self._rng.uniform(-share, share, (count, 6)))

    def _palms(self, in_palm: np.ndarray) -> np.ndarray:
        return geometry.compose(GUESS, geometry.invert(in_palm))

    def _keeper(self, topic: str) -> Callable[[Any], Any]:
        return lambda message: self._heard.setdefault((topic, stamp_ns(message.header)), time.perf_counter())

    def _send_poses(self, door: str, topic: str, method: Callable[..., None], poses: np.ndarray) -> None:
        self._now += NANOSECONDS // 10
        self._send(door, topic, encode("world", poses, self._now), method, "world", poses)

    def _send_joints(self, angles: list[float]) -> None:
        names = self.model.info.hand.joint_names
        for _ in range(6):
            self._now += NANOSECONDS // 10
            message = build(JointState, {"header": header(self._now), "name": names, "position": angles})
            self._send(
                "grasp", "joint_states", serialize_message(message), self._tracker.on_joints, names, angles
            )

    def _send(self, door: str, topic: str, data: bytes, method: Callable[..., None], *args: Any) -> None:
        """The same event to a tracker here and then to the node, which must give the same kinds of result."""
        transport = self._echo_many.trip(data) / 2 if topic == "candidates" else self._echo.trip(self._one)
        start = time.perf_counter() - transport
        method(self._now / NANOSECONDS, *args)
        floors = {_SHOWN.get(type(result)): time.perf_counter() - start for result in self._tracker.process()}
        sent = time.perf_counter()
        self._inputs[topic].publish(data)
        for output in filter(None, floors):
            arrived = self._live.until(lambda output=output: self._heard.get((output, self._now)))
            if door:
                self.times[f"Filter: {door} to `~/{output}`"].append((arrived - sent, floors[output]))
