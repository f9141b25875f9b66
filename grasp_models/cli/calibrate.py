"""`grasp-models calibrate`: a hand's calibration from a table of grasps of a fixture."""

import argparse
import sys
from typing import TYPE_CHECKING

from grasp_models.arguments import bounded
from grasp_models.cli.bag_options import add_parameter_options, given_parameters
from grasp_models.cli.options import add_model

if TYPE_CHECKING:
    from grasp_models.calibration.learning import CalibrationFit
    from grasp_models.geometry import Array
    from grasp_models.settings import Settings

_UNLIKELY_SIGMAS = 3.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    from grasp_models.calibration.learning import FIXTURE_DEG, FIXTURE_MM

    add_model(parser)
    parser.add_argument(
        "table", help="a grasp table of the model's object: exact poses, and the angles that the hand read"
    )
    parser.add_argument("-o", "--output", required=True, help="the calibration, a YAML file")
    for unit, default, what in (("mm", FIXTURE_MM, "position and surface"), ("deg", FIXTURE_DEG, "angles")):
        parser.add_argument(
            f"--fixture-{unit}",
            type=bounded(float, 0, 10),
            default=default,
            metavar="X",
            help=f"standard deviation of the fixture's measured {what} (default: %(default)s)",
        )
    add_parameter_options(parser)


def run(args: argparse.Namespace) -> None:
    from grasp_models.calibration.file import write_calibration
    from grasp_models.calibration.learning import fit_calibration, fixture_std
    from grasp_models.errors import ConfigError, TableError
    from grasp_models.io.files import check_writable
    from grasp_models.io.tables import check_reading_count, read_grasp_table
    from grasp_models.model import GraspModel
    from grasp_models.nodes.settings import split_settings

    check_writable(args.output, inputs=[args.model, args.table, *args.params])
    model, (_, settings) = GraspModel(args.model), split_settings(given_parameters(args))
    settings = settings.for_hand(model.info.hand)
    table = read_grasp_table(args.table, need_stability=False, pivot=model.info.regions[0].pivot)
    check_reading_count(args.table, table.fingers, model.info.hand.joint_names)
    if not len(table := table[table.valid]):
        raise TableError(f"{args.table}: no row is valid")
    try:
        fixture = fixture_std(args.fixture_mm, args.fixture_deg)
        fit = fit_calibration(model, table.poses, table.angles, settings, fixture)
    except ConfigError as error:
        raise TableError(f"{args.table}: {error}") from None
    write_calibration(args.output, fit.calibration)
    _print_curves(fit)
    _print_mounting(fit, settings, model.info.regions[0].middle)
    print(f"Wrote {args.output}")


def _print_curves(fit: "CalibrationFit") -> None:
    calibration = fit.calibration
    unit, factor = ("mm", 1000) if calibration.hand.sliding else ("rad", 1)
    print(f"finger    contacts  gap open  gap closed  median error before  after ({unit})")
    for finger, gaps in enumerate(factor * calibration.gaps):
        curve = f"{calibration.grasps[finger]:8d}  {gaps[0]:+8.4f}  {gaps[-1]:+10.4f}"
        errors = f"{factor * fit.before[finger]:19.4f}  {factor * fit.after[finger]:.4f}"
        print(f"finger_{finger + 1}  {curve}  {errors}")


def _print_mounting(fit: "CalibrationFit", settings: "Settings", grasp: "Array") -> None:
    """`grasp` [3] is where the fixture was held, in the palm's frame."""
    import numpy as np

    from grasp_models.settings import per_axis

    errors, units = fit.calibration.errors(), per_axis(1, 1)
    if errors.mount is None or errors.mount_covariance is None:
        return
    prior = per_axis(settings.mount_mm, settings.mount_deg)
    rows = {"learned": errors.mount, "std": np.sqrt(np.diag(errors.mount_covariance)), "std before": prior}
    print("mounting      x mm    y mm    z mm   x deg   y deg   z deg")
    for name, values in rows.items():
        print(f"{name:<10}" + "".join(f"{value:8.2f}" for value in values / units))
    lever = np.hstack([np.eye(3), np.cross(grasp, np.eye(3))])
    x, y, z = 1000 * np.sqrt(np.diag(lever @ errors.mount_covariance @ lever.T))
    print(f"Where it grasps, the hand's position now has a std of {x:.2f}, {y:.2f} and {z:.2f} mm.")
    if (np.abs(errors.mount) > _UNLIKELY_SIGMAS * prior + 1e-12).any():
        print(
            "warning: the mounting is further off than mount_mm and mount_deg expect, so only part of its"
            " error was learned. Check the fixture's pose, and raise them, as in -p mount_mm:=5",
            file=sys.stderr,
        )
