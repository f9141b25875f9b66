"""Pictures of a hand and a loose part on their table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import trimesh
from matplotlib.figure import Figure

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.io.files import PathArg, save_figure
from grasp_models.simulation.physics.conditions import nominal_conditions
from grasp_models.simulation.physics.simulator import PhysicsSimulator
from grasp_models.simulation.physics.workcell import Workcell
from grasp_models.simulation.picture import OBJECT_COLOUR, cut_small, draw_triangles, hand_bodies

TABLE_COLOUR, _OBSTACLE = "#e6e2da", (0.35, 0.37, 0.42)
_FACES = 4000


class Snapshot(NamedTuple):
    """Of a `Workcell`."""

    palm: Array
    part: Array
    stops: Array

    @classmethod
    def of(cls, cell: Workcell) -> "Snapshot":
        return cls(cell.palm, cell.part, cell.stops)


class Scenery:
    """What is seen of a snapshot. `table` [2, 2] holds the least and the greatest x and y of its top."""

    def __init__(self, simulator: PhysicsSimulator, table: Array, obstacles: Sequence[Array] = ()) -> None:
        mesh, self._hand = simulator.object.mesh, simulator.hand
        if len(mesh.faces) > _FACES:
            mesh = mesh.simplify_quadric_decimation(face_count=_FACES)
        self._part = np.array(mesh.triangles)
        self._obstacles = [(trimesh.convex.convex_hull(points).triangles, _OBSTACLE) for points in obstacles]
        self.table = np.column_stack([table[[0, 1, 1, 0], 0], table[[0, 0, 1, 1], 1], np.zeros(4)])

    def triangles(self, snapshot: Snapshot) -> tuple[Array, Array]:
        """Small ones [T, 3, 3], and their colours [T, 3]."""
        bodies = [(geometry.transform(snapshot.part, self._part), OBJECT_COLOUR), *self._obstacles]
        for triangles, colour in hand_bodies(self._hand, snapshot.stops):
            bodies.append((geometry.transform(snapshot.palm, triangles), colour))
        return cut_small(bodies)


def view(heading: float, elevation: float) -> Array:
    """Right and up [2, 3], seen from that direction about z and that far above the table, in degrees."""
    return geometry.to_matrix(geometry.from_rpy(np.radians([90 - elevation, 0, 90 + heading]))).T[:2]


def draw_sequence(path: PathArg, simulator: PhysicsSimulator, poses: Array, mass: float) -> None:
    """Grasps at object-in-palm poses [S, 7], one after another, with the hand file's values."""
    cell, pivot = Workcell(simulator, nominal_conditions(simulator.hand, mass)), simulator.object.pivot
    start, shots = cell.part, list[tuple[str, Snapshot]]()
    for number, pose in enumerate(poses, 1):
        cell.open()
        cell.move(geometry.compose(start, geometry.invert(pose)))
        shots += [("open", Snapshot.of(cell))] * (number == 1)
        if (angles := cell.close()) is None:
            outcome = "the open hand hits the part or the table"
            break
        outcome = (
            f"readings {angles.round(4).tolist()}; it {'holds' if cell.holding else 'slips'} when lifted"
        )
        moved = 1000 * np.linalg.norm(geometry.transform(cell.part, pivot) - geometry.transform(start, pivot))
        turned = np.degrees(geometry.distance(cell.part, start)[1])
        shots.append((f"squeeze {number}: moved {moved:.1f} mm, {turned:.1f}°", Snapshot.of(cell)))
    reach = 1.6 * simulator.object.radius + 0.02
    scenery = Scenery(simulator, np.array([[-reach] * 2, [reach] * 2]))
    figure = Figure(figsize=(10, 7), layout="constrained")
    panels = figure.subplots(2, len(shots), sharex="row", sharey="row", squeeze=False)
    for (oblique, level), (name, shot) in zip(panels.T, shots, strict=True):
        for axes, screen in ((oblique, view(-55, 25)), (level, view(0, 0))):
            axes.fill(*(scenery.table @ screen.T).T, facecolor=TABLE_COLOUR, edgecolor="grey", zorder=0)
            draw_triangles(axes, screen, *scenery.triangles(shot), "box")
            axes.set_axis_off()
        oblique.set_title(name, fontsize=10)
    figure.suptitle(
        f"{simulator.hand.name} on {simulator.object.name}, {mass:.3g} kg: {outcome}", parse_math=False
    )
    save_figure(path, figure)
