"""Benchmarks: each module prints a Markdown table."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as in the nodes and commands
