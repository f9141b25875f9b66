"""All the networks of one region: their training, and the outputs that they give together."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import jax
import joblib
import numpy as np
from scipy.special import expit, logit

from grasp_models.geometry import Array
from grasp_models.progress import progress_bar
from grasp_models.training.fitted import Examples, Outputs
from grasp_models.training.gated import networks
from grasp_models.training.gated.learning import Network, learn
from grasp_models.training.gated.networks import GATE, SHEETS, STABILITY, SWEEP, Kind
from grasp_models.training.gated.recipe import Design, Recipe

_LEAST_ANGLE_SPREAD = 0.02  # rad
_moments, _stability = jax.jit(networks.moments), jax.jit(networks.stability)


@dataclass(frozen=True, eq=False)
class Ensemble:
    angles: list[list[Network]]  # for each finger, the same number
    events: list[list[Network]]  # each finger's miss, then collision
    stability: list[Network]
    angle_centres: Array  # [3] rad, and
    angle_units: Array  # [3] rad: what the angle networks' outputs are measured from and in
    stability_unit: float
    closed_angle: float
    widening: float = 1.0  # of `contact_std`, set from held-out rows

    def predict(self, features: Array) -> Outputs:
        # [finger, member, mean or variance, N]
        moments = np.array([[_moments(net(features)) for net in finger] for finger in self.angles], float)
        means, variances = moments[:, :, 0], moments[:, :, 1]
        contact = (self.angle_centres + self.angle_units * means.mean(axis=1).T).clip(0, self.closed_angle)
        std = self.angle_units * np.sqrt(variances.mean(axis=1) + means.var(axis=1)).T
        events = np.hstack(
            [np.mean([expit(net(features)) for net in event], axis=0) for event in self.events]
        )
        stability, stable = np.mean([_stability(net(features)) for net in self.stability], axis=0)
        return {
            "joint_angles": contact + events[:, :3] * (self.closed_angle - contact),
            "contact_angles": contact,
            "contact_std": self.widening * std,
            "miss_probability": events[:, :3],
            "stability": self.stability_unit * stability[:, None],
            "stable_probability": stable[:, None],
            "collision_probability": events[:, 3:],
        }

    def doubt(self, features: Array) -> Array:
        """[N]: about the error of the angles in rad, which is what a new row there could teach."""
        *misses, collision = (
            np.mean([net(features)[:, 0] for net in event], axis=0) for event in self.events
        )
        doubt = np.zeros(len(features))
        for logits, (angle, *_), unit in zip(misses, self.angles, self.angle_units, strict=True):
            jump = (unit * angle(features, doubt=True)) ** 1.5
            doubt += expit(logits / 2) * expit(-logits / 2) + expit(-logits) * 4 * jump
        return doubt * expit(-collision)


class _Job(NamedTuple):
    group: list[Network]  # where the result goes
    start: Network
    design: Design
    targets: Array
    rows: np.ndarray


def fit_ensemble(examples: Examples, used: np.ndarray, recipe: Recipe, seed: int) -> Ensemble:
    """Train every network on the rows marked in `used`, through joblib."""
    table, rng = examples.table, np.random.default_rng(seed)
    touched = (used & table.valid)[:, None] & ~examples.missed
    contacts = [table.angles[touched[:, f], f] if touched[:, f].any() else np.zeros(1) for f in range(3)]
    stable = table.stability[used & (table.stability > 0)]
    ensemble = Ensemble(
        angles=[[], [], []],
        events=[[], [], [], []],
        stability=[],
        angle_centres=np.array([angles.mean() for angles in contacts]),
        angle_units=np.array([max(angles.std(), _LEAST_ANGLE_SPREAD) for angles in contacts]),
        stability_unit=float(max(np.nanstd(table.stability[used]), 0.3 * stable.mean()))
        if len(stable)
        else 0.0,
        closed_angle=examples.closed_angle,
    )
    jobs = [
        *_stability_jobs(ensemble, table.stability, used, recipe, rng),
        *_angle_jobs(ensemble, table.angles, touched, recipe, rng),
        *_event_jobs(ensemble, examples, used, recipe, rng),
    ]
    results = joblib.Parallel(prefer="threads", return_as="generator")(
        joblib.delayed(learn)(job.start, job.design, examples.features, job.targets, job.rows, own_seed)
        for job, own_seed in zip(jobs, rng.integers(2**31, size=len(jobs)), strict=True)
    )
    for network, job in zip(progress_bar(len(jobs), "training", "network", results), jobs, strict=True):
        job.group.append(network)
    return ensemble


def _jobs(
    group: list[Network],
    kind: Kind,
    design: Design,
    outputs: int,
    targets: Array,
    used: np.ndarray,
    rng: np.random.Generator,
) -> Iterator[_Job]:
    targets, rows = targets.astype(np.float32), np.flatnonzero(used)
    for _ in range(design.members):
        weights = (
            networks.new_sweep(rng) if kind == SWEEP else networks.new_layers(design.hidden, outputs, rng)
        )
        if kind == SHEETS:  # sheets that start apart do not merge
            weights[-1][-1, : outputs // 3] = np.linspace(-1, 1, outputs // 3)
        yield _Job(group, Network(kind, weights), design, targets, rows)


def _angle_jobs(
    ensemble: Ensemble, angles: Array, touched: np.ndarray, recipe: Recipe, rng: np.random.Generator
) -> Iterator[_Job]:
    targets = (angles - ensemble.angle_centres) / ensemble.angle_units
    for finger, group in enumerate(ensemble.angles):
        if touched[:, finger].any():
            yield from _jobs(
                group, SHEETS, recipe.angle, 3 * recipe.sheets, targets[:, finger], touched[:, finger], rng
            )
        else:  # it never touched: if it does, that may be anywhere
            ensemble.angle_centres[finger] = ensemble.angle_units[finger] = ensemble.closed_angle / 2
            group += [
                Network(SHEETS, networks.constant_layers([0.0] * 3 * recipe.sheets))
            ] * recipe.angle.members


def _event_jobs(
    ensemble: Ensemble, examples: Examples, used: np.ndarray, recipe: Recipe, rng: np.random.Generator
) -> Iterator[_Job]:
    valid = examples.table.valid
    events = [*((column, used & valid) for column in examples.missed.T), (~valid, used)]
    for index, (group, (happened, known)) in enumerate(zip(ensemble.events, events, strict=True)):
        count, total = happened[known].sum(), known.sum()
        if count in (0, total):
            group.append(Network(GATE, networks.constant_layers([logit((count + 0.5) / (total + 1))])))
        elif index == 3:
            yield from _jobs(group, GATE, recipe.collision, 1, happened, known, rng)
        else:
            yield from _jobs(group, GATE, recipe.miss, 1, happened, known, rng)
            yield from _jobs(group, SWEEP, recipe.sweep, 1, happened, known, rng)


def _stability_jobs(
    ensemble: Ensemble, stability: Array, used: np.ndarray, recipe: Recipe, rng: np.random.Generator
) -> Iterator[_Job]:
    known = used & np.isfinite(stability)
    if ensemble.stability_unit:
        targets = stability / ensemble.stability_unit
        yield from _jobs(ensemble.stability, STABILITY, recipe.stability, 2, targets, known, rng)
    else:
        ensemble.stability.append(
            Network(STABILITY, networks.constant_layers([logit(0.5 / (known.sum() + 1)), 0]))
        )
