"""Fit the three motion networks to grasps under physics, and calibrate them on held-out grasps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from grasp_models.geometry import Array
from grasp_models.parallel import in_threads
from grasp_models.progress import progress_bar
from grasp_models.training.gated.soap import ROUND, Loss, Schedule, Soap
from grasp_models.training.motion import networks
from grasp_models.training.motion.frames import Frames

if TYPE_CHECKING:
    from grasp_models.simulation import PhysicsGrasps

INPUT_LIMIT = 8.0  # of a scaled input: far outside the regions the networks stay finite
_MOVE_UNIT = 0.005  # m
_LEAST_FEATURE_SCALES = np.array([0.005] * 6 + [0.05] * 5)
_OFF_CONTACT = 0.0015  # m: the largest standard deviation of a filter's gripped pose about the simulator's
_ON_TABLE = np.array([1, 1, 0.1, 0.1, 0.1, 1])  # a part at rest can hardly be off in height or tilt
_FURTHEST_MOVE = 60.0  # units; a part that flew further is learned as if it had stopped there
_BATCH = 256
GRIP, RELEASE, HOLD = (64, 64, 64), (48, 48), (32, 32)
GRIP_COMPONENTS, RELEASE_COMPONENTS = 3, 2
DECAY, RATE, PASSES = 0.05, 0.006, 150

Batch = Callable[[np.ndarray, np.random.Generator], tuple[Array, Array]]  # rows -> inputs, targets


@dataclass(frozen=True, eq=False)
class Scaling:
    """From the frames' features and moves to what the networks see."""

    feature_centres: Array  # [F]
    feature_scales: Array  # [F]
    move_units: Array  # [6]
    mass_range: tuple[float, float]  # kg; the networks see the log of a mass over the geometric mean of these
    # [6, 6] from a gripped move to where the part would stand if it only tipped back onto its foot.
    settling: Array

    def log_mass(self, mass: Array) -> Array:
        return np.log(np.clip(mass, *self.mass_range)) - np.log(self.mass_range).mean()


class Mixture(NamedTuple):
    layers: list[Array]
    widening: float  # of every scale, set from held-out grasps


@dataclass(frozen=True, eq=False)
class Motion:
    """The fitted networks."""

    frames: Frames
    scaling: Scaling
    grip: Mixture
    release: Mixture
    hold: list[Array]


def fit_motion(
    grasps: "PhysicsGrasps",
    masses: Array,
    held_out: int,
    frames: Frames,
    *,
    height: float,
    radius: float,
    mass_range: tuple[float, float],
    error: float,
    seed: int,
) -> Motion:
    """Learn from valid grasps, of which the first `held_out` only calibrate.

    Args:
        masses: [N] kg, as a user would have stated them.
        height: Of the part's centre above the table, in m.
        radius: The part's, in m.
        error: The simulator's own, in m. Every move is blurred by it, so no spread is learned to be less.
    """
    features, gripped = frames.measure(grasps.before, grasps.gripped)
    released = frames.measure(grasps.before, grasps.released)[1]
    settling = np.diag([1.0, 1, 0, 0, 0, 1])
    settling[[0, 1], [4, 3]] = -height, height
    scales = np.maximum(features.std(axis=0), _LEAST_FEATURE_SCALES[: frames.width])
    units = _MOVE_UNIT * np.repeat([1, 2 / radius], 3)  # contacts lie about half a radius from the centre
    scaling = Scaling(features.mean(axis=0), scales, units, mass_range, settling)
    features, log_mass = (features - scaling.feature_centres) / scales, scaling.log_mass(masses)[:, None]
    rest = ((released - gripped @ settling.T) / units).clip(-_FURTHEST_MOVE, _FURTHEST_MOVE)
    gripped, blur = (gripped / units).clip(-_FURTHEST_MOVE, _FURTHEST_MOVE), error / _MOVE_UNIT

    def noise(rows: np.ndarray, rng: np.random.Generator) -> Array:
        return rng.standard_normal((len(rows), 6), np.float32)

    def seen_gripped(rows: np.ndarray, rng: np.random.Generator) -> Array:
        spread = rng.uniform(0, _OFF_CONTACT / _MOVE_UNIT, (len(rows), 1))
        return gripped[rows] + spread * noise(rows, rng)

    def grip_batch(rows: np.ndarray, rng: np.random.Generator) -> tuple[Array, Array]:
        return np.hstack([features[rows], log_mass[rows]]), gripped[rows] + blur * noise(rows, rng)

    def release_batch(rows: np.ndarray, rng: np.random.Generator) -> tuple[Array, Array]:
        inputs = np.hstack([features[rows], log_mass[rows], seen_gripped(rows, rng)])
        return inputs, rest[rows] + blur * _ON_TABLE * noise(rows, rng)

    def hold_batch(rows: np.ndarray, rng: np.random.Generator) -> tuple[Array, Array]:
        inputs = np.hstack([features[rows], seen_gripped(rows, rng)])
        return inputs, np.column_stack([log_mass[rows], grasps.held[rows]])

    rows = np.arange(len(grasps))
    split, steps = (rows[held_out:], rows[:held_out]), int(np.clip(PASSES * len(rows) / _BATCH, 500, 30_000))
    jobs = [
        (partial(_fit_mixture, GRIP, GRIP_COMPONENTS, steps), grip_batch),
        (partial(_fit_mixture, RELEASE, RELEASE_COMPONENTS, steps // 3), release_batch),
        (partial(_fit_hold, steps // 3), hold_batch),
    ]
    fits = in_threads(_run, ((*job, *split, [seed, index]) for index, job in enumerate(jobs)))
    return Motion(frames, scaling, *progress_bar(len(jobs), "learning the motion", "network", fits))


def _run(
    fit: Callable[..., object], batch: Batch, rows: np.ndarray, spare: np.ndarray, seed: list[int]
) -> object:
    rng = np.random.default_rng(seed)

    def draw(chosen: np.ndarray) -> tuple[Array, Array]:
        inputs, targets = batch(chosen, rng)
        return inputs.clip(-INPUT_LIMIT, INPUT_LIMIT).astype(np.float32), targets.astype(np.float32)

    def train(layers: list[Array], loss: Loss, schedule: Schedule) -> list[Array]:
        rounds = max(1, schedule.steps // ROUND)
        prior = schedule.prior / len(rows)
        soap = Soap(layers, loss, schedule._replace(steps=rounds * ROUND, prior=prior))
        for _ in range(rounds):
            soap.advance(*(x.reshape(ROUND, _BATCH, -1) for x in draw(rng.choice(rows, ROUND * _BATCH))))
        return soap.weights

    return fit(train, *draw(spare), rng)


Train = Callable[[list[Array], Loss, Schedule], list[Array]]


def _fit_mixture(
    hidden: tuple[int, ...],
    components: int,
    steps: int,
    train: Train,
    inputs: Array,
    moves: Array,
    rng: np.random.Generator,
) -> Mixture:
    start = networks.new_mixture(inputs.shape[1], hidden, components, rng)
    layers = train(start, networks.mixture_loss, Schedule(steps, RATE, decay=DECAY))
    density = jax.jit(
        lambda factor: networks.log_density(networks.forward(layers, inputs), moves, factor).mean()
    )
    return Mixture(layers, float(max(np.geomspace(1, 3, 23), key=density)))


def _fit_hold(steps: int, train: Train, inputs: Array, _: Array, rng: np.random.Generator) -> list[Array]:
    start = networks.new_layers(inputs.shape[1], HOLD, 3, rng)
    start[-2][-1] = 2.0, 2.0, 2.0
    return train(start, networks.hold_loss, Schedule(steps, 0.005, prior=HOLD_PRIOR))


HOLD_PRIOR = 1.0
