"""`grasp-models replay`: the nodes' results for a bag, without ROS."""

import argparse
import shutil
import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from grasp_models.arguments import bounded
from grasp_models.cli.bag_options import add_bag_options, given_parameters
from grasp_models.cli.options import add_model
from grasp_models.errors import ConfigError

DIFFERENT = 3  # the exit status; 1 is an error, and 2 a wrong option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_bag_options(parser)
    parser.add_argument("-o", "--output", help="a .csv file, or a new bag's folder: a name without an ending")
    parser.add_argument("--storage", choices=("mcap", "sqlite3"), default="mcap", help="of a new bag")
    parser.add_argument(
        "--node",
        choices=("pose_filter", "grasp_predictor"),
        help="only this one (default: a table is the filter's if the bag has joint states; a bag gets both)",
    )
    parser.add_argument(
        "--save-place", metavar="YAML", help="a new file for the place as the bag has taught it"
    )
    parser.add_argument(
        "--compare",
        metavar="EARLIER",
        help=f"a table or bag of results, replayed or live; exit with {DIFFERENT} if these differ",
    )
    for name, default in (("mm", 0.1), ("deg", 0.1), ("stability", 0.001)):
        parser.add_argument(
            f"--tolerance-{name}",
            type=bounded(float, 0),
            default=default,
            metavar="X",
            help="default: %(default)s",
        )


def run(args: argparse.Namespace) -> int:
    from grasp_models.io.bags import BagReader, write_bag
    from grasp_models.io.csv_file import write_csv
    from grasp_models.io.files import check_writable
    from grasp_models.model import GraspModel
    from grasp_models.replay.compare import Tolerances, differences, read_results
    from grasp_models.replay.playback import Playback
    from grasp_models.replay.run import possible_nodes, replay

    as_bag = _wants_bag(args)
    with BagReader(args.bag) as bag:
        playback = Playback(bag, args.remap, args.namespace)
        names = [args.node] if args.node else possible_nodes(playback)[: 2 if as_bag else 1]
        parameters = {name: {**given_parameters(args, name), "model": args.model} for name in names}
        if args.output and not as_bag:
            check_writable(args.output, inputs=[args.model, args.compare, *args.params])
        if args.save_place:
            _check_new_place(args.save_place, parameters.get("pose_filter", {}))
        if args.compare:
            hand = GraspModel(args.model).info.hand
            earlier = read_results(args.compare, names[0], len(hand.joint_names), playback.prefix)
        with write_bag(args.output, args.storage) if as_bag else nullcontext() as writer:
            nodes = replay(playback, parameters, writer)
    columns = nodes[0].table.columns()
    if args.output and not as_bag:
        write_csv(args.output, columns)

    for line in playback.refused.lines():
        print(f"refused by {line}", file=sys.stderr)
    for node in nodes:
        for line in node.problems():
            print(f"{node.name}: {line}", file=sys.stderr)
        print(f"{node.name}: {_summary(node.table.columns())}")
        for each in getattr(node.table, "taught", ()):
            print(f"{node.name}: teach_place at {each.stamp:.1f} s: {each.message}")
    if args.save_place:
        _save_place(nodes[0], args.save_place)
    if args.output:
        print(f"Wrote {args.output}")
    if not args.compare:
        return 0
    tolerances = Tolerances(args.tolerance_mm, args.tolerance_deg, args.tolerance_stability)
    found = differences(columns, earlier, tolerances, hand.sliding)
    print(f"{'Differs from' if found else 'Agrees with'} {args.compare}", *found, sep="\n  ")
    return DIFFERENT if found else 0


def _wants_bag(args: argparse.Namespace) -> bool:
    if not (args.output or args.compare or args.save_place):
        raise ConfigError("give -o, --compare or both, or --save-place")
    ending = Path(args.output or "table.csv").suffix.lower()
    if ending != ".csv" and ending[1:2].isalpha():  # run_1.5 is a folder's name
        raise ConfigError(
            f"{args.output}: name a .csv file, or a bag's folder without {ending}; see --storage"
        )
    return ending != ".csv"


def _check_new_place(path: str, parameters: dict[str, Any]) -> None:
    from grasp_models.io.files import check_writable

    if not parameters.get("place_file"):
        raise ConfigError("--save-place needs pose_filter with its parameter place_file")
    if Path(path).exists():
        raise ConfigError(f"{path}: exists already, and a replay never replaces a place; give a new name")
    check_writable(path)


def _save_place(node: Any, path: str) -> None:
    if not any(each.accepted for each in node.table.taught):
        raise ConfigError("--save-place: no part was taught; the bag needs the topic pose_filter/calls")
    shutil.copyfile(node.logic.place_copy.path, path)
    print(f"Wrote {path}")


def _summary(columns: dict) -> str:
    count = len(columns["stamp"])
    if "verdict" in columns:
        words = Counter(columns["verdict"].tolist()).most_common()
        return f"{count} grasps: {', '.join(f'{number} {word}' for word, number in words)}"
    return f"{count} poses, {int(columns['in_region'].sum())} inside the trained region"
