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
    owed: bool
    lasting: bool
    since: float | None = None


class Inbox:
    """`attempt` raises `FrameError` to be tried again. After `timeout` seconds, `give_up` gets the cause."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._items: deque[_Waiting] = deque()

    def __bool__(self) -> bool:
        return bool(self._items)

    @property
    def owes_reply(self) -> bool:
        return any(item.owed for item in self._items)

    def add(
        self,
        attempt: Callable[[], None],
        give_up: Callable[[str], None] = lambda _: None,
        *,
        first: bool = False,
        owed: bool = False,
        lasting: bool = False,
    ) -> None:
        """`first` overtakes the others. `clear` gives up one that is `owed`, and keeps a `lasting` one."""
        self._items.insert(0 if first else len(self._items), _Waiting(attempt, give_up, owed, lasting))
        self.retry()

    def clear(self, cause: str = "") -> None:
        items, self._items = self._items, deque(item for item in self._items if item.lasting)
        for item in items:
            if item.owed:
                item.give_up(cause)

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
