"""Squeezes of a loose part that is not quite where the hand is aimed, one after another.

Every grasp meets the same errors under the same conditions, so that few trials tell two grasps apart. A
deviation is that of the part's centre, along the table's axes.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import norm, qmc

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.settings import Settings
from grasp_models.simulation.physics.cell_errors import CellErrors
from grasp_models.simulation.physics.conditions import draw_conditions
from grasp_models.simulation.physics.grasps import PhysicsGrasps
from grasp_models.simulation.physics.simulator import PhysicsSimulator
from grasp_models.simulation.physics.world import LOAD
from grasp_models.twins import Twins

PLANAR = [0, 1, 5]
UPRIGHT = np.cos(np.radians(2))  # the least cosine of a resting part's lean
MOST_TRIALS = 1024
READING_STD = 1 / 400  # of the travel: the noise and rounding of a driver that counts it in 8 bits
_RESERVE = 2.0  # times the load of a lift, that a grasp must bear
_ASTRAY = 4.0  # standard deviations, from which a reading stands out


class Outcomes(NamedTuple):
    """Of N grasps, each in K trials. What the readings show is taken out of the deviations."""

    collides: Array  # [N] the share of many more errors at which the open hand hits the part
    holds: Array  # [N] the share of the other trials in which the part is held
    sound: np.ndarray  # [N, K] held, with readings like the others'
    held: Array  # [N, K, 6] deviations in the lifted hand
    resting: Array  # [N, K, 6] those once released, of sound trials alone: the next trials' errors


class Trials:
    """`errors` [K, 6] are the deviations with which a first grasp is tried."""

    def __init__(
        self, simulator: PhysicsSimulator, mass: float, cell: CellErrors, twins: Twins, seed: int
    ) -> None:
        self.simulator, self.twins, obj = simulator, twins, simulator.object
        self.frame = geometry.join(obj.centre, simulator.table[3:])
        # An even spread of normal draws, in opposite pairs.
        half = norm.ppf(qmc.Sobol(4, seed=seed).random(MOST_TRIALS // 2).clip(1e-4, 1 - 1e-4))
        self._normal = np.stack([half, -half], axis=1).reshape(-1, 4)
        robot = np.hypot(Settings.mount_mm, Settings.support_mm) / 1000
        self.errors = np.zeros((MOST_TRIALS, 6))
        self.errors[:, [0, 1, 2, 5]] = (
            self._normal * np.r_[np.hypot(cell.camera[:2], robot), robot, cell.camera[5]]
        )
        self._conditions = draw_conditions(simulator.hand, obj, np.full(MOST_TRIALS, mass), seed)

    def moved(self, poses: Array, deviations: Array) -> Array:
        """Object-in-palm poses with the part off by deviations [..., 6]."""
        shifted = geometry.compose(self.frame, geometry.perturb(geometry.IDENTITY, deviations))
        return geometry.compose(poses, geometry.compose(shifted, geometry.invert(self.frame)))

    def deviations(self, poses: Array, about: Array) -> Array:
        """The inverse of `moved`, less what the part's symmetry hides."""
        poses = self.twins.nearest(poses, about)
        seen = geometry.relative(geometry.compose(about, self.frame), geometry.compose(poses, self.frame))
        return geometry.deviation(seen, geometry.IDENTITY)

    def mishaps(self, poses: Array, errors: Array) -> Array:
        """[2, N]: the shares of errors [K, 6] at which the open hand hits the part, and misses it."""
        table = self.simulator.fixed.run(self.moved(poses[:, None], errors).reshape(-1, 7), stability=False)
        missed = (table.angles >= self.simulator.hand.closed_angle).all(axis=1)
        return np.reshape([~table.valid, missed], (2, len(poses), -1)).mean(axis=2)

    def run(
        self,
        poses: Array,
        errors: Array,
        load: float = LOAD,
        *,
        release: bool = False,
        friction: float | None = None,
    ) -> PhysicsGrasps:
        """A row for each of poses [N, 7] at each of errors [K, 6]. A `load` of 0 leaves out the lift."""
        tried, conditions = (
            self.moved(poses[:, None], errors).reshape(-1, 7),
            self._conditions[: len(errors)].copy(),
        )
        conditions[:, 1] = friction or conditions[:, 1]
        return self.simulator.run_under(
            tried, np.tile(conditions, (len(poses), 1)), np.full(len(tried), load), release
        )

    def outcomes(self, poses: Array, errors: Array, count: int, *, release: bool, lift: bool) -> Outcomes:
        """Of grasps [N, 7] in the first `count` of errors [K, 6]. `resting` needs `release`.

        Without `lift` a grasp need only push, and leave the part standing.
        """
        many = np.resize(errors, (min(8 * count, MOST_TRIALS), 6))
        errors, shape = np.resize(errors, (count, 6)), (len(poses), count, -1)
        grasps = self.run(poses, errors, _RESERVE * LOAD * lift, release=release or not lift)
        if not lift:
            grasps = replace(grasps, lifted=grasps.released, held=grasps.valid & self._stands(grasps))
        valid, held = grasps.valid.reshape(shape[:2]), grasps.held.reshape(shape[:2])
        angles, lifted, released = (
            each.reshape(shape) for each in (grasps.angles, grasps.lifted, grasps.released)
        )
        noise = READING_STD * self.simulator.hand.closed_angle
        gaps = np.ma.abs(
            (masked := np.ma.array(angles, mask=~held[..., None] | np.isnan(angles)))
            - np.ma.median(masked, axis=1, keepdims=True)
        )
        spread = np.hypot(1.4826 * np.ma.median(gaps, axis=1, keepdims=True), noise)
        sound = (gaps <= _ASTRAY * spread).filled(False).all(axis=2)
        ends = np.concatenate(
            [
                self.deviations(np.where(np.isnan(each), poses[:, None], each), poses[:, None])
                for each in (lifted, released)
            ],
            axis=2,
        )
        ends[..., 2] -= errors[:, 2]  # the table's height is the robot's to know
        unknown = _unexplained(ends, np.nan_to_num(angles), sound, noise)
        standing = sound & (np.hypot(ends[..., 9], ends[..., 10]) < np.arccos(UPRIGHT))
        resting = np.zeros((len(poses), count, 6))
        for row, own, kept in zip(resting, unknown, standing, strict=True):
            row[:, PLANAR] = (
                np.resize(own[kept][:, 6:][:, PLANAR], (count, 3)) if kept.any() else errors[:, PLANAR]
            )
        resting[..., 2] = errors[:, 2]
        holds = held.sum(axis=1) / np.maximum(valid.sum(axis=1), 1)
        return Outcomes(self.mishaps(poses, many)[0], holds, sound, unknown[..., :6], resting)

    def _stands(self, grasps: PhysicsGrasps) -> np.ndarray:
        ups = (
            geometry.rotate(each[:, 3:], self.simulator.support.normal)
            for each in (grasps.before, self.twins.rolled(grasps.released, grasps.before))
        )
        return np.einsum("ni,ni->n", *ups) > UPRIGHT


def _unexplained(ends: Array, angles: Array, kept: np.ndarray, noise: float) -> Array:
    """The leave-one-out residuals [N, K, D] of the `kept` rows of `ends`, regressed on noisy readings."""
    design = np.concatenate([np.ones_like(angles[..., :1]), angles], axis=2)
    weighted = (design * (kept / np.maximum(kept.sum(axis=1, keepdims=True), 1))[..., None]).swapaxes(1, 2)
    hat = design @ np.linalg.solve(
        weighted @ design + np.diag([1e-12] + [noise**2] * angles.shape[2]), weighted
    )
    return (ends - hat @ ends) / np.maximum(1 - np.einsum("nkk->nk", hat), 0.2)[..., None]
