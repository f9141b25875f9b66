"""A stand-in for an arm, a hand and a camera, with physics deciding what the fingers do to the part."""

import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64

from grasp_models import geometry
from grasp_models.demo.scene import SCENES, Scene
from grasp_models.geometry import Array
from grasp_models.io.messages import header, pose_fields
from grasp_models.ros.convert import build
from grasp_models.settings import Settings, per_axis
from grasp_models.simulation.candidates import GripAxes

_JOINT_RATE, _POSE_RATE = 250, 25  # Hz
_CLOSING_TIME, _MOVE_TIME = 0.4, 0.32  # s, for the whole travel and for one straight move
_RETREAT, _BACK_OFF = 0.06, 0.002  # m


class SimulatedRobot:
    """Its camera's bias and its readings' noise and steps are those that the filter expects by default.

    It publishes `joint_states`, `palm_pose` and `object_pose`, and for scoring `tracked_pose` and
    `grasp_outcome`. Its calls block, so `node` must be spinning on another thread. With `fixture` the part
    stays put, in its place and then in the hand. With `exact` the readings have no noise and no steps.
    """

    def __init__(
        self,
        node: Node,
        seed: int = 0,
        *,
        fixture: bool = False,
        exact: bool = False,
        scene: Scene = SCENES["barrett"],
    ) -> None:
        self._node, self._exact, self._fixture = node, exact, fixture
        self.cell, self.nest, self.simulator = scene.set_up(seed), scene.nest, scene.simulator.fixed
        self.watch: Callable[[], object] = lambda: None  # called whenever the cell has changed
        self.cell.watch = lambda: self.watch()
        self._rng, hand = np.random.default_rng(seed), self.simulator.hand
        self._settings = Settings(prior_mm=8, prior_deg=5).for_hand(hand.info)
        ways = self._rng.normal(size=(2, 3))  # errors of typical size, both along the table and across it
        ways[:, :2] *= np.sqrt(2) / np.linalg.norm(ways[:, :2], axis=1, keepdims=True)
        ways[:, 2] = np.sign(ways[:, 2])
        self._bias = ways.ravel() * per_axis(self._settings.prior_mm, self._settings.prior_deg)
        self._backwards = geometry.rotate(GripAxes.of(hand).frame[3:], np.array([0, 0, -1.0]))
        self.cell.move(np.array([0.5, 0, 0.36, 1, 0, 0, 0]))
        self.cell.is_free(self.palm)  # compiles, before anything runs on time
        self._shown = self.palm, self.truth  # what the drivers report: the two change together
        self._stuck = False  # out of its fixture, the part moves with the palm
        self.stability = 0.0  # of the present grasp
        self.angles: Array = np.zeros(len(hand.measured))
        self._targets: Array = self.angles
        self._noise: Array = self.angles
        self._arrived, self._stepped = threading.Event(), time.monotonic()
        names = ("palm_pose", "object_pose", "tracked_pose")
        self.publishers: dict[str, Any] = {
            name: node.create_publisher(PoseStamped, name, 100) for name in names
        }
        self.publishers["joint_states"] = node.create_publisher(JointState, "joint_states", 1000)
        self.publishers["grasp_outcome"] = node.create_publisher(Float64, "grasp_outcome", 10)

    @property
    def palm(self) -> Array:
        return self.cell.palm

    @property
    def truth(self) -> Array:
        """The part's pose [7]."""
        return self.cell.part

    @property
    def camera(self) -> Array:
        """The part's pose [7] as the camera sees it."""
        return geometry.perturb(self.truth, self._bias)

    def start(self) -> None:
        """Switch the drivers on."""
        self._node.create_timer(1 / _JOINT_RATE, self._step_fingers)
        self._node.create_timer(1 / _POSE_RATE, self._send_poses)

    def move_to(self, palm: Array) -> None:
        """A closed hand moves straight. An open one backs away first, and stops short of any bump."""
        if self._targets.any():
            self._stuck = self._fixture and self.stability > 0
            return self._move_straight(palm)
        while not self.cell.is_free(palm):
            palm = self._backed(palm, _BACK_OFF)
        for waypoint in (self._backed(self.palm, _RETREAT), self._backed(palm, _RETREAT), palm):
            self._move_straight(waypoint)

    def close(self) -> None:
        """Start closing, and return at once."""
        # One draw for each grasp, so that timing changes no result.
        self._noise = self._rng.normal(0, self._settings.joint_noise, len(self.angles))
        if not self._fixture:
            self.cell.close()
        for gap in np.arange(0, 0.001, 5e-5):  # a part that is pressed on the palm overlaps it a little
            if (
                grasp := self.simulator.grasp(geometry.relative(self._backed(self.palm, gap), self.truth))
            ).valid:
                break
        if self._fixture:
            self.cell.stops = grasp.stops
        self.stability = float(np.nan_to_num(grasp.stability))
        self._targets = grasp.angles if self._fixture else self.cell.angles
        self._show()

    def open(self) -> None:
        self._targets = np.zeros_like(self._targets)
        while self.angles.any():
            self._arrived.clear()
            self._arrived.wait(0.1)
        if self._stuck:
            self.cell.settle()
        if self._fixture:
            self.cell.stops, self._stuck = np.zeros_like(self.cell.stops), False
        self.cell.open()
        self._show()

    def _backed(self, palm: Array, distance: float) -> Array:
        return geometry.join(geometry.transform(palm, distance * self._backwards), palm[3:])

    def _move_straight(self, palm: Array) -> None:
        start, in_palm = self.palm, geometry.relative(self.palm, self.truth)
        for share in np.linspace(0, 1, int(_MOVE_TIME * _POSE_RATE) + 1)[1:]:
            self.cell.move(geometry.perturb(start, share * geometry.deviation(palm, start)))
            if self._stuck:
                self.cell.part = geometry.compose(self.palm, in_palm)
            self._show()
            time.sleep(1 / _POSE_RATE)

    def _show(self) -> None:
        self._shown = self.palm, self.truth
        self._send_poses()
        self.watch()

    def _header(self) -> dict[str, Any]:
        return header(self._node.get_clock().now().nanoseconds, self._settings.fixed_frame)

    def _step_fingers(self) -> None:
        hand, before, self._stepped = self.simulator.hand.info, self._stepped, time.monotonic()
        step = hand.closed_angle / _CLOSING_TIME * min(self._stepped - before, 0.05)
        gaps = (targets := self._targets) - self.angles
        self.angles = readings = np.where(np.abs(gaps) <= step, targets, self.angles + np.sign(gaps) * step)
        if not self._exact:
            resolution = self._settings.joint_resolution
            readings = np.round((readings + self._noise) / resolution) * resolution
        positions = readings * hand.ratios + (hand.open_positions or 0)
        joints = {**dict(zip(hand.joint_names, positions, strict=True)), **hand.preshape}
        fields = {"header": self._header(), "name": joints, "position": joints.values()}
        self.publishers["joint_states"].publish(build(JointState, fields))
        if 0 < np.abs(gaps).max() <= step:
            self._arrived.set()
            if self.angles.any():
                self.publishers["grasp_outcome"].publish(Float64(data=self.stability))

    def _send_poses(self) -> None:
        head, (palm, truth) = self._header(), self._shown
        camera = geometry.perturb(truth, self._bias)
        for name, pose in (("palm_pose", palm), ("object_pose", camera), ("tracked_pose", truth)):
            self.publishers[name].publish(build(PoseStamped, {"header": head, "pose": pose_fields(pose)}))
