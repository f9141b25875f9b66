"""Inputs that wait, in their order and without blocking, for a transform that is about to arrive."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from grasp_models.errors import GraspModelsError
from grasp_models.tracking.frames import FrameError

_MOST = 1000


@dataclass
class _Waiting:
    attempt: Callable[[], None]
    give_up: Callable[[str], None]
    since: float | None = None


class Inbox:
    """`attempt` raises `FrameError` to be tried again. After `timeout` seconds, `give_up` gets the cause."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._items: deque[_Waiting] = deque()

    def __bool__(self) -> bool:
        return bool(self._items)

    def add(
        self,
        attempt: Callable[[], None],
        give_up: Callable[[str], None] = lambda _: None,
        *,
        first: bool = False,
    ) -> None:
        self._items.insert(0 if first else len(self._items), _Waiting(attempt, give_up))
        self.retry()

    def clear(self) -> None:
        self._items.clear()

    def retry(self, now: float | None = None) -> None:
        """`now` is on any one clock; waiting is timed from the first that an input sees."""
        if now is not None:
            for item in self._items:
                item.since = now if item.since is None else min(item.since, now)
        while self._items:
            item = self._items.popleft()
            try:
                item.attempt()
            except GraspModelsError as error:
                late = now is not None and item.since is not None and now - item.since >= self.timeout
                if isinstance(error, FrameError) and not late and len(self._items) < _MOST:
                    self._items.appendleft(item)
                    return
                item.give_up(str(error))
