"""What the demo's robot works on: a part on a table, and a nest that it must go into."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.metadata import ModelInfo
from grasp_models.model import SHIPPED_MODELS, GraspModel
from grasp_models.simulation import PhysicsSimulator, SupportPlane, load_hand, load_object
from grasp_models.simulation.physics.conditions import Conditions, draw_conditions
from grasp_models.simulation.physics.workcell import Workcell, standing

TABLE = {"support_plane": [0.0, 0.0, 1.0, 0.0], "on_table": True}  # all that the filter is told of the cell
_WALL_HEIGHT, _WALL_WIDTH = 0.0045, 0.008  # m
_SIDES = 24


@dataclass(frozen=True)
class DemoScene:
    hand: str
    part: str
    description: str
    mass: float  # kg, as the model was built for
    clearance: float = 0.004  # m between the part and each wall of the nest
    script: tuple[float, ...] = (0,)  # the baseline's squeezes, as turns about the vertical in degrees
    settings: dict[str, Any] = field(default_factory=dict)  # of the filter, besides `TABLE`

    @property
    def model(self) -> str:
        return f"{self.hand}_{self.part}"

    @cached_property
    def camera(self) -> tuple[float, float]:
        """Its error on each axis in mm and degrees: what the shipped model was built for, if there is one."""
        if not (SHIPPED_MODELS / f"{self.model}.onnx").is_file():
            return ModelInfo.camera_mm, ModelInfo.camera_deg
        info = GraspModel(self.model).info
        return info.camera_mm, info.camera_deg

    @cached_property
    def simulator(self) -> PhysicsSimulator:
        obj = load_object(self.part)
        return PhysicsSimulator(load_hand(self.hand), obj, SupportPlane.under(obj, [0, 0, 1]))

    @cached_property
    def nest(self) -> Array:
        """The pose [7] of the part in the middle of the nest."""
        return standing(self.simulator, 0.5, 0.17, 0)

    @cached_property
    def walls(self) -> list[Array]:
        """The nest: convex pieces [8, 3] of a low wall round the part's foot."""
        mesh = self.simulator.object.mesh
        points = geometry.transform(self.nest, np.array(mesh.vertices))
        foot = points[points[:, 2] < 2 * _WALL_HEIGHT, :2]
        turns = 2 * np.pi * np.arange(_SIDES) / _SIDES
        normals = np.column_stack([np.cos(turns), np.sin(turns)])
        pairs = np.column_stack([np.arange(_SIDES), np.roll(np.arange(_SIDES), -1)])
        reach = (foot @ normals.T).max(axis=0) + self.clearance
        rings = [
            np.linalg.solve(normals[pairs], (reach + out)[pairs, None])[..., 0] for out in (0, _WALL_WIDTH)
        ]
        return [
            np.array([[*ring[corner], z] for ring in rings for corner in pair for z in (0, _WALL_HEIGHT)])
            for pair in pairs
        ]

    def conditions(self, seed: int) -> Conditions:
        """One part's, which the filter does not know."""
        hand, obj = self.simulator.hand, self.simulator.object
        return Conditions.from_row(draw_conditions(hand, obj, np.array([self.mass]), seed)[0])

    def set_up(self, seed: int) -> Workcell:
        """The part on the table."""
        cell = Workcell(self.simulator, self.conditions(seed), self.walls)
        cell.part = standing(self.simulator, 0.5, 0, 0.4)
        return cell

    def miss(self, pose: Array) -> float:
        """Metres from a part's centre at `pose` [7] to where it is in the middle of the nest."""
        centre = self.simulator.object.centre
        return float(np.linalg.norm(geometry.transform(pose, centre) - geometry.transform(self.nest, centre)))

    def is_seated(self, pose: Array) -> bool:
        """Whether a part at `pose` [7] stands on the floor of the nest."""
        centre = self.simulator.object.centre
        gap = geometry.transform(pose, centre) - geometry.transform(self.nest, centre)
        up = geometry.rotate(pose[3:], self.simulator.support.normal)
        return bool(np.linalg.norm(gap[:2]) < 2 * self.clearance and gap[2] < 0.0005 and up[2] > np.cos(0.02))


SCENES = {
    "barrett": DemoScene(
        "barrett", "mug1", "A simulated BarrettHand picks a mug", 0.3, settings={"tolerance_mm": 4.0}
    ),
    "parallel": DemoScene(
        "parallel",
        "flange",
        "A simulated parallel gripper picks a machined flange",
        0.13,
        clearance=0.001,
        script=(90, 0),
        settings={"tolerance_mm": 1.0},
    ),
}
