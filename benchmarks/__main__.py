"""Run the speed benchmarks in turn, each in a process of its own. Names choose among them."""

import subprocess
import sys

SPEED = [
    "commands",
    "gated",
    "classic",
    "kernel_graph",
    "rvr",
    "simulation",
    "physics",
    "filter",
    "planning",
    "topics",
    "replay",
    "smoothing",
]

failed = []
for name in sys.argv[1:] or SPEED:
    print(f"## {name}\n", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
