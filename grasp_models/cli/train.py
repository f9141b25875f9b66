"""`grasp-models train`."""

import argparse

from grasp_models.cli.options import add_seed, add_symmetry, add_workers
from grasp_models.cli.scene import scene_files
from grasp_models.errors import ModelError
from grasp_models.training import METHODS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", nargs="+", help="one or more grasp tables of one hand and object")
    parser.add_argument("-o", "--output", required=True, help="the ONNX model to write")
    parser.add_argument(
        "--method", type=str.lower, choices=METHODS, default=METHODS[0], help="default: %(default)s"
    )
    parser.add_argument(
        "--hand", help="hand file or built-in name, for joint names, the closed angle and drawing"
    )
    parser.add_argument(
        "--object", help="mesh file or built-in name, for drawing and for the margin of `lift`"
    )
    parser.add_argument("--scale", type=float, default=1.0, help="metres per unit of the mesh (default: 1)")
    parser.add_argument(
        "--region", action="append", help="region file; repeat for several (default: from the rows)"
    )
    add_symmetry(parser)
    add_seed(parser)
    add_workers(parser)


def run(args: argparse.Namespace) -> None:
    from dataclasses import replace

    import numpy as np

    from grasp_models.io.files import check_writable, write_atomically
    from grasp_models.io.regions import read_region
    from grasp_models.io.tables import GraspTable, check_same_readings, read_grasp_table
    from grasp_models.metadata import ObjectInfo
    from grasp_models.model import GraspModel
    from grasp_models.parallel import workers
    from grasp_models.symmetry import parse_symmetries, round_axes
    from grasp_models.training.train import train

    check_writable(args.output, inputs=[*args.table, *scene_files(args)])
    symmetries = parse_symmetries(args.symmetry or [])
    toothed = len(round_axes(symmetries)) > 0 and "round" not in " ".join(args.symmetry).lower()
    hand, object_info, pivot = None, ObjectInfo(), np.zeros(3)
    if args.hand or args.object:
        from grasp_models.descriptions.parts.symmetry_search import find_symmetries, is_toothed
        from grasp_models.simulation import load_hand, load_object

        hand = load_hand(args.hand).info if args.hand else None
        if args.object:
            part = load_object(args.object, scale=args.scale)
            object_info, pivot = part.info, np.array(part.pivot, float)
            if args.symmetry:  # with the mesh at hand, a false one is refused
                symmetries = find_symmetries(part, parse_symmetries(args.symmetry, pivot))
                toothed = is_toothed(part, symmetries)
    regions = [read_region(path, pivot=pivot) for path in args.region or ()]
    known = regions[0].pivot if regions else pivot if args.object else None
    tables = {path: read_grasp_table(path, pivot=known) for path in args.table}
    check_same_readings(tables)
    table = GraspTable.concatenate([tables[path] for path in args.table])
    object_info = replace(object_info, symmetries=symmetries, toothed=toothed)
    with workers(args.jobs, args.dask):
        try:
            content = train(
                table, args.method, regions=regions, hand=hand, object=object_info, seed=args.seed
            )
        except ModelError as error:
            raise ModelError(f"{', '.join(args.table)}: {error}") from None
    write_atomically(args.output, content)
    info = GraspModel(content).info
    print(info)
    if inferred := [name for name, given in (("closed angle", hand), ("region", regions)) if not given]:
        print(f"Inferred from the rows: {' and '.join(inferred)}")
    if info.rows < len(table):
        print(f"Left out: {len(table) - info.rows:,} rows outside the region")
    if unknown := int(np.isnan(table.stability[table.valid]).sum()):
        effect = (
            "so it predicts 0 and never says lift"
            if unknown == table.valid.sum()
            else "learned from the rest"
        )
        print(f"Stability: empty in {unknown:,} rows, {effect}")
    print(f"Wrote {args.output}")
