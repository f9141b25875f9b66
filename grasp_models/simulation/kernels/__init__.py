"""The simulator's inner loops, compiled by numba. Only `batch` is called from Python."""
