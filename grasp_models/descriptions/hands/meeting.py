"""Where an empty hand's jaws meet."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import trimesh
from manifold3d import Manifold, OpType

from grasp_models.descriptions.hands.hand import Hand, Link
from grasp_models.geometry import Array

_STEPS, _HALVINGS = 64, 10
_OVERLAP = 1e-13  # m³: faces that only lie on each other share less


class Jaws:
    """A solid for each jaw of a hand, and one for what stays put, if those are among the given links."""

    def __init__(self, hand: Hand, solids: dict[int, Manifold]) -> None:
        self._hand, self._solids = hand, solids  # by the joint that carries them

    @classmethod
    def of_links(cls, hand: Hand, links: Sequence[Link]) -> "Jaws":
        return cls(hand, {joint: _solid(links, joint) for joint in {link.joint for link in links}})

    @classmethod
    def of_tips(cls, hand: Hand) -> "Jaws":
        """The outer half of each jaw's last link, as racks and gears at the roots overlap in many URDFs.

        A lone jaw meets the palm.
        """
        frames, solids = hand.frames(np.zeros(len(hand.joints))), {}
        palm = _solid(hand.links, -1)
        body = np.zeros(3) if palm.is_empty() else _middle(palm)
        for joint in last_joints(hand):
            middle = _middle(solid := _solid(hand.links, joint))
            root = np.linalg.solve(frames[joint], [*body, 1])[:3] * hand.joints[joint].sliding
            outwards = trimesh.unitize((middle - root) * [1, 1, 0])
            solids[joint] = solid.trim_by_plane(outwards, outwards @ middle) if outwards.any() else solid
        return cls(hand, solids if len(solids) > 1 or palm.is_empty() else {**solids, -1: palm})

    def middles(self, angle: float) -> Array:
        """Of each solid [S, 3], in the palm's frame."""
        frames = self._hand.frames(np.full(len(self._hand.joints), angle))
        return np.array([frames[joint, :3] @ [*_middle(solid), 1] for joint, solid in self._solids.items()])

    def touch(self, angle: float) -> bool:
        frames, jaws = self._hand.frames(np.full(len(self._hand.joints), angle)), [*self._hand.jaws, -1]
        placed = [(jaws[joint], solid.transform(frames[joint, :3])) for joint, solid in self._solids.items()]
        return any(
            a != b and (one ^ other).volume() > _OVERLAP for (a, one), (b, other) in combinations(placed, 2)
        )

    def first_change(self, end: float) -> float | None:
        """The angle between 0 and `end` at which the jaws first touch, or part if they touch at 0."""
        start, angles = self.touch(0), np.linspace(0, end, _STEPS + 1)
        step = next((step for step in range(1, _STEPS + 1) if self.touch(angles[step]) != start), None)
        if step is None:
            return None
        before, after = angles[step - 1 : step + 1]
        for _ in range(_HALVINGS):
            middle = (before + after) / 2
            before, after = (middle, after) if self.touch(middle) == start else (before, middle)
        return round(float(before + after) / 2, 5 if self._hand.sliding else 3)


def last_joints(hand: Hand) -> list[int]:
    """The deepest joint of each jaw that carries a link."""
    joints = sorted(
        {link.joint for link in hand.links} - {-1}, key=lambda joint: (len(hand.path(joint)), joint)
    )
    return list({hand.jaws[joint]: joint for joint in joints}.values())


def _solid(links: Sequence[Link], joint: int) -> Manifold:
    parts = [part for link in links if link.joint == joint for part in link.parts]
    return Manifold.batch_boolean(
        [Manifold.hull_points(np.array(part.vertices)) for part in parts], OpType.Add
    )


def _middle(solid: Manifold) -> Array:
    return np.reshape(solid.bounding_box(), (2, 3)).mean(axis=0)
