"""The grasps of a loose part that are worth a trial: deep, clear of the table, and settled on the part."""

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.simulation.candidates import GripAxes, draw_candidates, from_above
from grasp_models.simulation.physics.trials import Trials

_WRIST_HEIGHT = 0.06  # m: an arm needs this much room under the axis of its flange
_ADVANCES = np.arange(0, 0.08, 0.002)  # m
_SLIPPERY = 0.15
_ALIKE = 0.003, np.radians(5)  # two grasps that are nearer are one


class Pool:
    """Grasps are object-in-palm poses [N, 7]. `clearance` is in metres."""

    def __init__(self, trials: Trials, clearance: float) -> None:
        self._trials, self._simulator, self.clearance = trials, trials.simulator, clearance
        self.axes = GripAxes.of(self._simulator.hand)

    def draw(self, count: int, rng: np.random.Generator, *, slanted: bool) -> Array:
        """Up to `count` in which every finger meets the part: from above, and from any side if `slanted`."""
        simulator, trials = self._simulator, self._trials
        poses = self.from_above(rng)
        if slanted:
            drawn = draw_candidates(self.axes, simulator.object, simulator.table, 20 * count, rng)
            poses = np.concatenate([poses, self.raised(drawn)])
        table = simulator.fixed.run(poses, stability=False)
        touching = np.where(table.valid, (table.angles < simulator.hand.closed_angle).sum(axis=1), 0)
        if not len(poses := poses[touching >= max(touching.max(), 1)][: 8 * count]):
            return poses
        if slanted:
            poses[::2] = self._deepened(poses[::2])
        risks = trials.mishaps(poses, trials.errors[:8]).sum(axis=0)
        poses = self.distinct(poses[np.argsort(risks + np.linspace(0, 1 / 2, len(poses)), kind="stable")])[
            : 3 * count
        ]
        poses = self.distinct(self.centred(self.distinct(self.centred(poses))))
        risks = trials.mishaps(poses, trials.errors[:16]).sum(axis=0)
        return poses[np.argsort(risks.round(1), kind="stable")][:count]

    def from_above(self, rng: np.random.Generator) -> Array:
        """All those from straight above, whether or not they meet the part."""
        return self.raised(from_above(self.axes, self._simulator.object, self._simulator.table, rng))

    def directions(self, poses: Array) -> Array:
        """The hand's closing direction, the one across it and its approach, along the table's axes."""
        return geometry.to_matrix(
            geometry.relative(self.axes.frame, geometry.compose(poses, self._trials.frame))[:, 3:]
        )

    def awkward(self, poses: Array) -> Array:
        """How far [N] each is from deep and central: 1 for a quarter of the part's radius or height."""
        simulator, reach = self._simulator, self.axes.depths[1]
        centres = geometry.relative(self.axes.frame, geometry.compose(poses, self._trials.frame))[:, :3]
        beside, short = np.abs(centres[:, 1]), centres[:, 2] - reach
        return 4 * (beside / simulator.object.radius + (short - short.min()) / simulator.height)

    def raised(self, poses: Array) -> Array:
        """With the hand lifted as far as it and the arm need to clear the table."""
        simulator = self._simulator
        hand = simulator.heights(poses, np.full(len(poses), simulator.hand.closed_angle)) - self.clearance
        wrists = geometry.transform(
            geometry.invert(geometry.compose(poses, simulator.table)), self.axes.wrist
        )
        lack = np.maximum(-np.minimum(hand, wrists[:, 2] - _WRIST_HEIGHT), 0)
        return self._trials.moved(poses, -lack[:, None] * np.eye(6)[2])

    def centred(self, poses: Array) -> Array:
        """With the part as slippery fingers leave it, which do not jam it askew: turned, and centred."""
        gripped = self._trials.run(poses, np.zeros((1, 6)), 0, friction=_SLIPPERY).gripped
        moves = self._trials.deviations(np.where(np.isnan(gripped), poses, gripped), poses)
        closing = self.directions(poses)[:, 0]
        shifts = closing * np.sum(closing * moves[:, :3], axis=1, keepdims=True)
        turn = self._trials.moved(poses, np.hstack([shifts * [1, 1, 0], moves[:, 3:] * [0, 0, 1]]))
        return self.raised(turn)

    def neighbours(self, poses: Array, step: float) -> Array:
        """Each moved by `step` metres either way along the hand's axes, and turned as far at the rim."""
        moves = np.zeros((len(poses), 4, 6))
        moves[:, :3, :3], moves[:, 3, 5] = step * self.directions(poses), step / self._simulator.object.radius
        return self.raised(
            self._trials.moved(poses[:, None], np.concatenate([moves, -moves], axis=1)).reshape(-1, 7)
        )

    def distinct(self, poses: Array) -> Array:
        """Without those that an earlier one equals, but for a symmetry of the part or of the hand."""
        centre, kept = (
            geometry.join(self._simulator.object.centre, geometry.IDENTITY[3:]),
            np.ones(len(poses), bool),
        )
        turned = geometry.compose(self.axes.twins[:, None], poses)
        for index, pose in enumerate(poses):
            if kept[index]:
                others = geometry.compose(self._trials.twins.nearest(turned[:, index + 1 :], pose), centre)
                metres, radians = geometry.distance(others, geometry.compose(pose, centre))
                kept[index + 1 :] &= ~((metres < _ALIKE[0]) & (radians < _ALIKE[1])).any(axis=0)
        return poses[kept]

    def _deepened(self, poses: Array) -> Array:
        """With the hand advanced until the palm has just the room that the errors need."""
        trials, approach = self._trials, np.pad(self.directions(poses)[:, 2], ((0, 0), (0, 3)))
        tried = trials.moved(poses[:, None], -_ADVANCES[:, None] * approach[:, None]).reshape(-1, 7)
        free = self._simulator.fixed.run(tried, stability=False).valid.reshape(len(poses), -1)
        furthest = _ADVANCES[np.maximum(free.cumprod(axis=1).sum(axis=1) - 1, 0)]
        room = 3 * (trials.errors @ approach.T).std(axis=0)
        return self.raised(trials.moved(poses, (room - furthest)[:, None] * approach))
