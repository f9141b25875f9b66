"""For `topics`: each topic and service of both nodes with one model, beside its baseline.

The baseline is what a bare echo node takes for the same bytes, plus the same work through the Python API.
"""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from diagnostic_msgs.srv import SelfTest
from geometry_msgs.msg import PoseArray, PoseStamped, PoseWithCovarianceStamped
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState, PointCloud2

from benchmarks.live import Bench, Link, bench, encode, peak_megabytes
from grasp_models import GraspModel, geometry
from grasp_models.demo.processes import FILTER, PREDICTOR
from grasp_models.io.messages import NANOSECONDS, header, stamp_ns
from grasp_models.results import Estimate, Plan, Verdict
from grasp_models.ros.client import LATCHED
from grasp_models.ros.convert import build
from grasp_models.settings import Settings
from grasp_models.tracking.tracker import Tracker

CANDIDATES = (10_000, 100_000)
GUESS = geometry.as_poses([0.5, 0, 0.1, 0, 0, 0, 1])
SETTINGS: dict[str, Any] = {"motion": "fixed", "lift_margin": 0.001, "palm_timeout": 0.0}
_SHOWN = {Verdict: "verdict", Plan: "next_grasps"}
_HEARD = {
    "verdict": DiagnosticArray,
    "next_grasps": PoseArray,
    "pose_in_hand": PoseWithCovarianceStamped,
    "place_palm": PoseStamped,
}


class Interfaces:
    """`times` has (seconds, the baseline's) by interface, and `peaks` (MB, the echo node's) by node."""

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
        node = live.start(FILTER, model=self._source, **SETTINGS)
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
                baseline = time.perf_counter() - start + echo.trip(data)
                self.times[f"Predictor: {name}"].append((link.trip(data), baseline))
        return node

    def _filter(self, live: Bench) -> Any:
        node = self._start_filter(live)
        update, reset, bare = map(live.trigger, ("pose_filter/update", "pose_filter/reset", "echo/trigger"))
        outcome, current = (
            live.trigger(f"pose_filter/{name}", SelfTest) for name in ("outcome", "current_outcome")
        )
        self._tracker = tracker = Tracker([self.model], Settings(**SETTINGS))
        self._estimate: Estimate | None = None
        self._heard: dict[tuple[str, int], float] = {}
        for topic, kind in _HEARD.items():
            live.node.create_subscription(kind, f"pose_filter/{topic}", self._keeper(topic), LATCHED)
        kinds = {
            "object_pose": PoseStamped,
            "palm_pose": PoseStamped,
            "place_pose": PoseStamped,
            "joint_states": JointState,
        }
        self._inputs = {name: live.publisher(kind, name) for name, kind in kinds.items()}
        self._inputs["candidates"] = live.publisher(PoseArray, "pose_filter/candidates")
        live.spin_to(time.perf_counter() + 1)
        for _ in range(3):
            self._send_poses("first guess", "object_pose", tracker.on_object_pose, GUESS)
            for in_palm in self._poses(3, 0.2):
                self._send_poses("", "palm_pose", tracker.on_palm_pose, self._palms(in_palm))
                angles = self.model.predict(in_palm).joint_angles[0]
                self._send_joints(angles)
                for name, call in (("update", update), ("outcome", outcome), ("current_outcome", current)):
                    self.times[f"Filter: `~/{name}`"].append((call(), bare()))
                self._send_place()
                self._send_joints(0 * angles)
            for count in (*CANDIDATES, 0):
                label, palms = f"{count:,} `~/candidates`" if count else "", self._palms(self._poses(count))
                self._send_poses(label, "candidates", tracker.on_candidates, palms)
            self.times["Filter: `~/reset`"].append((reset(), bare()))
            tracker.reset(self._now / NANOSECONDS)
        return node

    def _poses(self, count: int, share: float = 1) -> np.ndarray:
        return self.model.info.regions[0].from_unit(self._rng.uniform(-share, share, (count, 6)))

    def _palms(self, in_palm: np.ndarray) -> np.ndarray:
        return geometry.compose(GUESS, geometry.invert(in_palm))

    def _keeper(self, topic: str) -> Callable[[Any], Any]:
        return lambda message: self._heard.setdefault((topic, stamp_ns(message.header)), time.perf_counter())

    def _send_poses(self, label: str, topic: str, method: Callable[..., None], poses: np.ndarray) -> None:
        self._now += NANOSECONDS // 10
        self._send(label, topic, encode("world", poses, self._now), method, "world", poses)

    def _send_place(self) -> None:
        self._now += NANOSECONDS // 100
        transport = self._echo.trip(self._one)
        start = time.perf_counter() - transport
        if self._estimate is None or self._estimate.palm_to_place(GUESS) is None:
            return
        sent = time.perf_counter()
        self._inputs["place_pose"].publish(encode("world", GUESS, self._now))
        arrived = self._live.until(lambda: self._heard.get(("place_palm", self._now)))
        self.times["Filter: `place_pose` to `~/place_palm`"].append((arrived - sent, sent - start))

    def _send_joints(self, closing: np.ndarray) -> None:
        names, angles = self._tracker.joints.names, self._tracker.joints.to_positions(closing).tolist()
        for _ in range(6):
            self._now += NANOSECONDS // 10
            message = build(JointState, {"header": header(self._now), "name": names, "position": angles})
            self._send(
                "grasp", "joint_states", serialize_message(message), self._tracker.on_joints, names, angles
            )

    def _send(self, label: str, topic: str, data: bytes, method: Callable[..., None], *args: Any) -> None:
        """The same event to a tracker here and then to the node, which must give the same kinds of result."""
        transport = self._echo_many.trip(data) / 2 if topic == "candidates" else self._echo.trip(self._one)
        start = time.perf_counter() - transport
        method(self._now / NANOSECONDS, *args)
        baselines: dict[str | None, float] = {}
        for result in self._tracker.process():
            baselines[_SHOWN.get(type(result))] = time.perf_counter() - start
            if isinstance(result, Estimate):
                self._estimate = result
            elif isinstance(result, Verdict) and result.word in ("lift", "regrasp"):
                baselines["pose_in_hand"] = baselines["verdict"]
            elif isinstance(result, Verdict):
                self._estimate = None
        sent = time.perf_counter()
        self._inputs[topic].publish(data)
        for output in filter(None, baselines):
            arrived = self._live.until(lambda output=output: self._heard.get((output, self._now)))
            if label:
                self.times[f"Filter: {label} to `~/{output}`"].append((arrived - sent, baselines[output]))
