"""The `grasp_predictor` executable."""

import sys

from grasp_models.ros.runner import run_node


def main() -> int:
    return run_node("grasp_models.nodes.grasp_predictor", "GraspPredictor")


if __name__ == "__main__":
    sys.exit(main())
