"""The grippers' clients, against action servers of the real message packages."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.ros import Peer

# isort: split
from rclpy.action import ActionServer, GoalResponse

from grasp_models.errors import ConfigError
from grasp_models.ros.client import spinning_node
from grasp_models.ros.convert import message_class
from grasp_models.ros.grippers import FrankaGripper, Gripper

pytest.importorskip("control_msgs", reason="control_msgs is not installed")


@pytest.fixture
def serve():
    """Starts a server that stalls on every goal, and gives the list of its goals."""
    with Peer() as peer, spinning_node("client") as node:

        def start(kind, name, accepts=True, **result):
            def execute(handle):
                goals.append(handle.request)
                handle.abort()
                return message_class(kind).Result(**result)

            goals, reply = [], GoalResponse.ACCEPT if accepts else GoalResponse.REJECT
            ActionServer(peer.node, message_class(kind), name, execute, goal_callback=lambda _: reply)
            return goals

        start.peer, start.node, start.name = peer, node, f"{peer.namespace}/hand"
        yield start


def called(serve, method, *arguments):
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(method, *arguments)
        serve.peer.until(future.done)
    return future.result()


@pytest.mark.parametrize("kind", ["GripperCommand", "ParallelGripperCommand"])
def test_either_action_is_found_and_commanded(serve, kind):
    goals = serve(f"control_msgs/action/{kind}", "hand")
    gripper = Gripper(serve.node, serve.name, "knuckle", 0.79, 40, timeout=60)
    assert called(serve, gripper.close) and called(serve, gripper.open, {"knuckle": 0.25})
    serve.peer.until(lambda: len(goals) == 2)
    if kind == "GripperCommand":
        sent = [(each.command.position, each.command.max_effort) for each in goals]
    else:
        sent = [(*each.command.position, *each.command.effort) for each in goals]
        assert goals[0].command.name == ["knuckle"]
    assert sent == [(0.79, 40), (0.25, 40)]


def test_a_rejected_goal_is_a_failure_and_a_wrong_name_is_refused(serve):
    serve("control_msgs/action/GripperCommand", "hand", accepts=False)
    assert called(serve, Gripper(serve.node, serve.name, "knuckle", 0.79, 40, timeout=60).close) is False
    with pytest.raises(ConfigError, match=f"no action /claw; found: .*{serve.name}"):
        Gripper(serve.node, "/claw", "knuckle", 0.79, 40, timeout=0.1)


def test_a_franka_grasps_any_width_and_opens_by_a_move(serve):
    pytest.importorskip("franka_msgs", reason="franka_msgs is not installed")
    grasps = serve("franka_msgs/action/Grasp", "hand/grasp", success=True)
    moves = serve("franka_msgs/action/Move", "hand/move", success=False)
    gripper = FrankaGripper(serve.node, serve.name, force=30, timeout=60)
    assert called(serve, gripper.close) and not called(serve, gripper.open, {"finger_joint1": 0.03})
    assert (grasps[0].width, grasps[0].force, moves[0].width) == (0, 30, 0.06)
    assert grasps[0].epsilon.outer > 0.08
