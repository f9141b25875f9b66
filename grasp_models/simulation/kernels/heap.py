"""A binary heap in two arrays. numba's `heapq` needs lists, which allocate."""

import numpy as np

from grasp_models.simulation.kernels.vectors import inlined, unsigned


@inlined
def push(keys: np.ndarray, values: np.ndarray, size: int, key: float, value: int) -> int:
    """Returns the new size. The heap starts at index 1, and keys[0] must be -inf."""
    at, one = unsigned(size + 1), unsigned(1)
    while keys[at >> one] > key:
        keys[at], values[at] = keys[at >> one], values[at >> one]
        at >>= one
    keys[at], values[at] = key, value
    return size + 1


@inlined
def drop_least(keys: np.ndarray, values: np.ndarray, size: int) -> int:
    """Removes the entry at index 1, and returns the new size."""
    key, value, one = keys[size], values[size], unsigned(1)
    at, child = one, one + one
    while child < unsigned(size):
        child += unsigned(keys[child + one] < keys[child])
        if keys[child] >= key:
            break
        keys[at], values[at] = keys[child], values[child]
        at, child = child, child + child
    keys[at], values[at] = key, value
    return size - 1
