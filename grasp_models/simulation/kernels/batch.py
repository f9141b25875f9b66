"""The loops over many grasps. They release the GIL, and are compiled once and cached on disk."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numba
import numpy as np

from grasp_models.simulation.arrays import BoxTree, HandArrays
from grasp_models.simulation.kernels.epsilon import epsilon
from grasp_models.simulation.kernels.grasp import CLOSED, close_hand, find_contacts
from grasp_models.simulation.kernels.hull import Polytope
from grasp_models.simulation.kernels.search import Scratch
from grasp_models.simulation.kernels.vectors import OPTIONS, read_frame


def _entry(function: Callable[..., int]) -> Callable[..., int]:
    kernel = numba.njit(nogil=True, **OPTIONS)(function)
    with suppress(RuntimeError):  # no folder can be written, so each run compiles anew
        kernel.enable_caching()
    return kernel


def _define(sources: int) -> tuple[Callable[..., int], Callable[..., int]]:
    """numba's cache notices edits to this file only, but its key covers what a function closes over."""

    @_entry
    def close_all(
        hand: HandArrays,
        tree: BoxTree,
        palms: np.ndarray,
        scratch: Scratch,
        outcomes: np.ndarray,
        angles: np.ndarray,
        stops: np.ndarray,
        contacts: np.ndarray,
        counts: np.ndarray,
        touches: np.ndarray,
    ) -> int:
        """Where `contacts` has no room, only outcomes, angles and touches are filled."""
        for row in range(len(palms)):
            palm, whole = read_frame(palms, row), contacts.shape[1] > 0
            outcomes[row] = close_hand(
                hand, tree, palm, whole and hand.breakaway, scratch, angles[row], touches[row]
            )
            if whole and outcomes[row] == CLOSED:
                counts[row] = find_contacts(hand, tree, palm, scratch, contacts[row])
                for joint in range(len(scratch.stops)):
                    stops[row, joint] = scratch.stops[joint]
        return sources

    @_entry
    def score_all(
        contacts: np.ndarray,
        counts: np.ndarray,
        friction: float,
        wrenches: np.ndarray,
        hull: Polytope,
        scores: np.ndarray,
    ) -> int:
        for row in range(len(counts)):
            scores[row] = epsilon(contacts[row], counts[row], friction, wrenches, hull)
        return sources

    return close_all, score_all


_FILES = [*sorted(Path(__file__).parent.glob("*.py")), Path(__file__).parents[1] / "arrays.py"]
close_all, score_all = _define(zlib.crc32(b"".join(file.read_bytes() for file in _FILES)))
