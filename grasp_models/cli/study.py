"""`grasp-models study`."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from grasp_models.arguments import bounded
from grasp_models.cli.options import add_seed, add_workers
from grasp_models.errors import ConfigError
from grasp_models.training import METHODS
from grasp_models.training.study import PRESETS, TEST_FOLDS

_QUICK: dict[str, Any] = {
    "objects": ["car1", "mug1", "bottle1", "hammer1"],
    "folds": 2,
    "rows": 2500,
    "search_rows": 600,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tables", nargs="*", help="grasp tables, one for each object (default: built-in objects)"
    )
    parser.add_argument(
        "-o",
        "--output",
        default="study",
        help="folder for the report; give it again to resume (default: study)",
    )
    parser.add_argument("--objects", nargs="+", metavar="NAME", help="built-in objects (default: all twelve)")
    parser.add_argument(
        "--methods", nargs="+", type=str.lower, choices=METHODS, default=METHODS, help="default: all"
    )
    parser.add_argument(
        "--preset",
        choices=PRESETS,
        default=PRESETS[0],
        help="tuned (default): search the settings; thesis: use its own for its four methods",
    )
    parser.add_argument(
        "--folds", type=bounded(int, 1, TEST_FOLDS), help=f"test folds to run (default: all {TEST_FOLDS})"
    )
    parser.add_argument(
        "--rows", type=bounded(int, 100), help="most rows to use of each table (default: all)"
    )
    parser.add_argument(
        "--search-rows",
        type=bounded(int, 40),
        help="most valid rows of each table in the search (default: all)",
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help="a few minutes: four objects, 2 folds, 2,500 rows, 600 in the search",
    )
    add_seed(parser)
    add_workers(parser)


def run(args: argparse.Namespace) -> None:
    from grasp_models.parallel import workers
    from grasp_models.training.study.protocol import Protocol, run_study
    from grasp_models.training.study.report import overview, write_report, write_results
    from grasp_models.training.study.subjects import built_in_subjects, table_subjects
    from grasp_models.training.study.summary import Summary

    if args.tables and args.objects:
        raise ConfigError("give tables or --objects, not both")
    chosen: dict[str, Any] = {
        name: getattr(args, name) or (value if args.quick else None) for name, value in _QUICK.items()
    }
    methods, folds = list(dict.fromkeys(args.methods)), chosen["folds"] or TEST_FOLDS
    protocol = Protocol(methods, args.preset, folds, chosen["rows"], chosen["search_rows"], args.seed)
    folder = Path(args.output)
    _check_folder(folder, args.tables)
    with workers(args.jobs, args.dask):
        subjects = table_subjects(args.tables) if args.tables else built_in_subjects(chosen["objects"])
        summary = Summary(run_study(subjects, protocol, folder / "fits", partial(print, flush=True)))
    source = (
        "The tables were given as files."
        if args.tables
        else "The grasps are simulated, with the built-in hand."
    )
    write_results(folder / "results.csv", summary)
    write_report(folder / "report.html", summary, protocol, source)
    header, rows = overview(summary)
    for row in (header, *rows):
        print("  ".join(cell.rjust(len(name)) for cell, name in zip(row, header, strict=True)))
    print(f"Wrote {folder / 'report.html'} and {folder / 'results.csv'}")


def _check_folder(folder: Path, tables: list[str]) -> None:
    from grasp_models.io.files import check_writable

    if not folder.exists():
        check_writable(folder)
    elif not folder.is_dir():
        raise ConfigError(f"{folder}: is a file; a study writes a folder")
    else:
        for path in (folder / "results.csv", folder / "report.html"):
            check_writable(path, inputs=tables)
            if path.exists() and not (folder / "fits").is_dir():
                raise ConfigError(f"{path}: is not from a study, and would be lost; give another folder")
