"""What a Python process costs, start-up included."""

import os
import subprocess
import sys

# Linux counts a parent's memory into its child's peak, so a small process in between starts the job.
_LAUNCH = """
import os, sys
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


def cost(*words: object, runs: int = 1) -> tuple[float, float]:
    """The least CPU seconds of `python WORDS` and its peak MB, with byte code cached as when installed."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-Sc", _LAUNCH, sys.executable, *map(str, words)]
    found = [subprocess.check_output(command, env=environment).split() for _ in range(runs)]
    return min((float(seconds), float(megabytes)) for seconds, megabytes in found)
