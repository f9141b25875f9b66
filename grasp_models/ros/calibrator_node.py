"""The `hand_calibrator` executable."""

import sys

from grasp_models.ros.runner import run_node


def main() -> int:
    return run_node("grasp_models.nodes.hand_calibrator", "HandCalibrator")


if __name__ == "__main__":
    sys.exit(main())
