"""How good a grasp of a loose part is, when the hand is aimed at a pose that is slightly wrong.

Every grasp meets the same errors under the same conditions, so that few trials tell two grasps apart. Errors
are deviations of the part's `pivot`, along the table's axes.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm, qmc

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.simulation.candidates import GripAxes
from grasp_models.simulation.physics.conditions import draw_conditions
from grasp_models.simulation.physics.grasps import PhysicsGrasps
from grasp_models.simulation.physics.simulator import PhysicsSimulator
from grasp_models.simulation.physics.world import LOAD

TABLE_GAP = 0.007  # m under the hand from open to closed: the planner's 5 mm, and room to choose
_WRIST_HEIGHT = 0.06  # m: an arm needs this much room under the axis of its flange
PLANAR = [0, 1, 5]
CAMERA = np.diag([0.008, 0.008, np.radians(5)]) ** 2  # covariance of x, y and yaw, once laid on the table
_ROBOT = np.array([0.001] * 3 + [np.radians(0.3)] * 3)  # the hand's mounting and the table's height
_READING_NOISE = 0.005  # of the travel: a driver's noise and the error of its zero
_LOADS = LOAD * np.repeat([1, 1.5, 1, 2, 1, 1.5, 1, 3], 2)  # g, in turn, so that a reserve counts
_ADVANCES = np.arange(0, 0.08, 0.004)  # m
_SLIPPERY = 0.15
_MOST_ERRORS = 1024
_CAUTION = 1.15  # widens the errors when collisions are counted, so that rare ones show in few trials


@dataclass(frozen=True, eq=False)
class Merits:
    """Of N grasps."""

    collides: Array  # [N] share of errors at which the open hand hits the part
    misses: Array  # [N] the same, at which the fingers would close beside it
    holds: Array  # [N] share of the trials without a collision, at up to three times the load of a lift
    push: Array  # [N] mean, m
    tip: Array  # [N] mean, rad
    position_error: Array  # [N] mean of what the readings leave unknown of the gripped pose, m
    angle_error: Array  # [N] the same, rad
    detour: Array  # [N] m that the wrist is from straight above the part, or from the grasp before
    left: Array  # [N, 3, 3] the covariance of that in x, y and yaw


class Judge:
    """`covariance` [3, 3] is that of x, y and yaw before the grasp.

    `last` [7] is the grasp before, if any. Collisions then count less, as the planner takes a further grasp
    only when it is safe.
    """

    def __init__(
        self,
        simulator: PhysicsSimulator,
        mass: float,
        covariance: Array,
        seed: int,
        last: Array | None = None,
    ) -> None:
        self._collision_cost = 20 if last is None else 6
        # From above, a hand that will have to grasp again can turn on the spot.
        self._detour_cost = 0.6 if last is None and len(simulator.hand.measured) > 2 else 12
        self.axes, self._last = GripAxes.of(simulator.hand), last
        self.tolerated = 2 / self._collision_cost  # share of collisions beyond which no grasp can win
        self._simulator, obj = simulator, simulator.object
        self._frame = geometry.join(obj.pivot, simulator.table[3:])
        # An even spread of normal draws, in opposite pairs.
        half = norm.ppf(qmc.Sobol(9, seed=seed).random(_MOST_ERRORS // 2).clip(1e-4, 1 - 1e-4))
        draws = np.stack([half, -half], axis=1).reshape(-1, 9)
        self._errors = draws[:, 3:] * _ROBOT
        self._errors[:, PLANAR] += draws[:, :3] @ np.linalg.cholesky(covariance + 1e-12 * np.eye(3)).T
        self._conditions = draw_conditions(simulator.hand, obj, np.full(_MOST_ERRORS, mass), seed)

    def moved(self, poses: Array, deviations: Array) -> Array:
        """Object-in-palm poses with the part off by deviations [..., 6]."""
        shifted = geometry.compose(self._frame, geometry.perturb(geometry.IDENTITY, deviations))
        return geometry.compose(poses, geometry.compose(shifted, geometry.invert(self._frame)))

    def deviations(self, poses: Array, about: Array) -> Array:
        """The inverse of `moved`."""
        seen = geometry.relative(geometry.compose(about, self._frame), geometry.compose(poses, self._frame))
        return geometry.deviation(seen, geometry.IDENTITY)

    def directions(self, poses: Array) -> Array:
        """The hand's closing direction, the one across it and its approach, along the table's axes."""
        return geometry.to_matrix(
            geometry.relative(self.axes.frame, geometry.compose(poses, self._frame))[:, 3:]
        )

    def raised(self, poses: Array) -> Array:
        """Poses [N, 7] with the hand lifted as far as it and the arm need to clear the table."""
        closed = np.full(len(poses), self._simulator.hand.closed_angle)
        gaps = self._simulator.heights(poses, closed) - TABLE_GAP, self._wrists(poses)[:, 2] - _WRIST_HEIGHT
        lack = np.maximum(-np.minimum(*gaps), 0)
        return self.moved(poses, -lack[:, None] * np.eye(6)[2])

    def deepened(self, poses: Array) -> Array:
        """Poses [N, 7] with the hand advanced until the palm has just the room that the errors need."""
        approach = np.pad(self.directions(poses)[:, 2], ((0, 0), (0, 3)))
        tried = self.moved(poses[:, None], -_ADVANCES[:, None] * approach[:, None]).reshape(-1, 7)
        free = self._simulator.fixed.run(tried, stability=False).valid.reshape(len(poses), -1)
        furthest = _ADVANCES[np.maximum(free.cumprod(axis=1).sum(axis=1) - 1, 0)]
        room = 3 * (self._errors @ approach.T).std(axis=0)
        return self.raised(self.moved(poses, (room - furthest)[:, None] * approach))

    def mishaps(self, poses: Array, count: int, caution: float = _CAUTION) -> Array:
        """[2, N]: the shares of errors at which the open hand hits the part, and at which it misses it."""
        tried = self.moved(poses[:, None], caution * self._errors[:count]).reshape(-1, 7)
        table = self._simulator.fixed.run(tried, stability=False)
        missed = (table.angles >= self._simulator.hand.closed_angle).all(axis=1)
        return np.reshape([~table.valid, missed], (2, -1, count)).mean(axis=2)

    def trials(self, poses: Array, count: int, loads: Array = _LOADS) -> PhysicsGrasps:
        """`count` rows for each of poses [N, 7]."""
        tried = self.moved(poses[:, None], self._errors[:count]).reshape(-1, 7)
        conditions = np.tile(self._conditions[:count], (len(poses), 1))
        return self._simulator.run_under(
            tried, conditions, np.tile(np.resize(loads, count), len(poses)), False
        )

    def squeezed(self, poses: Array) -> Array:
        """Where slippery fingers, which do not jam the part askew, bring it from poses [N, 7]."""
        conditions = np.tile(self._conditions.mean(axis=0), (len(poses), 1))
        conditions[:, 1] = _SLIPPERY
        return self._simulator.run_under(poses, conditions, np.zeros(len(poses)), False).gripped

    def merits(self, poses: Array, count: int) -> Merits:
        grasps = self.trials(poses, count)
        valid = grasps.valid.reshape(-1, count)
        weights = valid / np.maximum(valid.sum(axis=1, keepdims=True), 1)
        before, gripped, angles = (
            each.reshape(len(poses), count, -1) for each in (grasps.before, grasps.gripped, grasps.angles)
        )
        moves = np.nan_to_num(self.deviations(gripped, before))
        # The table's height and tilt are the robot's to know, not the readings'.
        ends = self.deviations(gripped, poses[:, None]) - self._errors[:count] * [0, 0, 1, 1, 1, 0]
        unknown = self._unexplained(np.nan_to_num(ends), angles, weights)

        def mean_length(vectors: Array) -> Array:
            return np.sum(weights * np.linalg.norm(vectors, axis=2), axis=1)

        wrists = self._wrists(poses)
        way = wrists[:, :2] if self._last is None else wrists - self._wrists(self._last)
        collides, misses = self.mishaps(poses, min(8 * count, _MOST_ERRORS))
        return Merits(
            collides,
            misses,
            np.sum(weights * grasps.held.reshape(-1, count), axis=1),
            mean_length(moves[..., :3]),
            mean_length(moves[..., 3:5]),
            mean_length(unknown[..., :3]),
            mean_length(unknown[..., 3:]),
            np.linalg.norm(way, axis=1),
            np.einsum("nk,nki,nkj->nij", weights, unknown[..., PLANAR], unknown[..., PLANAR]),
        )

    def cost(self, merits: Merits) -> Array:
        """1 is worth twice the error, a push of 30 mm, or 5% more collisions of a first grasp."""
        unknown = 1.5 * np.log(merits.position_error + 3e-4) + 0.25 * np.log(
            merits.angle_error + np.radians(0.5)
        )
        disturbed = merits.push / 0.03 + merits.tip / np.radians(8)
        failing = self._collision_cost * merits.collides + 10 * merits.misses + 5 * (1 - merits.holds)
        return unknown + disturbed + failing + self._detour_cost * merits.detour

    def costs(self, poses: Array, count: int) -> Array:
        return self.cost(self.merits(poses, count))

    def _wrists(self, poses: Array) -> Array:
        """In the table's frame."""
        return geometry.transform(
            geometry.invert(geometry.compose(poses, self._simulator.table)), self.axes.wrist
        )

    def _unexplained(self, gripped: Array, angles: Array, weights: Array) -> Array:
        """The leave-one-out residuals [N, K, 6] of a regression of the gripped pose on noisy readings."""
        design = np.nan_to_num(np.concatenate([np.ones_like(angles[..., :1]), angles], axis=2))
        noise = np.diag(
            [1e-12] + [(_READING_NOISE * self._simulator.hand.closed_angle) ** 2] * angles.shape[2]
        )
        weighted = (design * weights[..., None]).swapaxes(1, 2)
        hat = design @ np.linalg.solve(weighted @ design + noise, weighted)
        return (gripped - hat @ gripped) / np.maximum(1 - np.einsum("nkk->nk", hat), 0.2)[..., None]
