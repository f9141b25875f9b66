"""Teach a nest, then put a part in it. `FilterClient.run` is the whole loop.

Start `pose_filter` with the parameters of config/demo.yaml, which name the model and the table, then run this
file. For a real robot, keep `place_file` among your parameters, replace `SimulatedRobot` with a class of your
own, and `robot.jog` with a function that returns true once an operator has seated the part. See
docs/guides/robot.md.
"""

import sys
from tempfile import TemporaryDirectory

from grasp_models.demo.robot import SimulatedRobot
from grasp_models.ros.client import FilterClient, spinning_node

MAX_PARTS = 8


def place_one(robot: SimulatedRobot, pose_filter: FilterClient) -> bool:
    """The first parts are jogged into the nest, until the filter knows the place well enough."""
    for _ in range(MAX_PARTS):
        report = pose_filter.run(
            robot, jog=robot.jog, watch=lambda now: print(f"{now.verdict}: {now.reason}")
        )
        print(report)
        if report.end not in ("taught", "left"):
            return report.end == "placed"
        robot.next_part()
    return False


def main() -> int:
    with spinning_node("pick_client") as node, TemporaryDirectory() as folder:
        robot, pose_filter = SimulatedRobot(node, mounted_badly=True), FilterClient(node)
        pose_filter.set_parameters(place_file=f"{folder}/nest.yaml", tolerance_mm=4.0)
        robot.start()
        return 0 if place_one(robot, pose_filter) else 1


if __name__ == "__main__":
    sys.exit(main())
