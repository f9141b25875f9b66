"""`grasp-models predict`."""

import argparse
import sys
from typing import Any

from grasp_models.cli.options import add_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "poses", help="CSV of the object in the palm's frame: x,y,z and qx,qy,qz,qw or roll,pitch,yaw"
    )
    parser.add_argument("-o", "--output", required=True, help="CSV to write, one row per pose")
    parser.add_argument(
        "--all", action="store_true", help="add contact angles, their errors and the probabilities"
    )


def run(args: argparse.Namespace) -> None:
    from grasp_models.io.csv_file import write_csv
    from grasp_models.io.files import check_writable
    from grasp_models.io.tables import finger_columns, named_columns, read_poses
    from grasp_models.model import OUTPUTS, GraspModel
    from grasp_models.training.fitted import PER_FINGER

    check_writable(args.output, inputs=[args.model, args.poses])
    model = GraspModel(args.model)
    names = list(dict.fromkeys(["joint_angles", "stability", "in_region", *(OUTPUTS if args.all else ())]))
    columns: dict[str, Any] = {}
    poses = read_poses(args.poses, model.info.regions[0].pivot)
    fingers = finger_columns(len(model.info.hand.joint_names))
    for name, values in zip(names, model.run(poses, names, check=False), strict=True):
        if name not in PER_FINGER:
            columns[name] = values[:, 0]
        else:
            columns |= named_columns(fingers, values, "" if name == "joint_angles" else f"{name}_")
    columns["in_region"] = columns["in_region"] > 0
    write_csv(args.output, columns)
    if outside := len(columns["in_region"]) - int(columns["in_region"].sum()):
        total = len(columns["in_region"])
        print(f"{outside:,} of {total:,} poses are outside the trained region (in_region 0)", file=sys.stderr)
