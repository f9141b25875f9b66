"""What a fit costs in CPU time and memory. Both are the whole process', so run one fit in it at a time."""

import ctypes
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def fit_costs(figures: dict[str, float]) -> Iterator[None]:
    """Sets `fit_seconds`, and where Linux tells it `memory_mb`: how far the block raised resident memory."""
    before, start = _reset_peak_memory(), time.process_time()
    yield
    figures["fit_seconds"] = time.process_time() - start
    figures["memory_mb"] = float("nan") if before is None else max(_peak_memory() - before, 0.0)


def best_seconds(job: Callable[[], object]) -> float:
    def once() -> float:
        start = time.thread_time()
        job()
        return time.thread_time() - start

    return min(once() for _ in range(5))


def _reset_peak_memory() -> float | None:
    try:
        ctypes.CDLL(None).malloc_trim(0)  # or the fit would reuse memory that earlier ones freed, unseen
        Path("/proc/self/clear_refs").write_text("5")
    except (OSError, AttributeError):
        return None
    return _peak_memory()


def _peak_memory() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) / 1024
