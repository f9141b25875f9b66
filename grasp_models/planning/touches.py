"""The touches that may come next: each plane, with the hand leaning each way."""

from collections.abc import Sequence

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.metadata import MotionInfo
from grasp_models.placing.goal import nearest_squeezes
from grasp_models.planning.actions import Actions, NoPlan
from grasp_models.planning.forecast import Ensemble, Forecaster, centre_of
from grasp_models.planning.hand_shape import step_angles
from grasp_models.planning.limits import Limit, Plane, holding_risks
from grasp_models.twins import Twins

_LEANS = (1 / 3, 2 / 3, 1)  # of `touch_lean_deg`
_STANDOFF = (
    0.005  # m before the earliest touch at which the move starts, and past the latest at which it ends
)


def candidate_touches(
    forecaster: Forecaster, now: Ensemble, limits: Sequence[Limit]
) -> tuple[Actions, np.ndarray]:
    """The touches that keep to the limits and do not turn the part in the hand, and their planes' indices."""
    grip, settings, body, face = now.grip, forecaster.settings, forecaster.body, forecaster.motion.face
    if grip is None or face is None or not face.squeezes or not settings.touch:
        raise NoPlan("no touch is possible")
    palms, planes = _turned(grip.palm, settings.planes, settings.touch_lean_deg)
    normals, kept = settings.planes[planes, :3], now.weights > 0
    in_palm = geometry.relative(grip.palm, centre_of(grip.poses, now.weights))
    # Turn about the part, and not about the palm, so that the touch happens where the part was picked.
    palms[:, :3] += geometry.transform(grip.palm, in_palm[:3]) - geometry.transform(palms, in_palm[:3])
    walls = planes >= bool(settings.support_plane)
    if settings.plane is not None:
        palms[walls, :3] += (body.model.info.object.radius + _STANDOFF) * settings.plane[:3]
    gaps = forecaster.gaps(now, palms, planes)[:, kept]
    palms[:, :3] -= np.median(gaps, axis=1)[:, None] * normals
    gaps -= np.median(gaps, axis=1, keepdims=True)

    heights = np.array([Plane(body.model, plane, 0).heights(palms) for plane in settings.planes])
    own = heights[planes, np.arange(len(palms))]
    own = np.array([np.interp(grip.angle, step_angles(body.model), row) for row in own])
    hits = (own[:, None] - gaps < settings.support_clearance_mm / 2000).mean(axis=1)
    firm = _torques(forecaster, face, palms, normals, body.to_mesh(in_palm)) <= 1
    if not (usable := firm & (hits <= settings.collision_limit)).any():
        raise NoPlan("every touch would turn the part in the hand, or bring the hand to the plane first")
    palms, normals, planes, gaps, hits = (each[usable] for each in (palms, normals, planes, gaps, hits))

    risks = holding_risks(limits, body.model, palms, np.full(len(palms), grip.angle))
    if not (usable := hits + risks <= settings.collision_limit).any():
        raise NoPlan("no touch keeps the hand clear of the planes and the obstacles")
    ahead, behind = _STANDOFF - gaps.min(axis=1), _STANDOFF + gaps.max(axis=1)
    palms[:, :3] += ahead[:, None] * normals
    actions = Actions(
        palms, np.full(len(palms), grip.angle), 0.0 - normals, ahead + behind, 0 * hits, hits + risks
    )
    return Actions(*(each[usable] for each in actions)), planes[usable]


def _turned(palm: Array, planes: Array, most_deg: float) -> tuple[Array, np.ndarray]:
    """The palm leaning four ways over the first plane, or with each side to a wall, upright or leaning."""
    up, turn = planes[0, :3], geometry.to_matrix(palm[3:])
    level = np.cross(up, turn[:, np.abs(up @ turn).argmin()])
    level = np.array([level, np.cross(up, level)]) / np.linalg.norm(level)
    leans = np.multiply.outer(np.radians(most_deg) * np.array(_LEANS), np.concatenate([level, -level]))
    turns = [geometry.from_rotvec(np.concatenate([np.zeros((1, 3)), leans.reshape(-1, 3)]))]
    for normal in planes[1:, :3]:
        facing = np.arctan2(np.cross(level[0], normal) @ up, level[0] @ normal)
        sides = geometry.from_rotvec(np.outer(facing + np.arange(4) * np.pi / 2, up))
        back = geometry.from_rotvec(np.outer([0, np.radians(most_deg)], np.cross(up, normal)))
        turns.append(geometry.quaternion_product(back[:, None], sides).reshape(-1, 4))
    indices = np.concatenate([np.full(len(each), index) for index, each in enumerate(turns)])
    return geometry.join(palm[:3], geometry.quaternion_product(np.concatenate(turns), palm[3:])), indices


def _torques(forecaster: Forecaster, face: MotionInfo, palms: Array, normals: Array, in_palm: Array) -> Array:
    """Each touch's torque about the grip, as a share [M] of what the grip bears. `in_palm` is the mesh's."""
    part = forecaster.body.model.info.object
    squeeze = nearest_squeezes(face.squeezes, in_palm[None], Twins.of(part), part.radius)[0]
    if not squeeze.twist:
        return np.full(len(palms), np.inf)
    arms = geometry.transform(in_palm, part.corners) - squeeze.contact
    pushes = np.einsum("mi,mij->mj", normals, geometry.to_matrix(palms[:, 3:]))
    heights = pushes @ arms.T
    # An edge or a face that lands flat is borne at its point nearest to the grip's line of action.
    landing = heights <= heights.min(axis=1, keepdims=True) + part.radius / 100
    contacts = landing @ arms / landing.sum(axis=1, keepdims=True)
    return (
        forecaster.settings.touch_force * np.linalg.norm(np.cross(contacts, pushes), axis=1) / squeeze.twist
    )
