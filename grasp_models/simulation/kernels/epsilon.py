"""Ferrari and Canny's L1 epsilon: the wrench that a unit of contact force resists in every direction."""

import math

import numpy as np

from grasp_models.simulation.kernels.hull import Polytope, depth
from grasp_models.simulation.kernels.vectors import add, compiled, cross, perpendicular, times

CONE_EDGES = 8
# The edges of one cone share a plane. This much noise gives every facet of the hull just six corners.
_JOGGLE = np.random.default_rng(0).uniform(-2e-8, 2e-8, (128, 6))


@compiled
def epsilon(contacts: np.ndarray, count: int, friction: float, wrenches: np.ndarray, hull: Polytope) -> float:
    """For the first `count` rows of `contacts`: a lever arm in object radii, and a unit inward normal."""
    if count < 3:  # two points cannot resist a twist about the line between them
        return 0.0
    for contact in range(count):
        lever = contacts[contact, 0], contacts[contact, 1], contacts[contact, 2]
        normal = contacts[contact, 3], contacts[contact, 4], contacts[contact, 5]
        first = perpendicular(normal, friction)
        second = cross(normal, first)
        for edge in range(CONE_EDGES):
            phase, row = 2 * math.pi / CONE_EDGES * edge, CONE_EDGES * contact + edge
            force = add(normal, add(times(first, math.cos(phase)), times(second, math.sin(phase))))
            wrench = force + cross(lever, force)
            for k in range(6):
                wrenches[row, k] = wrench[k] + _JOGGLE[row % len(_JOGGLE), k]
    return depth(wrenches, CONE_EDGES * count, hull)
