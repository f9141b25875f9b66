"""`grasp-models build`."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from grasp_models.arguments import bounded
from grasp_models.cli.loose import cell_errors
from grasp_models.cli.options import add_seed, add_symmetry, add_workers
from grasp_models.cli.parameter_file import write_parameters
from grasp_models.cli.scene import (
    add_scene_arguments,
    load_scene,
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
    with workers(args.jobs, args.dask):
        simulator, part, regions, faces = load_scene(args)
        from grasp_models.training import build

        build.log.addHandler(logging.StreamHandler())
        build.log.setLevel(logging.INFO)
        if faces:
            content = build.build_loose(faces, part, cell_errors(args), args.effort, args.seed)
        else:
            content = build.build_fixed(simulator, part, regions, cell_errors(args), args.effort, args.seed)
    write_atomically(args.output, content)
    info = GraspModel(content).info
    notes = [None if args.support_plane else resting_note(simulator.object), _camera_note(simulator.object)]
    print(info, *filter(None, notes), f"Wrote {args.output}", sep="\n")
    save_region(args, regions)
    if faces and (path := Path(args.output)).is_file():
        print(write_parameters(path, info))


def _camera_note(part: "GraspObject") -> str | None:
    middle = part.mesh.bounds.mean(axis=0)
    if (distance := float(middle @ middle) ** 0.5) < _NOTICED_OFFSET:
        return None
    return (
        f"The middle of the mesh's bounding box is at {(middle.round(4) + 0).tolist()} m. Isaac ROS "
        f"FoundationPose 4.4 is off by twice that, {2000 * distance:.1f} mm: if it is your camera, centre "
        "the mesh on that point first"
    )
