"""How a grasp moves the object: a nudge in any direction and, if the part is loose, a shove.

Closing fingers shove a light part to the middle of the hand, in the plane in which they move. They hardly
move a heavy part or a well-aimed one.
"""

import numpy as np

from grasp_models import geometry
from grasp_models.filter.prior import freedom, planar, turn_covariance
from grasp_models.geometry import Array
from grasp_models.metadata import HandInfo
from grasp_models.settings import Settings, per_axis

_LOOSE = per_axis(4.5, 3)  # a part that is nudged by more than this
_GENTLE, _SHOVE = per_axis(2, 1.5), per_axis(22, 18)


def nudge_covariances(settings: Settings) -> list[Array]:
    """Each [6, 6]: the nudge as set and, if that is a loose part's, also a gentle one."""
    nudge = per_axis(5, 6) if settings.nudge is None else settings.nudge
    levels = [nudge, np.minimum(nudge, _GENTLE)] if is_loose(np.diag(nudge**2)) else [nudge]
    return [np.diag(level**2) @ freedom(settings) for level in levels]


def is_loose(nudge: Array) -> bool:
    return bool(np.linalg.eigvalsh(nudge / np.outer(_LOOSE, _LOOSE))[-1] > 1 + 1e-9)


def shove_covariance(hand: HandInfo, palm: Array, settings: Settings) -> Array:
    """[6, 6]: shifts across the fingers' hinges, and turns about them. Any way, for a hand with no shape."""
    poses = hand.link_poses(np.zeros(3))
    axes = geometry.rotate(poses[:, 3:], np.reshape([link.axis for link in hand.links], (-1, 3)))
    hinges = axes.T @ axes / np.sum(axes**2) if axes.any() else np.eye(3) / 3
    free = freedom(settings)
    return free @ turn_covariance(planar(hinges) * _SHOVE**2, palm[3:]) @ free
