"""`grasp-models info`."""

import argparse

from grasp_models.cli.options import add_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("--json", action="store_true", help="print all of the metadata, geometry included")


def run(args: argparse.Namespace) -> None:
    from grasp_models.model import GraspModel

    info = GraspModel(args.model).info
    print(info.to_json() if args.json else info)
