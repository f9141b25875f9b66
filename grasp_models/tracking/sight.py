"""What a camera's image means: a first guess, evidence, or that the part has moved or is another."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from grasp_models import geometry
from grasp_models.filter.evidence import View
from grasp_models.filter.prior import CONTRADICTION, Guess
from grasp_models.geometry import Array
from grasp_models.planning.choice import choose_part
from grasp_models.results import Plan
from grasp_models.tracking.camera import Repeats, distance, entry, same_class
from grasp_models.tracking.constants import KEPT, LASTING
from grasp_models.tracking.pick import Pick, Target
from grasp_models.tracking.scatter import FEWEST
from grasp_models.tracking.states import Phase
from grasp_models.tracking.watch import CameraWatch

_MOVED = "the camera saw the object move"
_NO_PART = "no part is detected"
_ELSEWHERE = "a camera sees the part elsewhere than in the hand"


class Image(NamedTuple):
    """What a detector has found at one stamp, in its own frame."""

    stamp: float
    frame: str
    guesses: list[Guess]
    several: bool  # they are all the parts in view; otherwise there is one, the part to pick


class Sight:
    """Each method takes an image with `camera` [7], the pose of its frame in the fixed frame."""

    def __init__(self, pick: Pick) -> None:
        self._pick = pick
        self._steps: dict[str, deque[Array]] = {}  # each camera's scatter, which outlives a part
        self._displaced: tuple[float, Target] | None = None  # by a jump at that stamp
        self._last = -math.inf  # the stamp of the last pose of the untouched part
        self._repeats: dict[str, Repeats] = {}  # of each camera, in the spell `_repeats_of`
        self._repeats_of: object = None
        self._found = -math.inf  # when the part was last among several, or hidden
        self._choices: deque[float] = deque([-math.inf] * FEWEST, FEWEST)  # stamps of the last ones
        self._unweighed = False  # the parts have moved since

    def see(self, image: Image, camera: Array, *, hand_is_over: bool) -> None:
        """No finger touches the part. If the `hand_is_over` a planned grasp, it may hide parts."""
        pick, stamp, guesses = self._pick, image.stamp, [guess.moved(camera) for guess in image.guesses]
        if pick.target is None:
            self._displaced = None
        if not image.several:
            had, pick.around.neighbours, pick.around.parts = pick.around.neighbours, [], None
            renewed = bool(had) and pick.around.refresh(pick.models, pick.settings)
            return self._one(image, 0, camera, renewed=renewed)
        index = None
        if target := pick.target:
            unknown, missing = pick.around.match(guesses, target.episode.guess, pick.models)
            index = unknown.pop(0) if unknown and self._is_near(target, guesses[unknown[0]]) else None
            hidden = not unknown and (hand_is_over or target.grasps > 0)
            if index is not None or hidden:
                self._found = stamp
                others = [guess for at, guess in enumerate(guesses) if at != index]
                pick.around.neighbours = others + missing * hidden
            elif stamp <= max([self._found, *(spell.since for spell in target.spells[-1:])]) + LASTING:
                return None
            else:
                pick.forget(stamp, "the camera no longer sees the part")
        first, pick.around.parts = pick.around.parts is None, guesses
        if pick.target is None:
            pick.around.neighbours = guesses
        renewed = pick.around.refresh(pick.models, pick.settings)
        if pick.target is None and first:
            return self._choose(stamp)
        if (renewed or self._unweighed) and self.reconsider(stamp):
            return None
        if index is not None:
            return self._one(image, index, camera, renewed=renewed)
        return pick.review_boxes(stamp) if renewed else None

    def view(self, image: Image, camera: Array, palm: Array | None) -> None:
        """The part lies as the last grasp left it. `palm` is that of the image's stamp, if it rides."""
        pick, target, hold = self._pick, self._pick.target, self._pick.held
        if target is None or (hold and pick.state is not Phase.HELD):
            return
        back = geometry.invert(hold.motion_to(palm)) if hold and palm is not None else geometry.IDENTITY
        # Into the frame where the belief now has the part, and the one where it was before any carry.
        to_belief = geometry.compose(back, camera)
        to_still = geometry.relative(target.carried, to_belief)
        index = self._among(image, camera, to_still) if image.several else 0
        if index is None or not same_class(target.episode, seen := image.guesses[index]):
            return
        if not hold and not self._is_near(target, seen.moved(camera)):
            return  # a late pose of another place starts nothing
        if hold and self._has_moved(image, seen, to_still):
            pick.contradict(max(image.stamp, hold.looked), _ELSEWHERE)
            return
        stamp = image.stamp
        if hold:  # the estimate is of the part where the belief has it
            stamp = hold.looked if palm is not None and hold.left_behind(palm) else max(stamp, hold.looked)
        if self._is_news(image.stamp, seen.moved(to_still)):
            pick.update(stamp, View(seen.moved(to_belief)))

    def drop_wild(self, closing_since: float, palm: Array) -> None:
        """The fingers have closed. Undo a jump in the very last image, unless the hand has followed it."""
        pick, old, self._displaced = self._pick, self._displaced, None
        last = old and old[0] == self._last > closing_since - LASTING
        if old and last and pick.target and not pick.hold and not pick.is_in_reach(palm):
            pick.restore(*old, shown=False)

    def follow_hand(self, stamp: float, palm: Array) -> None:
        """The fingers have closed. A robot that aims by itself may have gone to another of the parts."""
        pick, around = self._pick, self._pick.around
        if not around.neighbours or pick.hold or pick.is_in_reach(palm):
            return
        parts, neighbours = around.parts, around.neighbours
        if chosen := next((each for each in neighbours if pick.is_in_reach(palm, each)), None):
            others = [each for each in neighbours if each is not chosen]
            if pick.target:
                others.append(pick.target.episode.guess)
                pick.forget(stamp, "the hand has gone to another part")
            self._found, around.parts, around.neighbours = stamp, parts, others
            around.refresh(pick.models, pick.settings)
            pick.start(stamp, chosen)

    def reconsider(self, stamp: float) -> bool:
        """The boxes have changed. Choose among the parts again if none is being picked, or it is blocked.

        Returns whether it did so.
        """
        pick, target, parts = self._pick, self._pick.target, self._pick.around.parts
        if parts is None or pick.hold or (target and target.spells):
            return False
        # A choice takes time on this thread, so a restless camera gets only a few.
        self._unweighed = 0 <= stamp - self._choices[0] < LASTING
        if self._unweighed:
            return False
        self._choices.append(stamp)
        if target:
            if not choose_part(
                [target.episode.guess], pick.models, pick.around.scene.obstacles, pick.settings
            ).reason:
                return False
            pick.forget(stamp, "the part no longer lies clear")
        pick.around.parts = parts
        self._choose(stamp)
        return True

    def _one(self, image: Image, index: int, camera: Array, *, renewed: bool) -> None:
        """The part's own pose, or the sign of another part. `renewed` says that the boxes have changed."""
        pick, stamp, seen, old = self._pick, image.stamp, image.guesses[index], self._displaced
        guess, target, self._last = seen.moved(camera), pick.target, stamp
        if old and ((target and target.spells) or stamp >= old[0] + LASTING):
            old = self._displaced = None
        if target and self._is_near(target, guess):
            if self._has_moved(image, seen, geometry.relative(target.carried, camera)):
                pick.forget(stamp, _MOVED)
                pick.start(stamp, guess)
            elif not target.spells:
                pick.start(stamp, guess, target)
            elif self._is_news(stamp, guess.moved(geometry.invert(target.carried))):
                pick.update(stamp, View(guess))
        elif old and self._is_near(old[1], guess):
            self._displaced = None
            if old[1].spells:
                pick.restore(stamp, old[1])
            else:
                pick.start(stamp, guess, old[1])
        else:
            if target and target.spells:
                pick.forget(
                    stamp, _MOVED if same_class(target.episode, guess) else "the camera saw another part"
                )
            self._displaced = old or ((stamp, target) if target else None)
            pick.start(stamp, guess)
        if pick.target and pick.target is not target and not pick.target.spells:
            self._has_moved(image, seen, camera)  # its first frame
        if renewed:
            pick.review_boxes(stamp)

    def _choose(self, stamp: float) -> None:
        """Start on the best of the parts, or say that none can be picked."""
        pick, around, parts = self._pick, self._pick.around, self._pick.around.parts or []
        index, reason = (
            choose_part(parts, pick.models, around.obstacles, pick.settings) if parts else (0, _NO_PART)
        )
        self._found, around.neighbours = stamp, parts if reason else parts[:index] + parts[index + 1 :]
        around.refresh(pick.models, pick.settings)
        if reason:
            pick.jobs.add([Plan(stamp, np.empty((0, 7)), np.empty(0), reason)])
        else:
            pick.start(stamp, parts[index])

    def _among(self, image: Image, camera: Array, to_still: Array) -> int | None:
        """The touched part among several: where the palm has taken it, or else where it was picked."""
        pick, target = self._pick, self._pick.target
        assert target
        guesses = [guess.moved(camera) for guess in image.guesses]
        for back in (geometry.compose(to_still, geometry.invert(camera)), geometry.IDENTITY):
            unknown = pick.around.match(
                guesses, target.episode.guess.moved(geometry.invert(back)), pick.models
            )[0]
            if unknown and self._is_near(target, guesses[unknown[0]].moved(back)):
                return unknown[0]
        return None

    def _is_near(self, target: Target, guess: Guess) -> bool:
        """Whether a pose may be of this part, where its episode began."""
        return distance(target.episode, guess, target.grasps, self._pick.settings) <= CONTRADICTION

    def _has_moved(self, image: Image, seen: Guess, to_still: Array) -> bool:
        target = self._pick.target
        assert target
        steps = entry(self._steps, image.frame, lambda: deque(maxlen=KEPT))
        watch = entry(target.watches, image.frame, lambda: CameraWatch(steps, target.episode.guess))
        return watch.has_moved(image.stamp, seen, to_still, self._pick.models[seen.model or 0], target.spells)

    def _is_news(self, stamp: float, guess: Guess) -> bool:
        """Whether it has a covariance of its own, and is no mere repeat."""
        pick = self._pick
        assert pick.target
        if (spell := pick.target.spells[-1]) is not self._repeats_of:
            self._repeats, self._repeats_of = {}, spell
        repeats = entry(self._repeats, guess.camera, lambda: Repeats(pick.models))
        return bool(guess.camera) and repeats.is_news(stamp, guess, pick.settings)
