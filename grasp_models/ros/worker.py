"""A tracker's heavy work on a thread of its own, so that the node goes on reading joints meanwhile."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from grasp_models.results import Result
from grasp_models.tracking.tracker import Tracker


class Worker:
    """Results, and the errors of failed jobs, reach `deliver` in order on the executor's thread."""

    def __init__(
        self, tracker: Tracker, executor: Any, deliver: Callable[[Result | Exception], None]
    ) -> None:
        self._tracker, self._executor, self._deliver = tracker, executor, deliver
        self._pool = ThreadPoolExecutor(1, "tracker")
        self._done: deque[Result | Exception] = deque()
        self._last: Future[None] = self._pool.submit(self._work)

    def wake(self) -> None:
        if self._tracker.has_work and (self._last.running() or self._last.done()):
            self._last = self._pool.submit(self._work)

    def finish(self) -> None:
        """Wait for all queued work, and deliver it."""
        self.wake()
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
        self._executor.create_task(self._flush)

    def _flush(self) -> None:
        while self._done:
            self._deliver(self._done.popleft())
