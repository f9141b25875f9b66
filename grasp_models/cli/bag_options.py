"""Options of the commands that read a bag as the nodes would."""

import argparse


def add_bag_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", help="a ROS 2 bag: its folder, or one .mcap or .db3 file")
    parser.add_argument(
        "--params", action="append", default=[], metavar="YAML", help="the nodes' parameter file; repeatable"
    )
    parser.add_argument(
        "-p", "--param", action="append", default=[], metavar="NAME:=VALUE", help="one parameter; repeatable"
    )
    parser.add_argument(
        "-r",
        "--remap",
        action="append",
        default=[],
        metavar="NAME:=TOPIC",
        help="take an input from another topic, as in object_pose:=/pose; repeatable",
    )
    parser.add_argument("--namespace", default="", help="the nodes' namespace, for topics and parameters")


def node_name(args: argparse.Namespace, node: str) -> str:
    return "/".join(["", *filter(None, args.namespace.split("/")), node])
