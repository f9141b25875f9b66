"""The hand's motors in a MuJoCo model, and the time step that suits them. See `mjcf` for their parts."""

import mujoco
import numpy as np

from grasp_models.descriptions.hands.hand import Hand
from grasp_models.geometry import Array
from grasp_models.simulation.physics.conditions import Conditions, Drive, measured_ratio
from grasp_models.simulation.physics.mjcf import effort_shares

_LONGEST_STEP, _STRIDE = 0.004, 0.0007  # s, and the metres that a fingertip may move in one
_SLOWEST = 0.03  # m/s: a slower finger pushes a part along the same path, so it is sped up to this
# How fast the stall effort pushes a finger back, as a share of the closing speed. While it closes, a worm
# gear gives a little, up to one step's travel, or it would lock in the overlap of the finger's landing.
_GIVE_CLOSING, _GIVE_BACK_DRIVEN = 0.02, 1.0
# MuJoCo's surfaces part as they slide, by four steps' worth of their speed. Between rigid fingers that would
# stop every slip, so a lift has short steps, and the gears some backlash.
_LIFT_STEP, _BACKLASH = 0.002, 0.0003  # s, and m at the fingertip
_FLYWHEEL = 6  # its degree of freedom, after the part's


class Motors:
    """Speeds and efforts here are those of the closing angle."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, hand: Hand) -> None:
        self._model, self._data, self._hand, self._ratio = model, data, hand, measured_ratio(hand)
        self.lever = Drive.of(hand).lever * self._ratio  # metres at the fingertip
        self.speed, self.effort, self.step = 0.0, 0.0, _LONGEST_STEP
        self._ratios = np.array([joint.ratio for joint in hand.joints])
        ids = np.array([model.joint(f"joint_{index}").id for index in range(len(hand.joints))])
        self._dofs, self._positions = model.jnt_dofadr[ids], model.jnt_qposadr[ids]
        self._open_ends = 2 * ids + (self._ratios < 0)  # in `jnt_range`
        fingers, shares = np.array([joint.finger for joint in hand.joints]), effort_shares(hand)
        self._inertia_shares = 1 / np.bincount(fingers)[fingers] / self._ratios**2
        self._shares, self._fingers = shares[shares > 0], fingers[shares > 0]
        count = len(self._shares)
        self._clutches, self._ratchets = slice(count), slice(count, 2 * count)
        self._furthest: Array = np.zeros(len(ids))

    def configure(self, conditions: Conditions) -> None:
        model = self._model
        self.speed = max(conditions.speed / self._ratio, _SLOWEST / self.lever)
        self.effort = conditions.effort * self._ratio
        self.step = min(_LONGEST_STEP, _STRIDE / (self.speed * self.lever))
        inertia = self.effort * self.step / self.speed  # a motor reaches its speed in one step
        model.dof_armature[self._dofs] = inertia * self._inertia_shares
        model.dof_armature[_FLYWHEEL] = 1e7 * inertia
        model.tendon_frictionloss[self._clutches] = self.effort * self._shares
        speeds = conditions.finger_speeds * np.ones(len(self._hand.measured))
        model.wrap_prm[model.tendon_adr[self._clutches] + 1] = -speeds[self._fingers]  # the flywheel's gears

    @property
    def stops(self) -> Array:
        """The closing angle [J] of each joint."""
        return (self._data.qpos[self._positions] / self._ratios).clip(0, self._hand.closed_angle)

    @property
    def pace(self) -> float:
        """The fastest joint's speed, as a share of the closing speed."""
        return float(np.abs(self._data.qvel[self._dofs] / self._ratios).max() / self.speed)

    def place(self, angle: float) -> None:
        """Put every finger at a closing angle, at rest."""
        self._data.qpos[self._positions], self._data.qvel[_FLYWHEEL:] = angle * self._ratios, 0

    def run(self, share: float) -> None:
        """At a share of the closing speed. The ratchets are off while the hand opens."""
        model, ratchets = self._model, self._ratchets
        self._set_step(self.step)
        self._data.qvel[_FLYWHEEL], self._furthest = share * self.speed, self.stops
        self._set_stops(np.zeros(len(self._ratios)))
        model.tendon_limited[ratchets] = share > 0
        model.tendon_solref_lim[ratchets] = -1e-12, -1 / self.step
        give = _GIVE_BACK_DRIVEN if self._hand.back_drivable else _GIVE_CLOSING
        model.tendon_solimp_lim[ratchets, :2] = 1 / (1 + give)

    def follow(self) -> None:
        """Bring each finger's hard stop up behind it. Call it every few steps of a closing."""
        if not self._hand.back_drivable:
            self._furthest = np.maximum(self._furthest, self.stops)
            self._set_stops(self._furthest - max(self.speed * self.step, _BACKLASH / self.lever))

    def lock(self) -> None:
        """Leave only a hard stop just behind each finger, ready to lift. The motors go on pressing."""
        if not self._hand.back_drivable:
            self._set_step(min(self.step, _LIFT_STEP))
            self._model.tendon_limited[self._ratchets] = False
            self._set_stops(self.stops - _BACKLASH / self.lever)

    def _set_stops(self, least: Array) -> None:
        """Keep each driven joint from opening beyond its closing angle in `least` [J]."""
        self._model.jnt_range.flat[self._open_ends] = np.maximum(least, 0) * self._ratios

    def _set_step(self, step: float) -> None:
        """With every constraint as stiff as the step allows."""
        model = self._model
        model.opt.timestep = step
        for solref in (model.geom_solref, model.jnt_solref, model.eq_solref):
            solref[:] = 2 * step, 1
        model.tendon_solref_fri[:] = model.tendon_solref_lim[:] = 2 * step, 1
