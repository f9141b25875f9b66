"""`grasp-models demo`."""

import argparse
from dataclasses import fields
from importlib.util import find_spec

from grasp_models.arguments import bounded
from grasp_models.cli.options import add_seed
from grasp_models.errors import ConfigError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--hand",
        choices=("barrett", "parallel"),
        default="barrett",
        help="three fingers on a mug, or two jaws on a machined flange (default: %(default)s)",
    )
    parser.add_argument(
        "--grasps",
        type=bounded(int, 1, 50),
        default=1,
        help="the fewest of each part before lifting (default: %(default)s)",
    )
    parser.add_argument("--touch", action="store_true", help="the filter may touch the part to the table")
    parser.add_argument("--fixture", action="store_true", help="the part stays put until it is lifted")
    parser.add_argument("--exact", action="store_true", help="a robot without errors of its own")
    parser.add_argument("-o", "--picture", default="demo_belief.png", help="default: %(default)s")
    parser.add_argument("--animation", metavar="GIF", help="also draw the pick and the placing")
    parser.add_argument("--record", metavar="BAG", help="also write a new MCAP bag of the run")
    parser.add_argument(
        "--attach", action="store_true", help="drive the running nodes, in place of their robot"
    )
    add_seed(parser)


def run(args: argparse.Namespace) -> int:
    """The status is 1 unless the part ended in its nest."""
    from grasp_models.demo.processes import isolate
    from grasp_models.io.bags import check_new_bag
    from grasp_models.io.files import check_writable

    if not find_spec("rclpy"):
        raise ConfigError("needs rclpy: source ROS 2, or run `make demo`, which installs it")
    check_writable(args.picture)
    if not args.picture.lower().endswith((".png", ".svg", ".pdf")):
        raise ConfigError(f"{args.picture}: a picture's name must end in .png, .svg or .pdf")
    if args.animation:
        check_writable(args.animation)
        if not args.animation.lower().endswith(".gif"):
            raise ConfigError(f"{args.animation}: an animation's name must end in .gif")
    if args.record:
        check_new_bag(args.record)
    if not args.attach:
        isolate()

    from grasp_models.demo.session import Options, run_demo

    return 0 if run_demo(Options(*(getattr(args, field.name) for field in fields(Options)))) else 1
