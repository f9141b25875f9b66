"""Close a hand on a loose part, at many poses."""

import threading
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace

import joblib
import numpy as np
from numpy.typing import ArrayLike

from grasp_models import geometry
from grasp_models.descriptions.decomposition import convex_pieces
from grasp_models.descriptions.hands.hand import Hand
from grasp_models.descriptions.parts.objects import GraspObject
from grasp_models.geometry import Array
from grasp_models.io.tables import GraspTable
from grasp_models.simulation.physics.conditions import (
    FRICTION,
    Conditions,
    Drive,
    check_masses,
    draw_conditions,
    measured_ratio,
    nominal_conditions,
)
from grasp_models.simulation.physics.grasps import PhysicsGrasps
from grasp_models.simulation.physics.mjcf import scene_xml
from grasp_models.simulation.physics.resting import settle, table_in_object
from grasp_models.simulation.physics.world import GRAVITY, LOAD, World
from grasp_models.simulation.simulator import Simulator
from grasp_models.simulation.support import Clearance, SupportPlane

_CHUNKS = (16, 128)  # grasps in one job
_RUN_UP = 0.001  # m before the first touch, at which a closing starts
_USUAL_DENSITY = 500.0  # kg/m³ of the hull
_per_thread = threading.local()


@dataclass(frozen=True, eq=False)
class _Scene:
    """All that a worker needs."""

    xml: str
    hand: Hand
    centre: Array
    radius: float
    table: Array  # [7] in the object's frame

    def world(self) -> World:
        """This thread's."""
        if getattr(_per_thread, "xml", None) != self.xml:
            _per_thread.world = World(self.xml, self.hand, self.centre, self.radius)
            _per_thread.xml = self.xml
        return _per_thread.world

    def simulate(self, poses: Array, starts: Array, conditions: Array, loads: Array, release: bool) -> Array:
        """[N, 22 + F]: the gripped, released and lifted poses, 1 if it held, and the angles."""
        world = self.world()
        rows = np.full((len(poses), 22 + len(self.hand.measured)), np.nan)
        for row, pose, start, drawn, load in zip(rows, poses, starts, conditions, loads, strict=True):
            world.configure(Conditions.from_row(drawn))
            world.part = pose
            world.set_table(table := geometry.compose(pose, self.table))
            world.motors.place(start)
            world.close()
            row[:7], row[22:] = world.part, world.motors.stops[self.hand.measured]
            if load:
                with world.trial():
                    row[21], row[14:21] = world.lift(table, load), world.part
            if release:
                world.release()
                row[7:14] = world.part
            if world.failed:
                row[:] = np.nan
        return rows


class PhysicsSimulator:
    """One hand, and one part that rests on a table. It can be pickled.

    `support` says which face is down. The attribute of that name is the plane on which the part then comes to
    rest, which on a scan may differ by a degree. `fixed` is the `Simulator` of the same hand and part.
    `lever` is the metres that a fingertip moves for each unit of the closing angle, and `force` the newtons
    there at which a motor stalls. Where the hand file gives no speed or effort, a usual gripper's are taken.
    """

    def __init__(self, hand: Hand, obj: GraspObject, support: SupportPlane) -> None:
        self.hand, self.object, self.drive = hand, obj, Drive.of(hand)
        self.lever = self.drive.lever * measured_ratio(hand)
        self.force = self.drive.effort / self.drive.lever
        self._rest_on(support)
        self.fixed, self.pieces = Simulator(hand, obj), convex_pieces(obj.mesh)
        self._scene = _Scene(scene_xml(hand, obj, self.pieces), hand, obj.centre, obj.radius, self.table)

    def on(self, support: SupportPlane) -> "PhysicsSimulator":
        """The same with another face down."""
        other = copy(self)
        other._rest_on(support)
        other._scene = replace(self._scene, table=other.table)
        return other

    def _rest_on(self, support: SupportPlane) -> None:
        self.support = settle(self.object, support)
        self.clearance, self.table = (
            Clearance(self.hand, self.support),
            table_in_object(self.object, self.support),
        )

    @property
    def height(self) -> float:
        """Of the resting part, m."""
        return float((self.object.mesh.vertices @ self.support.normal).max() - self.support.offset)

    def twist_limit(self, pose: Array, mass: float) -> tuple[list[float], float]:
        """Of the grasp at an object-in-palm pose [7]: the middle [3] of its contacts, and the torque in N m
        about it that slippery fingers bear about their worst axis.
        """
        if np.isnan(start := self.starts(pose[None])[0]):
            return [], 0.0
        world, conditions = self._scene.world(), nominal_conditions(self.hand, mass)
        world.configure(conditions := replace(conditions, friction=FRICTION[0] * conditions.friction))
        world.part = pose
        world.set_table(table := geometry.compose(pose, self.table))
        world.motors.place(start)
        world.close()
        if not world.lift(table) or not len((contacts := world.contacts())[0]):
            return [], 0.0
        points, forces = contacts
        middle = np.average(points, axis=0, weights=forces)
        axes = np.linalg.eigh(((points - middle).T * forces) @ (points - middle))[1].T
        arms = np.linalg.norm(np.cross(axes[:, None], points - middle), axis=2) + conditions.pad_radius
        return middle.round(6).tolist(), float(conditions.friction * (arms @ forces).min())

    @property
    def light_mass(self) -> float:
        """In kg, for a part of unknown mass: usual for its size, but well within the hand's strength."""
        return max(
            min(_USUAL_DENSITY * self.object.mesh.convex_hull.volume, 0.1 * self.force / GRAVITY), 1e-3
        )

    def run(
        self,
        poses: ArrayLike,
        masses: ArrayLike,
        *,
        seed: ArrayLike = 0,
        lift: bool = True,
        release: bool = True,
        progress: Callable[[int], object] | None = None,
    ) -> PhysicsGrasps:
        """One grasp for each object-in-palm pose, [7] or [N, 7]. The table is under the part's resting face.

        `masses` are in kg: one, or one for each pose. The frictions, the motors' speed and effort and the
        centre of mass are drawn for each row from `seed`. `lift` and `release` say which phases follow the
        closing; each starts from the gripped state. The work is spread as `parallel.workers` says, which
        never changes a result. `progress` is called with the number of rows that each job adds.
        """
        before = geometry.as_poses(geometry.check_poses(poses).reshape(-1, 7))
        conditions = draw_conditions(self.hand, self.object, check_masses(masses, len(before)), seed)
        return self.run_under(before, conditions, np.full(len(before), lift * LOAD), release, progress)

    def run_under(
        self,
        before: Array,
        conditions: Array,
        loads: Array,
        release: bool,
        progress: Callable[[int], object] | None = None,
    ) -> PhysicsGrasps:
        """As `run`, with each row's conditions given, and the load of its lift in g, or 0 for none."""
        starts = self.starts(before)
        todo = np.flatnonzero(~np.isnan(starts))
        size = int(np.clip(len(todo) // (4 * joblib.effective_n_jobs(None)), *_CHUNKS))
        chunks = [todo[first : first + size] for first in range(0, len(todo), size)]
        task = joblib.delayed(_Scene.simulate)
        results = joblib.Parallel(1 if len(chunks) < 3 else None, return_as="generator")(
            task(self._scene, before[rows], starts[rows], conditions[rows], loads[rows], release)
            for rows in chunks
        )
        values = np.full((len(before), 22 + len(self.hand.measured)), np.nan)
        report = progress or (lambda _: None)
        report(len(before) - len(todo))
        for result, rows in zip(results, chunks, strict=True):
            values[rows] = result
            report(len(rows))
        valid = ~np.isnan(values[:, 0])
        gripped, released, lifted, held, angles = np.split(values, [7, 14, 21, 22], axis=1)
        return PhysicsGrasps(
            before, valid, angles, gripped, released, lifted, held[:, 0] == 1, *conditions.T[:5]
        )

    def starts(self, poses: Array) -> Array:
        """The closing angle [N] just before a finger first touches the part or the table.

        It is NaN where the open hand already does.
        """
        touches = self.fixed.run(poses, stability=False)
        first = touches.angles.min(axis=1)
        low, high = np.zeros(len(poses)), np.nan_to_num(first)
        free = touches.valid & (self.heights(poses, low) > 0)
        rows = np.flatnonzero(free & (self.heights(poses, high) <= 0))
        for _ in range(6 if len(rows) else 0):
            middle = (low[rows] + high[rows]) / 2
            clear = self.heights(poses[rows], middle) > 0
            low[rows[clear]], high[rows[~clear]] = middle[clear], middle[~clear]
        first[rows] = low[rows]
        return np.where(free, np.maximum(first - _RUN_UP / self.lever, 0), np.nan)

    def heights(self, poses: Array, angles: Array) -> Array:
        """The least height [N] of the hand above the table, from open to these closing angles [N]."""
        each = np.repeat(angles[:, None], len(self.hand.measured), axis=1)
        return self.clearance(GraspTable(poses, each, np.zeros(len(poses)), np.ones(len(poses), bool)))
