"""The queue between the tracker's cheap calls and its heavy work, which may run on another thread."""

from collections import deque
from collections.abc import Iterable, Iterator

from grasp_models.results import Answer, Result, Verdict, Withdrawal
from grasp_models.tracking.monitor import Monitor

Job = Iterable[Result]  # a generator does its work only when `Jobs.run` reaches it


class Jobs:
    """Only the queue is shared between the threads. The rest belongs to the one that calls `run`.

    A `Withdrawal` of nothing, with no verdict standing and no pose to forget, is left out.
    """

    def __init__(self, monitor: Monitor) -> None:
        self.monitor = monitor  # sees every result
        self._queue: deque[Job] = deque()
        self._standing: Verdict | None = None
        self._asked = False

    def __bool__(self) -> bool:
        return bool(self._queue)

    def add(self, jobs: Iterable[Job]) -> None:
        self._queue.extend(jobs)

    def ask(self) -> None:
        """Answer with the verdict that stands, or else with the next."""
        self._queue.append(self._ask())

    def give_up(self, verdict: Verdict) -> None:
        """Answer with this, if no other verdict has."""
        self._queue.append(self._answer(verdict))

    def watch(self, monitor: Monitor) -> None:
        """Replace the monitor, once the work queued so far is done."""
        self._queue.append(self._watch(monitor))

    def run(self) -> Iterator[Result]:
        while self._queue:
            for result in self._queue.popleft():
                if isinstance(result, Verdict):
                    self._standing = result
                elif isinstance(result, Withdrawal):
                    if not (self._standing or result.forgotten):
                        continue
                    self._standing = None
                self.monitor.observe(result)
                yield result
            if self._standing:
                yield from self._answer(self._standing)

    def _watch(self, monitor: Monitor) -> Iterator[Result]:
        self.monitor = monitor
        yield from ()

    def _ask(self) -> Iterator[Result]:
        self._asked = True
        yield from ()

    def _answer(self, verdict: Verdict) -> Iterator[Result]:
        if self._asked:
            self._asked = False
            yield Answer(verdict)
