"""Grasp, infer, regrasp, and lift once it will hold."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import JointState, PointCloud2

from grasp_models import geometry
from grasp_models.demo.picture import Step
from grasp_models.demo.robot import SimulatedRobot
from grasp_models.geometry import Array
from grasp_models.ros.client import FilterClient, Outcome
from grasp_models.ros.convert import cloud_values

_MORE_TRIES = 6
_LIFT = np.array([0, 0, 0.1, 0, 0, 0])
_PATIENCE = 60.0  # s
_ROW = "{:<9}  {:>14}  {:>14}  {:>7} {:>8}  {:>7}  {:<8} {:>7}  {:>9}"


class PickLoop:
    def __init__(self, node: Node, robot: SimulatedRobot) -> None:
        self.steps: list[Step] = []
        self._robot = robot
        self._heard = threading.Condition()
        self._particles: Array = np.empty((0, 7))
        self._predicted: list[float] = []
        node.create_subscription(PointCloud2, "pose_filter/particles", self._on_particles, 10)
        node.create_subscription(JointState, "grasp_predictor/joint_states", self._on_prediction, 10)

    def run(self, client: FilterClient, grasps: int) -> bool:
        """Learn from all but the last of `grasps`, then go for a hold. Returns whether it lifted."""
        robot = self._robot
        client.reset()
        robot.start()
        self._wait(lambda: len(self._particles) and self._predicted, "first guess and prediction")
        print(_ROW.format("", "finger angles", "finger angles", "pose", "", "claimed", "", "", "true"))
        print(
            _ROW.format(
                "grasp", "predicted", "felt", "error", "", "spread", "verdict", "P(hold)", "stability"
            )
        )
        self._note("first guess", robot.camera)
        print(_ROW.format("guess", "", "", *self._errors(robot.camera), "", "", "", "").rstrip(), flush=True)
        palm, goal = robot.first_grasp(), "camera"
        for number in range(1, grasps + _MORE_TRIES):
            name = f"{number} {goal}"
            client.set_parameters(plan_goal=(goal := "learn" if number < grasps - 1 else "hold"))
            robot.move_to(palm)
            expected = self._predicted
            self._particles = np.empty((0, 7))
            robot.close()
            outcome = client.update()
            self._report(name, outcome, expected)
            if outcome.verdict == "lift" and number >= grasps:
                robot.move_to(geometry.perturb(robot.palm, _LIFT))
                return True
            robot.open()
            palm = robot.first_grasp() if outcome.next_grasp is None else outcome.next_grasp
        return False

    def _report(self, name: str, outcome: Outcome, expected: list[float]) -> None:
        if outcome.pose is None or outcome.covariance is None:
            print(f"{name:<9}  {outcome.verdict}: {outcome.reason}", flush=True)
            return
        self._wait(lambda: len(self._particles), "particles")
        self._note(f"grasp {outcome.grasp}: {outcome.verdict}", outcome.pose)
        spread = f"{1000 * np.sqrt(np.trace(outcome.covariance[:3, :3])):.1f} mm"
        chance, stability = f"{outcome.probability:.2f}", f"{self._robot.stability:.3f}"
        angles = (" ".join(f"{angle:.2f}" for angle in each) for each in (expected, self._robot.angles))
        cells = (name, *angles, *self._errors(outcome.pose), spread, outcome.verdict, chance, stability)
        print(_ROW.format(*cells), flush=True)

    def _errors(self, pose: Array) -> tuple[str, str]:
        metres, radians = geometry.distance(pose, self._robot.truth)
        return f"{1000 * metres:.1f} mm", f"{np.degrees(radians):.1f} deg"

    def _note(self, title: str, pose: Array) -> None:
        self.steps.append(Step(title, self._robot.truth, pose, self._particles[:, :3]))

    def _on_particles(self, message: PointCloud2) -> None:
        with self._heard:
            self._particles = cloud_values(message)
            self._heard.notify()

    def _on_prediction(self, message: JointState) -> None:
        with self._heard:
            self._predicted = list(message.position)
            self._heard.notify()

    def _wait(self, condition: Callable[[], Any], what: str) -> None:
        with self._heard:
            if not self._heard.wait_for(condition, _PATIENCE):
                raise TimeoutError(f"no {what} came in {_PATIENCE:g} s")
