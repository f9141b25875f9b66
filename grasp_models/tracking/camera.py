"""Which of the camera's poses count. Their stamps decide, not the order in which topics deliver them."""

import math
from functools import partial

from grasp_models.filter.prior import Guess
from grasp_models.tracking.detection import GraspDetector
from grasp_models.tracking.frames import TIME_JUMP, Frames
from grasp_models.tracking.inbox import Inbox
from grasp_models.tracking.subject import Subject


class Camera:
    """Poses that count wait in `inbox` for their frame, then go to `subject`. `problems` gets why not."""

    def __init__(
        self,
        subject: Subject,
        frames: Frames,
        inbox: Inbox,
        problems: dict[str, str],
        detector: GraspDetector,
    ) -> None:
        self._subject, self._frames, self._inbox, self._problems = subject, frames, inbox, problems
        self._detector = detector
        self.not_before = -math.inf  # the last release or reset
        self._ignored: tuple[float, str, Guess] | None = None

    def see(self, stamp: float, frame: str, guess: Guess) -> None:
        closed, closing = self._detector.closed, self._detector.closing_since
        if stamp < self.not_before or (closed and self._subject.episode):
            self._ignored = (stamp, frame, guess)
        elif closing is None or stamp <= closing or not (closed or self._subject.episode):
            give_up = partial(self._problems.__setitem__, "object_pose")
            # A grasp that has overtaken its guess waits for it.
            self._inbox.add(partial(self._place, stamp, frame, guess), give_up, first=closed)

    def resume(self, stamp: float, not_before: float) -> None:
        """The hand opened or time began again at `stamp`. The last pose may have overtaken that news."""
        self.not_before, ignored, self._ignored = not_before, self._ignored, None
        if ignored and abs(ignored[0] - stamp) < TIME_JUMP:
            self.see(*ignored)

    def _place(self, stamp: float, frame: str, seen: Guess) -> None:
        self._subject.see(stamp, seen.moved(self._frames.frame_in_fixed(stamp, frame)))
        self._problems.pop("object_pose", None)
