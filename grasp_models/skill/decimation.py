"""Joint readings at any rate, with jitter, to 50 Hz without aliasing.

Readings are interpolated onto a 5 kHz grid and go through a Kaiser-windowed low-pass filter that keeps what
is below 10 Hz and takes 40 dB off what is above 25 Hz. A value depends only on the `WINDOW` before its tick,
so that a live stream gets the same numbers as a recording; it describes the moment `DELAY` before the tick.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from grasp_models.geometry import Array

RATE = 50  # Hz
WINDOW = 0.16  # s
DELAY = WINDOW / 2
MAX_GAP = 0.1  # s between readings: across more, a line says nothing of what happened

_FINE_RATE = 5000  # Hz
_STRIDE = _FINE_RATE // RATE
_OFFSETS = np.linspace(-DELAY, DELAY, round(WINDOW * _FINE_RATE) + 1)
_TAPS = np.sinc(2 * 17.2 * _OFFSETS) * np.kaiser(len(_OFFSETS), 3.6)
_TAPS /= _TAPS.sum()
_BLOCK = 1000  # ticks whose fine grid is held at once


def ticks_until(seconds: float) -> int:
    """How many ticks, the first at 0, are not later than `seconds`."""
    return int(seconds * RATE + 1e-6) + 1


def decimate(times: Array, values: Array, first: int, stop: int) -> Array:
    """Values [N, C] at rising times [N], at ticks `first` to `stop` - 1. Before `times` they are level."""
    result = np.empty((stop - first, values.shape[1]))
    for start in range(first, stop, _BLOCK):
        count = min(_BLOCK, stop - start)
        grid = np.arange(start * _STRIDE - len(_TAPS) + 1, (start + count - 1) * _STRIDE + 1) / _FINE_RATE
        low, high = np.searchsorted(times, grid[[0, -1]])
        near = slice(max(low - 1, 0), high + 1)
        fine = np.array([np.interp(grid, times[near], column) for column in values[near].T])
        windows = sliding_window_view(fine, len(_TAPS), axis=1)[:, ::_STRIDE] if count > 1 else fine[:, None]
        result[start - first : start - first + count] = np.einsum("ctw,w->tc", windows, _TAPS)
    return result
