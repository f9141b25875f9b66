"""Options of the commands that take the nodes' parameters, or read a bag as the nodes would."""

import argparse
from typing import Any


def add_parameter_options(parser: argparse.ArgumentParser) -> None:
    """Options for `given_parameters`."""
    parser.add_argument(
        "--params", action="append", default=[], metavar="YAML", help="the nodes' parameter file; repeatable"
    )
    parser.add_argument(
        "-p", "--param", action="append", default=[], metavar="NAME:=VALUE", help="one parameter; repeatable"
    )
    parser.add_argument("--namespace", default="", help="the nodes' namespace, for topics and parameters")


def add_bag_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", help="a ROS 2 bag: its folder, or one .mcap or .db3 file")
    add_parameter_options(parser)
    parser.add_argument(
        "-r",
        "--remap",
        action="append",
        default=[],
        metavar="NAME:=TOPIC",
        help="take an input from another topic, as in object_pose:=/pose; repeatable",
    )


def node_name(args: argparse.Namespace, node: str) -> str:
    return "/".join(["", *filter(None, args.namespace.split("/")), node])


def given_parameters(args: argparse.Namespace, node: str = "pose_filter") -> dict[str, Any]:
    """The parameters that the options give `node`, by name. Those left at their defaults are absent."""
    from grasp_models.replay.parameters import node_parameters

    return node_parameters(node_name(args, node), args.params, args.param)
