"""How often a part repeats about one axis, and whether it is round.

Facets and fine teeth can be equally shallow. They differ in slope: a facet faces nearly away from the axis,
and a tooth has flanks that face along the turn. So flanks are counted on their own, to a finer tolerance.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import cast

import numpy as np
import trimesh

from grasp_models import geometry
from grasp_models.descriptions.parts.surface import FOUND, Surface
from grasp_models.geometry import Array
from grasp_models.symmetry import MAX_FOLD, ROUND_STEPS, turns_about

LEAST_FOLD = 6  # a solid that repeats this often about one axis has no other turn than a flip
_FLANK = np.sin(np.radians(25))  # of a normal along the turn: more than any facet of an octagon has
_LEAST_FLANKS = 0.001  # of the surface's area
_FLANK_GAP = 0.1 * 2 * np.pi / MAX_FOLD  # as a share of the flanks' radius: a tenth of the finest pitch
_FACET_GAP = 1.05 * (1 - np.cos(np.pi / ROUND_STEPS))  # the depth of the coarsest facets that count as round
_FIRST_POINTS = (8, 64)  # that a turn is tried on before all: most turns fail on them
_MOST_FLIPS = 64


class MainAxis:
    """The line through a surface's centre along the unit vector `direction`."""

    def __init__(self, surface: Surface, direction: Array) -> None:
        self.surface, self.direction = surface, direction

    @cached_property
    def fold(self) -> int:
        """How many equal steps leave the surface unchanged; 1 if fewer than `LEAST_FOLD` do."""
        if self.is_round:
            return ROUND_STEPS
        return self.teeth if self.teeth > 1 else self._repeats

    @cached_property
    def is_round(self) -> bool:
        if self.teeth > 1:
            return False
        if self._any_turn_within(FOUND):
            return True
        return self._repeats >= ROUND_STEPS and not self._flanks[0] and self._any_turn_within(_FACET_GAP)

    @cached_property
    def teeth(self) -> int:
        """How often the flanks repeat, if the rest of the surface allows it; otherwise 1."""
        if not (leading := self._flanks[0]):
            return 1
        count = self._most_steps(leading, self._flank_gap, range(MAX_FOLD, LEAST_FOLD - 1, -1))
        return self._most_steps(self.surface, FOUND * self.surface.radius, [count]) if count > 1 else 1

    def turns(self, keeping: Array) -> Array:
        """Poses [N, 7]: the steps, the identity first, and the flips that keep the point `keeping`."""
        steps = turns_about(self.surface.centre, self._rotvecs(np.arange(self.fold) / self.fold))
        flip = self._flip(keeping)
        return steps if flip is None else np.vstack([steps, geometry.compose(steps, flip)])

    @cached_property
    def _repeats(self) -> int:
        counts = range(MAX_FOLD, LEAST_FOLD - 1, -1)
        return self._most_steps(self.surface, FOUND * self.surface.radius, counts)

    @cached_property
    def _flanks(self) -> list[Surface | None]:
        """The faces that lead in a turn, and those that trail."""
        surface = self.surface
        along = np.cross(self.direction, surface.samples - surface.centre)
        slopes = np.einsum("ij,ij->i", along, surface.mesh.face_normals[surface.sample_faces])
        sides = [sign * slopes > _FLANK * np.linalg.norm(along, axis=1) for sign in (1, -1)]
        return [
            Surface(
                cast(
                    trimesh.Trimesh,
                    surface.mesh.submesh([np.unique(surface.sample_faces[side])], append=True),
                )
            )
            if side.mean() >= _LEAST_FLANKS
            else None
            for side in sides
        ]

    @cached_property
    def _flank_gap(self) -> float:
        assert self._flanks[0]
        arms = np.cross(self.direction, self._flanks[0].points - self.surface.centre)
        return _FLANK_GAP * float(np.linalg.norm(arms, axis=1).max())

    def _any_turn_within(self, share: float) -> bool:
        points = self.surface.points
        turned = self._turned(points, np.random.default_rng(0).random(len(points)))
        return self.surface.holds(turned, share * self.surface.radius)

    def _most_steps(self, surface: Surface, within: float, counts: Sequence[int]) -> int:
        """The first of `counts` whose steps keep `surface`, or 1. Each point takes its own few steps."""
        draws = np.random.default_rng(0).random(len(surface.points))

        def turned(count: np.ndarray, points: int | None = None) -> Array:
            return self._turned(surface.points[:points], np.ceil(draws[:points] * (count - 1)) / count)

        left = np.array(counts)
        for points in _FIRST_POINTS:
            left = left[surface.gaps(turned(left[:, None], points), within) <= within] if len(left) else left
        return next((int(count) for count in left if surface.holds(turned(count), within)), 1)

    def _flip(self, keeping: Array) -> Array | None:
        """A half turn across the axis. It takes the corner that is furthest out onto its like."""
        surface, within = self.surface, FOUND * self.surface.radius
        corners = surface.mesh.convex_hull.vertices - surface.centre
        heights = corners @ self.direction
        arms = corners - np.outer(heights, self.direction)
        radii = np.linalg.norm(arms, axis=1)
        first = radii.argmax()
        unlike = np.hypot(radii - radii[first], heights + heights[first])
        # Every like has an equivalent within one step of the first corner.
        unlike[arms @ arms[first] < radii * radii[first] * np.cos(2 * np.pi / self.fold)] = np.inf
        likes = np.argsort(unlike, kind="stable")[: min(_MOST_FLIPS, np.isfinite(unlike).sum())]
        across = arms[first] + arms[likes]
        flips = turns_about(surface.centre, np.pi * across / np.linalg.norm(across, axis=1, keepdims=True))
        flips = flips[np.linalg.norm(geometry.transform(flips, keeping) - keeping, axis=1) <= within]
        if self.is_round and not self._any_turn_within(FOUND):
            within = _FACET_GAP * surface.radius
        for flip in flips:
            moved = geometry.transform(flip, surface.points)
            if self._flanks_meet(flip) and all(surface.holds(moved[:n], within) for n in (64, None)):
                return flip
        return None

    def _flanks_meet(self, flip: Array) -> bool:
        """Whether a flip takes the leading flanks onto the trailing ones, which on a ratchet it does not."""
        if self.teeth == 1:
            return True
        leading, trailing = self._flanks
        if not (leading and trailing):
            return False
        return trailing.holds(geometry.transform(flip, leading.points), self._flank_gap)

    def _rotvecs(self, revolutions: Array) -> Array:
        return 2 * np.pi * revolutions[..., None] * self.direction

    def _turned(self, points: Array, revolutions: Array) -> Array:
        return geometry.transform(turns_about(self.surface.centre, self._rotvecs(revolutions)), points)
