"""Simulated closings whose efforts depend on history, for the closing skill's benchmark and tests.

An operator closes at a speed of their own until the fingers meet a soft object of random size, squeezes,
sometimes squeezes again, and lets go. Effort is a viscoelastic contact that relaxes while held, plus friction
that remembers the last direction, motor ripple and noise. The angle alone does not tell where contact began.
"""

from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from grasp_models.io.bags import header, write_bag
from grasp_models.io.messages import JOINT_STATE

JOINTS = ["finger_1", "finger_2", "finger_3"]
START = 1_700_000_000 * 10**9  # ns


def simulate(rng: np.random.Generator, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Positions and efforts [N, 3] of one closing, which rests open before and after."""

    def lagged(signal: np.ndarray, seconds: float) -> np.ndarray:
        keep = np.exp(-1 / (rate * seconds))
        return lfilter([1 - keep], [1, -keep], signal, axis=0)

    contacts = rng.uniform(0.9, 1.7) + rng.uniform(-0.15, 0.15, 3)
    touches = 0.3 + contacts / rng.uniform(1.5, 2.5)
    squeezed = touches.max() + rng.uniform(0.3, 0.6)
    later = squeezed + np.cumsum([0, *rng.uniform([0.3, 0.2, 0.3, 0.2, 0.5], [0.8, 0.4, 0.8, 0.3, 0.7])])
    depths = rng.uniform(0.04, 0.16, (2, 1)) * rng.uniform(0.8, 1.2, (2, 3))
    times = np.arange(0, later[-1] + 0.9, 1 / rate)
    paths = [
        np.interp(times, [0.3, touch, *later], [0, at, at + a, at + a, at + b, at + b, at, 0])
        for touch, at, a, b in zip(touches, contacts, *depths, strict=True)
    ]
    positions = lagged(np.transpose(paths), 0.02)
    depth, speed = np.maximum(positions - contacts, 0), np.gradient(positions, 1 / rate, axis=0)
    moved = np.maximum.accumulate(np.where(np.abs(speed) > 0.02, np.arange(len(times))[:, None], 0))
    friction = 0.15 * lagged(np.sign(np.take_along_axis(speed, moved, axis=0)) * (positions > 0.02), 0.05)
    efforts = 20 * (depth - 0.5 * lagged(depth, 0.5)) + friction + 0.05 * speed
    efforts += 0.1 * np.sin(2 * np.pi * 97 * times)[:, None] + rng.normal(0, 0.05, efforts.shape)
    return positions + rng.normal(0, 0.002, positions.shape), efforts


def write_recording(path: Path, positions: np.ndarray, efforts: np.ndarray, rate: float) -> Path:
    """A bag of joint states. Rows of NaN positions are left out, which makes a gap."""
    with write_bag(path) as bag:
        for index, (position, effort) in enumerate(zip(positions, efforts, strict=True)):
            time = START + round(index * 1e9 / rate)
            fields = {"header": header(time), "name": JOINTS, "position": position, "effort": effort}
            if not np.isnan(position).all():
                bag.write("/joint_states", JOINT_STATE, time, fields)
    return path
