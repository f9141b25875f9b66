"""The queue between the tracker's cheap calls and its heavy work, which may run on another thread.

This file holds all that the two threads share. Each shared value has one writer, and is replaced whole:

| Value | Written by | Read for |
|---|---|---|
| the queue | the caller's thread | the work |
| which job of `add_latest` is the latest | the caller's thread | leaving out the others |
| `Jobs.told` | the worker | planned openings, wanted touches and `Tracker.problems` |

An `Episode`'s belief, the `Cell` and the `Monitor` are touched by jobs alone.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from grasp_models.results import Answer, Plan, Result, Verdict, Withdrawal
from grasp_models.tracking.constants import KEPT
from grasp_models.tracking.monitor import Findings, Monitor

Job = Iterable[Result]  # a generator does its work only when `Jobs.run` reaches it


class Told(NamedTuple):
    """What has been handed out, and so all that a robot can be acting on."""

    verdict: Verdict | None = None  # until it is withdrawn
    plans: tuple[Plan, ...] = ()  # the last ones for this part, the oldest first
    findings: Findings | None = None


class Jobs:
    """A `Withdrawal` of nothing, with no verdict standing and no pose to forget, is left out."""

    def __init__(self, monitor: Monitor) -> None:
        self.told = Told()
        self._queue: deque[Job] = deque()
        self._latest: list[Job] = [()]
        self._monitor, self._asked = monitor, False

    def __bool__(self) -> bool:
        return bool(self._queue)

    def add(self, *jobs: Job) -> None:
        """They count as one, so that no answer comes between a verdict and its plan."""
        self._queue.append(chain(*jobs))

    def add_latest(self, job: Job) -> None:
        """Add a job that the next such job makes needless, so that a restless input queues up no plans."""
        self._latest[0] = job
        self.add(_if_latest(job, self._latest))

    def ask(self) -> None:
        """Answer with the verdict that stands, or else with the next."""
        self._latest = [()]  # the answer needs every verdict that was due before it
        self.add(self._ask())

    def give_up(self, verdict: Verdict) -> None:
        """Answer with this, if no other verdict has."""
        self.add(self._answer(verdict))

    def watch(self, monitor: Monitor) -> None:
        """Replace the monitor, once the work queued so far is done."""
        self.add(self._watch(monitor))

    def run(self) -> Iterator[Result]:
        while self._queue:
            for result in self._queue.popleft():
                verdict, plans, _ = self.told
                if isinstance(result, Verdict):
                    verdict = result
                elif isinstance(result, Plan):
                    plans = (*plans, result)[-KEPT:]
                elif isinstance(result, Withdrawal):
                    if not (verdict or result.forgotten):
                        continue
                    verdict, plans = None, () if result.forgotten else plans
                self.told = Told(verdict, plans, self._monitor.observe(result))
                yield result
            if self.told.verdict:
                yield from self._answer(self.told.verdict)

    def _watch(self, monitor: Monitor) -> Iterator[Result]:
        self._monitor, self.told = monitor, self.told._replace(findings=None)
        yield from ()

    def _ask(self) -> Iterator[Result]:
        self._asked = True
        yield from ()

    def _answer(self, verdict: Verdict) -> Iterator[Result]:
        if self._asked:
            self._asked = False
            yield Answer(verdict)


def _if_latest(job: Job, latest: list[Job]) -> Iterator[Result]:
    if latest[0] is job:
        yield from job
