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
from grasp_models.descriptions.hands.hand import Hand
from grasp_models.geometry import Array
from grasp_models.simulation.physics.conditions import Conditions
from grasp_models.simulation.physics.motors import Motors

GRAVITY = 9.81
LOAD = 1.3  # g: a held part bears this for `LIFT_TIME`, and slips by less than `SLIP`
LIFT_TIME = 0.5
SLIP = (0.010, np.radians(15))

# Its impedance, and the depth in metres at which it is hard: on a hard top a pushed part hops.
_TABLE_TOP = 0.7, 0.0005
_HARDEST = 1e-4  # the least softness, 1 - impedance, that MuJoCo takes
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
        self.motors, self._closed_angle, self._radius = (
            Motors(model, self.data, hand),
            hand.closed_angle,
            radius,
        )
        self._centre = geometry.join(centre, geometry.IDENTITY[3:])
        self._ballast = model.body("ballast").id
        self._unit_inertia = model.body_inertia[self._ballast].copy()
        self._of_table = model.geom_bodyid == model.body("table").id

    def configure(self, conditions: Conditions) -> None:
        """Start anew, under these conditions."""
        model, motors = self.model, self.motors
        motors.configure(conditions)
        # MuJoCo's contacts give in step with acceleration, not force. A part too light for the hardest of
        # them is made heavier; the grip is then still hundreds of times its weight.
        firmness, force = conditions.indent / (2 * motors.step) ** 2, motors.effort / motors.lever
        mass = max(conditions.mass, force * _HARDEST / firmness)
        model.geom_solimp[:, :2] = 1 - min(firmness / (force / mass + GRAVITY), 0.05)
        model.geom_solimp[model.geom("top").id, [0, 2]] = _TABLE_TOP

        model.geom_friction[:, :2] = conditions.friction, conditions.friction * conditions.pad_radius
        model.geom_friction[self._of_table, 0] = conditions.table_friction
        model.body_mass[self._ballast], model.body_inertia[self._ballast] = mass, mass * self._unit_inertia
        model.body_pos[self._ballast] = conditions.shift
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

    def set_table(self, pose: Array, load: float = 1.0) -> None:
        """The table's top is the xy plane of `pose`, and `load` times gravity acts against its z."""
        self.data.mocap_pos[0], self.data.mocap_quat[0] = pose[:3], pose[[6, 3, 4, 5]]
        self.model.opt.gravity[:] = -load * GRAVITY * geometry.to_matrix(pose[3:])[:, 2]

    def close(self) -> None:
        """Until every motor has stalled and the part is still."""
        motors, last, calm = self.motors, self._body, 0
        motors.run(1)
        creep = _STALLED * motors.speed * motors.lever * _STEPS * motors.step
        for _ in self.run(self._closed_angle / motors.speed + 1):
            motors.follow()
            if (calm := calm + 1 if motors.pace < _STALLED and self._travel(last) < creep else 0) == 2:
                break
            last = self._body

    def lift(self, table: Array, load: float = LOAD) -> bool:
        """Take the table away, and say whether the part stays in the hand at `load` times gravity."""
        start, last, calm = self._body, self._body, 0
        self.motors.lock()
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
        self.motors.run(-0.5)
        if not self._settle(2 * self.motors.stops.min() / self.motors.speed):
            self.motors.place(0)
            self._settle(2.0)

    def contacts(self) -> tuple[Array, Array]:
        """The places [C, 3] and the normal forces [C] of the contacts that press."""
        contact = self.data.contact
        forces = np.where(contact.efc_address >= 0, self.data.efc_force[contact.efc_address], 0)
        return contact.pos[forces > 0], forces[forces > 0]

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

    def _settle(self, seconds: float) -> bool:
        """Whether the part came to rest in that time. Its speed would not tell, as its contacts jitter."""
        anchor, since = self._body, 0.0
        for elapsed in self.run(seconds):
            if self._travel(anchor) > _AT_REST[0]:
                anchor, since = self._body, elapsed
            elif elapsed - since >= _AT_REST[1]:
                return True
        return False
