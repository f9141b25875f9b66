"""A hand, a part and a table that keep their state from one grasp to the next."""

from collections.abc import Callable, Sequence

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.simulation.physics.conditions import Conditions
from grasp_models.simulation.physics.mjcf import scene_xml
from grasp_models.simulation.physics.simulator import PhysicsSimulator
from grasp_models.simulation.physics.world import World

_CARRY_STEP = 0.0005  # m that a carried part moves between two looks at its contacts


class Workcell:
    """Poses are in the table's frame: z is up, and the top is z = 0.

    `obstacles` are convex bodies that stand on the table, each as its vertices [V, 3]. They stop the part and
    the closing fingers. `watch`, if set, is called again and again while anything moves under physics.
    """

    def __init__(
        self, simulator: PhysicsSimulator, conditions: Conditions, obstacles: Sequence[Array] = ()
    ) -> None:
        self.simulator, self.conditions = simulator, conditions
        hand, obj = simulator.hand, simulator.object
        self._world = World(scene_xml(hand, obj, simulator.pieces, obstacles), hand, obj.centre, obj.radius)
        self._world.watch = self._follow
        self.watch: Callable[[], object] | None = None
        self.palm = geometry.join(np.array([0, 0, 1.0]), geometry.IDENTITY[3:])
        self.part = standing(simulator, 0, 0, 0)
        self.stops: Array = np.zeros(len(hand.joints))  # the closing angle of each joint
        self.holding = False  # the part would stay in the hand if it were lifted

    @property
    def angles(self) -> Array:
        """The closing angle [F] of each motor."""
        return self.stops[self.simulator.hand.measured]

    def is_free(self, palm: Array) -> bool:
        """Whether the open hand at `palm` [7] would be clear of the part and the table."""
        in_palm = geometry.relative(palm, self.part)[None]
        return not np.isnan(self.simulator.starts(in_palm)[0])

    def gap_to_table(self, direction: Array) -> float:
        """How far the part can go along a unit vector [3] before it meets the table; infinite if never."""
        lowest = geometry.transform(self.part, np.asarray(self.simulator.object.mesh.vertices))[:, 2].min()
        return float(max(lowest, 0) / -direction[2]) if direction[2] < 0 else np.inf

    def move(self, palm: Array) -> None:
        """Carry a held part there in a straight line. A hand that holds nothing simply jumps there."""
        if self.holding:
            start, way = self.palm, geometry.deviation(palm, self.palm)
            reach = np.linalg.norm(geometry.transform(self._world.part, self.simulator.object.centre))
            length = np.linalg.norm(way[:3]) + (reach + self.simulator.object.radius) * np.linalg.norm(
                way[3:]
            )
            for share in np.linspace(0, 1, int(length / _CARRY_STEP) + 2)[1:]:
                self.palm = geometry.perturb(start, share * way)
                self._world.set_table(geometry.invert(self.palm))
                next(self._world.run(1.0))
        self.palm = np.array(palm, float)

    def close(self) -> Array | None:
        """The angles [F] at which the motors stall, or None where the open hand is not free."""
        world, in_palm = self._world, geometry.relative(self.palm, self.part)
        if np.isnan(start := self.simulator.starts(in_palm[None])[0]):
            return None
        world.configure(self.conditions)
        self._lay_out()
        world.motors.place(0 if self.watch else start)
        world.close()
        with world.trial():
            self.holding = world.lift(geometry.invert(self.palm))  # which leaves the gears locked
        return self.angles

    def open(self) -> None:
        """Let go, and wait until the part is at rest."""
        if self.stops.any():
            if not self.holding:  # the hand may have left without it
                self._lay_out()
            self._world.release()
        self.stops, self.holding = np.zeros_like(self.stops), False

    def settle(self) -> None:
        """Open the hand at once, and let the part fall from wherever it was put."""
        self._world.configure(self.conditions)
        self._lay_out()
        self._world.release()
        self.holding = False

    def _lay_out(self) -> None:
        self._world.part = geometry.relative(self.palm, self.part)
        self._world.set_table(geometry.invert(self.palm))

    def _follow(self) -> None:
        self.part, self.stops = geometry.compose(self.palm, self._world.part), self._world.motors.stops
        if self.watch:
            self.watch()


def standing(simulator: PhysicsSimulator, x: float, y: float, yaw: float) -> Array:
    """The pose [7] of the part at rest on the table, with its centre over x, y."""
    spot = geometry.perturb(geometry.IDENTITY, np.array([x, y, 0, 0, 0, yaw]))
    return geometry.compose(spot, geometry.invert(simulator.table))
