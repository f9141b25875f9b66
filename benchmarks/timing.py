"""Timing and reporting for every benchmark."""

import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"  # reference data, where it is present


def best_times(
    *jobs: Callable[[], object], seconds: float = 2.0, clock: Callable[[], float] = time.process_time
) -> list[float]:
    """The least time of one call of each job. The jobs take turns, so that noise hits them alike."""

    def timed(job: Callable[[], object], calls: int) -> float:
        start = clock()
        for _ in range(calls):
            job()
        return (clock() - start) / calls

    best = [timed(job, 1) for job in jobs]
    end, rounds = clock() + seconds, 0
    while rounds < 2 or clock() < end:
        best = [
            min(t, timed(job, max(1, int(0.01 / max(t, 1e-6))))) for t, job in zip(best, jobs, strict=True)
        ]
        rounds += 1
    return best


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        return str(value)

    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(cell, row))} |", flush=True)
    print()
