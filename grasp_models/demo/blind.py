"""The demo's baselines: one grasp aimed by the camera, with no use of the readings."""

from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.demo.scene import Scene
from grasp_models.geometry import Array
from grasp_models.simulation import Workcell, nominal_conditions

UP = np.array([0, 0, 0.05, 0, 0, 0])  # a part is carried at this height


class Blind(NamedTuple):
    believed: Array  # [7] the part's pose in the grasp
    truth: Array  # [7]
    seated: bool


def pick_blind(scene: Scene, seed: int, camera: Array, grasp: Array, in_hand: Array) -> Blind:
    """Aim `grasp` at the `camera`'s pose laid on the table, and place the part as if it were at `in_hand`.

    `grasp` and `in_hand` are poses [7] of the object in the palm.
    """
    cell = scene.set_up(seed)
    laid = geometry.perturb(cell.part, geometry.deviation(camera, cell.part) * [1, 1, 0, 0, 0, 1])
    cell.move(geometry.compose(laid, geometry.invert(grasp)))
    cell.close()
    believed, truth = geometry.compose(cell.palm, in_hand), cell.part
    for place in (geometry.perturb(believed, UP), geometry.perturb(scene.nest, UP), scene.nest):
        cell.move(geometry.compose(place, geometry.invert(in_hand)))
    cell.open()
    return Blind(believed, truth, scene.is_seated(cell.part))


def taught_pose(scene: Scene, grasp: Array) -> Array:
    """Where a perfectly aimed `grasp` leaves the part in the palm [7], which an integrator could teach."""
    cell = Workcell(scene.simulator, nominal_conditions(scene.simulator.hand, scene.mass))
    cell.move(geometry.compose(cell.part, geometry.invert(grasp)))
    cell.close()
    return geometry.relative(cell.palm, cell.part)
