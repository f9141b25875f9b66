"""A bag's tf tree, with the rules of tf2: interpolate, never extrapolate, keep ten seconds."""

import math
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from grasp_models import geometry
from grasp_models.errors import PoseError
from grasp_models.estimation.frames import TIME_JUMP, FrameError
from grasp_models.geometry import Array
from grasp_models.io.messages import NANOSECONDS
from grasp_models.replay.tf_decoder import Link

CACHE_TIME = 10.0  # s
_LISTED = 30


class _Link:
    """One frame's poses in its parent. They are checked when asked for, as most never are."""

    def __init__(self, parent: str, static: bool) -> None:
        self.parent, self.static = parent, static
        self.stamps: list[float] = []
        self.poses: list[Sequence[float]] = []

    def add(self, stamp: float, pose: Sequence[float]) -> None:
        stamps = self.stamps
        if self.static or (stamps and stamp < stamps[-1] - TIME_JUMP):
            del stamps[:], self.poses[:]
        index = len(stamps) if not stamps or stamp > stamps[-1] else bisect_left(stamps, stamp)
        if index == len(stamps) or stamps[index] != stamp:
            stamps.insert(index, stamp)
            self.poses.insert(index, pose)
        if stamps[0] < stamp - 2 * CACHE_TIME:
            old = bisect_left(stamps, stamp - CACHE_TIME)
            del stamps[:old], self.poses[:old]

    def around(self, stamp: float, name: str) -> tuple[Sequence[float], Sequence[float], float]:
        """The poses before and after a stamp, and its share of the way between them."""
        stamps = self.stamps
        if self.static:
            return self.poses[0], self.poses[0], 0.0
        oldest = stamps[bisect_left(stamps, stamps[-1] - CACHE_TIME)]
        if not oldest <= stamp <= stamps[-1]:
            raise FrameError(
                f"tf has '{name}' in '{self.parent}' from {oldest:.3f} to {stamps[-1]:.3f} s,"
                f" not at {stamp:.3f} s"
            )
        index = bisect_left(stamps, stamp)
        if stamps[index] == stamp:
            return self.poses[index], self.poses[index], 0.0
        share = (stamp - stamps[index - 1]) / (stamps[index] - stamps[index - 1])
        return self.poses[index - 1], self.poses[index], share


class TransformTree:
    """Feed it `/tf` and `/tf_static`; `lookup` is the tracker's frame look-up."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}
        self._constant: dict[tuple[str, str], Array] = {}  # look-ups that went through static links only

    def add(self, links: Sequence[Link], static: bool) -> None:
        if static:
            self._constant.clear()
        for parent, child, stamp_ns, pose in links:
            parent, child = parent.lstrip("/"), child.lstrip("/")
            link = self._links.get(child)
            if link is None or link.parent != parent or link.static != static:
                if not child or not parent or child == parent:
                    continue
                link = self._links[child] = _Link(parent, static)
                self._constant.clear()
            link.add(stamp_ns / NANOSECONDS, pose)

    def lookup(self, target: str, source: str, stamp: float) -> Array:
        """`source_in_target` [7]. An infinite stamp asks for the latest."""
        if (known := self._constant.get((target, source))) is not None:
            return known
        if stamp == math.inf:
            stamp = self.latest(target, source)
        from_target, from_source = self._paths(target, source)
        if not (names := [*from_target, *reversed(from_source)]):
            return geometry.IDENTITY
        steps = self._in_parents(names, stamp)
        if from_target:
            steps[: len(from_target)] = geometry.invert(steps[: len(from_target)])
        while len(steps) > 1:  # neighbours in pairs, as one call costs the same for one pose or ten
            paired = geometry.compose(steps[0:-1:2], steps[1::2])
            steps = np.concatenate([paired, steps[2 * len(paired) :]])
        if all(self._links[name].static for name in names):
            self._constant[target, source] = steps[0]
        return steps[0]

    def latest(self, target: str, source: str) -> float:
        """The last stamp at which the frames are connected: infinity if they always are."""
        links = (self._links[name] for path in self._paths(target, source) for name in path)
        return min((link.stamps[-1] for link in links if not link.static), default=math.inf)

    def _paths(self, target: str, source: str) -> tuple[list[str], list[str]]:
        """The frames from each of the two up to their nearest common ancestor, which is left out."""
        first, second = self._ancestry(target), self._ancestry(source)
        if (common := next((name for name in first if name in second), None)) is None:
            frames = sorted({*self._links, *(link.parent for link in self._links.values())})
            known = f"its tf has {', '.join(frames[:_LISTED])}" if frames else "the bag has no tf so far"
            more = f" and {len(frames) - _LISTED} more" if len(frames) > _LISTED else ""
            raise FrameError(f"no transform from '{source}' to '{target}': {known}{more}")
        return first[: first.index(common)], second[: second.index(common)]

    def _ancestry(self, frame: str) -> list[str]:
        names = [frame]
        while (link := self._links.get(names[-1])) and link.parent not in names:
            names.append(link.parent)
        return names

    def _in_parents(self, names: list[str], stamp: float) -> Array:
        """Each of the frames in its parent, [N, 7]."""
        earlier, later, shares = zip(*(self._links[name].around(stamp, name) for name in names), strict=True)
        poses = np.array(earlier + later if any(shares) else earlier)
        if fault := geometry.first_fault(poses):
            raise PoseError(f"tf of '{names[fault[0] % len(names)]}': {fault[1]}")
        poses[:, 3:] /= np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
        if not any(shares):
            return poses
        before, after = poses.reshape(2, -1, 7)
        return geometry.perturb(before, np.array(shares)[:, None] * geometry.deviation(after, before))
