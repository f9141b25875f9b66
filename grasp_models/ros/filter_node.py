"""The `pose_filter` executable."""

import sys

from grasp_models.ros.runner import run_node


def main() -> int:
    return run_node("grasp_models.nodes.pose_filter", "PoseFilter")


if __name__ == "__main__":
    sys.exit(main())
