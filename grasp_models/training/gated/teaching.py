"""From labels to an ensemble: one job for each network, all run side by side."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from grasp_models.geometry import Array
from grasp_models.parallel import in_threads
from grasp_models.progress import progress_bar
from grasp_models.training.gated import networks
from grasp_models.training.gated.ensemble import NetworkEnsemble, with_predicted_touches
from grasp_models.training.gated.labels import Labels
from grasp_models.training.gated.learning import learn
from grasp_models.training.gated.networks import Network
from grasp_models.training.gated.recipe import Design, Recipe, with_touches
from grasp_models.travel import travel_scale

_LEAST_ANGLE_SPREAD = 0.02  # rad
_LEAST_INPUT_SPREAD = 0.02  # a finger that never touches gives constants


class _Job(NamedTuple):
    start: Network
    design: Design
    targets: Array  # [N, K]
    rows: np.ndarray  # with none, the network stays as it starts


def fit_ensemble(labels: Labels, recipe: Recipe, seed: int) -> NetworkEnsemble:
    rng = np.random.default_rng(seed)
    centres, units = np.transpose([_angle_scale(angles, labels.closed_angle) for angles in labels.angles.T])
    fingers = len(centres)
    stability_unit = _stability_unit(labels.stability[:, 0])
    touching = labels.touches is not None and stability_unit > 0
    recipe = with_touches(recipe) if touching else recipe
    jobs = [
        *([] if touching else [_stability_jobs(recipe.stability, labels.stability, stability_unit, rng)]),
        *(_angle_jobs(recipe, labels, f, centres[f], units[f], rng) for f in range(fingers)),
        *(_event_jobs(recipe.miss, labels.events[:, finger], rng) for finger in range(fingers)),
        _event_jobs((recipe.collision,), labels.events[:, -1], rng),
    ]
    groups = _run(labels.features, jobs, rng)
    angles, events = groups[-2 * fingers - 1 : -fingers - 1], groups[-fingers - 1 :]
    stability = (
        _learn_from_touches(labels, recipe.stability, angles, stability_unit, rng) if touching else groups[0]
    )
    return NetworkEnsemble(angles, events, stability, centres, units, stability_unit, labels.closed_angle)


def _learn_from_touches(
    labels: Labels, design: Design, angles: list[list[Network]], unit: float, rng: np.random.Generator
) -> list[Network]:
    """Stability, from the touches as they are predicted: only so does it learn how far to trust them."""
    rows = np.flatnonzero(~np.isnan(labels.stability[:, 0]))
    inputs = with_predicted_touches(labels.features[rows], angles)
    centres, spreads = inputs.mean(axis=0), networks.INPUT_GAIN * inputs.std(axis=0) + _LEAST_INPUT_SPREAD
    (job,) = _stability_jobs(design, labels.stability[rows], unit, rng)
    start = Network(design.kind, networks.new_layers(design.hidden, 2, rng, inputs.shape[1]))
    ((network,),) = _run((inputs - centres) / spreads, [[job._replace(start=start)]], rng)
    first, *later = network.weights
    weights = first[:-1] / spreads[:, None]  # the first layer takes over the scaling
    return [
        Network(
            design.kind, [np.vstack([weights, first[-1] - networks.INPUT_GAIN * centres @ weights]), *later]
        )
    ]


def _angle_scale(angles: Array, closed_angle: float) -> tuple[float, float]:
    """A centre and a unit. A finger that never touched may do so anywhere."""
    if np.isnan(angles).all():
        return closed_angle / 2, closed_angle / 2
    spread = float(np.nanstd(angles, dtype=float))
    return float(np.nanmean(angles, dtype=float)), max(
        spread, _LEAST_ANGLE_SPREAD * travel_scale(closed_angle)
    )


def _stability_unit(stability: Array) -> float:
    stable = stability[stability > 0]
    if not len(stable):
        return 0.0
    return float(max(np.nanstd(stability, dtype=float), 0.3 * stable.mean(dtype=float)))


def _angle_jobs(
    recipe: Recipe, labels: Labels, finger: int, centre: float, unit: float, rng: np.random.Generator
) -> list[_Job]:
    columns = [labels.angles[:, finger] - centre]
    touches = labels.touches if recipe.angle.kind == networks.TOUCHING_MIXTURE else None
    outputs = 3 * recipe.components + (0 if touches is None else networks.TOUCH)
    if np.isnan(columns[0]).all():
        return _constant(recipe.angle, [0.0] * outputs)
    if labels.angle_std is not None:
        columns.append(labels.angle_std[:, finger])
    targets = np.column_stack(columns) / unit
    if touches is not None:
        targets = np.hstack([targets, touches[:, finger]], dtype=np.float32)
    return _jobs(recipe.angle, outputs, targets, rng)


def _event_jobs(designs: tuple[Design, ...], chances: Array, rng: np.random.Generator) -> list[_Job]:
    known = chances[~np.isnan(chances)]
    if (known == known[:1]).all():
        return _constant(designs[0], [logit((known.sum(dtype=float) + 0.5) / (len(known) + 1))])
    return [job for design in designs for job in _jobs(design, 1, chances[:, None], rng)]


def _stability_jobs(design: Design, labels: Array, unit: float, rng: np.random.Generator) -> list[_Job]:
    if not unit:
        return _constant(design, [logit(0.5 / (np.isfinite(labels[:, 0]).sum() + 2)), 0.0])
    return _jobs(design, 2, labels / np.array([unit, 1]), rng)


def _jobs(design: Design, outputs: int, targets: Array, rng: np.random.Generator) -> list[_Job]:
    targets, rows = targets.astype(np.float32, order="C"), np.flatnonzero(~np.isnan(targets[:, 0]))
    starts = [design.kind.start(design.hidden, outputs, rng) for _ in range(design.members)]
    return [_Job(Network(design.kind, weights), design, targets, rows) for weights in starts]


def _constant(design: Design, outputs: list[float]) -> list[_Job]:
    network = Network(design.kind, networks.constant_layers(design.hidden, outputs))
    return [_Job(network, design, np.empty((0, 1)), np.empty(0, int))] * design.members


def _run(features: Array, groups: list[list[_Job]], rng: np.random.Generator) -> list[list[Network]]:
    """The trained networks, grouped as their jobs are."""
    jobs = [job for group in groups for job in group]
    seeds, designs = rng.integers(2**31, size=len(jobs)), [job.design for job in jobs]
    # One job of each design goes first, so that no core waits for another to compile.
    order = sorted(range(len(jobs)), key=lambda index: designs.index(designs[index]) < index)
    results = in_threads(learn, ((features, *jobs[index], seeds[index]) for index in order))
    done = dict(zip(order, progress_bar(len(jobs), "training", "network", results), strict=True))
    trained = (done[index] for index in range(len(jobs)))
    return [[next(trained) for _ in group] for group in groups]
