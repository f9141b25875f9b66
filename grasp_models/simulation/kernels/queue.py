"""Pairs that wait for a finger to reach their angle, in buckets of nearly equal angles.

Adding and taking cost a few instructions. A heap, whose branches cannot be predicted, doubled the whole time.
"""

from typing import NamedTuple

import numpy as np

from grasp_models.simulation.kernels.vectors import inlined, unsigned

BUCKETS = 256


class Queue(NamedTuple):
    """Entries are numbered from 1, and 0 ends a chain."""

    last: np.ndarray  # [BUCKETS + 1] each bucket's newest entry; the extra bucket is never emptied
    before: np.ndarray  # [E] the next older entry of the same bucket
    angles: np.ndarray  # [E] up to which the pair is known to be apart
    shapes: np.ndarray  # [E]
    nodes: np.ndarray  # [E]
    split: np.ndarray  # [E] a bit for each child of the node that has an entry of its own

    @classmethod
    def allocate(cls, entries: int) -> "Queue":
        before, shapes, nodes, split = np.empty((4, entries), np.uint32)
        return cls(np.empty(BUCKETS + 1, np.uint32), before, np.empty(entries), shapes, nodes, split)


@inlined
def put(queue: Queue, used: int, density: float, angle: float, shape: int, node: int, split: int) -> int:
    """`density` is buckets per radian. Returns the number of entries used."""
    entry, bucket = unsigned(used + 1), np.uint32(min(angle * density, BUCKETS))
    queue.angles[entry], queue.shapes[entry], queue.nodes[entry] = angle, shape, node
    queue.split[entry] = split
    queue.before[entry], queue.last[bucket] = queue.last[bucket], entry
    return used + 1
