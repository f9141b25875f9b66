"""The grasps that may come next, and how wide the hand opens for each."""

from collections.abc import Sequence

import numpy as np

from grasp_models import geometry
from grasp_models.filter.body import symmetries
from grasp_models.filter.errors import MOUNT
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.planning.actions import Actions, NoPlan
from grasp_models.planning.forecast import Ensemble, Forecast, Forecaster
from grasp_models.planning.hand_shape import STEPS, step_angles
from grasp_models.planning.limits import Limit, Plane, within_move
from grasp_models.settings import Settings, per_axis

_DRAWN = 1000  # random candidates, where the motion is the same for any grasp
_RETRIES = 8  # of the last grasp: enough that nearly always one is aimed at each of two places
_SIDES = 12  # of a part with many, that are tried; twice as many among obstacles
_OPENINGS = 32  # tried, from open to the expected contact
_NO_RISK = 1e-4


def candidate_palms(forecaster: Forecaster, now: Ensemble, *, every_twin: bool) -> Array:
    """Palms [M, 7] for grasps of the part where it is believed to rest, the model's own grasps first.

    The first grasp of a symmetric part is the same from any side, unless `every_twin` is asked for.
    """
    body, settings, face = forecaster.body, forecaster.settings, forecaster.motion.face
    model, last = body.model, now.grip and now.grip.palm
    twins = np.array([geometry.IDENTITY, *face.symmetries]) if face else symmetries(model)
    twins = geometry.compose(body.to_mesh(now.centre), twins if every_twin or now.grip else twins[:1])
    grasps = [each.pose for each in face.squeezes if each.after <= now.actions] if face else model.info.grasps
    known = np.array(grasps or [region.centre.tolist() for region in model.info.regions])
    if face and not (every_twin or now.grip or settings.touch):  # `build` chose it on many more trials
        known = known[:1]
    palms, sides = geometry.compose(twins[:, None], geometry.invert(known)), _SIDES * (1 + every_twin)
    if face and len(twins) > sides:
        palms = palms[
            _sides(
                palms[:, 0], last, geometry.rotate(now.centre[3:], np.array(face.support_plane[:3])), sides
            )
        ]
    palms = palms.reshape(-1, 7)
    if face is None:
        rng = np.random.default_rng([settings.seed, now.actions])
        palms = np.concatenate(
            [palms, _anywhere(model, twins, palms if last is None else last[None], settings, rng)]
        )
    elif last is not None and not now.forecast:  # after a jam the part is off to one side or the other
        shifts = geometry.deviation(now.resting[:_RETRIES], now.centre) * [1, 1, 1, 0, 0, 0]
        nearest = palms[geometry.distance(palms, last)[1].argmin()]
        palms = np.concatenate(
            [
                palms,
                geometry.perturb(nearest, shifts[np.linalg.norm(shifts, axis=1) > settings.prior_mm / 1000]),
            ]
        )
    mounting = geometry.perturb(
        geometry.IDENTITY, now.errors[MOUNT].mean(axis=1) * bool(settings.calibration)
    )
    palms = geometry.compose(palms, geometry.invert(mounting))
    if face and (plane := settings.plane) is not None:
        lack = settings.support_clearance_mm / 1000 - Plane(model, plane, 0).heights(palms).min(axis=1)
        palms[:, :3] += np.maximum(lack, 0)[:, None] * plane[:3]
    return palms


def allowed(
    palms: Array, last: Array | None, limits: Sequence[Limit], most: float, count: int
) -> tuple[Array, Array]:
    """The first `count` or so palms that some opening keeps within the limits, and their risks [M, STEPS].

    Raises `NoPlan` if there is none.
    """
    reached = 0
    for start in range(0, len(palms), 2 * count):
        batch = palms[start : start + 2 * count]
        clear = np.ones((len(batch), STEPS))
        for index, limit in enumerate(limits):
            clear *= 1 - limit.risks(batch, last, closing=True)
            kept, reached = clear.max(axis=1) >= 1 - most, max(reached, index)
            if not len(batch := batch[kept]):
                break
            clear = clear[kept]
        else:
            return batch[:count], 1 - clear[:count]
    raise NoPlan(f"no candidate {limits[reached].reason}")


def with_openings(forecast: Forecast, risks: Array, model: GraspModel, settings: Settings) -> Actions:
    """Each grasp with the narrowest opening that is as safe as any, from the limits' risks [M, STEPS]."""
    from scipy.special import ndtr  # slow to import

    assert forecast.arrival is not None and forecast.collision is not None
    arrival, shares = forecast.arrival, forecast.before.weights / forecast.before.weights.sum()
    low, median = np.quantile(arrival[:, shares > 0], [0.16, 0.5], axis=1)
    # A rest at the opening must not pass for the grasp, nor the return to it for a slip.
    gap = 4 * (settings.joint_resolution + 5 * settings.joint_noise) + model.info.hand.closed_angle / 20
    openings = np.maximum(np.minimum(median, forecast.angles - gap), 0)[:, None] * np.linspace(
        0, 1, _OPENINGS
    )
    # A few particles have no tails, so each counts as a Gaussian of half the cloud's spread.
    blur = ((median - low) / 2 + settings.joint_resolution + 1e-9)[:, None, None]
    early = ndtr((openings[..., None] - arrival[:, None]) / blur) * (openings[..., None] > 0)
    part = np.maximum(early, forecast.collision[:, None]) @ shares
    angles, scene = step_angles(model), np.empty_like(openings)
    for row, tried, own, end in zip(scene, openings, risks, np.maximum(forecast.angles, 0), strict=True):
        logs = np.log(own + 1e-12)
        row[:] = np.maximum.accumulate(np.exp(np.interp(np.r_[tried, end], angles, logs))[::-1])[:0:-1]
    scene += part - part[:, :1]  # what a narrower opening adds is for the limits' sake
    total = scene + (scene > settings.collision_limit)
    chosen = _OPENINGS - 1 - (total <= total.min(axis=1, keepdims=True) + _NO_RISK)[:, ::-1].argmax(axis=1)
    at = np.arange(len(openings)), chosen
    return Actions(
        forecast.palms, openings[at], np.zeros((len(chosen), 3)), np.zeros(len(chosen)), part[:, 0], scene[at]
    )


def _sides(palms: Array, last: Array | None, up: Array, count: int) -> np.ndarray:
    """Indices of those palms [T, 7] about the part that are nearest to `count` even turns from the last."""
    turns = geometry.deviation(palms, palms[0] if last is None else last)[:, 3:] @ up
    return np.unique(np.cos(turns - 2 * np.pi / count * np.arange(count)[:, None]).argmax(axis=1))


def _anywhere(
    model: GraspModel, twins: Array, origins: Array, settings: Settings, rng: np.random.Generator
) -> Array:
    """Random palms that have one of the part's `twins` in a region, within a move of one of the `origins`."""
    regions = model.info.regions
    unit = rng.uniform(-1, 1, (_DRAWN // len(regions), 6))
    seen = rng.permutation(np.concatenate([region.from_unit(unit) for region in regions]))
    palms = geometry.compose(twins[rng.integers(len(twins), size=len(seen))], geometry.invert(seen))
    palms = palms[np.any([within_move(palms, origin, settings) for origin in origins], axis=0)]
    count = max(_DRAWN - len(palms), 0)  # where moves are short, few of those are within one
    moves = rng.standard_normal((count, 2, 3))
    moves *= rng.random((count, 2, 1)) ** (1 / 3) / np.linalg.norm(moves, axis=2, keepdims=True)
    moves = moves.reshape(count, 6) * per_axis(settings.max_move_mm, settings.max_move_deg)
    return np.concatenate([palms, geometry.perturb(origins[rng.integers(len(origins), size=count)], moves)])
