"""The queue between the tracker's cheap calls and its heavy work, which may run on another thread."""

from collections import deque
from collections.abc import Iterable, Iterator

from grasp_models.results import Answer, Result, Verdict, Withdrawal


class Jobs:
    """A job is an iterable of results: a generator does its work only when `run` reaches it.

    Only the queue is shared between the threads. The rest belongs to the one that calls `run`.
    """

    def __init__(self) -> None:
        self._queue: deque[Iterable[Result]] = deque()
        self._standing: Verdict | None = None
        self._asked = False

    def __bool__(self) -> bool:
        return bool(self._queue)

    def add(self, job: Iterable[Result]) -> None:
        self._queue.append(job)

    def withdraw(self, withdrawal: Withdrawal) -> None:
        self.add(self._withdraw(withdrawal))

    def ask(self) -> None:
        """Answer with the verdict that stands, or else with the next."""
        self.add(self._ask())

    def give_up(self, verdict: Verdict) -> None:
        """Answer with this, if no other verdict has."""
        self.add(self._answer(verdict))

    def run(self) -> Iterator[Result]:
        while self._queue:
            for result in self._queue.popleft():
                if isinstance(result, Verdict):
                    self._standing = result
                yield result
            if self._standing:
                yield from self._answer(self._standing)

    def _withdraw(self, withdrawal: Withdrawal) -> Iterator[Result]:
        standing, self._standing = self._standing, None
        if standing or withdrawal.forgotten:
            yield withdrawal

    def _ask(self) -> Iterator[Result]:
        self._asked = True
        yield from ()

    def _answer(self, verdict: Verdict) -> Iterator[Result]:
        if self._asked:
            self._asked = False
            yield Answer(verdict)
