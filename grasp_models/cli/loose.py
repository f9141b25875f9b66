"""The resting faces of `build` and `simulate`, and the search for their grasps."""

import argparse
import sys
from dataclasses import replace
from typing import TYPE_CHECKING

from grasp_models.errors import ConfigError

if TYPE_CHECKING:
    from grasp_models.metadata import ObjectInfo
    from grasp_models.region import Region
    from grasp_models.simulation import PhysicsSimulator, Simulator
    from grasp_models.simulation.physics.cell_errors import CellErrors
    from grasp_models.simulation.physics.search import FaceGrasps

ALL = "all"
_ON_THE_TABLE = 0.002  # m between the part's lowest point and a plane that it rests on


def plane_value(text: str) -> float | str:
    return ALL if text.lower() == ALL else float(text)


def cell_errors(args: argparse.Namespace) -> "CellErrors":
    from grasp_models.simulation.physics.cell_errors import CellErrors

    return CellErrors(args.camera_mm, args.camera_deg, args.clearance_mm)


def loose_faces(
    args: argparse.Namespace, simulator: "Simulator", part: "ObjectInfo"
) -> list["PhysicsSimulator"]:
    """One for each distinct face of `--support-plane`. None without it, or if a fixture holds the part up."""
    from grasp_models.simulation import SupportPlane

    obj, given = simulator.object, args.support_plane or []
    if any(ALL in values and len(values) > 1 for values in given):
        raise ConfigError("--support-plane takes `all`, or the numbers of one plane")
    planes = [SupportPlane.under(obj, values) for values in given if values != [ALL]]
    if any(abs(each.offset - SupportPlane.under(obj, each.normal).offset) > _ON_THE_TABLE for each in planes):
        if len(given) > 1:
            raise ConfigError("a --support-plane below the part is for a fixture, and takes no second one")
        return []
    if not given:
        return []
    from grasp_models.simulation import PhysicsSimulator
    from grasp_models.simulation.physics.faces import is_same_face, likely_faces
    from grasp_models.twins import Twins

    twins, found = Twins.of(part), list["PhysicsSimulator"]()
    for plane in planes + [plane for plane, _ in likely_faces(obj, twins) if [ALL] in given]:
        face = found[0].on(plane) if found else PhysicsSimulator(simulator.hand, obj, plane)
        if not any(is_same_face(face.support.normal, each.support.normal, twins) for each in found):
            found.append(face)
    return found


def grasps_on(
    args: argparse.Namespace, faces: list["PhysicsSimulator"], part: "ObjectInfo", given: list["Region"]
) -> list["FaceGrasps"]:
    """The `given` regions, or else the best sequence on each face that can be picked."""
    from grasp_models.descriptions.parts.near_twins import near_twins
    from grasp_models.simulation.physics.faces import face_efforts
    from grasp_models.simulation.physics.search import FaceGrasps, search_sequence
    from grasp_models.twins import Twins

    if given and len(faces) > 1:
        raise ConfigError("--region and --grasp are for one --support-plane")
    if given:
        return [FaceGrasps.given(faces[0], given)]
    twins, cell, found = Twins.of(part), cell_errors(args), []
    # One clearance serves every face, as the planner has one.
    cell = replace(cell, clearance_mm=1000 * min(cell.clearance(face.height) for face in faces))
    flips, effort = near_twins(faces[0].object.mesh, part.symmetries), getattr(args, "effort", 0.25)
    for face, (share, own) in zip(faces, face_efforts(faces, twins), strict=True):
        up = " ".join(f"{each + 0:g}" for each in face.support.normal.round(2))
        name = f"with {up} up ({share:.0%} of drops)"
        print(f"searching for squeezes {name}", file=sys.stderr)
        try:
            found.append(
                search_sequence(
                    face,
                    part.mass or None,
                    cell,
                    twins,
                    flips,
                    seed=args.seed,
                    effort=own * effort,
                    report=print,
                )
            )
        except ConfigError as error:
            if len(faces) == 1 or (face is faces[-1] and not found):
                raise
            print(f"The part cannot be picked {name}: {error}")
    return found
