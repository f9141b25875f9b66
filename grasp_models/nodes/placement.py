"""The palm pose that puts the held part in its place, or why there is none."""

import math
from collections.abc import Callable
from typing import NamedTuple

from grasp_models.errors import GraspModelsError
from grasp_models.geometry import Array
from grasp_models.nodes.contents import TEACH
from grasp_models.nodes.place_target import PlaceTarget
from grasp_models.planning.limits import why_not_placed
from grasp_models.results import Estimate, Verdict
from grasp_models.settings import Settings
from grasp_models.tracking.frames import Frames, Lookup
from grasp_models.tracking.inbox import Inbox

NOT_HELD = "no part is held"
_NO_TARGET = "no place_pose"
_TWO_PLACES = "place_file and place_pose both name a place: give only one, and call reset"


class PlacePalm(NamedTuple):
    palm: Array | None  # [7] in the fixed frame
    reason: str = ""  # why there is none
    fault: bool = False  # the reason is one that the user must mend


class Placer:
    """Keeps the last `place_pose`. Each new one ends the one before, even while it waits or is refused."""

    frames: Frames  # both while the filter is loaded
    settings: Settings

    def __init__(self, lookup: Lookup | None, refuse: Callable[[str, Exception], object]) -> None:
        self._refuse, self._lookup, self._waiting = refuse, lookup, Inbox(0)
        self.forget()

    def forget(self) -> None:
        self._waiting.clear()
        self._target: PlaceTarget | None = None
        self._fault = ""  # why the last `place_pose` is no target

    @property
    def waiting(self) -> bool:
        return bool(self._waiting)

    @property
    def may_move(self) -> bool:
        return bool(self._target and self._target.follows)

    def aim(self, stamp: float, frame: str, pose: Array) -> None:
        """Take a `place_pose`. A stamp of 0 means now."""

        def take() -> None:
            self._target = PlaceTarget(stamp or math.inf, frame, pose, self.frames, self._lookup)
            self._fault = ""

        def refuse(cause: str) -> None:
            self._fault = f"place_pose was refused: {cause}"
            self._refuse("place_pose", GraspModelsError(cause))

        self.forget()
        self._fault = f"place_pose waits for the transform of '{frame}'"
        self._waiting.add(take, refuse)

    def retry(self, now: float) -> None:
        self._waiting.timeout = self.settings.transform_timeout
        self._waiting.retry(now)

    def placement(
        self, held: Estimate | None, verdict: Verdict | None, place: Array | None = None
    ) -> PlacePalm:
        """For the part's pose `place` [7] in the fixed frame, or else for the filter's own place."""
        taught = place is None and bool(self.settings.place_file)
        if taught and (self._target or self._fault):
            return PlacePalm(None, _TWO_PLACES, fault=True)
        if place is None and self._fault:
            return PlacePalm(None, self._fault, fault=not self._waiting)
        if held is None or verdict is None:
            return PlacePalm(None, NOT_HELD)
        if verdict.word == "unknown":
            return PlacePalm(None, f"the verdict is unknown: {verdict.reason}")
        if taught:
            palm = held.place_palm
            if palm is None:
                return PlacePalm(None, TEACH if verdict.word == "lift" else f"the verdict is {verdict.word}")
        else:
            try:
                place = self._target.in_fixed() if place is None and self._target else place
            except GraspModelsError as error:
                return PlacePalm(None, f"place_pose is lost: {error}", fault=True)
            if place is None or (palm := held.palm_to_place(place)) is None:
                return PlacePalm(None, _NO_TARGET)
        if why := why_not_placed(held, palm, self.settings):
            return PlacePalm(None, why, fault=True)
        return PlacePalm(palm)
