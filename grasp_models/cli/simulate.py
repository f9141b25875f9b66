"""`grasp-models simulate`."""

import argparse
from typing import TYPE_CHECKING

from grasp_models.arguments import bounded
from grasp_models.cli.options import add_seed, add_workers
from grasp_models.cli.scene import (
    add_scene_arguments,
    draw,
    load_scene,
    load_simulator,
    save_region,
    scene_files,
)
from grasp_models.errors import ConfigError
from grasp_models.simulation.sampling import MAX_POSES, grid_region, sample_region

if TYPE_CHECKING:
    from grasp_models.geometry import Array
    from grasp_models.io.tables import GraspTable
    from grasp_models.region import Region

DEFAULT_ROWS = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scene_arguments(parser).add_argument("--poses", metavar="CSV", help="simulate just these poses")
    count = parser.add_mutually_exclusive_group()
    count.add_argument(
        "-n",
        type=bounded(int, 1, MAX_POSES),
        help=f"poses, shared among the regions (default: {DEFAULT_ROWS})",
    )
    count.add_argument("--grid", action="store_true", help="a regular grid of 9,075 poses in each region")
    parser.add_argument(
        "-o", "--output", metavar="CSV", help="the grasp table; may be left out with --picture"
    )
    parser.add_argument("--angles-only", action="store_true", help="faster; stability is left as nan")
    add_seed(parser)
    add_workers(parser)


def run(args: argparse.Namespace) -> None:
    from grasp_models.io.tables import read_poses, write_grasp_table
    from grasp_models.parallel import workers
    from grasp_models.progress import progress_bar

    _check_arguments(args)
    poses = read_poses(args.poses) if args.poses else None
    with workers(args.jobs, args.dask):
        if poses is None:
            simulator, regions = load_scene(args)
            poses = _poses_in(regions, args) if args.output else None
        else:
            simulator, regions = load_simulator(args), []
            draw(args, simulator, poses[0], None)
        if poses is not None and args.output:
            with progress_bar(len(poses), "simulating", " grasps") as bar:
                table = simulator.run(poses, stability=not args.angles_only, progress=bar.update)
            write_grasp_table(args.output, table)
            print(f"{args.output}: {_summary(table, simulator.hand.closed_angle)}")
    save_region(args, regions)


def _check_arguments(args: argparse.Namespace) -> None:
    from grasp_models.io.files import check_writable

    if not (args.output or args.picture):
        raise ConfigError("nothing to write: give -o TABLE.csv, --picture GRASP.png or both")
    if args.poses and (args.n or args.grid):
        raise ConfigError("--poses names every pose: leave out -n and --grid")
    if args.output:
        check_writable(args.output, inputs=[*scene_files(args), args.poses])


def _poses_in(regions: list["Region"], args: argparse.Namespace) -> "Array":
    import numpy as np

    if args.grid:
        return np.concatenate([grid_region(region) for region in regions])
    each, spare = divmod(args.n or DEFAULT_ROWS, len(regions))
    return np.concatenate(
        [sample_region(region, each + (index < spare), args.seed) for index, region in enumerate(regions)]
    )


def _summary(table: "GraspTable", closed_angle: float) -> str:
    free = table[table.valid]
    if not len(free):
        return f"{len(table):,} grasps, and the open hand collides in all of them"
    touching = (free.angles < closed_angle).all(axis=1).mean()
    text = f"{len(table):,} grasps, {1 - table.valid.mean():.0%} collide; of the others {touching:.0%} touch"
    text += " with all fingers"
    if (best := free.stability.max()) >= 0:
        text += f" and {(free.stability > 0).mean():.0%} have force closure (stability up to {best:.3f})"
    return text
