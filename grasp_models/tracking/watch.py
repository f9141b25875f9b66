"""Whether a camera shows that the part has moved.

A camera repeats its bias, so a change between its frames is far sharper evidence than any one frame. Frames
are compared within a *spell*, in which the part should stay as it is, and with the spell before, allowing for
the push between the two. The median of half a second is compared, so a wild frame changes nothing.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.filter.prior import CONTRADICTION, Guess, separation
from grasp_models.geometry import Array
from grasp_models.model import GraspModel
from grasp_models.settings import per_axis
from grasp_models.tracking.constants import KEPT, LASTING
from grasp_models.tracking.scatter import FEWEST, robust_std
from grasp_models.tracking.states import STILL
from grasp_models.twins import Twins


class Spell(NamedTuple):
    """A stretch of time in which the part lies at rest, or in the closed hand."""

    since: float
    push: Callable[[], Array]  # the covariance [6, 6] of the move with which it began


class _Shot(NamedTuple):
    stamp: float
    seen: Guess  # where the part would be if the palm had not carried it
    camera: Array  # [7] the pose's own frame, likewise


class _Summary(NamedTuple):
    seen: Guess  # the median of some frames, with the last one's covariance
    in_camera: Array | None  # [7] the same in the pose's own frame; None: it may be another camera's
    frames: int
    blur: Array  # [6] how far the part should have moved in the image meanwhile: stamps may be late
    spell: int


class CameraWatch:
    """For one camera and one part.

    Args:
        steps: That camera's changes [6] from each frame to the next, to which this adds.
        guess: The episode's first guess, for want of this camera's own frames from before the first grasp.
    """

    def __init__(self, steps: deque[Array], guess: Guess) -> None:
        self._steps = steps
        self._shots: deque[_Shot] = deque(maxlen=KEPT)  # the last of this spell
        self._spell = 0
        self._reference = _Summary(guess, None, 1, np.zeros(6), 0)
        self._last: Array = np.empty(0)  # pose
        self._repeated = False  # it came twice, to the last bit, before the first grasp

    def has_moved(
        self, stamp: float, seen: Guess, camera: Array, model: GraspModel, spells: Sequence[Spell]
    ) -> bool:
        """Take a frame, and say whether the part has lastingly left its place.

        Args:
            stamp: When the image was taken, s.
            seen: The pose in its own frame.
            camera: That frame [7] in the one in which the part stays still, even while it is carried.
            model: Of the part.
            spells: All that there have been since the first grasp. Before that, frames are only noted.
        """
        shots, twins, same = self._shots, Twins.of(model.info.object), np.array_equal(seen.pose, self._last)
        if spells and (stamp < spells[-1].since or (same and self._repeated)):
            return False  # an old image, or an old result that is published over and over
        if len(spells) != self._spell:
            if shots and not self._spell:  # the last frames, which the first guess rests on
                lately = [shot for shot in shots if shot.stamp > shots[-1].stamp - LASTING][-FEWEST:]
                self._reference = self._summary(lately if len(lately) == FEWEST else lately[-1:], twins)
            self._spell = len(spells)
            shots.clear()
        self._last, self._repeated, seen = seen.pose, same and not spells, seen.moved(camera)
        if shots:
            if stamp <= shots[-1].stamp:
                return False
            last = shots[-1].seen.pose
            self._steps.append(geometry.deviation(twins.nearest(seen.pose, last), last))
        shots.append(_Shot(stamp, seen, camera))
        while len(shots) > FEWEST and shots[1].stamp <= stamp - LASTING:
            shots.popleft()
        brief = stamp - shots[0].stamp < LASTING and len(shots) < KEPT
        if not spells or len(shots) < FEWEST or brief:
            return False
        now, before = self._summary(shots, twins), self._reference
        if self._differ(now, before, model, spells[before.spell :]):
            return True
        if before.spell != now.spell and (now.blur <= per_axis(*STILL)).all():
            self._reference = now
        return False

    def _summary(self, shots: Sequence[_Shot], twins: Twins) -> _Summary:
        first, last = shots[0], shots[-1]
        poses, pose = np.array([shot.seen.pose for shot in shots]), last.seen.pose
        for _ in range(2):  # again about the median, as the last frame may be a wild one
            gaps = geometry.deviation(twins.nearest(poses, pose), pose)
            pose = geometry.perturb(pose, np.quantile(gaps, 0.5, axis=0, method="lower"))
        start, end = (geometry.relative(shot.camera, pose) for shot in (first, last))
        blur = np.repeat(geometry.distance(end, start), 3)
        return _Summary(last.seen._replace(pose=pose), end, len(shots), blur, self._spell)

    def _differ(self, now: _Summary, before: _Summary, model: GraspModel, pushes: Sequence[Spell]) -> bool:
        errors, earlier = np.diag(now.seen.covariance), np.diag(before.seen.covariance)
        # A few steps say little of the scatter, which may then be as large as the camera's whole error.
        count = len(self._steps)
        steps = robust_std(np.array(self._steps)) ** 2 * (1 + CONTRADICTION**2 / count) + errors / count**2
        # Successive frames are not independent, so their medians gain only the root of their number.
        scatter = steps / 2 * (now.frames**-0.5 + before.frames**-0.5)
        # The bias is another one for a part that is seen elsewhere in the image, or from another side.
        share = 2.0
        if now.in_camera is not None and before.in_camera is not None:
            twin = Twins.of(model.info.object).nearest(now.in_camera, before.in_camera)
            metres, radians = geometry.distance(twin, before.in_camera)
            share = min(float(metres**2 * errors[3:].sum() / errors[:3].sum() + radians**2), share)
        bias = share * errors + np.abs(errors - earlier)
        blur = ((now.blur + before.blur) / CONTRADICTION) ** 2
        allowed = np.diag(scatter + bias + blur) + sum(spell.push() for spell in pushes)
        return (
            separation(Guess(now.seen.pose, allowed), Guess(before.seen.pose, allowed), model) > CONTRADICTION
        )
