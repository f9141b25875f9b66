"""The `grasp-models` command.

Each command is a module here with `add_arguments(parser)` and `run(args)`. Only the chosen one is
imported, and it imports its heavy libraries inside `run`, so that help and small jobs start at once.
"""

import argparse
import atexit
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NamedTuple

from grasp_models import __version__
from grasp_models.errors import GraspModelsError
from grasp_models.io.files import check_replaceable
from grasp_models.io.kinds import Kind


class Command(NamedTuple):
    summary: str
    extras: str = ""  # that it needs
    output: Kind | None = None  # of the file that `-o` names


COMMANDS = {
    "hand": Command("draft a hand file from a URDF", "sim", Kind.HAND),
    "simulate": Command("close a hand on an object and write a grasp table", "sim", Kind.GRASP_TABLE),
    "train": Command("fit a model to a grasp table", "train", Kind.MODEL),
    "build": Command("simulate and train: from a hand and a mesh to a model", "sim,train", Kind.MODEL),
    "predict": Command("finger angles and stability for a list of poses", "", Kind.PREDICTIONS),
    "evaluate": Command("a model's errors on a grasp table, with plots", "train", Kind.PICTURE),
    "info": Command("show a model's metadata"),
    "localize": Command("estimate poses from a grasp log", "", Kind.ESTIMATES),
    "replay": Command("the nodes' results for a bag, without ROS", "bags", Kind.REPLAYED),
    "study": Command("compare the methods, as a report", "sim,train"),
    "demo": Command("run both nodes against a simulated robot", "sim,bags"),
    "dataset": Command("turn a bag of real grasps into a grasp table", "bags", Kind.GRASP_TABLE),
    "calibrate": Command("learn a real hand's offsets and mounting from a fixture", "", Kind.CALIBRATION),
    "skill": Command("learn closing efforts from demonstration bags", "skill", Kind.SKILL),
}


def main(argv: Sequence[str] | None = None) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads spin; joblib shares out the cores
    if argv is not None:
        return _run(list(argv))
    statuses: list[int] = []
    atexit.register(_leave, statuses)  # first, so that the libraries' own handlers run before it
    statuses.append(_run(sys.argv[1:]))
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C ends those handlers without a traceback
    return statuses[0]


def _leave(statuses: list[int]) -> None:
    """Skip Python's teardown: it takes 50 ms, and crashes under a compiler thread that Ctrl-C left behind."""
    for status in statuses:
        with suppress(BrokenPipeError):
            sys.stdout.flush()
        os._exit(status)


def _run(argv: list[str]) -> int:
    args = _parser(argv[0] if argv else "").parse_args(argv)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that scratch files are removed
    try:
        if (kind := COMMANDS[args.command].output) and args.output:
            check_replaceable(args.output, kind)  # writing checks it too, but only after all the work
        return import_module(f"{__name__}.{args.command}").run(args) or 0
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        return 141
    except (GraspModelsError, OSError) as error:
        return _fail(args.command, str(error))
    except ModuleNotFoundError as error:
        extras = COMMANDS[args.command].extras or "all"
        return _fail(args.command, f'needs {error.name}: in the source folder, run pip install ".[{extras}]"')
    except MemoryError:
        return _fail(args.command, "out of memory: decimate a large mesh, or ask for fewer rows or --jobs")
    except KeyboardInterrupt:
        return _fail(args.command, "interrupted", 130)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="grasp-models", description="Object pose and grasp stability from a gripper's joint positions."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, *_) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            import_module(f"{__name__}.{name}").add_arguments(command)
    return parser


def _fail(command: str, message: str, status: int = 1) -> int:
    print(f"grasp-models {command}: {message}", file=sys.stderr)
    return status
