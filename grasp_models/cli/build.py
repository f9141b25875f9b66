"""`grasp-models build`."""

import argparse
import logging

from grasp_models.arguments import bounded
from grasp_models.cli.options import add_seed, add_symmetry, add_workers
from grasp_models.cli.scene import add_scene_arguments, load_scene, save_region, scene_files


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
    from grasp_models.symmetry import parse_symmetries

    check_writable(args.output, inputs=scene_files(args))
    symmetries = parse_symmetries(args.symmetry or [])
    with workers(args.jobs, args.dask):
        simulator, regions = load_scene(args)
        from grasp_models.training import build

        build.log.addHandler(logging.StreamHandler())
        build.log.setLevel(logging.INFO)
        content = build.build(simulator, regions, symmetries=symmetries, effort=args.effort, seed=args.seed)
    write_atomically(args.output, content)
    print(f"{GraspModel(content).info}\nWrote {args.output}")
    save_region(args, regions)
