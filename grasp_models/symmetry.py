"""Turns that leave an object unchanged: as users declare them, and what a list of them says of its shape.

A list holds poses [7] in the object's frame, the identity left out. A round part's has `ROUND_STEPS` steps
about its axis. So has that of a gear with as many teeth, and only the flag `toothed` tells the two apart.
"""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from grasp_models import geometry
from grasp_models.errors import ConfigError

MAX_FOLD = 200
MAX_SYMMETRIES = 2 * MAX_FOLD  # with a flip end for end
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


def round_axes(symmetries: Sequence[Sequence[float]], toothed: bool = False) -> geometry.Array:
    """The axes [A, 2, 3] about which any turn leaves the part unchanged: a point, and a unit direction.

    A turned part has one, a ball three, and any other part none.
    """
    poses = np.reshape(symmetries, (-1, 7))
    rotvecs = geometry.to_rotvec(poses[:, 3:])
    angles, step = np.linalg.norm(rotvecs, axis=1), 2 * np.pi / ROUND_STEPS
    axes: list[list[geometry.Array]] = []
    if not toothed and np.isclose(angles.min(initial=np.pi), step, rtol=0.01):
        for index in np.flatnonzero(np.isclose(angles, step, rtol=0.01)):
            shift, direction = poses[index, :3], rotvecs[index] / angles[index]
            if all(abs(direction @ other) < 0.9 for _, other in axes):
                point = (shift + np.cross(direction, shift) / np.tan(angles[index] / 2)) / 2
                axes.append([point, direction])
    return np.reshape(axes, (-1, 2, 3))


def describe_symmetry(symmetries: Sequence[Sequence[float]], toothed: bool = False) -> str:
    """Such as `round` or `40-fold symmetry, and the same end for end`. Empty for a part without any."""
    if not len(symmetries):
        return ""
    least = geometry.distance(np.array(symmetries), geometry.IDENTITY)[1].min()
    fold, axes = round(2 * np.pi / least), len(round_axes(symmetries, toothed))
    if axes > 1:
        return "round like a ball"
    words = "round" if axes else f"{fold}-fold symmetry"
    if len(symmetries) + 1 == 2 * fold:
        return f"{words}, and the same end for end"
    return words if len(symmetries) < fold else f"{words}, with {len(symmetries) + 1} equivalent poses"


def turns_about(point: geometry.Array, rotvecs: geometry.Array) -> geometry.Array:
    """Poses [..., 7] that turn by rotation vectors [..., 3] about a point [3]."""
    turns = geometry.from_rotvec(rotvecs)
    return geometry.join(point - geometry.rotate(turns, point), turns)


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
    return turns_about(point, direction / np.linalg.norm(direction) * 2 * np.pi / steps)


def _vector(text: str) -> geometry.Array:
    return np.asarray_chkfinite(text.split(","), dtype=float).reshape(3)
