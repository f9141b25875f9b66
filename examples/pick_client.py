"""From the camera's pose to a placed part: grasp until the filter says `lift`, then put the part in its nest.

Start `pose_filter` with the parameters of config/demo.yaml, which name the model and the table, then run this
file. For a real robot, replace `SimulatedRobot` with a class of your own that has `move_to`, `close` and
`open`, and give your own `nest`; see docs/robot.md.
A pose is x, y, z, qx, qy, qz, qw in the fixed frame.
"""

import sys

import numpy as np

from grasp_models import geometry
from grasp_models.demo.robot import SimulatedRobot
from grasp_models.geometry import Array
from grasp_models.ros.client import FilterClient, spinning_node

MAX_GRASPS = 8
UP = np.array([0, 0, 0.1, 0, 0, 0])  # 10 cm


def pick(robot: SimulatedRobot, pose_filter: FilterClient) -> bool:
    palm = pose_filter.first_grasp()  # returns once the camera has seen the part
    for _ in range(MAX_GRASPS):
        if palm is None:
            print(f"no grasp to try: {pose_filter.current().no_grasp_reason}")
            break
        robot.move_to(palm)  # the planner knows only the part and the table: check the path for collisions
        robot.close()
        outcome = pose_filter.update()  # returns once the fingers have settled
        print(f"{outcome.verdict}: {outcome.reason}")
        if outcome.verdict == "lift":
            robot.move_to(geometry.perturb(palm, UP))
            return True
        robot.open()
        palm = outcome.next_grasp
    return False


def place(robot: SimulatedRobot, pose_filter: FilterClient, nest: Array) -> bool:
    for target in (geometry.perturb(nest, UP), nest):
        outcome = pose_filter.update()  # the part may have slipped on the way
        if outcome.verdict != "lift" or (palm := pose_filter.palm_to_place(target)) is None:
            print(f"stopped: {outcome.reason}")
            return False
        robot.move_to(palm)
    robot.open()
    print("placed")
    return True


def main() -> int:
    with spinning_node("pick_client") as node:
        robot, pose_filter = SimulatedRobot(node), FilterClient(node)
        pose_filter.reset()
        robot.start()
        return 0 if pick(robot, pose_filter) and place(robot, pose_filter, robot.nest) else 1


if __name__ == "__main__":
    sys.exit(main())
