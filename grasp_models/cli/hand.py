"""`grasp-models hand`."""

import argparse
from pathlib import Path

from grasp_models.errors import ConfigError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("urdf", help="a URDF or xacro file; or a hand file, to draw it again after editing")
    parser.add_argument("-o", "--output", help="the hand file to write")
    parser.add_argument(
        "--plot", help="the picture of the hand, open and closed (default: the hand file as .png)"
    )
    parser.add_argument("--palm", metavar="LINK", help="the palm's link (default: where the fingers branch)")
    parser.add_argument(
        "--finger",
        metavar="JOINT",
        action="append",
        default=[],
        help="a joint of a finger; repeat it for each motor (default: every branch of the palm)",
    )
    parser.add_argument(
        "--travel",
        type=float,
        nargs=2,
        metavar=("OPEN", "CLOSED"),
        default=(),
        help="positions of the first finger's measured joint (default: from its limits and the shapes)",
    )
    for option, form, text in (
        ("--package", "NAME=DIR", "the folder of a ROS package that is not found"),
        ("--xacro-arg", "NAME=VALUE", "a value for $(arg NAME)"),
    ):
        parser.add_argument(option, type=_pair, action="append", default=[], metavar=form, help=text)


def run(args: argparse.Namespace) -> None:
    from grasp_models.descriptions.hands.draft_file import draft_hand_file
    from grasp_models.descriptions.hands.loader import built_in_hands, load_hand
    from grasp_models.io.files import check_writable, keeping_earlier, write_atomically
    from grasp_models.io.tables import describe_readings
    from grasp_models.simulation.picture import draw_hand

    source = Path(args.urdf)
    drafting = source.suffix.lower() not in (".yaml", ".yml") and args.urdf not in built_in_hands()
    if not drafting and any([args.output, args.palm, args.finger, args.travel, args.package, args.xacro_arg]):
        raise ConfigError(f"{source} is a hand file already, which is only drawn: give no option but --plot")
    if drafting and not source.is_file():
        raise ConfigError(f"{source}: no such file")
    if drafting and not args.output:
        raise ConfigError("name the hand file to write, as in -o hand.yaml")
    plot = Path(args.plot or Path(args.output or source).with_suffix(".png"))
    check_writable(plot, inputs=[source])
    if not drafting:
        draw_hand(plot, load_hand(args.urdf))
        print(f"Wrote {plot}")
        return
    if plot.resolve() == Path(args.output).resolve():
        raise ConfigError(f"{plot}: the hand file and the picture need names of their own")
    packages = {name: Path(folder).expanduser() for name, folder in args.package}
    text, hand = draft_hand_file(
        source, Path(args.output), args.palm, packages, dict(args.xacro_arg), args.finger, args.travel
    )
    draw_hand(plot, hand)
    with keeping_earlier(args.output) as kept:
        write_atomically(args.output, text.encode())
    print(f"Palm {hand.palm}, {describe_readings(hand.joint_names)}")
    print(f"Wrote {args.output} and {plot}" + "".join(f"; the earlier file is now {path}" for path in kept))
    print("Check the lines marked GUESS, and fill in closing_speed and stall_effort.")
    print(f"After editing, `grasp-models hand {args.output}` draws the hand again.")


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    return name.removesuffix(":"), value
