"""A bag's tf tree, with the rules of tf2: interpolate, never extrapolate, keep ten seconds."""

import math
from bisect import bisect_left
from collections.abc import Callable, Container, Sequence
from functools import reduce
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import MAX_COORDINATE, Array
from grasp_models.io.messages import NANOSECONDS, stamp_ns
from grasp_models.tracking.frames import TIME_JUMP, FrameError

Link = tuple[str, str, int, Sequence[float]]  # parent, child, stamp in ns, and the child in the parent [7]

CACHE_TIME = 10.0  # s
_LISTED = 30
_NUMBERS = attrgetter(*(f"translation.{axis}" for axis in "xyz"), *(f"rotation.{axis}" for axis in "xyzw"))


def links_of(message: Any) -> list[Link]:
    """Those of a `TFMessage`."""
    return [
        (each.header.frame_id, each.child_frame_id, stamp_ns(each.header), _NUMBERS(each.transform))
        for each in message.transforms
    ]


class _Step(NamedTuple):
    """A frame in its parent at a stamp: `share` of the way between two poses."""

    parent: str
    before: Sequence[float]
    after: Sequence[float]
    share: float


class _History:
    """One frame's poses, each in the parent that it had then: a picked object moves from table to palm."""

    def __init__(self, name: str, static: bool) -> None:
        self.name, self.static = name, static
        self.stamps: list[float] = []
        self.samples: list[tuple[str, Sequence[float]]] = []

    def add(self, stamp: float, sample: tuple[str, Sequence[float]]) -> None:
        stamps, samples = self.stamps, self.samples
        if self.static or not stamps or stamp < stamps[-1] - TIME_JUMP:
            stamps[:], samples[:] = [stamp], [sample]
        elif stamp > stamps[-1]:
            stamps.append(stamp)
            samples.append(sample)
            if stamps[0] < stamp - 2 * CACHE_TIME:
                old = bisect_left(stamps, stamp - CACHE_TIME)
                del stamps[:old], samples[:old]
        else:
            index = bisect_left(stamps, stamp)
            place = slice(index, index + (stamps[index] == stamp))
            stamps[place], samples[place] = [stamp], [sample]

    def at(self, stamp: float) -> _Step:
        stamps, (parent, newest) = self.stamps, self.samples[-1]
        if self.static or stamp == math.inf:
            return _Step(parent, newest, newest, 0.0)
        oldest = stamps[bisect_left(stamps, stamps[-1] - CACHE_TIME)]
        if not oldest <= stamp <= stamps[-1]:
            raise FrameError(
                f"tf has '{self.name}' in '{parent}' from {oldest:.3f} to {stamps[-1]:.3f} s,"
                f" not at {stamp:.3f} s"
            )
        index = bisect_left(stamps, stamp)
        later_parent, after = self.samples[index]
        if stamps[index] == stamp:
            return _Step(later_parent, after, after, 0.0)
        parent, before = self.samples[index - 1]
        share = (stamp - stamps[index - 1]) / (stamps[index] - stamps[index - 1])
        return _Step(parent, before, after, share if parent == later_parent else 0.0)


class TransformTree:
    """Feed it `/tf` and `/tf_static`; `lookup` is the tracker's frame look-up.

    As in tf2, a transform that cannot be real is left out. `refuse` is told of it.
    """

    def __init__(self, refuse: Callable[[str], None] = lambda _: None) -> None:
        self._refuse = refuse
        self._frames: dict[str, _History] = {}
        self._constant: dict[tuple[str, str], Array] = {}  # look-ups that went through static links only

    def add(self, links: Sequence[Link], static: bool) -> None:
        for parent, child, time_ns, pose in links:
            parent, child = parent.lstrip("/"), child.lstrip("/")
            x, y, z, i, j, k, w = pose
            real = 1e-6 < i * i + j * j + k * k + w * w < 1e6 and abs(x) + abs(y) + abs(z) < MAX_COORDINATE
            if not (real and parent and child and parent != child):
                fault = geometry.first_fault(np.array([pose]))
                self._refuse(f"tf: '{child}' in '{parent}': {fault[1] if fault else 'not two frames'}")
                continue
            history = self._frames.get(child)
            if history is None or static or history.static:
                history = self._frames[child] = _History(child, static)
                self._constant.clear()
            history.add(time_ns / NANOSECONDS, (parent, pose))

    def lookup(self, target: str, source: str, stamp: float) -> Array:
        """`source_in_target` [7]. An infinite stamp asks for the latest."""
        if (known := self._constant.get((target, source))) is not None:
            return known
        if stamp == math.inf:
            stamp = self.newest(target, source) or math.inf
        up, down = self._paths(target, source, stamp)
        if not (up or down):
            return geometry.IDENTITY
        poses = _interpolated([*up.values(), *down.values()])
        target_in_top, source_in_top = _chained(poses[: len(up)]), _chained(poses[len(up) :])
        pose = geometry.relative(target_in_top, source_in_top)
        if all(self._frames[name].static for name in (*up, *down)):
            self._constant[target, source] = pose
        return pose

    def newest(self, target: str, source: str) -> float:
        """The last stamp at which the frames are linked: 0 if no link between them is stamped."""
        links = (self._frames[name] for path in self._paths(target, source, math.inf) for name in path)
        return min((link.stamps[-1] for link in links if link.stamps[-1] and not link.static), default=0.0)

    def in_use(self) -> dict[str, str]:
        """A replay shows no values of the diagnostics."""
        return {}

    def _paths(self, target: str, source: str, stamp: float) -> tuple[dict[str, _Step], dict[str, _Step]]:
        """The steps from each of the two frames up to their nearest common ancestor."""
        faults: list[FrameError] = []
        above_source = self._climb(source, stamp, (target,), faults)
        reached = {source, *(step.parent for step in above_source.values())}
        up = self._climb(target, stamp, reached, faults)
        if (top := next(reversed(up.values())).parent if up else target) in reached:
            return up, self._climb(source, stamp, (top,), faults) if top != target else above_source
        if faults and stamp != math.inf:
            self._paths(target, source, math.inf)  # frames that are not linked at all are the first cause
            raise faults[0]
        parents = (history.samples[-1][0] for history in self._frames.values())
        frames = sorted({*self._frames, *parents})
        known = f"its tf has {', '.join(frames[:_LISTED])}" if frames else "the bag has no tf so far"
        more = f" and {len(frames) - _LISTED} more" if len(frames) > _LISTED else ""
        raise FrameError(f"no transform from '{source}' to '{target}': {known}{more}")

    def _climb(
        self, frame: str, stamp: float, ends: Container[str], faults: list[FrameError]
    ) -> dict[str, _Step]:
        """Up to one of `ends`, a root, a loop, or a frame that is not known at the stamp."""
        steps: dict[str, _Step] = {}
        while frame not in ends and frame not in steps and (history := self._frames.get(frame)):
            try:
                steps[frame] = history.at(stamp)
            except FrameError as error:
                faults.append(error)
                break
            frame = steps[frame].parent
        return steps


def _interpolated(steps: Sequence[_Step]) -> Array:
    """Poses [N, 7]. All at once, as a call costs the same for one pose or ten."""
    _, earlier, later, shares = zip(*steps, strict=True)
    poses = np.array([earlier, later])
    poses[..., 3:] /= np.linalg.norm(poses[..., 3:], axis=-1, keepdims=True)
    before, after = poses
    if not any(shares):
        return before
    return geometry.perturb(before, np.array(shares)[:, None] * geometry.deviation(after, before))


def _chained(poses: Array) -> Array:
    """The first frame in the last one's parent, of poses [N, 7] each in the frame of the next."""
    return reduce(geometry.compose, poses[::-1]) if len(poses) else geometry.IDENTITY
