"""A stand-in for an arm, a BarrettHand and a camera, with the simulator deciding what the fingers touch."""

import threading
import time
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.io.messages import header, pose_fields
from grasp_models.ros.convert import build
from grasp_models.settings import Settings, per_axis
from grasp_models.simulation import Simulator, built_in_region, load_hand, load_object

HAND, OBJECT, MODEL = "barrett", "mug1", "barrett_mug1"
PUSH_MM, PUSH_DEG = 1.5, 1.0  # of the mug by each grasp, one standard deviation per axis

_JOINT_RATE, _POSE_RATE = 250, 25  # Hz
_FINGER_SPEED = 6.0  # rad/s
_MOVE_TIME = 0.4  # s
_BACK_OFF = 0.002  # m


class SimulatedRobot:
    """Its camera's bias and its readings' noise and steps are those of the filter's default settings.

    It publishes `joint_states`, `palm_pose` and `object_pose`, and for scoring `tracked_pose` and
    `grasp_outcome`. Its calls block, so `node` must be spinning on another thread.
    """

    def __init__(self, node: Node, seed: int = 0, *, fixture: bool = False, exact: bool = False) -> None:
        self._node, self._settings, self._exact = node, Settings(), exact
        self._push = (0.0, 0.0) if fixture else (PUSH_MM, PUSH_DEG)
        self._rng, self._noise = np.random.default_rng(seed), np.zeros(3)
        self.simulator = Simulator(load_hand(HAND), load_object(OBJECT))
        self._in_palm = built_in_region(OBJECT).centre
        self.simulator.grasp(self._in_palm)  # compiles, before anything runs on time
        self.truth = geometry.join(np.array([0.5, 0, 0.12]), geometry.IDENTITY[3:])
        ways = self._rng.normal(size=(2, 3))  # an error of typical size, in a random direction
        ways *= np.sqrt(3) / np.linalg.norm(ways, axis=1, keepdims=True)
        self._bias = ways.ravel() * per_axis(self._settings.prior_mm, self._settings.prior_deg)
        self.camera = geometry.perturb(self.truth, self._bias)
        self.palm = geometry.perturb(self.first_grasp(), np.array([0, 0, 0.1, 0, 0, 0]))
        self.stability = 0.0  # of the present grasp
        self.angles: Array = np.zeros(3)
        self._targets: Array = np.zeros(3)
        self._arrived, self._stepped = threading.Event(), time.monotonic()
        self._holding = False
        names = ("palm_pose", "object_pose", "tracked_pose")
        self.publishers: dict[str, Any] = {
            name: node.create_publisher(PoseStamped, name, 100) for name in names
        }
        self.publishers["joint_states"] = node.create_publisher(JointState, "joint_states", 1000)
        self.publishers["grasp_outcome"] = node.create_publisher(Float64, "grasp_outcome", 10)

    def start(self) -> None:
        """Switch the drivers on."""
        self._node.create_timer(1 / _JOINT_RATE, self._step_fingers)
        self._node.create_timer(1 / _POSE_RATE, self._send_poses)

    def first_grasp(self) -> Array:
        """The palm's pose that the model is trained around, aimed by the camera."""
        return geometry.compose(self.camera, geometry.invert(self._in_palm))

    def move_to(self, palm: Array) -> None:
        """Like a guarded move, it stops short where the open hand would bump the object."""
        while not self._holding and not self.simulator.grasp(geometry.relative(palm, self.truth)).valid:
            away = palm[:3] - self.truth[:3]
            palm = geometry.join(palm[:3] + _BACK_OFF * away / np.linalg.norm(away), palm[3:])
        start, held = self.palm, geometry.relative(self.palm, self.truth)
        for share in np.linspace(0, 1, int(_MOVE_TIME * _POSE_RATE) + 1)[1:]:
            self.palm = geometry.perturb(start, share * geometry.deviation(palm, start))
            if self._holding:
                self.truth = geometry.compose(self.palm, held)
            self.camera = geometry.perturb(self.truth, self._bias)
            self._send_poses()
            time.sleep(1 / _POSE_RATE)

    def close(self) -> None:
        """Start closing, and return at once. The fingers push the object as they land."""
        push = self._rng.normal(size=6) * per_axis(*self._push)
        self._noise = self._rng.normal(
            0, self._settings.joint_noise, 3
        )  # per grasp: timing changes no result
        for pose in (geometry.perturb(self.truth, push), self.truth):
            if (grasp := self.simulator.grasp(geometry.relative(self.palm, pose))).valid:
                break
        self.truth, self.stability, self._targets = pose, grasp.stability, grasp.angles
        self._holding = grasp.stability > 0

    def open(self) -> None:
        self._holding, self._targets = False, np.zeros(3)
        while self.angles.any():
            self._arrived.clear()
            self._arrived.wait(0.1)

    def _header(self) -> dict[str, Any]:
        return header(self._node.get_clock().now().nanoseconds, self._settings.fixed_frame)

    def _step_fingers(self) -> None:
        before, self._stepped = self._stepped, time.monotonic()
        step, gaps = _FINGER_SPEED * min(self._stepped - before, 0.05), self._targets - self.angles
        self.angles = readings = np.where(
            np.abs(gaps) <= step, self._targets, self.angles + np.sign(gaps) * step
        )
        if not self._exact:
            resolution = self._settings.joint_resolution
            readings = np.round((readings + self._noise) / resolution) * resolution
        hand = self.simulator.hand.info
        joints = {**dict(zip(hand.joint_names, readings * hand.ratios, strict=True)), **hand.preshape}
        fields = {"header": self._header(), "name": joints, "position": joints.values()}
        self.publishers["joint_states"].publish(build(JointState, fields))
        if 0 < np.abs(gaps).max() <= step:
            self._arrived.set()
            if self.angles.any():
                self.publishers["grasp_outcome"].publish(Float64(data=float(self.stability)))

    def _send_poses(self) -> None:
        head = self._header()
        for name, pose in (
            ("palm_pose", self.palm),
            ("object_pose", self.camera),
            ("tracked_pose", self.truth),
        ):
            self.publishers[name].publish(build(PoseStamped, {"header": head, "pose": pose_fields(pose)}))
