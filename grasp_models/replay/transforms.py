"""A bag's tf tree, with the rules of tf2: interpolate, never extrapolate, keep ten seconds."""

import math
from bisect import bisect_left
from typing import Any

from grasp_models import geometry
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

    def at(self, stamp: float, name: str) -> Array:
        stamps = self.stamps
        if self.static:
            return self._pose(0, name)
        oldest = stamps[bisect_left(stamps, stamps[-1] - CACHE_TIME)]
        if not oldest <= stamp <= stamps[-1]:
            raise FrameError(
                f"tf has '{name}' in '{self.parent}' from {oldest:.3f} to {stamps[-1]:.3f} s,"
                f" not at {stamp:.3f} s"
            )
        index = bisect_left(stamps, stamp)
        after = self._pose(index, name)
        if stamps[index] == stamp or self.transforms[index - 1] == self.transforms[index]:
            return after
        before = self._pose(index - 1, name)
        share = (stamp - stamps[index - 1]) / (stamps[index] - stamps[index - 1])
        return geometry.perturb(before, share * geometry.deviation(after, before))

    def _pose(self, index: int, name: str) -> Array:
        return geometry.as_poses(transform_of(self.transforms[index]), f"tf of '{name}' in '{self.parent}'")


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
        source_in_common = self._in_ancestor(from_source, stamp)
        if not from_target:
            return source_in_common
        return geometry.relative(self._in_ancestor(from_target, stamp), source_in_common)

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

    def _in_ancestor(self, path: list[str], stamp: float) -> Array:
        pose = geometry.IDENTITY
        for index, name in enumerate(path):
            step = self._links[name].at(stamp, name)
            pose = geometry.compose(step, pose) if index else step
        return pose
