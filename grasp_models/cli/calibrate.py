"""`grasp-models calibrate`: a hand's calibration from a table of grasps of a fixture."""

import argparse

from grasp_models.cli.options import add_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "table", help="a grasp table of the model's object: exact poses, and the angles that the hand read"
    )
    parser.add_argument("-o", "--output", required=True, help="the calibration, a YAML file")


def run(args: argparse.Namespace) -> None:
    from grasp_models.calibration.learning import fit_calibration
    from grasp_models.errors import ConfigError, TableError
    from grasp_models.io.files import check_writable
    from grasp_models.io.tables import read_grasp_table
    from grasp_models.metadata import FINGERS
    from grasp_models.model import GraspModel

    check_writable(args.output, inputs=[args.model, args.table])
    model = GraspModel(args.model)
    table = read_grasp_table(args.table, need_stability=False)
    try:
        fit = fit_calibration(model, table.poses[table.valid], table.angles[table.valid])
    except ConfigError as error:
        raise TableError(f"{args.table}: {error}") from None
    fit.calibration.save(args.output)
    print("finger    contacts  gap open  gap closed  median error before  after (rad)")
    for name, curve, before, after in zip(
        FINGERS, fit.calibration.curves, fit.before, fit.after, strict=True
    ):
        gaps = f"{curve.weights[0]:+8.4f}  {curve.weights[-1]:+10.4f}"
        print(f"{name}  {curve.seen:8d}  {gaps}  {before:19.4f}  {after:.4f}")
    print(f"Wrote {args.output}")
