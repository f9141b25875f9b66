"""What a grasp must bear, and the chance that it does. `lift` never rests on a guessed mass or force."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from grasp_models import geometry
from grasp_models.filter.body import COLLISION, INSIDE, STABILITY, STABLE, Body
from grasp_models.filter.history import State
from grasp_models.filter.motion.choice import uses_learned
from grasp_models.filter.motion.learned import LearnedMotion
from grasp_models.filter.motion.model import MotionModel
from grasp_models.geometry import Array
from grasp_models.metadata import HandInfo, StabilitySpread
from grasp_models.model import GraspModel
from grasp_models.settings import Settings

_GRAVITY = 9.81
_SAFETY = 2.0  # for acceleration, and friction below the model's
_SEARCHED = 4000  # poses of each region, among which the model's best grasp is sought


@dataclass(frozen=True)
class Load:
    """A grasp holds by the learned probability if a `mass` is given, and else by its stability.

    Stability is the load that a grasp resists in its worst direction, per unit of total normal force.
    """

    mass: float = 0.0  # kg, for the probability that was learned under physics
    margin: float = 0.0  # of stability
    missing: str = ""  # what must be set before any `lift`; the tests then only guide the planner
    unreachable: str = ""  # why no grasp of the model passes

    def __str__(self) -> str:
        return "the grasp holds" if self.mass else f"stability exceeds the margin of {self.margin:.3g}"

    def probability(self, model: GraspModel, motion: MotionModel, state: State, predicted: Array) -> Array:
        """The chance [..., N] that each particle's grasp holds. `predicted` is at its gripped pose."""
        chance = predicted[INSIDE].astype(float)
        if self.mass and isinstance(motion, LearnedMotion):
            chance *= motion.hold_probability(state.before, state.gripped, state.palm, self.mass)
        if not self.mass:
            chance *= predicted[STABLE] * _share_above(
                model.info.stability, self.margin, predicted[STABILITY]
            )
        return chance


@lru_cache(maxsize=64)
def load_of(model: GraspModel, settings: Settings) -> Load:
    """From the settings, and where they are silent from the mass and effort that the model has stored."""
    info, learned = model.info, uses_learned(model, settings)
    mass, own_force = settings.object_mass or info.object.mass, least_grip_force(info.hand)
    force, margin = settings.grip_force or own_force, 0.0 if settings.object_mass else settings.lift_margin
    guide = (
        Load(mass or float(np.sqrt(np.prod(info.motion.mass_range)))) if learned and info.motion else Load()
    )
    if mass and not force:
        return replace(
            guide, missing="the grip's force is unknown: set grip_force, or build with stall_effort"
        )
    if not mass and not margin:
        wanted = "object_mass" if force else "object_mass and grip_force"
        return replace(guide, missing=f"the part's mass is unknown: set {wanted}, or lift_margin")
    if mass and learned and own_force:  # a weaker grip is, to a hold, a heavier part
        load = Load(mass * max(1.0, own_force / force))
    else:
        load = Load(margin=margin or _SAFETY * mass * _GRAVITY / force)
    return replace(load, unreachable=_why_unreachable(model, load, force * (not margin), settings))


def least_grip_force(hand: HandInfo) -> float:
    """The sum of the normal forces, N, with each motor stalled by its fastest point. 0 without an effort."""
    levers = _levers(hand)
    return float((hand.stall_effort / levers[levers > 0]).sum())


@lru_cache(maxsize=64)
def give_of(model: GraspModel, settings: Settings) -> Array:
    """How much further [F] each finger reads under the grip's force. 0 for a hand without an effort."""
    hand = model.info.hand
    levers, force = _levers(hand), least_grip_force(hand)
    metres = settings.give_mm / 1000 * (settings.grip_force or force) / force if force else 0.0
    return np.divide(metres, levers, out=np.zeros(len(levers)), where=levers > 0)


def _levers(hand: HandInfo) -> Array:
    """The most metres [F] that any point of each finger moves for a unit of its closing angle."""
    count, step = len(hand.joint_names), 1e-3 * hand.closed_angle
    fastest = np.zeros(count)
    for angle in np.linspace(0, hand.closed_angle, 5) if hand.stall_effort else ():
        before, after = (hand.link_poses(np.full(count, angle + more)) for more in (0, step))
        for link, start, end in zip(hand.links, before, after, strict=True):
            if link.finger >= 0 and link.shape.vertices:
                points = np.array(link.shape.vertices)
                moves = geometry.transform(end, points) - geometry.transform(start, points)
                fastest[link.finger] = max(fastest[link.finger], np.linalg.norm(moves, axis=1).max() / step)
    return fastest


def _share_above(spread: StabilitySpread, margin: float, stability: Array) -> Array:
    """Past the model's highest group of predictions, true stability is taken to grow in proportion."""
    top, levels = spread.predicted[-1], np.linspace(1, 0, len(spread.quantiles[-1]))
    beyond = np.interp(margin * top / np.maximum(stability, top or 1), spread.quantiles[-1], levels)
    return np.where((stability > top) & (top > 0), beyond, spread.share_above(margin, stability))


def _why_unreachable(model: GraspModel, load: Load, force: float, settings: Settings) -> str:
    """Why even the best grasp fails, or ''. `force` is what the load was derived with, or 0."""
    info, needed = model.info, settings.lift_probability
    poses, predicted = _sample(model)
    if load.mass and info.motion:
        lightest, heaviest = info.motion.mass_range
        own = poses[
            np.any(
                [region.contains(poses) for region in info.regions[: len(info.motion.squeezes) or None]],
                axis=0,
            )
        ]

        def holds(mass: float) -> bool:
            gripped = model.grip(near := own[:: len(own) // 300 + 1], np.zeros((len(near), 7)), mass)
            return mass <= heaviest and bool(model.hold_probability(near, gripped, mass).max() >= needed)

        if not holds(load.mass):
            masses = np.geomspace(min(load.mass, heaviest), lightest, 64)
            most = next((mass for mass in masses if holds(mass)), 0.0)
            effort = info.hand.stall_effort
            takes = (
                f"it would take a stall_effort of {effort * load.mass / most:.3g}, not {effort:g}"
                if most
                else ""
            )
            cause = f"no grasp of the model holds this mass with probability {needed:g}"
            return f"{cause}; {takes or 'nor any lighter one'}"
    if not load.margin:
        return ""
    margins = np.geomspace(load.margin, 1e-3 * load.margin, 100)
    best = predicted[:, np.argsort(-predicted[STABILITY])[:50]]
    chances = ((best[STABLE] * _share_above(info.stability, each, best[STABILITY])).max() for each in margins)
    most = next((each for each, chance in zip(margins, chances, strict=True) if chance >= needed), 0.0)
    if most == margins[0]:
        return ""
    cause = f"no grasp of the model reaches a stability of {load.margin:.3g}"
    if not most:
        return f"{cause}, with any force: none is sure enough of force closure"
    remedy = (
        f"it would take a grip_force of {force * load.margin / most:.3g} N" if force else "lower lift_margin"
    )
    return f"{cause}, only {most:.3g}; {remedy}"


@lru_cache(maxsize=32)
def _sample(model: GraspModel) -> tuple[Array, Array]:
    """Poses all over the regions, and closer about their centres, at which the open hand is clear."""
    rng, body = np.random.default_rng(0), Body(model, geometry.IDENTITY)
    unit = rng.uniform(-1, 1, (_SEARCHED, 6)) * np.minimum(rng.uniform(0, 2, (_SEARCHED, 1)), 1)
    poses = np.concatenate([region.from_unit(unit) for region in model.info.regions])
    predicted = body.predict(body.from_mesh(poses))
    clear = predicted[COLLISION] <= max(0.5, predicted[COLLISION].min())
    return poses[clear], predicted[:, clear]
