"""What a Python process costs, start-up included."""

import os
import subprocess
import sys

# Linux counts a parent's memory into its child's peak, so a small process in between starts the job.
_LAUNCH = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


def cost(*words: object, runs: int = 1, wall: bool = False) -> tuple[float, float]:
    """The least CPU or wall seconds of `python WORDS` and its peak MB, with byte code cached."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-Sc", _LAUNCH, sys.executable, *map(str, words)]
    found = [subprocess.check_output(command, env=environment).split() for _ in range(runs)]
    return min((float(elapsed if wall else cpu), float(megabytes)) for cpu, elapsed, megabytes in found)
