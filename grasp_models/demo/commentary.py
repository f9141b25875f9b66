"""The demo's table: what the filter made of each grasp and touch, beside the truth."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import JointState, PointCloud2

from grasp_models import geometry
from grasp_models.demo.picture import Panel
from grasp_models.demo.robot import SimulatedRobot
from grasp_models.geometry import Array
from grasp_models.ros.convert import cloud_values
from grasp_models.ros.outcome import Outcome

_PATIENCE = 60.0  # s
_ROW = "{:<7} {:>14}  {:>14}  {:>7} {:>8}  {:>7}  {:<8} {:>7}"


class Commentary:
    """`say` is given a short caption at each turn of events. `steps` are those of the present part."""

    def __init__(self, node: Node, robot: SimulatedRobot, say: Callable[[str], object]) -> None:
        self.steps: list[Panel] = []
        self._robot, self._say = robot, say
        self._heard = threading.Condition()
        self._particles: Array = np.empty((0, 7))
        self._predicted: list[float] = []  # for the camera's pose, before the fingers last closed
        self.actions, self._touching = 0, False
        node.create_subscription(PointCloud2, "pose_filter/particles", self._on_particles, 10)
        node.create_subscription(JointState, "grasp_predictor/joint_states", self._on_prediction, 10)

    def heading(self) -> None:
        print(_ROW.format("", "readings", "readings", "pose", "", "claimed", "", "").rstrip())
        print(_ROW.format("action", "predicted", "felt", "error", "", "error", "verdict", "P(hold)"))

    def begin(self) -> None:
        """A new part lies on the table, and the filter has its first guess."""
        self._wait(lambda: len(self._particles) and self._predicted, "first guess and prediction")
        self.steps, self.actions, self._touching = [], 0, False
        self._note("first guess", self._robot.camera)
        errors = _errors(self._robot.camera, self._robot.truth)
        print(_ROW.format("camera", "", "", *errors, "", "", "").rstrip(), flush=True)
        self._say(f"Part {self._robot.parts + 1}: the camera is {errors[0]} off")

    def report(self, outcome: Outcome) -> None:
        self.actions += 1
        name = f"{'touch' if self._touching else 'grasp'} {self.actions}"
        self._touching, robot = outcome.direction is not None, self._robot
        if outcome.pose is None or outcome.covariance is None:
            print(f"{name:<7} {outcome.verdict}: {outcome.reason}", flush=True)
            return
        # The filter follows a moving palm only ten times a second.
        pose = (
            outcome.pose
            if outcome.pose_in_hand is None
            else geometry.compose(robot.palm, outcome.pose_in_hand)
        )
        self._note(f"{name}: {outcome.verdict}", pose)
        hand, errors = robot.simulator.hand.info, _errors(pose, robot.truth)
        predicted = (
            np.array(self._predicted[: len(robot.angles)]) - (hand.open_positions or 0)
        ) / hand.ratios
        form = "{:.4f}" if hand.sliding else "{:.2f}"
        readings = (" ".join(map(form.format, each)) for each in (predicted, robot.angles))
        claimed = f"{1000 * np.sqrt(np.trace(outcome.covariance[:3, :3])):.1f} mm"
        chance = f"{outcome.probability:.2f}"
        print(_ROW.format(name, *readings, *errors, claimed, outcome.verdict, chance), flush=True)
        self._say(f"{name.capitalize()}. Verdict: {outcome.verdict}")

    def _note(self, title: str, pose: Array) -> None:
        self.steps.append(Panel(title, self._robot.truth, pose, self._particles[:, :3]))

    def _on_particles(self, message: PointCloud2) -> None:
        with self._heard:
            self._particles = cloud_values(message)
            self._heard.notify()

    def _on_prediction(self, message: JointState) -> None:
        with self._heard:
            if not self._robot.closed:
                self._predicted = list(message.position)
            self._heard.notify()

    def _wait(self, condition: Callable[[], Any], what: str) -> None:
        with self._heard:
            if not self._heard.wait_for(condition, _PATIENCE):
                raise TimeoutError(f"no {what} came in {_PATIENCE:g} s")


def _errors(pose: Array, truth: Array) -> tuple[str, str]:
    metres, radians = geometry.distance(pose, truth)
    return f"{1000 * metres:.1f} mm", f"{np.degrees(radians):.1f} deg"
