"""The hand, object and region options that `simulate` and `build` share."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from grasp_models.arguments import bounded
from grasp_models.errors import ConfigError

if TYPE_CHECKING:
    from grasp_models.geometry import Array
    from grasp_models.region import Region
    from grasp_models.simulation import GraspObject, PhysicsSimulator, Simulator

_ON_THE_TABLE = 0.002  # m between the part's lowest point and a plane that it rests on


def add_scene_arguments(parser: argparse.ArgumentParser) -> argparse._MutuallyExclusiveGroup:
    """Returns the options that say where to grasp."""
    scene = parser.add_argument_group("scene")
    scene.add_argument("--hand", required=True, help="a hand file, or barrett or parallel")
    scene.add_argument(
        "--object",
        required=True,
        help="a mesh or CAD file (OBJ, STL, PLY, OFF, glTF, COLLADA, STEP, 3MF), or flange, car1..3, "
        "mug1..3, bottle1..3, hammer1..3",
    )
    scene.add_argument(
        "--scale", type=bounded(float, 1e-9), default=1.0, help="of the mesh: 0.001 for millimetres"
    )
    scene.add_argument("--friction", type=bounded(float, 0, 5), help="default: the hand file's, else 0.4")
    scene.add_argument(
        "--centre-of-mass",
        type=float,
        nargs=3,
        metavar=("X", "Y", "Z"),
        help="in metres, in the mesh's frame (default: the centroid)",
    )
    scene.add_argument("--picture", metavar="PNG", help="draw the grasp at the middle of the first region")
    where = parser.add_argument_group(
        "where to grasp (default: search for a robust grasp)"
    ).add_mutually_exclusive_group()
    where.add_argument("--region", action="append", help="a region file; may be repeated")
    where.add_argument(
        "--grasp",
        type=float,
        nargs="+",
        metavar="N",
        help="a region around this pose of the object in the palm: x y z, then qx qy qz qw or roll pitch yaw",
    )
    loose = parser.add_argument_group("a loose part on a table")
    loose.add_argument(
        "--support-plane",
        type=float,
        nargs="+",
        metavar="N",
        help="the face that the part rests on, as the direction of up in the mesh's frame, such as 0 0 1. A "
        "fourth number, the plane's offset along it, is for a part that a fixture holds off the table",
    )
    weight = loose.add_mutually_exclusive_group()
    weight.add_argument("--mass", type=float, metavar="KG", help="of the part")
    weight.add_argument(
        "--density", type=float, metavar="KG_PER_M3", help="of a solid part: 2700 for aluminium"
    )
    return where


def scene_files(args: argparse.Namespace) -> list[str | None]:
    return [args.hand, args.object, *(args.region or ())]


def load_scene(args: argparse.Namespace) -> tuple["Simulator", list["Region"]]:
    """The simulator and its checked regions. The picture comes first, as it explains a failed check."""
    from grasp_models.io.regions import read_region
    from grasp_models.simulation import check_region, region_around

    simulator = load_simulator(args)
    pivot = simulator.object.pivot
    regions = [read_region(path, pivot) for path in args.region or ()]
    if args.grasp:
        regions = [region_around(_given_pose(args.grasp, pivot), pivot)]
    regions = regions or _own_regions(args, simulator)
    draw(args, simulator, regions[0].centre, regions[0])
    for region, name in zip(regions, args.region or ["the region"] * len(regions), strict=True):
        check_region(simulator, region, name)
    return simulator, regions


def load_simulator(args: argparse.Namespace) -> "Simulator":
    from dataclasses import replace

    from grasp_models.simulation import load_hand, load_object

    hand, obj = load_hand(args.hand), load_object(args.object, args.scale, args.centre_of_mass)
    part_mass(args, obj)
    from grasp_models.simulation import Simulator  # last, so that bad input does not wait for the compiler

    return Simulator(hand if args.friction is None else replace(hand, friction=args.friction), obj)


def load_physics(args: argparse.Namespace, simulator: "Simulator") -> "PhysicsSimulator | None":
    """None unless `--support-plane` gives a table that the part rests on."""
    from grasp_models.simulation import SupportPlane

    if not args.support_plane:
        return None
    support = SupportPlane.under(simulator.object, args.support_plane)
    if abs(support.offset - SupportPlane.under(simulator.object, support.normal).offset) > _ON_THE_TABLE:
        return None
    if "physics_simulator" not in args:
        from grasp_models.simulation import PhysicsSimulator

        args.physics_simulator = PhysicsSimulator(simulator.hand, simulator.object, support)
    return args.physics_simulator


def part_mass(args: argparse.Namespace, obj: "GraspObject") -> float | None:
    """In kg, from `--mass` or `--density`."""
    from grasp_models.simulation.physics.conditions import mass_of

    return mass_of(obj, args.mass, args.density)


def resting_note(obj: "GraspObject") -> str:
    from grasp_models.simulation.physics.resting import describe_planes

    return (
        f"This is for a fixed part. If {obj.name} lies loose on a table, give --support-plane. It can rest "
        f"on (with the share of drops that end there): {describe_planes(obj)}"
    )


def draw(args: argparse.Namespace, simulator: "Simulator", pose: "Array", region: "Region | None") -> None:
    """With its table if the part is loose: always for `build`, and for `simulate` with `--physics`."""
    if not args.picture:
        return
    if getattr(args, "physics", True) and (physics := load_physics(args, simulator)):
        from grasp_models.simulation.physics.picture import draw_loose_grasp

        draw_loose_grasp(args.picture, physics, pose, part_mass(args, physics.object) or physics.light_mass)
    else:
        from grasp_models.simulation.picture import draw_grasp

        draw_grasp(args.picture, simulator, pose, region)


def save_region(args: argparse.Namespace, regions: list["Region"]) -> None:
    """Write regions that came from no file beside the output. Call it once the output is written."""
    from grasp_models.io.files import keeping_earlier
    from grasp_models.io.regions import write_region

    if args.region or not (beside := Path(args.output or args.picture)).is_file():
        return
    for number, region in enumerate(regions, 1):
        path = beside.with_suffix(f".region{number if number > 1 else ''}.yaml")
        with keeping_earlier(path) as kept:
            write_region(path, region)
        for name in kept:
            print(f"{name}: the region that was there before")
        print(f"{path}: {region}")


def _own_regions(args: argparse.Namespace, simulator: "Simulator") -> list["Region"]:
    from grasp_models.descriptions.parts.built_in import BUILT_IN_HAND_FOR
    from grasp_models.simulation import SupportPlane, built_in_region, default_region

    obj = simulator.object
    if BUILT_IN_HAND_FOR.get(args.object) == args.hand and args.scale == 1 and not args.support_plane:
        return [built_in_region(args.object)]
    print("searching for a robust grasp", file=sys.stderr)
    if (physics := load_physics(args, simulator)) is None:
        support = SupportPlane.under(obj, args.support_plane) if args.support_plane else None
        return [default_region(simulator, support, args.seed)]
    from grasp_models.descriptions.parts.symmetry_search import find_symmetries
    from grasp_models.simulation import search_grasps

    return search_grasps(
        physics,
        part_mass(args, obj),
        args.seed,
        symmetries=find_symmetries(obj),
        report=lambda line: print(line, file=sys.stderr),
    )


def _given_pose(values: list[float], pivot: "Array") -> "Array":
    import numpy as np

    from grasp_models import geometry
    from grasp_models.io.tables import MAX_ANGLE, MAX_REACH

    position, turn = np.array(values[:3]), np.array(values[3:])
    if len(turn) not in (3, 4):
        raise ConfigError(
            f"--grasp takes x y z, then qx qy qz qw or roll pitch yaw; got {len(values)} numbers"
        )
    if np.abs(turn).max() > MAX_ANGLE:
        raise ConfigError("--grasp has an angle beyond 2π: degrees? Use radians")
    pose = geometry.as_poses([*position, *(turn if len(turn) == 4 else geometry.from_rpy(turn))], "--grasp")
    if (reach := np.abs(geometry.transform(pose, pivot)).max()) >= MAX_REACH:
        raise ConfigError(f"--grasp is {reach:g} m from the palm: millimetres? Use metres")
    return pose
