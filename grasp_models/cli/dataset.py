"""`grasp-models dataset`: a grasp table from a bag of real grasps."""

import argparse
import sys

from grasp_models.cli.bag_options import add_bag_options, given_parameters


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_bag_options(parser)
    parser.add_argument("-o", "--output", required=True, help="the grasp table, a CSV file")
    parser.add_argument("--model", help="a model of this hand and object, for its joint names and signs")
    parser.add_argument(
        "--fixture",
        nargs=7,
        type=float,
        metavar=("X", "Y", "Z", "QX", "QY", "QZ", "QW"),
        help="the pose of an object that is bolted down, in the fixed frame",
    )


def run(args: argparse.Namespace) -> None:
    import numpy as np

    from grasp_models.geometry import as_poses
    from grasp_models.io.bags import BagReader
    from grasp_models.io.files import check_writable
    from grasp_models.io.tables import write_grasp_table
    from grasp_models.model import GraspModel
    from grasp_models.nodes.settings import split_settings
    from grasp_models.replay.dataset import make_dataset
    from grasp_models.replay.playback import Playback

    node, settings = split_settings(given_parameters(args))
    fixture = as_poses(args.fixture, "--fixture") if args.fixture else None
    model = GraspModel(args.model) if args.model else None
    with BagReader(args.bag) as bag:
        check_writable(args.output, inputs=[*bag.files, *args.params, args.model])
        playback = Playback(bag, args.remap, args.namespace)
        table, joints, left_out, camera = make_dataset(
            playback, settings, model, object_frame=node.object_frame, fixture=fixture
        )
    write_grasp_table(args.output, table)
    for kind, lines in (("left out", left_out), ("refused", playback.refused.lines())):
        for line in lines:
            print(f"{kind}: {line}", file=sys.stderr)
    if camera:
        print(
            f"warning: the poses are taken for the truth, but come from {camera}, the camera's input to the"
            " filter. The camera's error is in every row: to train or calibrate, give --fixture or record"
            " tracked_pose",
            file=sys.stderr,
        )
    outcomes = np.isfinite(table.stability).sum()
    print(f"{args.output}: {len(table)} grasps by {', '.join(joints)}; {outcomes} with an outcome")
