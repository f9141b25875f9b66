"""`grasp-models simulate`."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING

from grasp_models.arguments import bounded
from grasp_models.cli.loose import loose_faces
from grasp_models.cli.options import add_seed, add_workers
from grasp_models.cli.scene import (
    add_scene_arguments,
    described,
    draw,
    load_scene,
    load_simulator,
    part_mass,
    save_region,
    scene_files,
)
from grasp_models.errors import ConfigError
from grasp_models.simulation.sampling import MAX_POSES, grid_region, sample_region

if TYPE_CHECKING:
    from grasp_models.geometry import Array
    from grasp_models.io.tables import GraspTable
    from grasp_models.region import Region
    from grasp_models.simulation import PhysicsSimulator, Simulator

DEFAULT_ROWS = 10_000
Progress = Callable[[int], object]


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
    parser.add_argument(
        "--physics",
        action="store_true",
        help="the part is loose: write where each grasp pushes it and whether it holds. Needs "
        "--support-plane, and --mass or --density",
    )
    add_seed(parser)
    add_workers(parser)


def run(args: argparse.Namespace) -> None:
    from grasp_models.io.tables import read_poses
    from grasp_models.parallel import workers
    from grasp_models.progress import progress_bar

    _check_arguments(args)
    with workers(args.jobs, args.dask):
        if not args.poses:
            simulator, _, regions, faces = load_scene(args)
            physics = faces[0].simulator if faces else None
            poses = _poses_in(regions, args) if args.output else None
        else:
            simulator, regions = load_simulator(args), []
            poses = read_poses(args.poses, simulator.object.pivot)
            physics = (
                next(iter(loose_faces(args, simulator, described(args, simulator.object))), None)
                if args.physics
                else None
            )
            draw(args, simulator, physics, poses[:1], None)
        if poses is not None and args.output:
            with progress_bar(len(poses), "simulating", " grasps") as bar:
                summary = (
                    _write_loose(args, physics, poses, bar.update)
                    if physics and args.physics
                    else _write_fixed(args, simulator, poses, bar.update)
                )
            print(f"{args.output}: {summary}")
    save_region(args, regions)


def _write_fixed(args: argparse.Namespace, simulator: "Simulator", poses: "Array", progress: Progress) -> str:
    from grasp_models.io.tables import write_grasp_table

    table = simulator.run(poses, stability=not args.angles_only, progress=progress)
    write_grasp_table(args.output, table)
    return _summary(table, simulator.hand.closed_angle)


def _write_loose(
    args: argparse.Namespace, physics: "PhysicsSimulator", poses: "Array", progress: Progress
) -> str:
    import numpy as np

    from grasp_models import geometry

    mass = part_mass(args, physics.object)
    assert mass  # `_check_arguments` saw to that
    grasps = physics.run(poses, mass, seed=args.seed, progress=progress)
    grasps.write(args.output)
    text = f"{len(grasps):,} grasps, {1 - grasps.valid.mean():.0%} hit the part or the table"
    if not len(free := grasps[grasps.valid]):
        return text
    before, gripped = (geometry.transform(each, physics.object.pivot) for each in (free.before, free.gripped))
    push = 1000 * np.median(np.linalg.norm(gripped - before, axis=1))
    return f"{text}; of the others {free.held.mean():.0%} hold, and the median push is {push:.1f} mm"


def _check_arguments(args: argparse.Namespace) -> None:
    from grasp_models.io.files import check_writable

    if not (args.output or args.picture):
        raise ConfigError("nothing to write: give -o TABLE.csv, --picture GRASP.png or both")
    if args.poses and (args.n or args.grid):
        raise ConfigError("--poses names every pose: leave out -n and --grid")
    if args.physics and (
        [len(each) for each in args.support_plane or ()] != [3] or (args.mass, args.density) == (None, None)
    ):
        raise ConfigError("--physics needs --support-plane NX NY NZ, once, and --mass or --density")
    if args.physics and args.angles_only:
        raise ConfigError("--angles-only is for a fixed part: leave it out, or --physics")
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
