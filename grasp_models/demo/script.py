"""The demo's baseline: what an integrator programs by hand, with no use of the readings.

Fixed squeezes are aimed by the camera. The place is taught once, with an average part that was aimed exactly.
"""

from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.demo.station import Station
from grasp_models.geometry import Array

_UP = np.array([0, 0, 0.05, 0, 0, 0])


class Scripted(NamedTuple):
    pose: Array  # [7] where the part ended
    seated: bool
    collided: bool  # the open hand met the part


def run_script(station: Station, grasp: Array, part: int) -> Scripted:
    """Teach the place, then pick and place the part of that number. `grasp` [7] is the object in the palm."""
    station.new_part(part, nominal=True)
    _squeeze(station, grasp, station.cell.part)
    place = station.seating_palm()
    station.new_part(part)
    collided = not _squeeze(station, grasp, station.camera)
    for palm in (
        () if collided else (geometry.perturb(station.palm, _UP), geometry.perturb(place, _UP), place)
    ):
        station.move(palm)
    station.cell.open()
    return Scripted(station.cell.part, station.scene.is_seated(station.cell.part), collided)


def _squeeze(station: Station, grasp: Array, seen: Array) -> bool:
    """Whether every squeeze could be made. They are aimed at the `seen` pose [7], laid on the table."""
    cell = station.cell
    laid = geometry.perturb(cell.part, geometry.deviation(seen, cell.part) * [1, 1, 0, 0, 0, 1])
    middle = geometry.join(geometry.transform(laid, cell.simulator.object.centre), geometry.IDENTITY[3:])
    from_middle = geometry.relative(middle, geometry.compose(laid, geometry.invert(grasp)))
    for turn in station.scene.script:
        cell.open()
        station.move(geometry.compose(geometry.perturb(middle, np.eye(6)[5] * np.radians(turn)), from_middle))
        if cell.close() is None:
            return False
    return True
