"""One MuJoCo simulation of a hand, a part and a table, and the phases of a grasp in it.

Every phase starts where something first moves and ends when nothing does, which is what makes a grasp cheap.
Poses are in the palm's frame.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import mujoco
import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.simulation.hand import Hand
from grasp_models.simulation.physics.conditions import Conditions, Drive, measured_ratio
from grasp_models.simulation.physics.mjcf import effort_shares

GRAVITY = 9.81
LOAD = 1.3  # g: a held part bears this for `LIFT_TIME`, and slips by less than `SLIP`
LIFT_TIME = 0.5
SLIP = (0.010, np.radians(15))

_LONGEST_STEP, _STRIDE = 0.004, 0.0007  # s, and the metres that a fingertip may move in one
_SLOWEST = 0.03  # m/s: a slower finger pushes a part along the same path, so it is sped up to this
_TABLE_TOP = (
    0.7,
    0.0005,
)  # its impedance, and the depth in m at which it is hard: on a hard top a pushed part hops
_HARDEST = 1e-4  # the least softness, 1 - impedance, that MuJoCo takes
# How fast the stall effort pushes a finger back, as a share of the closing speed. While it closes, a worm
# gear gives a little, up to one step's travel, or it would lock in the overlap of the finger's landing.
_GIVE_CLOSING, _GIVE_BACK_DRIVEN = 0.02, 1.0
# MuJoCo's surfaces part as they slide, by four steps' worth of their speed. Between rigid fingers that would
# stop every slip, so a lift has short steps, and the gears some backlash.
_LIFT_STEP, _BACKLASH = 0.002, 0.0003  # s, and m at the fingertip
_FIRM = 0.2  # of `SLIP`
_STALLED = 0.08  # of the closing speed
_AT_REST = 0.0002, 0.07  # a part that stays within these metres for these seconds
_STEPS = 4  # between two looks at the state
_AWAY = np.array([0, 0, -100.0, 0, 0, 0, 1])


class World:
    """`centre` and `radius` are the part's. It is not for two threads at once."""

    def __init__(self, xml: str, hand: Hand, centre: Array, radius: float) -> None:
        if mujoco.get_mju_user_warning() is None:  # it would write a log file; see `failed`
            mujoco.set_mju_user_warning(lambda text: None)
        self.model = model = mujoco.MjModel.from_xml_string(xml)
        self.data = mujoco.MjData(model)
        self.watch: Callable[[], object] | None = None  # called every few steps
        self._hand, self._drive, self._radius = hand, Drive.of(hand), radius
        self._centre = geometry.join(centre, geometry.IDENTITY[3:])
        self._ratios = np.array([joint.ratio for joint in hand.joints])
        self._dofs = np.array([model.joint(f"joint_{index}").dofadr[0] for index in range(len(hand.joints))])
        self._open_ends = 2 * (self._dofs - 5) + (self._ratios < 0)  # in `jnt_range`; a free joint has 6 dofs
        self._lever = self._drive.lever * measured_ratio(hand)
        fingers = np.array([joint.finger for joint in hand.joints])
        self._inertia_shares = 1 / np.bincount(fingers)[fingers] / self._ratios**2
        shares = effort_shares(hand)
        self._shares = shares[shares > 0]
        self._motors = fingers[shares > 0]
        self._gears = model.tendon_adr[: len(self._shares)] + 1  # each clutch's coefficient of the flywheel
        self._ratchets = slice(len(self._shares), 2 * len(self._shares))
        self._ballast = model.body("ballast").id
        self._unit_inertia = model.body_inertia[self._ballast].copy()
        self._of_table = model.geom_bodyid == model.body("table").id
        self._speed, self._step = 0.0, _LONGEST_STEP  # of the closing angle; s

    def configure(self, conditions: Conditions) -> None:
        """Start anew, under these conditions."""
        model, ratio, lever = self.model, measured_ratio(self._hand), self._drive.lever
        tip_speed = max(conditions.speed * lever, _SLOWEST)
        self._speed, effort = tip_speed / lever / ratio, conditions.effort * ratio
        self._step = step = min(_LONGEST_STEP, _STRIDE / tip_speed)
        # MuJoCo's contacts give in step with acceleration, not force. A part too light for the hardest of
        # them is made heavier; the grip is then still hundreds of times its weight.
        firmness, force = conditions.indent / (2 * step) ** 2, conditions.effort / lever
        mass = max(conditions.mass, force * _HARDEST / firmness)
        model.geom_solimp[:, :2] = 1 - min(firmness / (force / mass + GRAVITY), 0.05)
        model.geom_solimp[model.geom("top").id, [0, 2]] = _TABLE_TOP

        model.geom_friction[:, :2] = conditions.friction, conditions.friction * conditions.pad_radius
        model.geom_friction[self._of_table, 0] = conditions.table_friction
        model.body_mass[self._ballast], model.body_inertia[self._ballast] = mass, mass * self._unit_inertia
        model.body_pos[self._ballast] = conditions.shift
        inertia = effort * step / self._speed  # a motor reaches its speed in one step
        model.dof_armature[self._dofs], model.dof_armature[6] = inertia * self._inertia_shares, 1e7 * inertia
        model.tendon_frictionloss[: len(self._shares)] = effort * self._shares
        model.wrap_prm[self._gears] = -(conditions.finger_speeds * np.ones(len(self._hand.measured)))[
            self._motors
        ]
        mujoco.mj_setConst(model, self.data)
        model.stat.meaninertia = mass  # scales the solver's tolerance, which the flywheel must not
        mujoco.mj_resetData(model, self.data)

    @property
    def failed(self) -> bool:
        """Whether the simulation diverged or ran out of room since `configure`."""
        return bool(self.data.warning.number.any())

    @property
    def part(self) -> Array:
        """The part's pose [7]."""
        return geometry.compose(self._body, geometry.invert(self._centre))

    @part.setter
    def part(self, pose: Array) -> None:
        self.data.qpos[:7] = geometry.compose(pose, self._centre)[[0, 1, 2, 6, 3, 4, 5]]
        self.data.qvel[:6] = 0

    @property
    def stops(self) -> Array:
        """The closing angle [J] of each joint."""
        return (self.data.qpos[self._dofs + 1] / self._ratios).clip(0, self._hand.closed_angle)

    def set_fingers(self, angle: float) -> None:
        self.data.qpos[self._dofs + 1], self.data.qvel[6:] = angle * self._ratios, 0

    def set_table(self, pose: Array, load: float = 1.0) -> None:
        """The table's top is the xy plane of `pose`, and `load` times gravity acts against its z."""
        self.data.mocap_pos[0], self.data.mocap_quat[0] = pose[:3], pose[[6, 3, 4, 5]]
        self.model.opt.gravity[:] = -load * GRAVITY * geometry.to_matrix(pose[3:])[:, 2]

    def close(self) -> None:
        """Until every motor has stalled and the part is still."""
        self._run_motors(1)
        scale, calm = 1 / (self._ratios * self._speed), 0
        creep = _STALLED * self._speed * self._lever * _STEPS * self._step
        furthest, last = self.stops, self._body
        play = max(self._speed * self._step, _BACKLASH / self._lever)
        for _ in self.run(self._hand.closed_angle / self._speed + 1):
            if not self._hand.back_drivable:
                self._set_stops((furthest := np.maximum(furthest, self.stops)) - play)
            stalled = np.abs(self.data.qvel[self._dofs] * scale).max() < _STALLED
            if (calm := calm + 1 if stalled and self._travel(last) < creep else 0) == 2:
                break
            last = self._body

    def lock(self) -> None:
        """Leave only a hard stop just behind each finger, ready to lift. The motors go on pressing."""
        if not self._hand.back_drivable:
            self._set_step(min(self._step, _LIFT_STEP))
            self.model.tendon_limited[self._ratchets] = False
            self._set_stops(self.stops - _BACKLASH / self._lever)

    def lift(self, table: Array, load: float = LOAD) -> bool:
        """Take the table away, and say whether the part stays in the hand at `load` times gravity."""
        start, last, calm = self._body, self._body, 0
        self.lock()
        self.set_table(geometry.compose(table, _AWAY), load)
        for elapsed in self.run(LIFT_TIME):
            metres, radians = self._moved(start)
            if (used := max(metres / SLIP[0], radians / SLIP[1])) >= 1:
                return False
            to_come = self._travel(last) * (LIFT_TIME - elapsed) / (_STEPS * self.model.opt.timestep)
            # A part that has slipped and stopped may slip again, so it is watched to the end.
            if (calm := calm + 1 if max(used, to_come / SLIP[0]) < _FIRM else 0) == 2:
                break
            last = self._body
        return True

    def release(self) -> None:
        """Open at half speed until the part is at rest, or the hand is open and can be taken away."""
        self._run_motors(-0.5)
        if not self._settle(2 * self.stops.min() / self._speed):
            self.set_fingers(0)
            self._settle(2.0)

    def run(self, seconds: float) -> Iterator[float]:
        """Step for so long, and give the time every few steps."""
        tick = _STEPS * self.model.opt.timestep
        for count in range(1, int(seconds / tick) + 1):
            mujoco.mj_step(self.model, self.data, _STEPS)
            if self.watch:
                self.watch()
            yield count * tick

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Whatever moves inside the block goes unwatched, and is put back after it."""
        data = self.data
        arrays = data.qpos, data.qvel, data.qacc_warmstart, data.mocap_pos, self.model.opt.gravity
        kept, watch, self.watch = [array.copy() for array in arrays], self.watch, None
        yield
        self.watch = watch
        for array, values in zip(arrays, kept, strict=True):
            array[:] = values

    @property
    def _body(self) -> Array:
        return self.data.qpos[[0, 1, 2, 4, 5, 6, 3]]

    def _moved(self, since: Array) -> tuple[float, float]:
        """Metres and radians from an earlier `_body`: as `geometry.distance`, but quick for one pose."""
        now, then = self._body.tolist(), since.tolist()
        return math.dist(now[:3], then[:3]), 4 * math.asin(min(math.dist(now[3:], then[3:]) / 2, 1))

    def _travel(self, since: Array) -> float:
        """No point of the part has moved further than this."""
        metres, radians = self._moved(since)
        return metres + self._radius * radians

    def _run_motors(self, share: float) -> None:
        """At a share of the closing speed. The ratchets are off while the hand opens."""
        model, ratchets = self.model, self._ratchets
        self._set_step(self._step)
        self.data.qvel[6] = share * self._speed
        self._set_stops(np.zeros(len(self._ratios)))
        model.tendon_limited[ratchets] = share > 0
        model.tendon_solref_lim[ratchets] = -1e-12, -1 / self._step
        give = _GIVE_BACK_DRIVEN if self._hand.back_drivable else _GIVE_CLOSING
        model.tendon_solimp_lim[ratchets, :2] = 1 / (1 + give)

    def _set_stops(self, least: Array) -> None:
        """Keep each driven joint from opening beyond its closing angle in `least` [J]."""
        self.model.jnt_range.flat[self._open_ends] = np.maximum(least, 0) * self._ratios

    def _set_step(self, step: float) -> None:
        """With every constraint as stiff as the step allows."""
        model = self.model
        model.opt.timestep = step
        for solref in (model.geom_solref, model.jnt_solref, model.eq_solref):
            solref[:] = 2 * step, 1
        model.tendon_solref_fri[:] = model.tendon_solref_lim[:] = 2 * step, 1

    def _settle(self, seconds: float) -> bool:
        """Whether the part came to rest in that time. Its speed would not tell, as its contacts jitter."""
        anchor, since = self._body, 0.0
        for elapsed in self.run(seconds):
            if self._travel(anchor) > _AT_REST[0]:
                anchor, since = self._body, elapsed
            elif elapsed - since >= _AT_REST[1]:
                return True
        return False
