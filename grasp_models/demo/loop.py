"""Grasp, infer, regrasp, lift once it will hold, and place."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import JointState, PointCloud2

from grasp_models import geometry
from grasp_models.demo.blind import UP
from grasp_models.demo.picture import Step
from grasp_models.demo.robot import SimulatedRobot
from grasp_models.geometry import Array
from grasp_models.ros.client import FilterClient
from grasp_models.ros.convert import cloud_values
from grasp_models.ros.outcome import Outcome

_MORE_TRIES = 6
_PATIENCE = 60.0  # s
_ROW = "{:<6} {:>14}  {:>14}  {:>7} {:>8}  {:>7}  {:<8} {:>7}"


class PickLoop:
    """`say` is given a short caption at each turn of events."""

    def __init__(
        self, node: Node, robot: SimulatedRobot, client: FilterClient, say: Callable[[str], object]
    ) -> None:
        self.steps: list[Step] = []
        self._robot, self._client, self._say = robot, client, say
        self._heard = threading.Condition()
        self._particles: Array = np.empty((0, 7))
        self._predicted: list[float] = []
        node.create_subscription(PointCloud2, "pose_filter/particles", self._on_particles, 10)
        node.create_subscription(JointState, "grasp_predictor/joint_states", self._on_prediction, 10)

    def pick(self, grasps: int) -> str:
        """Learn from all but the last of `grasps`, then go for a hold. Returns why it may not lift, or ''."""
        robot, client = self._robot, self._client
        client.reset()
        robot.start()
        self._wait(lambda: len(self._particles) and self._predicted, "first guess and prediction")
        print(_ROW.format("", "readings", "readings", "pose", "", "claimed", "", "").rstrip())
        print(_ROW.format("grasp", "predicted", "felt", "error", "", "error", "verdict", "P(hold)"))
        self._note("first guess", robot.camera)
        print_row("camera", robot.camera, robot.truth)
        palm = client.first_grasp()
        for number in range(1, grasps + _MORE_TRIES):
            if palm is None:
                return client.current().no_grasp_reason
            if grasps > 2:
                client.set_parameters(plan_goal="learn" if number < grasps - 1 else "hold")
            robot.move_to(palm)
            if number == 1:
                self._say(f"The camera is {_errors(robot.camera, robot.truth)[0]} off")
            expected, self._particles = self._predicted, np.empty((0, 7))
            robot.close()
            outcome = client.update()
            self._report(number, outcome, expected)
            if outcome.verdict == "lift" and number >= grasps:
                return ""
            robot.open()
            palm = outcome.next_grasp
        return outcome.reason

    def place(self) -> str:
        """Lift the part, and let it go in the nest. Returns why it stopped on the way, or ''."""
        robot, client = self._robot, self._client
        robot.move_to(geometry.perturb(robot.palm, UP))
        for target in (geometry.perturb(robot.nest, UP), robot.nest):
            if (palm := client.palm_to_place(target)) is None:
                return client.current().reason
            robot.move_to(palm)
        robot.open()
        return ""

    def _report(self, number: int, outcome: Outcome, expected: list[float]) -> None:
        if outcome.pose is None or outcome.covariance is None:
            print(f"{number:<6} {outcome.verdict}: {outcome.reason}", flush=True)
            return
        self._wait(lambda: len(self._particles), "particles")
        self._note(f"grasp {outcome.grasp}: {outcome.verdict}", outcome.pose)
        robot, errors = self._robot, _errors(outcome.pose, self._robot.truth)
        hand = robot.simulator.hand.info
        predicted = (np.array(expected[: len(robot.angles)]) - (hand.open_positions or 0)) / hand.ratios
        form = "{:.4f}" if robot.simulator.hand.sliding else "{:.2f}"
        readings = (" ".join(map(form.format, each)) for each in (predicted, robot.angles))
        claimed = f"{1000 * np.sqrt(np.trace(outcome.covariance[:3, :3])):.1f} mm"
        chance = f"{outcome.probability:.2f}"
        print(_ROW.format(number, *readings, *errors, claimed, outcome.verdict, chance), flush=True)
        self._say(f"Grasp {number}: {errors[0]} off. Verdict: {outcome.verdict}")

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


def print_row(name: str, pose: Array, truth: Array) -> None:
    """A row of the table with the error alone."""
    print(_ROW.format(name, "", "", *_errors(pose, truth), "", "", "").rstrip(), flush=True)


def _errors(pose: Array, truth: Array) -> tuple[str, str]:
    metres, radians = geometry.distance(pose, truth)
    return f"{1000 * metres:.1f} mm", f"{np.degrees(radians):.1f} deg"
