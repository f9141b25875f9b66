"""What the hand must keep to: the arm's reach, the planes and the obstacles. The planner takes any list."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.planning.hand_shape import STEPS, corners, step_angles, surface
from grasp_models.results import Estimate
from grasp_models.settings import Settings

_APPROACH = 0.1  # m from straight above, over which the hand is kept clear of obstacles
_NO_RISK = 4.5  # standard deviations
_ROUNDING = 1e-6  # m


class Boxes(NamedTuple):
    """In the fixed frame."""

    poses: Array  # [M, 7] of their middles
    sizes: Array  # [M, 3] m


class Scene(NamedTuple):
    """What the user has said of the cell."""

    offered: Array | None = None  # [M, 7] palms that the arm can reach; None: any
    obstacles: Boxes | None = None


class Limit(ABC):
    reason: str  # completes "no candidate ..."

    @abstractmethod
    def risks(self, palms: Array, last: Array | None, *, closing: bool) -> Array:
        """The chance [M, STEPS] of breaking it, at palms [M, 7] and each of `step_angles`.

        `last` is the palm before, if any. A `closing` hand is sent there to grasp; any other holds a part.
        """


@dataclass(frozen=True, eq=False)
class Reach(Limit):
    settings: Settings
    reason = "is within max_move_mm and max_move_deg of the last grasp"

    def risks(self, palms: Array, last: Array | None, *, closing: bool) -> Array:
        far = (
            np.zeros(len(palms)) if last is None or not closing else ~within_move(palms, last, self.settings)
        )
        return np.repeat(far[:, None], STEPS, axis=1).astype(float)


@dataclass(frozen=True, eq=False)
class Plane(Limit):
    """A grasp may start fully open, and may miss, so its whole travel stays `clearance` metres clear."""

    model: GraspModel
    plane: Array  # [4]
    clearance: float
    reason: str = "keeps the hand clear of support_plane"

    def heights(self, palms: Array) -> Array:
        """Of the hand's lowest point, [M, STEPS]."""
        points, ups = corners(self.model), self.plane[:3] @ geometry.to_matrix(palms[:, 3:])
        lowest = np.stack([np.einsum("mi,pi->mp", ups, each).min(axis=1) for each in points], axis=1)
        return lowest + (palms[:, :3] @ self.plane[:3] - self.plane[3])[:, None]

    def risks(self, palms: Array, last: Array | None, *, closing: bool) -> Array:
        heights = self.heights(palms)
        if closing:
            return np.repeat(
                heights.min(axis=1, keepdims=True) < self.clearance - _ROUNDING, STEPS, 1
            ).astype(float)
        return (heights < 0).astype(float)


@dataclass(frozen=True, eq=False)
class Obstacles(Limit):
    model: GraspModel
    boxes: Boxes
    settings: Settings
    reason = "keeps the hand clear of the obstacles"

    def risks(self, palms: Array, last: Array | None, *, closing: bool) -> Array:
        from scipy.special import ndtr  # slow to import

        settings, points, halves = self.settings, surface(self.model), self.boxes.sizes / 2
        up = np.array([0, 0, 1.0]) if settings.plane is None else settings.plane[:3]
        turns, middles = geometry.to_matrix(self.boxes.poses[:, 3:]), self.boxes.poses[:, :3]
        # A turn of a box moves its faces by its size at their ends, and not at all in their middles.
        stds = (
            np.hypot(
                np.hypot(settings.obstacle_mm, settings.mount_mm) / 1000,
                np.radians(settings.obstacle_deg) * halves.max(axis=1) / 2,
            )
            + _ROUNDING
        )
        reaches = np.einsum("kij,kj->ki", np.abs(turns), halves) + _NO_RISK * stds[:, None]
        top = (middles @ up + reaches @ np.abs(up)).max()
        clear = np.ones((len(palms), STEPS))
        for row, palm in zip(clear, palms, strict=True):
            turn = geometry.to_matrix(palm[3:])
            low = np.minimum(points[0] @ (up @ turn), points[-1] @ (up @ turn)) + palm[:3] @ up < top
            if not low.any():
                continue
            placed = points[:, low] @ turn.T + palm[:3]
            least, most = placed.min(axis=(0, 1)), placed.max(axis=(0, 1))
            least, most = np.minimum(least, least + _APPROACH * up), np.maximum(most, most + _APPROACH * up)
            for index in np.flatnonzero(
                ((middles + reaches > least) & (middles - reaches < most)).all(axis=1)
            ):
                offsets = placed - middles[index]
                offsets += np.clip(-offsets @ up, 0, _APPROACH)[..., None] * up  # where it passes the box
                beyond = np.abs(offsets @ turns[index]) - halves[index]
                outside = np.maximum(beyond, 0)
                gaps = np.sqrt(np.einsum("spi,spi->sp", outside, outside).min(axis=1))
                row *= ndtr(gaps / stds[index]) * (gaps > 0)
        return 1 - clear


def limits_of(model: GraspModel, scene: Scene, settings: Settings) -> list[Limit]:
    """The cheapest to check first."""
    names = ["support_plane"] * bool(settings.support_plane) + ["touch_planes"] * len(settings.touch_planes)
    found: list[Limit] = [Reach(settings)]
    for plane, name in zip(settings.planes, names, strict=False):
        found.append(
            Plane(model, plane, settings.support_clearance_mm / 1000, f"keeps the hand clear of {name}")
        )
    if scene.obstacles and len(scene.obstacles.poses):
        found.append(Obstacles(model, scene.obstacles, settings))
    return found


def holding_risks(limits: Sequence[Limit], model: GraspModel, palms: Array, angles: Array) -> Array:
    """The chance [M] that the hand breaks a limit at palms [M, 7], holding a part at closing angles [M]."""
    risks = 1 - np.prod([1 - limit.risks(palms, None, closing=False) for limit in limits], axis=0)
    return np.array(
        [np.interp(angle, step_angles(model), row) for angle, row in zip(angles, risks, strict=True)]
    )


def within_move(palms: Array, last: Array, settings: Settings) -> np.ndarray:
    metres, radians = geometry.distance(palms, last)
    return (metres <= settings.max_move_mm / 1000 + 1e-9) & (
        radians <= np.radians(settings.max_move_deg) + 1e-9
    )


def why_not_placed(estimate: Estimate, palm: Array, settings: Settings) -> str:
    """Why the held part of `estimate` must not be taken to this palm [7] of the fixed frame, or ''."""
    if (plane := settings.plane) is None or estimate.palm is None or estimate.angles is None:
        return ""
    model = estimate.model
    hand = np.interp(
        estimate.angles.mean(), step_angles(model), Plane(model, plane, 0).heights(palm[None])[0]
    )
    pose = geometry.compose(palm, geometry.relative(estimate.palm, estimate.pose))
    corners = model.info.object.corners
    part = (
        geometry.transform(pose, corners if len(corners) else np.zeros((1, 3))) @ plane[:3]
    ).min() - plane[3]
    # A part that is put on the table itself may seem to be in it by the table's and a coarse mesh's errors.
    slack = (
        _NO_RISK * settings.support_mm / 1000 + (not model.info.object.hull) * model.info.object.radius / 50
    )
    for name, height, least in (("hand", hand, 0), ("part", part, -slack)):
        if height < least:
            return f"the place would put the {name} {-1000 * height:.0f} mm below support_plane"
    return ""
