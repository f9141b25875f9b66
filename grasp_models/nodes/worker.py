"""A tracker's heavy work on a thread of its own, so that the node goes on reading joints meanwhile."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from grasp_models.results import Result
from grasp_models.tracking.tracker import Tracker


class Worker:
    """Results, and the errors of failed jobs, reach `deliver` in order on the node's thread.

    `defer` gets a job onto that thread. Without it, as in a replay, `wake` does the work itself.
    """

    def __init__(
        self,
        tracker: Tracker,
        deliver: Callable[[Result | Exception], None],
        defer: Callable[[Callable[[], None]], Any] | None,
    ) -> None:
        self._tracker, self._deliver, self._defer = tracker, deliver, defer
        self._pool = ThreadPoolExecutor(1, "tracker")
        self._done: deque[Result | Exception] = deque()
        self._last: Future[None] | None = None

    def wake(self) -> None:
        if not self._tracker.has_work:
            return
        if self._defer is None:
            self._work()
        elif self._last is None or self._last.running() or self._last.done():
            self._last = self._pool.submit(self._work)

    def finish(self) -> None:
        """Wait for all queued work, and deliver it."""
        self.wake()
        if self._last:
            self._last.result()
        self._flush()

    def close(self) -> None:
        self._pool.shutdown()

    def _work(self) -> None:
        while self._tracker.has_work:
            try:
                for result in self._tracker.process():
                    self._hand_over(result)
            except Exception as error:
                self._hand_over(error)

    def _hand_over(self, result: Result | Exception) -> None:
        self._done.append(result)
        if self._defer:
            self._defer(self._flush)
        else:
            self._flush()

    def _flush(self) -> None:
        while self._done:
            self._deliver(self._done.popleft())
