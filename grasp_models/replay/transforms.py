"""A bag's tf tree, with the rules of tf2: interpolate, never extrapolate, keep ten seconds."""

import math
from bisect import bisect_left
from typing import Any

import numpy as np

from grasp_models import geometry
from grasp_models.errors import PoseError
from grasp_models.estimation.frames import TIME_JUMP, FrameError
from grasp_models.geometry import Array
from grasp_models.io.messages import NANOSECONDS, stamp_ns, transform_of

CACHE_TIME = 10.0  # s
_LISTED = 30


class _Link:
    """One frame's poses in its parent. They stay messages until asked for, as most never are."""

    def __init__(self, parent: str, static: bool) -> None:
        self.parent, self.static = parent, static
        self.stamps: list[float] = []
        self.transforms: list[Any] = []

    def add(self, stamp: float, transform: Any) -> None:
        stamps = self.stamps
        if self.static or (stamps and stamp < stamps[-1] - TIME_JUMP):
            del stamps[:], self.transforms[:]
        index = len(stamps) if not stamps or stamp > stamps[-1] else bisect_left(stamps, stamp)
        if index == len(stamps) or stamps[index] != stamp:
            stamps.insert(index, stamp)
            self.transforms.insert(index, transform)
        if stamps[0] < stamp - 2 * CACHE_TIME:
            old = bisect_left(stamps, stamp - CACHE_TIME)
            del stamps[:old], self.transforms[:old]

    def around(self, stamp: float, name: str) -> tuple[Any, Any, float]:
        """The transforms before and after a stamp, and its share of the way between them."""
        stamps = self.stamps
        if self.static:
            return self.transforms[0], self.transforms[0], 0.0
        oldest = stamps[bisect_left(stamps, stamps[-1] - CACHE_TIME)]
        if not oldest <= stamp <= stamps[-1]:
            raise FrameError(
                f"tf has '{name}' in '{self.parent}' from {oldest:.3f} to {stamps[-1]:.3f} s,"
                f" not at {stamp:.3f} s"
            )
        index = bisect_left(stamps, stamp)
        if stamps[index] == stamp:
            return self.transforms[index], self.transforms[index], 0.0
        share = (stamp - stamps[index - 1]) / (stamps[index] - stamps[index - 1])
        return self.transforms[index - 1], self.transforms[index], share


class TransformTree:
    """Feed it `/tf` and `/tf_static`; `lookup` is the tracker's frame look-up."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}

    def add(self, message: Any, static: bool) -> None:
        for each in message.transforms:
            child, parent = each.child_frame_id.lstrip("/"), each.header.frame_id.lstrip("/")
            link = self._links.get(child)
            if link is None or link.parent != parent or link.static != static:
                if not child or not parent or child == parent:
                    continue
                link = self._links[child] = _Link(parent, static)
            link.add(stamp_ns(each.header) / NANOSECONDS, each.transform)

    def lookup(self, target: str, source: str, stamp: float) -> Array:
        """`source_in_target` [7]. An infinite stamp asks for the latest."""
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
        poses = np.array([transform_of(each) for each in (earlier + later if any(shares) else earlier)])
        if fault := geometry.first_fault(poses):
            raise PoseError(f"tf of '{names[fault[0] % len(names)]}': {fault[1]}")
        poses[:, 3:] /= np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
        if not any(shares):
            return poses
        before, after = poses.reshape(2, -1, 7)
        return geometry.perturb(before, np.array(shares)[:, None] * geometry.deviation(after, before))
