"""The hand, object and region options that `simulate` and `build` share."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from grasp_models.arguments import bounded
from grasp_models.cli.loose import cell_errors, grasps_on, loose_faces, plane_value
from grasp_models.errors import ConfigError

if TYPE_CHECKING:
    from grasp_models.geometry import Array
    from grasp_models.metadata import ObjectInfo
    from grasp_models.region import Region
    from grasp_models.simulation import GraspObject, PhysicsSimulator, Simulator
    from grasp_models.simulation.physics.search import FaceGrasps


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
    scene.add_argument("--picture", metavar="PNG", help="draw the best grasp, or a loose part's sequence")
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
        type=plane_value,
        nargs="+",
        action="append",
        metavar="N",
        help="a face that the part rests on, as the direction of up in the mesh's frame, such as 0 0 1; "
        "may be repeated, and `all` is every likely face. A fourth number, the plane's offset along it, is "
        "for a part that a fixture holds off the table",
    )
    loose.add_argument(
        "--clearance-mm",
        type=bounded(float, 0, 100),
        help="the least gap between hand and table (default: 4, or less for a low part)",
    )
    for unit, default, most in (("mm", 8.0, 20), ("deg", 5.0, 15)):
        scene.add_argument(
            f"--camera-{unit}",
            type=bounded(float, 0.01, most),
            default=default,
            help=f"the camera's error on each axis, as a standard deviation (default: {default:g})",
        )
    weight = loose.add_mutually_exclusive_group()
    weight.add_argument("--mass", type=float, metavar="KG", help="of the part")
    weight.add_argument(
        "--density", type=float, metavar="KG_PER_M3", help="of a solid part: 2700 for aluminium"
    )
    return where


def scene_files(args: argparse.Namespace) -> list[str | None]:
    return [args.hand, args.object, *(args.region or ())]


class Setup(NamedTuple):
    simulator: "Simulator"
    part: "ObjectInfo"  # with its symmetries and its mass
    regions: list["Region"]
    faces: list["FaceGrasps"]  # none unless the part is loose


def load_scene(args: argparse.Namespace) -> Setup:
    """The simulator and its checked regions. The picture comes first, as it explains a failed check."""
    from grasp_models.io.regions import read_region
    from grasp_models.region import Region
    from grasp_models.simulation import check_region

    simulator = load_simulator(args)
    pivot, part = simulator.object.pivot, described(args, simulator.object)
    regions = [read_region(path, pivot) for path in args.region or ()]
    if args.grasp:
        regions = [Region(_given_pose(args.grasp, pivot), cell_errors(args).half_widths, pivot)]
    resting = loose_faces(args, simulator, part)
    faces = grasps_on(args, resting, part, regions) if resting else []
    regions = (
        [region for face in faces for region in face.regions] or regions or _own_regions(args, simulator)
    )
    draw(
        args,
        simulator,
        faces[0].simulator if faces else None,
        faces[0].sequence if faces else regions[0].centre[None],
        regions[0],
    )
    for region, name in zip(regions, args.region or ["the region"] * len(regions), strict=True):
        check_region(simulator, region, name)
    return Setup(simulator, part, regions, faces)


def described(args: argparse.Namespace, obj: "GraspObject") -> "ObjectInfo":
    """What a model keeps of the part. Its symmetries are sought only where something needs them."""
    from grasp_models.descriptions.parts.summary import full_info
    from grasp_models.symmetry import parse_symmetries

    if "symmetry" not in args and not args.support_plane:
        return obj.info
    return full_info(
        obj, part_mass(args, obj), parse_symmetries(getattr(args, "symmetry", None) or (), obj.pivot)
    )


def load_simulator(args: argparse.Namespace) -> "Simulator":
    from grasp_models.simulation import load_hand, load_object

    hand, obj = load_hand(args.hand), load_object(args.object, args.scale, args.centre_of_mass)
    part_mass(args, obj)
    from grasp_models.simulation import Simulator  # last, so that bad input does not wait for the compiler

    return Simulator(hand if args.friction is None else replace(hand, friction=args.friction), obj)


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


def draw(
    args: argparse.Namespace,
    simulator: "Simulator",
    physics: "PhysicsSimulator | None",
    poses: "Array",
    region: "Region | None",
) -> None:
    """With its table if the part is loose: always for `build`, and for `simulate` with `--physics`."""
    if not args.picture:
        return
    if physics and getattr(args, "physics", True):
        from grasp_models.simulation.physics.picture import draw_sequence

        draw_sequence(args.picture, physics, poses, part_mass(args, physics.object) or physics.light_mass)
    else:
        from grasp_models.simulation.picture import draw_grasp

        draw_grasp(args.picture, simulator, poses[0], region)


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
    support = SupportPlane.under(obj, args.support_plane[0]) if args.support_plane else None
    found = default_region(simulator, support, args.seed)
    return [replace(found, half_widths=cell_errors(args).half_widths)]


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
