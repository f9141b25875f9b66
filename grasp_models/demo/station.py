"""An imperfect robot at its table, without ROS. The filter and the script work on the same one."""

import numpy as np

from grasp_models import geometry
from grasp_models.demo.scene import DemoScene
from grasp_models.geometry import Array
from grasp_models.settings import Settings, per_axis
from grasp_models.simulation import nominal_conditions

_HOME = np.array([0.5, 0, 0.36, 1, 0, 0, 0])
_JOGGED = per_axis(0.03, 0.03)  # mm and degrees within which an operator seats a part


class Station:
    """`palm` is the one that the arm reports, and `cell.palm` the true one.

    With `mounted_badly` they differ by an error of the size that the filter expects by default.
    """

    def __init__(self, scene: DemoScene, seed: int, *, mounted_badly: bool = False) -> None:
        self.scene, self.cell, self._seed = scene, scene.set_up(seed), seed
        sizes = per_axis(Settings.mount_mm, Settings.mount_deg) * mounted_badly
        self._mounting = geometry.perturb(
            geometry.IDENTITY, _typical(np.random.default_rng([seed, 1])) * sizes
        )
        self._spot = self.cell.part
        self.new_part(0)

    @property
    def palm(self) -> Array:
        return geometry.compose(self.cell.palm, geometry.invert(self._mounting))

    @property
    def camera(self) -> Array:
        """The part's pose [7] as the camera sees it."""
        return geometry.perturb(self.cell.part, self._bias)

    def true_palm(self, palm: Array) -> Array:
        return geometry.compose(palm, self._mounting)

    def move(self, palm: Array) -> None:
        self.cell.move(self.true_palm(palm))

    def new_part(self, number: int, *, nominal: bool = False) -> None:
        """Take the last part away, and put down one with frictions and a camera error of its own."""
        cell, seed = self.cell, self._seed + 1000 * number
        cell.holding, cell.stops = False, np.zeros_like(cell.stops)
        self.move(_HOME)
        average = nominal_conditions(cell.simulator.hand, self.scene.mass)
        cell.part, cell.conditions = self._spot, average if nominal else self.scene.conditions(seed)
        self._rng = np.random.default_rng(seed)
        self._bias = _typical(self._rng) * per_axis(*self.scene.camera)

    def seating_palm(self) -> Array:
        """The reported palm [7] at which an operator has jogged the held part into the nest."""
        seated = geometry.perturb(self.scene.nest, self._rng.normal(0, _JOGGED))
        return geometry.compose(seated, geometry.relative(self.cell.part, self.palm))


def _typical(rng: np.random.Generator) -> Array:
    """[6]: errors of one standard deviation, both along the table and across it."""
    ways = rng.normal(size=(2, 3))
    ways[:, :2] *= np.sqrt(2) / np.linalg.norm(ways[:, :2], axis=1, keepdims=True)
    ways[:, 2] = np.sign(ways[:, 2])
    return ways.ravel()
