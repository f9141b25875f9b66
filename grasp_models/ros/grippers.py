"""The hand's half of a `Robot`: `close` and `open` through a gripper's actions.

Subclass one and add the arm's methods. The calls block, so the node must be spinning on another thread.
"""

import threading
from collections.abc import Mapping
from typing import Any

from rclpy.action import ActionClient, get_action_names_and_types
from rclpy.node import Node

from grasp_models.errors import ConfigError
from grasp_models.ros.convert import build, is_installed, message_class

_SIMPLE, _PARALLEL = "control_msgs/action/GripperCommand", "control_msgs/action/ParallelGripperCommand"
_FRANKA_GRASP, _FRANKA_MOVE = "franka_msgs/action/Grasp", "franka_msgs/action/Move"
_POLL = 0.05  # s
_ANY_WIDTH = 1.0  # m


class Gripper:
    """For `GripperCommand` or `ParallelGripperCommand`, whichever the server offers.

    A goal counts once it is accepted. Its result is not awaited: drivers report a stall too early, or as a
    failure.

    Args:
        node: Any spinning node.
        action: The action's name, such as `/robotiq_gripper_controller/gripper_cmd`.
        joint: The joint that the controller commands, which the filter must read too.
        closed: Its position with the hand fully closed, rad or m.
        effort: The most that it presses with, in the driver's unit.
        timeout: Seconds to wait for the server, and for it to accept a goal.
    """

    def __init__(
        self, node: Node, action: str, joint: str, closed: float, effort: float, timeout: float = 10.0
    ) -> None:
        self._joint, self._closed, self._effort = joint, closed, effort
        self._action = _Action(node, action, (_SIMPLE, _PARALLEL), timeout)

    def close(self) -> bool:
        return self._send(self._closed)

    def open(self, positions: Mapping[str, float]) -> bool:
        if self._joint not in positions:
            raise ConfigError(
                f"the gripper's joint is {self._joint}, but the filter reads {', '.join(positions)}"
            )
        return self._send(positions[self._joint])

    def _send(self, position: float) -> bool:
        command: dict[str, Any] = {"position": position, "max_effort": self._effort}
        if self._action.type == _PARALLEL:
            command = {"name": [self._joint], "position": [position], "effort": [self._effort]}
        return self._action.send({"command": command}) is not None


class FrankaGripper:
    """For a Franka Hand, whose `GripperCommand` fails and stops pressing on any part wider than 5 mm.

    Args:
        node: Any spinning node.
        name: The gripper's node, which has the actions `grasp` and `move`.
        force: N.
        speed: Of the width, m/s.
        timeout: Seconds to wait for the server, and for each motion.
    """

    def __init__(
        self, node: Node, name: str, force: float, speed: float = 0.05, timeout: float = 10.0
    ) -> None:
        self._force, self._speed = force, speed
        self._grasp = _Action(node, f"{name}/grasp", (_FRANKA_GRASP,), timeout)
        self._move = _Action(node, f"{name}/move", (_FRANKA_MOVE,), timeout)

    def close(self) -> bool:
        epsilon = {"inner": _ANY_WIDTH, "outer": _ANY_WIDTH}
        return self._grasp.succeeds(
            {"width": 0, "epsilon": epsilon, "speed": self._speed, "force": self._force}
        )

    def open(self, positions: Mapping[str, float]) -> bool:
        """A finger joint's position is half of the width."""
        return self._move.succeeds({"width": 2 * min(positions.values()), "speed": self._speed})


class _Action:
    """A client of whichever of `types` is served. Raises `ConfigError` if none is."""

    def __init__(self, node: Node, name: str, types: tuple[str, ...], timeout: float) -> None:
        if not is_installed(types[0]):
            raise ConfigError(f"{name} needs the package {types[0].split('/')[0]}, which is not installed")
        self._timeout, name, pause = timeout, node.resolve_topic_name(name), threading.Event()
        for _ in range(1 + int(timeout / _POLL)):
            if name in (served := dict(get_action_names_and_types(node))):
                break
            pause.wait(_POLL)
        else:
            raise ConfigError(f"there is no action {name}; found: {', '.join(served) or 'none'}")
        if not (usable := set(served[name]).intersection(types)):
            raise ConfigError(f"{name} is a {served[name][0]}, but {' or '.join(types)} is needed")
        self.type = min(usable)
        self._class = message_class(self.type)
        self._client = ActionClient(node, self._class, name)

    def send(self, goal: Mapping[str, Any]) -> Any:
        """The goal's handle, or None unless it was accepted in time."""
        if not self._client.wait_for_server(self._timeout):
            return None
        handle = self._result(self._client.send_goal_async(build(self._class.Goal, goal)))
        return handle if handle is not None and handle.accepted else None

    def succeeds(self, goal: Mapping[str, Any]) -> bool:
        """For an action whose result has a `success`."""
        if (handle := self.send(goal)) is None:
            return False
        reply = self._result(handle.get_result_async())
        return reply is not None and bool(reply.result.success)

    def _result(self, future: Any) -> Any:
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        return future.result() if done.wait(self._timeout) else None
