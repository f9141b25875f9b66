"""Fit the three motion networks to grasps under physics, and calibrate them on held-out grasps."""

from dataclasses import dataclass

import numpy as np

from grasp_models.geometry import Array
from grasp_models.parallel import in_threads
from grasp_models.progress import progress_bar
from grasp_models.simulation import PhysicsGrasps
from grasp_models.simulation.physics.trials import UPRIGHT
from grasp_models.training.motion.frames import TableFrames
from grasp_models.training.motion.trainer import MotionDesign, MotionNetwork, train

LEAST_ERROR = 5e-5  # m, that any simulator is taken to make
_MOVE_UNIT = 0.005  # m
_LEAST_FEATURE_SCALES = np.array([0.003] * 6 + [0.03] * 5)
_OFF_CONTACT = 0.0015  # m: the largest standard deviation of a filter's gripped pose about the simulator's
# Of the blur, in a release. The grip has had it in full, and a part at rest is hardly off in height or tilt.
_RELEASED = np.array([0.3, 0.3, 0.1, 0.1, 0.1, 0.3])
_FURTHEST_MOVE = 60.0  # units; a part that flew further is learned as if it had stopped there
_GRIP = MotionDesign((64, 64, 64), components=3, passes=120, prior=30)
_RELEASE = MotionDesign((48, 48), components=2, passes=40, prior=30)
_HOLD = MotionDesign((32, 32), components=0, passes=40, prior=6)


@dataclass(frozen=True, eq=False)
class Scaling:
    """From the frames' features and moves to what the networks see."""

    feature_centres: Array  # [G, F] those of each grasp that the motion is learned about
    feature_scales: Array  # [F]
    move_units: Array  # [6]
    mass_range: tuple[float, float]  # kg; the networks see the log of a mass over the geometric mean of these
    # [6, 6] from a gripped move to where the part would stand if it only tipped back onto its foot.
    settling: Array

    def inputs(self, features: Array) -> Array:
        """[N, G (F + 1)]: a 1 and the scaled offsets from the nearest grasp in its place, else zeros.

        Each grasp thus has first-layer weights of its own, on a scale of millimetres.
        """
        offsets = (features[:, None] - self.feature_centres) / self.feature_scales
        nearest = np.eye(offsets.shape[1])[(offsets**2).sum(axis=2).argmin(axis=1)]
        return np.hstack([nearest, (offsets * nearest[..., None]).reshape(len(features), -1)])

    def log_mass(self, mass: Array) -> Array:
        return np.log(np.clip(mass, *self.mass_range)) - np.log(self.mass_range).mean()


@dataclass(frozen=True, eq=False)
class FittedMotion:
    """The fitted networks."""

    frames: TableFrames
    scaling: Scaling
    grip: MotionNetwork
    release: MotionNetwork
    hold: MotionNetwork


def fit_motion(
    grasps: PhysicsGrasps,
    masses: Array,
    held_out: int,
    frames: TableFrames,
    *,
    centres: Array,
    height: float,
    radius: float,
    mass_range: tuple[float, float],
    error: float,
    seed: int,
) -> FittedMotion:
    """Learn from valid grasps, of which the first `held_out` only calibrate.

    Args:
        masses: [N] kg, as a user would have stated them.
        centres: [G, 7] the grasps that the poses were drawn about.
        height: Of the part's centre above the table, in m.
        radius: The part's, in m.
        error: The simulator's own, in m. Every slide is blurred by it, so no spread is learned to be less.
    """
    features, gripped = frames.measure(grasps.before, grasps.gripped)
    released = frames.measure(grasps.before, grasps.released)[1]
    # A simulated part sinks a little into its table, which must not add up from one grasp to the next.
    if (stands := np.hypot(*released[:, 3:5].T) < np.arccos(UPRIGHT)).any():
        gripped[:, 2] -= np.median(released[stands, 2])
        released[stands, 2:5] = 0
    settling = np.diag([1.0, 1, 0, 0, 0, 1])
    settling[[0, 1], [4, 3]] = -height, height
    middles = frames.measure(centres, centres)[0]
    scales = _LEAST_FEATURE_SCALES[: frames.width] * np.where(np.arange(frames.width) < 9, 1, frames.folds)
    scales = np.minimum(scales, 1)
    offsets = (features[:, None] - middles) / scales
    offsets = offsets[np.arange(len(offsets)), (offsets**2).sum(axis=2).argmin(axis=1)]
    scales = scales * np.maximum(offsets.std(axis=0), 1)
    units = _MOVE_UNIT * np.repeat([1, 2 / radius], 3)  # contacts lie about half a radius from the centre
    scaling = Scaling(middles, scales, units, mass_range, settling)
    features, log_mass = scaling.inputs(features).astype(np.float32), scaling.log_mass(masses)[:, None]
    rest = ((released - gripped @ settling.T) / units).clip(-_FURTHEST_MOVE, _FURTHEST_MOVE)
    gripped = (gripped / units).clip(-_FURTHEST_MOVE, _FURTHEST_MOVE)
    # The table fixes the height and the tilt: together they leave the part's rim off by the least error.
    blur = (
        np.where(np.diag(settling), error, LEAST_ERROR * np.repeat([1, 1 / 2], 3) / np.sqrt(2)) / _MOVE_UNIT
    )

    def noise(rows: np.ndarray, rng: np.random.Generator) -> Array:
        return rng.standard_normal((len(rows), 6), np.float32)

    def seen_gripped(rows: np.ndarray, rng: np.random.Generator) -> Array:
        spread = rng.uniform(0, _OFF_CONTACT / _MOVE_UNIT, (len(rows), 1))
        return gripped[rows] + spread * noise(rows, rng)

    def grip_batch(rows: np.ndarray, rng: np.random.Generator) -> tuple[Array, Array]:
        return np.hstack([features[rows], log_mass[rows]]), gripped[rows] + blur * noise(rows, rng)

    def release_batch(rows: np.ndarray, rng: np.random.Generator) -> tuple[Array, Array]:
        inputs = np.hstack([features[rows], log_mass[rows], seen_gripped(rows, rng)])
        return inputs, rest[rows] + blur * _RELEASED * noise(rows, rng)

    def hold_batch(rows: np.ndarray, rng: np.random.Generator) -> tuple[Array, Array]:
        inputs = np.hstack([features[rows], seen_gripped(rows, rng)])
        return inputs, np.column_stack([log_mass[rows], grasps.held[rows]])

    jobs = enumerate([(_GRIP, grip_batch), (_RELEASE, release_batch), (_HOLD, hold_batch)])
    fits = in_threads(train, ((*job, len(grasps), held_out, [seed, index]) for index, job in jobs))
    return FittedMotion(frames, scaling, *progress_bar(3, "learning the motion", "network", fits))
