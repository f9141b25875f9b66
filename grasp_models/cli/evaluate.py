"""`grasp-models evaluate`."""

import argparse
import json
from pathlib import Path

from grasp_models.cli.options import add_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("table", help="a grasp table that the model was not trained on")
    parser.add_argument(
        "-o", "--output", help="the plots, as .png, .svg or .pdf (default: MODEL_on_TABLE.png)"
    )
    parser.add_argument("--json", action="store_true", help="print the errors as JSON, and plot only with -o")


def run(args: argparse.Namespace) -> None:
    from grasp_models.io.tables import read_grasp_table
    from grasp_models.metadata import format_errors
    from grasp_models.model import GraspModel
    from grasp_models.training.evaluate import evaluate

    model = GraspModel(args.model)
    table = read_grasp_table(args.table, pivot=model.info.regions[0].pivot)
    result = evaluate(model, table, args.table)
    outside = len(table) - len(result.table)
    plots = args.output or (None if args.json else f"{Path(args.model).stem}_on_{Path(args.table).stem}.png")
    if plots:
        from grasp_models.training.error_plots import save_error_plots

        save_error_plots(result, plots, f"{Path(args.model).name} on {Path(args.table).name}")
    if args.json:
        print(json.dumps({"rows": len(result.table), "rows_outside_region": outside, **result.errors}))
        return
    print(f"Errors on {len(result.table):,} rows", end="")
    print(f" ({outside:,} more are outside the trained region):" if outside else ":")
    print(f"{format_errors(result.errors, result.unit)}\nPlots: {plots}")
