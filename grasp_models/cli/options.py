"""Options that several commands share."""

import argparse

from grasp_models.arguments import bounded


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="an ONNX model file, or the name of a shipped model")


def add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=bounded(int, 0, 2**31 - 1), default=0, help="default: %(default)s")


def add_workers(parser: argparse.ArgumentParser) -> None:
    """Options for `grasp_models.parallel.workers(args.jobs, args.dask)`."""
    parser.add_argument("--jobs", type=bounded(int, 1), help="cores to use (default: all)")
    parser.add_argument("--dask", metavar="ADDRESS", help="run the work on this Dask scheduler's cluster")


def add_symmetry(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--symmetry",
        action="append",
        metavar="AXIS:N[@X,Y,Z]",
        help="a turn that leaves the object unchanged, such as z:2 or z:round; repeat for several",
    )
