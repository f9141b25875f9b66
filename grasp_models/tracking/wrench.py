"""Finds the first contact in a wrist sensor's forces, while the palm moves straight along a direction.

On such a move gravity's share stays the same, so the force is a bias, a slow drift and noise, plus the tool's
inertia while the speed changes. A contact adds a force that grows with the travel beyond it:

    force = bias + drift × time + stiffness × max(travel - contact, 0)

All but `contact` are vectors and fitted, so the sensor's frame and sign do not matter.
"""

from collections import deque

import numpy as np

from grasp_models import geometry
from grasp_models.filter.prior import CONTRADICTION
from grasp_models.geometry import Array
from grasp_models.tracking.constants import KEPT, LOOK, PATIENCE
from grasp_models.tracking.scatter import FEWEST, robust_std
from grasp_models.tracking.states import STILL, apart

_TOOL_MASS = 10.0  # kg beyond the sensor, at most


class ContactFinder:
    """Takes every force through `add`, and the palm about every `LOOK` through `look`."""

    def __init__(self) -> None:
        self._frame = ""
        self._forces: deque[tuple[float, ...]] = deque()  # stamp, x, y, z
        self._palms: deque[tuple[float, ...]] = deque()  # stamp and pose, since the move became straight

    def clear(self) -> None:
        self._forces.clear()
        self._palms.clear()

    def add(self, stamp: float, frame: str, force: Array) -> None:
        """A force [3] in newtons. One that is stamped no later than the last is left out."""
        if frame != self._frame:
            self._frame = frame
            self.clear()
        if not self._forces or stamp > self._forces[-1][0]:
            self._forces.append((stamp, *force.tolist()))
        for kept in (self._forces, self._palms):
            while kept and kept[0][0] < stamp - PATIENCE:
                kept.popleft()

    def look(
        self, stamp: float, palm: Array, direction: Array, stop_force: float
    ) -> tuple[float, Array] | None:
        """The stamp of the first contact and the palm [7] then, once they are known.

        Args:
            stamp: When the palm was at `palm` [7], s.
            direction: The unit vector [3] along which a touch is wanted.
            stop_force: That at which the arm stops, N. Half of it is a contact, unless the noise is larger.
        """
        if self._palms and stamp < self._palms[-1][0] + LOOK / 2:
            return None
        self._palms.append((stamp, *palm.tolist()))
        track = np.array(self._palms)
        stamps, palms = track[:, 0], track[:, 1:]
        travels = (palms[:, :3] - palms[0, :3]) @ direction
        on_course = palms[0] + np.r_[direction * travels.max(), np.zeros(4)]
        if apart(palm, on_course, *STILL):  # leaning, lifting or moving sideways
            self._palms = deque([self._palms[-1]])
            return None
        if len(track) <= FEWEST or travels[-1] < STILL[0] / 1000:
            return None
        forces = np.array(self._forces)
        forces = forces[(forces[:, 0] >= stamps[0]) & (forces[:, 0] <= stamp)]
        if (
            contact := _contact(stamps - stamp, travels, forces[:, 0] - stamp, forces[:, 1:], stop_force)
        ) is None:
            return None
        after = max(int(np.argmax(travels >= contact)), 1)
        share = (contact - travels[after - 1]) / (travels[after] - travels[after - 1])
        first, second = palms[after - 1], palms[after]
        self.clear()
        return (
            float(stamps[after - 1] + share * (stamps[after] - stamps[after - 1])),
            geometry.perturb(first, share * geometry.deviation(second, first)),
        )


def _contact(looks: Array, travels: Array, times: Array, forces: Array, stop_force: float) -> float | None:
    """The travel at the contact, from the `travels` [K] at `looks` [K] and the `forces` [N, 3] at `times`."""
    speeds = np.diff(travels) / np.diff(looks)
    inertia = _TOOL_MASS * np.abs(np.diff(speeds)) / (looks[2:] - looks[:-2]) * 2
    inertia = np.maximum(inertia[1:], inertia[:-1])  # tf interpolates, which hides some changes of speed
    inertia = np.interp(times, (looks[1:-2] + looks[2:-1]) / 2, inertia)
    recent = (times > looks[-3]) | (np.arange(len(times)) >= len(times) - FEWEST)
    calm = (inertia < stop_force / 2) & ~recent
    early = np.flatnonzero(calm)[: calm.sum() // 2]
    if len(early) < FEWEST:
        return None
    excess = forces - np.median(forces[early], axis=0)
    least = max(stop_force / 2, CONTRADICTION * robust_std(excess[early]).max())
    push = np.median(excess[recent], axis=0)
    size, advancing = float(np.linalg.norm(push)), speeds[-1] > speeds[-1 - FEWEST :].max() / 2
    # A ramp that is still growing dates its start better a little later.
    if size < max(2 * least if advancing else least, inertia[-1]):
        return None
    along, travel = excess @ push / size, np.interp(times, looks, travels)
    rise = int(np.argmax(np.cumsum(least / 2 - along.clip(0, least))))  # from here on it is mostly large
    kept = (calm | (times > times[rise] - FEWEST * LOOK)) & (np.abs(along) < least)
    kept[rise:] = True
    # Larger forces may level off, as the part slips or the sensor saturates.
    if size > 2 * least:
        kept[rise + int(np.argmax(along[rise:] > 2 * least)) + 2 :] = False
    residuals = _hinge(times[kept], travel[kept], along[kept])[2]
    kept[kept] = np.abs(residuals) < least  # not the jolt with which the arm stops
    if kept.sum() < 2 * FEWEST:
        return None
    contact, gain, _ = _hinge(times[kept], travel[kept], along[kept])
    return contact if gain > least / 2 and (travel[kept] < contact).sum() >= FEWEST else None


def _hinge(times: Array, travel: Array, force: Array) -> tuple[float, float, Array]:
    """The least squares contact, the most force that it has added, and the residuals [N]."""
    line = np.linalg.qr(np.c_[np.ones(len(times)), times])[0]
    force, low, high = force - force @ line @ line.T, 0.0, travel.max()
    for _ in range(2):  # on a coarse grid, and then on a fine one
        contacts, step = np.linspace(low, high, KEPT, endpoint=False, retstep=True)
        depths = np.maximum(travel - contacts[:, None], 0)
        ramps = depths - depths @ line @ line.T
        stiffness = ramps @ force / np.maximum((ramps**2).sum(axis=1), np.finfo(float).tiny)
        best = np.argmax(stiffness * np.abs(ramps @ force))
        low, high = max(contacts[best] - step, 0.0), contacts[best] + step
    return contacts[best], stiffness[best] * depths[best].max(), force - stiffness[best] * ramps[best]
