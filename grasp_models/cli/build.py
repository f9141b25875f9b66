"""`grasp-models build`."""

import argparse
import logging
from typing import TYPE_CHECKING

from grasp_models.arguments import bounded
from grasp_models.cli.options import add_seed, add_symmetry, add_workers
from grasp_models.cli.scene import (
    add_scene_arguments,
    load_physics,
    load_scene,
    part_mass,
    resting_note,
    save_region,
    scene_files,
)

if TYPE_CHECKING:
    from grasp_models.descriptions.parts.objects import GraspObject

_NOTICED_OFFSET = 0.001  # m


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scene_arguments(parser)
    parser.add_argument("-o", "--output", required=True, help="the ONNX model to write")
    parser.add_argument(
        "--effort",
        type=bounded(float, 0.001, 5),
        default=1.0,
        help="multiplies the grasps and the time: 0.1 for a first look, 3 for the last bit (default: 1)",
    )
    add_symmetry(parser)
    add_seed(parser)
    add_workers(parser)


def run(args: argparse.Namespace) -> None:
    from grasp_models.io.files import check_writable, write_atomically
    from grasp_models.model import GraspModel
    from grasp_models.parallel import workers

    check_writable(args.output, inputs=scene_files(args))
    symmetries = _declared_symmetries(args)
    with workers(args.jobs, args.dask):
        simulator, regions = load_scene(args)
        from grasp_models.training import build

        part, physics = simulator.object, load_physics(args, simulator)
        build.log.addHandler(logging.StreamHandler())
        build.log.setLevel(logging.INFO)
        content = build.build(
            simulator,
            regions,
            physics=physics,
            mass=part_mass(args, part),
            symmetries=symmetries,
            effort=args.effort,
            seed=args.seed,
        )
    write_atomically(args.output, content)
    notes = [None if args.support_plane else resting_note(part), _camera_note(part)]
    print(GraspModel(content).info, *filter(None, notes), f"Wrote {args.output}", sep="\n")
    save_region(args, regions)


def _declared_symmetries(args: argparse.Namespace) -> list[list[float]]:
    """Checked here too, so that a false one does not wait for the grasp search."""
    from grasp_models.descriptions.parts.symmetry_search import find_symmetries
    from grasp_models.simulation import load_object
    from grasp_models.symmetry import parse_symmetries

    if not args.symmetry:
        return []
    part = load_object(args.object, args.scale, args.centre_of_mass)
    return find_symmetries(part, parse_symmetries(args.symmetry, part.pivot))


def _camera_note(part: "GraspObject") -> str | None:
    middle = part.mesh.bounds.mean(axis=0)
    if (distance := float(middle @ middle) ** 0.5) < _NOTICED_OFFSET:
        return None
    return (
        f"The middle of the mesh's bounding box is at {(middle.round(4) + 0).tolist()} m. Isaac ROS "
        f"FoundationPose 4.4 is off by twice that, {2000 * distance:.1f} mm: if it is your camera, centre "
        "the mesh on that point first"
    )
