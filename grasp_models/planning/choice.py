"""Which of several detected parts to pick."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.filter.errors import ConstantErrors
from grasp_models.filter.prior import Guess
from grasp_models.filter.table import stances
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.planning.hand_shape import step_angles
from grasp_models.planning.limits import Boxes, Obstacles
from grasp_models.settings import Settings

_SIDES = 8  # of a symmetric part, that are tried


class Choice(NamedTuple):
    part: int  # the index of its guess
    reason: str = ""  # why not even that one can be picked


def boxes_of(guesses: Sequence[Guess], models: Sequence[GraspModel]) -> Boxes:
    """Each part's bounding box. A model without the part's shape gives a point."""
    poses, sizes = np.empty((len(guesses), 7)), np.empty((len(guesses), 3))
    for index, guess in enumerate(guesses):
        corners = models[guess.model or 0].info.object.corners
        low, high = (corners.min(axis=0), corners.max(axis=0)) if len(corners) else np.zeros((2, 3))
        poses[index] = geometry.compose(guess.pose, geometry.join((low + high) / 2, geometry.IDENTITY[3:]))
        sizes[index] = high - low
    return Boxes(poses, sizes)


def choose_part(
    guesses: Sequence[Guess], models: Sequence[GraspModel], obstacles: Boxes | None, settings: Settings
) -> Choice:
    """The part that lies on a known face and leaves its grasps the most room. It takes no filter.

    `guesses` and `obstacles` are in the fixed frame. The other parts count as obstacles too.
    """
    boxes, found = boxes_of(guesses, models), []
    for index, guess in enumerate(guesses):
        others = Boxes(*(np.delete(each, index, axis=0) for each in boxes))
        others = Boxes(*map(np.concatenate, zip(others, obstacles, strict=True))) if obstacles else others
        found.append(_room(guess, models[guess.model or 0], others, settings))
        if found[-1].min() > 1 - settings.collision_limit / 100:  # none can be much better
            break
    best = max(
        range(len(found)),
        key=lambda index: (found[index].max() >= 1 - settings.collision_limit, found[index].mean()),
    )
    if found[best].max() >= 1 - settings.collision_limit:
        return Choice(best)
    return Choice(
        best,
        f"none of the {len(guesses)} parts lies clear enough, on a face that can be picked: shake the tray",
    )


def _room(guess: Guess, model: GraspModel, others: Boxes, settings: Settings) -> Array:
    """For each of the model's grasps, the chance that the hand is clear from the part's best side."""
    stance = stances(guess, model, ConstantErrors.of(settings, len(model.info.hand.joint_names)), settings)[0]
    if stance.fault or not len(others.poses):
        return np.array([float(not stance.fault)])
    face = model.info.faces[stance.body.face] if model.info.faces else None
    grasps = np.array(
        [each.pose for each in face.squeezes]
        if face and face.squeezes
        else model.info.grasps or [model.info.regions[0].centre.tolist()]
    )
    twins = np.array([geometry.IDENTITY, *(face.symmetries if face else ())])
    poses = geometry.compose(stance.body.to_mesh(stance.pose), twins[:: -(-len(twins) // _SIDES)])
    palms = geometry.compose(poses[:, None], geometry.invert(grasps))
    risks = (
        Obstacles(model, others, settings)
        .risks(palms.reshape(-1, 7), None, closing=True)
        .reshape(*palms.shape[:2], -1)
    )
    # The hand opens by three of the camera's errors more than the part needs.
    shifts = 3 * settings.prior_mm / 1000 * np.vstack([np.eye(6)[:3], -np.eye(6)[:3]])
    near = model.predict(geometry.perturb(grasps[:, None], shifts).reshape(-1, 7)).joint_angles.reshape(
        len(grasps), -1
    )
    angles, step = step_angles(model), step_angles(model)[1]
    swept = (angles > near.min(axis=1, keepdims=True) - step) & (
        angles <= model.predict(grasps).joint_angles.mean(axis=1, keepdims=True)
    )
    return 1 - (risks * swept).max(axis=2).min(axis=0)
