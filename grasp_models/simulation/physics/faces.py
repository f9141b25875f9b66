"""The faces that a model covers, where those that a symmetry maps onto each other count as one."""

from collections.abc import Sequence

import numpy as np

from grasp_models import geometry
from grasp_models.descriptions.parts.objects import GraspObject
from grasp_models.geometry import Array
from grasp_models.simulation.physics.resting import SAME_FACE, resting_planes
from grasp_models.simulation.physics.simulator import PhysicsSimulator
from grasp_models.simulation.support import SupportPlane
from grasp_models.twins import Twins

_LEAST_SHARE = 0.02  # of drops, for a face to be likely
_MOST_FACES = 8
_MOST_EFFORT = 1.6  # of all faces together, in that of one


def distinct_faces(obj: GraspObject, twins: Twins) -> list[tuple[SupportPlane, float]]:
    """Each resting plane, with the share of drops that end on it or an equivalent one. Likeliest first."""
    found: list[tuple[SupportPlane, float]] = []
    for plane, share in resting_planes(obj):
        for index, (other, before) in enumerate(found):
            if is_same_face(plane.normal, other.normal, twins):
                found[index] = other, before + share
                break
        else:
            found.append((plane, share))
    return sorted(found, key=lambda each: -round(each[1], 2))


def likely_faces(obj: GraspObject, twins: Twins) -> list[tuple[SupportPlane, float]]:
    """Those of `distinct_faces` that are worth a model."""
    return [each for each in distinct_faces(obj, twins)[:_MOST_FACES] if each[1] >= _LEAST_SHARE]


def is_same_face(up: Array, other: Array, twins: Twins) -> bool:
    return bool(geometry.rotate(twins.upright(up, other)[3:], up) @ other > np.cos(SAME_FACE))


def face_efforts(simulators: Sequence[PhysicsSimulator], twins: Twins) -> list[tuple[float, float]]:
    """For each one's face: the share of drops that end there, and its effort beside that of a single face."""
    known = distinct_faces(simulators[0].object, twins)
    chances = np.array(
        [
            sum(share for plane, share in known if is_same_face(each.support.normal, plane.normal, twins))
            for each in simulators
        ]
    )
    efforts = 1 / len(chances) + chances / max(chances.sum(), 1e-9)  # half alike, and half by how often
    efforts = np.minimum(efforts / efforts.sum() * _MOST_EFFORT, 1)
    return list(zip(chances.tolist(), efforts.tolist(), strict=True))
