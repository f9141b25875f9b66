"""`grasp-models localize`."""

import argparse
import os
from collections import Counter
from dataclasses import fields
from typing import Any

from grasp_models.cli import options
from grasp_models.cli.bag_options import add_parameter_options, given_parameters
from grasp_models.settings import Settings

# The settings that bear on a log, which holds no frames, joint messages or plans.
_OPTIONS = (
    *("prior_mm", "prior_deg", "motion", "nudge_mm", "nudge_deg", "palm_mm", "palm_deg"),
    *("joint_bias", "mount_mm", "mount_deg", "size_error", "on_table", "support_plane", "support_mm"),
    *("fault_probability", "moved_probability", "off_table_probability"),
    *("pause_probability", "flip_probability", "give_mm"),
    *("joint_noise", "joint_resolution", "calibration", "max_particles", "seed"),
    *("lift_margin", "object_mass", "grip_force", "lift_probability", "tolerance_mm", "tolerance_deg"),
    *("tolerance_axes_mm", "tolerance_axes_deg", "max_grasps", "place_file", "touch"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("log", help="a grasp log: episode, guess_*, palm_*, finger_1..3")
    parser.add_argument("-o", "--output", required=True, help="the CSV file to write, one row per grasp")
    parser.add_argument(
        "--or",
        dest="others",
        metavar="MODEL",
        action="append",
        default=[],
        help="another object that it may be",
    )
    parser.add_argument("--jobs", type=options.bounded(int, 1, 256), help="processes (default: one a core)")
    add_parameter_options(parser)
    described = {item.name: item for item in fields(Settings)}
    for name in _OPTIONS:
        default, about = described[name].default, described[name].metadata
        text = about["description"].replace("`", "")
        kind: dict[str, Any] = {
            "type": type(default),
            "help": f"{text} (default: {default!r})",
            "choices": about.get("choices"),
        }
        if isinstance(default, bool):
            kind = {"action": "store_true", "help": text}
        elif isinstance(default, tuple):
            kind = {"type": about["items"], "nargs": about["count"], "metavar": "X", "help": text}
        parser.add_argument(f"--{name.replace('_', '-')}", default=None, **kind)


def run(args: argparse.Namespace) -> None:
    import numpy as np

    from grasp_models import geometry
    from grasp_models.io.csv_file import write_csv
    from grasp_models.io.files import check_writable
    from grasp_models.io.tables import POSE, read_grasp_log
    from grasp_models.model import GraspModel
    from grasp_models.nodes.settings import split_settings
    from grasp_models.tracking.localize import localize_table
    from grasp_models.tracking.monitor import Monitor

    given = {name: value for name in _OPTIONS if (value := getattr(args, name)) is not None}
    node, settings = split_settings(given_parameters(args) | given)
    sources = [args.model, *(args.others or node.other_models)]
    check_writable(args.output, [*sources, args.log, settings.calibration, *args.params])
    log = read_grasp_log(args.log)
    columns, parts = localize_table(sources, log, settings, args.jobs or _cores())
    write_csv(args.output, {"episode": log.episodes, **columns})

    last = list({name: index for index, name in enumerate(log.episodes)}.values())
    words = ", ".join(f"{count} {word}" for word, count in Counter(columns["verdict"]).most_common())
    print(f"{args.output}: {len(log.episodes)} grasps in {len(last)} episodes: {words}")
    hand = GraspModel(args.model).info.hand
    if problem := Monitor(hand, settings.for_hand(hand)).diagnose(parts):
        print(f"warning: {problem}")
    if log.truths is not None:
        estimates = np.column_stack([columns[name][last] for name in POSE])
        for label, poses in (("first guess", log.guesses[last]), ("last grasp", estimates)):
            metres, radians = np.median(geometry.distance(poses, log.truths[last]), axis=1)
            print(f"median error, {label}: {metres * 1000:.2f} mm, {np.degrees(radians):.2f} deg")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
