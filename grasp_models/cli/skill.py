"""`grasp-models skill`: a closing skill from demonstration bags."""

import argparse
from pathlib import Path

from grasp_models.arguments import bounded
from grasp_models.cli.options import add_seed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "bags", nargs="+", metavar="BAG", help="each starts with the hand open and holds one or more closings"
    )
    parser.add_argument("-o", "--output", required=True, help="the skill, an ONNX file")
    parser.add_argument("--plot", help="the picture of efforts and spectrograms (default: OUTPUT as .png)")
    parser.add_argument(
        "--joints",
        nargs="+",
        default=[],
        metavar="NAME",
        help="the closing joints, if the bags hold others too",
    )
    parser.add_argument("--topic", default="/joint_states", help="default: %(default)s")
    parser.add_argument(
        "--hidden", type=bounded(int, 2, 512), default=32, help="cells (default: %(default)s)"
    )
    parser.add_argument(
        "--steps", type=bounded(int, 20, 10**6), default=1000, help="of training (default: %(default)s)"
    )
    add_seed(parser)


def run(args: argparse.Namespace) -> None:
    from grasp_models.errors import ConfigError
    from grasp_models.io.files import check_replaceable, check_writable, save_figure, write_atomically
    from grasp_models.io.kinds import Kind
    from grasp_models.io.tables import MAX_FINGERS
    from grasp_models.progress import progress_bar
    from grasp_models.skill.demonstrations import read_recording
    from grasp_models.skill.report import BAND, skill_figure, spectral_error
    from grasp_models.skill.train import train_skill

    plot = args.plot or Path(args.output).with_suffix(".png")
    check_writable(args.output, inputs=args.bags)
    check_writable(plot, inputs=args.bags)
    if Path(plot).suffix.lower() not in (".png", ".svg", ".pdf") or Path(plot) == Path(args.output):
        raise ConfigError(
            f"{plot}: the picture needs a name of its own, which must end in .png, .svg or .pdf"
        )
    check_replaceable(plot, Kind.PICTURE)
    if len(set(args.joints)) < len(args.joints) or len(args.joints) > MAX_FINGERS:
        raise ConfigError(f"--joints must be 1 to {MAX_FINGERS} different names")
    if len({Path(bag).resolve() for bag in args.bags}) < len(args.bags):
        raise ConfigError("a bag is given twice, and would be both trained on and held out")
    recordings, names = [], args.joints
    for path in progress_bar(len(args.bags), "reading", "bag", args.bags):
        recording, names = read_recording(path, names, "/" + args.topic.lstrip("/"))
        recordings.append(recording)
    with progress_bar(args.steps, "training", "step") as bar:
        skill = train_skill(
            recordings, names, hidden=args.hidden, steps=args.steps, seed=args.seed, progress=bar.update
        )
    write_atomically(args.output, skill.content)
    save_figure(plot, skill_figure(skill))
    print(f"{skill.info.demonstrations} demonstrations of {', '.join(names)}; {len(skill.held_out)} held out")
    print(f"held-out effort MSE {skill.info.errors['mse']:.3g}, R2 {skill.info.errors['r2']:.3f}")
    print(f"spectrograms below {BAND} Hz differ by {spectral_error(skill):.1%}")
    print(f"Wrote {args.output} and {plot}")
