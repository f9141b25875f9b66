"""Close, wait for the verdict, and regrasp until it is safe to lift.

Start `pose_filter` with `model:=barrett_mug1` and `lift_margin:=0.01`, then run this file. For a real robot,
replace `SimulatedRobot` with a class of your own that has the same four methods.
"""

import sys

import numpy as np

from grasp_models import geometry
from grasp_models.demo.robot import SimulatedRobot
from grasp_models.ros.client import FilterClient, spinning_node

MAX_GRASPS = 8
LIFT = np.array([0, 0, 0.1, 0, 0, 0])  # 10 cm up


def pick(robot: SimulatedRobot, pose_filter: FilterClient) -> bool:
    palm = robot.first_grasp()  # x, y, z, qx, qy, qz, qw in the fixed frame
    for _ in range(MAX_GRASPS):
        robot.move_to(palm)
        robot.close()
        outcome = pose_filter.update()  # returns once the fingers have settled
        print(f"{outcome.verdict}: {outcome.reason}")
        if outcome.verdict == "lift":
            robot.move_to(geometry.perturb(palm, LIFT))
            return True
        robot.open()
        if outcome.next_grasp is None:
            return False
        palm = outcome.next_grasp  # the planner knows nothing of the scene: check it for collisions
    return False


def main() -> int:
    with spinning_node("pick_client") as node:
        robot, pose_filter = SimulatedRobot(node), FilterClient(node)
        pose_filter.reset()
        robot.start()
        return 0 if pick(robot, pose_filter) else 1


if __name__ == "__main__":
    sys.exit(main())
