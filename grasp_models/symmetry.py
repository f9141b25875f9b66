"""Turns that leave an object unchanged, as users declare them."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from grasp_models import geometry
from grasp_models.errors import ConfigError

MAX_SYMMETRIES = 72
ROUND_STEPS = 24  # leaves at most 7.5° to the region's own width
_FORM = "AXIS:N or AXIS:N@X,Y,Z, where AXIS is x, y, z or a vector X,Y,Z and N is 2 or more, or 'round'"


def parse_symmetries(declared: Sequence[str], through: ArrayLike = (0, 0, 0)) -> list[list[float]]:
    """Every pose that the declared turns give together, the identity left out.

    `z:2` is a half turn about the mesh's z axis, `z:round` any turn about it, and `1,1,0:4@0.01,0,0` quarter
    turns about a slanted axis through a point. An axis without a point passes `through` [3].
    """
    generators = [_generator(text, np.asarray(through, float)) for text in declared]
    group = [geometry.IDENTITY]
    for member in group:  # grows while it is walked
        for generator in generators:
            pose = geometry.compose(member, generator)
            metres, radians = geometry.distance(np.array(group), pose)
            if not ((metres < 1e-4) & (radians < 1e-3)).any():
                group.append(pose)
        if len(group) > MAX_SYMMETRIES:
            raise ConfigError(
                f"symmetry {' and '.join(declared)} gives more than {MAX_SYMMETRIES} turns; "
                "the axes must meet in one point, at angles that an object can have"
            )
    return np.round(group[1:], 12).tolist()


def _generator(text: str, through: geometry.Array) -> geometry.Array:
    try:
        axis, order, *rest = re.split("[:@]", text.strip().lower())
        direction = np.eye(3)[list("xyz").index(axis)] if axis.isalpha() else _vector(axis)
        steps = ROUND_STEPS if order == "round" else int(order)
        point = _vector(rest[0]) if rest else through
        if steps < 2 or not direction.any() or len(rest) > 1:
            raise ValueError
    except ValueError:
        raise ConfigError(f"symmetry {text}: expected {_FORM}") from None
    turn = geometry.from_rotvec(direction / np.linalg.norm(direction) * 2 * np.pi / steps)
    return geometry.join(point - geometry.rotate(turn, point), turn)


def _vector(text: str) -> geometry.Array:
    return np.asarray_chkfinite(text.split(","), dtype=float).reshape(3)
