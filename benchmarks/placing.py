"""Build a model of each machined part, teach its nest, and place parts in the package's own simulator.

The robots have the default constant errors, and the camera is off by 3 mm and 2°. The simulator is the one
that the models learn from, so this shows how they cope with shapes, and not with real physics.
"""

import argparse
import contextlib
import io
import tempfile
from pathlib import Path

import joblib

from benchmarks.parts import PARTS
from benchmarks.timing import print_table
from grasp_models import GraspModel, cli
from grasp_models.parallel import workers
from grasp_models.simulation import PhysicsSimulator, SupportPlane, load_hand, load_object
from grasp_models.training.production import cell_settings, produce
from grasp_models.training.prospects import summarise


def rows_of(name: str, folder: Path, args: argparse.Namespace) -> list[list[object]]:
    part, mesh, path = PARTS[name], folder / f"{name}.obj", folder / f"{name}.onnx"
    part.mesh.export(mesh, digits=9)
    options = (
        f"--density {part.density} --support-plane 0 0 1 --camera-mm 3 --camera-deg 2 --effort {args.effort}"
    )
    with contextlib.redirect_stdout(io.StringIO()):
        if not path.exists() and cli.main(
            ["build", "--hand", args.hand, "--object", str(mesh), "-o", str(path), *options.split()]
        ):
            return [[name, "no model", "", "", "", "", ""]]
    model, obj, rows = GraspModel(path), load_object(mesh), []
    physics = PhysicsSimulator(load_hand(args.hand), obj, SupportPlane.under(obj, [0, 0, 1]))
    for touch in (False, True):
        settings = cell_settings(
            model, model.info.object.mass, tolerance_mm=0.5, tolerance_deg=2.0, touch=touch
        )
        with workers():
            jobs = (
                joblib.delayed(produce)(
                    path.read_bytes(), physics, settings, True, args.n, [args.seed, robot]
                )
                for robot in range(args.robots)
            )
            found = summarise("", settings, [run for runs in joblib.Parallel()(jobs) for run in runs])
        rows.append(
            [
                name,
                "touch" * touch,
                f"{found.fit:.0%}",
                f"{found.misplaced:.0%}",
                f"{found.actions:.1f}",
                f"{found.mm:.2f}",
                found.cause[:150],
            ]
        )
        if found.fit >= 0.9:
            break
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[name for name, part in PARTS.items() if part.held_out])
    parser.add_argument("--hand", default="parallel")
    parser.add_argument("--models", type=Path, help="a folder that keeps the models")
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--robots", type=int, default=4)
    parser.add_argument("-n", type=int, default=15, help="parts on each robot")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = [row for name in args.names for row in rows_of(name, args.models or Path(scratch), args)]
    print_table(
        [
            "Part",
            "Setting",
            "Fit in 0.5 mm and 2°",
            "Misplaced",
            "Actions",
            "Median mm",
            "Most of the others",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
