"""When the hand rests open. That ends a demonstration, and clears a live network's memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from grasp_models.geometry import Array
from grasp_models.skill.decimation import RATE

REST_TICKS = RATE // 2
_STILL = 0.02  # rad that a resting joint may wander, at most
_STILL_SHARE = 0.025  # of the longest travel, for a short one or one in metres
_STILL_JITTERS = 15  # of the median second difference of the positions, which is their noise
_OPEN_SHARE = 0.15  # of a joint's travel


@dataclass(frozen=True)
class OpenHand:
    """The joint positions at which demonstrations start, and how far from them a hand is still open."""

    positions: list[float]
    reach: list[float]
    still: float = _STILL  # how far a resting joint may wander

    @classmethod
    def of(cls, recordings: Sequence[Array]) -> "OpenHand":
        """From recordings of positions [T, J] that start with the hand open."""
        starts = np.median([positions[0] for positions in recordings], axis=0)
        travels = np.ptp(np.concatenate(recordings), axis=0)  # only noise, for a finger that is not used
        jitter = np.median(
            np.concatenate([np.abs(np.diff(positions, 2, axis=0)) for positions in recordings])
        )
        still = float(min(max(_STILL_SHARE * travels.max(), _STILL_JITTERS * jitter), _STILL))
        return cls(starts.tolist(), np.maximum(_OPEN_SHARE * travels, still).tolist(), still)

    def rests(self, windows: Array) -> np.ndarray:
        """For windows [..., J, ticks] of the latest positions: is the hand open, and has it kept still?"""
        is_open = np.abs(windows[..., -1] - self.positions) <= self.reach
        return (is_open & (windows.max(axis=-1) - windows.min(axis=-1) <= self.still)).all(axis=-1)

    def motions(self, positions: Array) -> list[slice]:
        """The stretches of positions [T, J] from the last tick of one rest up to the next rest."""
        padded = np.pad(positions, ((REST_TICKS - 1, 0), (0, 0)), mode="edge")
        starts = [0, *np.flatnonzero(self.rests(sliding_window_view(padded, REST_TICKS, axis=0)))]
        stretches = map(slice, starts, [*starts[1:], len(positions)])
        return [stretch for stretch in stretches if stretch.stop - stretch.start > 1]

    def is_left(self, positions: Array) -> bool:
        """Whether positions [T, J] are more than a twitch of the open hand."""
        return bool((np.abs(positions - self.positions) > self.reach).any())
