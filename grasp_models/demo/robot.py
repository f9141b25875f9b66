"""A stand-in for an arm, a hand and a camera, with physics deciding what the fingers do to the part."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64

from grasp_models import geometry
from grasp_models.demo.scene import SCENES, DemoScene
from grasp_models.demo.station import Station
from grasp_models.geometry import Array
from grasp_models.io.messages import header, pose_fields
from grasp_models.ros.convert import build
from grasp_models.settings import Settings
from grasp_models.simulation.candidates import GripAxes

_JOINT_RATE, _POSE_RATE = 100, 25  # Hz
_CLOSING_TIME = 0.4  # s for the whole travel
_MOVE_STEPS, _STEP_TIME = 8, 0.015  # of one straight move, s
_BACK_OFF = 0.002  # m
_ABOVE_NEST = np.array([0, 0, 0.05, 0, 0, 0])


class SimulatedRobot:
    """A `Robot` whose camera and readings have the errors that the filter expects by default.

    It publishes `joint_states`, `palm_pose` and `object_pose`, and for scoring `tracked_pose` and
    `grasp_outcome`. Its calls block, so `node` must be spinning on another thread. With `fixture` the part
    stays put, in its place and then in the hand. With `exact` the readings have no noise and no steps. With
    `mounted_badly` the hand is about a millimetre from where the arm reports it.
    """

    def __init__(
        self,
        node: Node,
        seed: int = 0,
        *,
        fixture: bool = False,
        exact: bool = False,
        mounted_badly: bool = False,
        scene: DemoScene = SCENES["barrett"],
    ) -> None:
        self._node, self._exact, self._fixture = node, exact, fixture
        self.station = Station(scene, seed, mounted_badly=mounted_badly)
        self.cell, self.nest, self.simulator = self.station.cell, scene.nest, scene.simulator.fixed
        self.watch: Callable[[], object] = lambda: None  # called whenever the cell has changed
        self.cell.watch = lambda: self.watch()
        self._rng, hand = np.random.default_rng(seed), self.simulator.hand
        self._settings = Settings().for_hand(hand.info)
        self._backwards = geometry.rotate(GripAxes.of(hand).frame[3:], np.array([0, 0, -1.0]))
        self.cell.is_free(self.cell.palm)  # compiles, before anything runs on time
        self._shown = self.palm, self.camera, self.truth  # what the drivers report, which changes together
        self._sending = threading.Lock()  # so that no old pose gets a later stamp than a new one
        self.closed = False
        self._stuck = False  # out of its fixture, the part moves with the palm
        self.parts = 0  # that have been taken away
        self.stability = 0.0  # of the present grasp
        self.angles: Array = np.zeros(len(hand.measured))
        self._targets: Array = self.angles
        self._noise: Array = self.angles
        self._stepped = time.monotonic()
        names = ("palm_pose", "object_pose", "tracked_pose")
        self.publishers: dict[str, Any] = {
            name: node.create_publisher(PoseStamped, name, 100) for name in names
        }
        self.publishers["joint_states"] = node.create_publisher(JointState, "joint_states", 1000)
        self.publishers["grasp_outcome"] = node.create_publisher(Float64, "grasp_outcome", 10)

    @property
    def palm(self) -> Array:
        """As the arm reports it, [7]."""
        return self.station.palm

    @property
    def truth(self) -> Array:
        """The part's pose [7]."""
        return self.cell.part

    @property
    def camera(self) -> Array:
        """The part's pose [7] as the camera sees it."""
        return self.station.camera

    def start(self) -> None:
        """Switch the drivers on."""
        self._node.create_timer(1 / _JOINT_RATE, self._step_fingers)
        self._node.create_timer(1 / _POSE_RATE, self._send_poses)

    def next_part(self) -> None:
        """Take the last part away, and put a new one on the table. The hand goes home."""
        self.parts += 1
        self.station.new_part(self.parts)
        self._show()

    def move_to(self, palm: Array) -> bool:
        """In a straight line. An open hand stops short of any bump."""
        self._stuck = self.closed and self._fixture and self.stability > 0
        while not self.closed and not self.cell.is_free(self.station.true_palm(palm)):
            palm = self._backed(palm, _BACK_OFF)
        start, in_palm = self.palm, geometry.relative(self.cell.palm, self.truth)
        for share in np.linspace(0, 1, _MOVE_STEPS + 1)[1:]:
            self.station.move(geometry.perturb(start, share * geometry.deviation(palm, start)))
            if self._stuck:
                self.cell.part = geometry.compose(self.cell.palm, in_palm)
            self._show()
            time.sleep(_STEP_TIME)
        return True

    def move_until_contact(self, direction: Array, travel: float) -> bool:
        """Until the held part meets the table."""
        way = min(self.cell.gap_to_table(direction), travel)
        return self.move_to(geometry.perturb(self.palm, np.r_[way * direction, 0, 0, 0])) and way < travel

    def jog(self) -> bool:
        """An operator brings the held part into the nest."""
        self.move_to(geometry.perturb(self.station.seating_palm(), _ABOVE_NEST))
        return self.move_to(self.station.seating_palm())

    def close(self) -> bool:
        """Start closing, and return at once."""
        # One draw for each grasp, so that timing changes no result.
        noise = self._rng.normal(0, self._settings.joint_noise, len(self.angles))
        if not self._fixture:
            self.cell.close()
        for gap in np.arange(0, 0.001, 5e-5):  # a part that is pressed on the palm overlaps it a little
            grasp = self.simulator.grasp(geometry.relative(self._backed(self.cell.palm, gap), self.truth))
            if grasp.valid:
                break
        if self._fixture:
            self.cell.stops = grasp.stops
        self.stability, self.closed = float(np.nan_to_num(grasp.stability)), True
        self._noise, self._targets = noise, grasp.angles if self._fixture else self.cell.angles
        self._show()
        return True

    def open(self, positions: Mapping[str, float] | None = None) -> bool:
        """To these positions of the measured joints, or fully. It returns once the fingers are there."""
        hand = self.simulator.hand.info
        wanted = [positions[name] for name in hand.joint_names] if positions else hand.open_positions or 0
        was_closed, self.closed = self.closed, False
        self._targets = (np.array(wanted) - (hand.open_positions or 0)) / hand.ratios
        while not np.array_equal(self.angles, self._targets):
            time.sleep(1 / _JOINT_RATE)
        if self._stuck:
            self.cell.settle()
        if was_closed and not self._fixture:
            self.cell.open()
        self.cell.stops, self._stuck = np.full_like(self.cell.stops, self._targets.min()), False
        self._show()
        return True

    def _backed(self, palm: Array, distance: float) -> Array:
        return geometry.join(geometry.transform(palm, distance * self._backwards), palm[3:])

    def _show(self) -> None:
        self._shown = self.palm, self.camera, self.truth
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
        if self.closed and 0 < np.abs(gaps).max() <= step:
            self.publishers["grasp_outcome"].publish(Float64(data=self.stability))

    def _send_poses(self) -> None:
        with self._sending:
            head = self._header()
            for name, pose in zip(("palm_pose", "object_pose", "tracked_pose"), self._shown, strict=True):
                self.publishers[name].publish(build(PoseStamped, {"header": head, "pose": pose_fields(pose)}))
