"""A BarrettHand closing on a free object on a table, under PyBullet's rigid-body dynamics.

Each finger is driven at a constant speed until its motor stalls. The hand passes through the table, as if
the object stood on a narrow stand. The world is ten times its size, so that Bullet's 1 mm margins are 0.1 mm.
"""

import numpy as np
import pybullet
import trimesh
import yaml

from benchmarks.episodes import REFERENCE_HAND, Scene
from grasp_models import geometry
from grasp_models.geometry import Array

MASSES = {"mug": 0.118, "mustard_bottle": 0.603, "hammer": 0.665}  # kg
_SCALE, _STEP = 10.0, 1 / 240
_SPEED, _TORQUE = 1.0, 1.5  # rad/s, N m: about 15 N at a fingertip
_TABLE_FRICTION = 0.5


class Table:
    def __init__(self, scene: Scene) -> None:
        if pybullet.isConnected():
            pybullet.disconnect()
        pybullet.connect(pybullet.DIRECT)
        pybullet.setGravity(0, 0, -9.81 * _SCALE)
        pybullet.setPhysicsEngineParameter(fixedTimeStep=_STEP, numSolverIterations=100)
        self._scene, hand = scene, yaml.safe_load(REFERENCE_HAND.read_text())
        self._hand = pybullet.loadURDF(
            str(REFERENCE_HAND.parent / hand["urdf"]),
            useFixedBase=True,
            globalScaling=_SCALE,
            flags=pybullet.URDF_IGNORE_VISUAL_SHAPES,
        )
        inertial = pybullet.getDynamicsInfo(self._hand, -1)
        self._inertial = np.r_[np.array(inertial[3]) / _SCALE, inertial[4]]
        box = pybullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=[0.5 * _SCALE, 0.5 * _SCALE, 0.5])
        self._table = pybullet.createMultiBody(0, box, basePosition=[0, 0, -0.5])
        pybullet.changeDynamics(self._table, -1, lateralFriction=_TABLE_FRICTION)
        joints = {
            pybullet.getJointInfo(self._hand, j)[1].decode(): j
            for j in range(pybullet.getNumJoints(self._hand))
        }
        for link in (-1, *joints.values()):
            pybullet.setCollisionFilterPair(self._hand, self._table, link, -1, False)
            pybullet.changeDynamics(self._hand, link, lateralFriction=hand["friction"])
        self._fingers = [[joints[name] for name in finger] for finger in hand["fingers"].values()]
        self._others = [j for j in joints.values() if j not in np.ravel(self._fingers)]
        self._add_object(scene)

    def _add_object(self, scene: Scene) -> None:
        mesh = trimesh.load_mesh(scene.mesh).simplify_quadric_decimation(face_count=1500)
        shape = pybullet.createCollisionShape(
            pybullet.GEOM_MESH,
            vertices=(mesh.vertices * _SCALE).tolist(),
            indices=mesh.faces.ravel().tolist(),
        )
        mass, hull = MASSES[scene.name], mesh.convex_hull
        self._object, self._height = pybullet.createMultiBody(mass, shape), -mesh.bounds[0, 2]
        inertia = np.diag(hull.moment_inertia) / hull.mass * mass * _SCALE**2
        pybullet.changeDynamics(self._object, -1, lateralFriction=1.0, localInertiaDiagonal=inertia.tolist())

    @property
    def pose(self) -> Array:
        position, quaternion = pybullet.getBasePositionAndOrientation(self._object)
        return np.r_[np.array(position) / _SCALE, quaternion]

    def stand(self, yaw: float) -> Array:
        """Put the object on the table, the right way up."""
        self._place(self._table, np.r_[0, 0, -0.5 / _SCALE, 0, 0, 0, 1])
        self._place(self._object, np.r_[0, 0, self._height + 2e-4, geometry.from_rotvec(np.r_[0, 0, yaw])])
        self.open()
        return self.pose

    def close(self, palm: Array) -> Array | None:
        """The angles at which the fingers stall, or None where the open hand would collide."""
        if not (fixed := self._scene.close(geometry.relative(palm, self.pose))):
            return None
        self._place(self._hand, geometry.compose(palm, self._inertial))
        self._set_fingers(max(fixed[0].min() - 0.03, 0))  # nothing happens before the first contact
        angles = self._angles()
        for _ in range(20):
            before, angles = angles, self._drive(_SPEED, 0.15)
            if np.abs(angles - before).max() < 0.003:
                break
        return angles

    def open(self) -> None:
        """Release gently, take the hand away and let the object come to rest."""
        self._drive(-_SPEED, 0.15)
        self._place(self._hand, np.r_[0, 0, 5.0, 0, 0, 0, 1])
        for _ in range(20):
            before = self.pose
            self._drive(0, 0.05)
            if geometry.distance(self.pose, before)[0] < 5e-5:
                break

    def lift(self) -> bool:
        """Take the table away for half a second. True if the object sinks by less than 20 mm."""
        before = self.pose
        self._place(self._table, np.r_[0, 0, -5.0, 0, 0, 0, 1])
        self._drive(_SPEED, 0.5)
        return bool(before[2] - self.pose[2] < 0.02)

    def _place(self, body: int, pose: Array) -> None:
        pybullet.resetBasePositionAndOrientation(body, pose[:3] * _SCALE, pose[3:])

    def _set_fingers(self, angle: float) -> None:
        for inner, outer in self._fingers:
            pybullet.resetJointState(self._hand, inner, -angle)
            pybullet.resetJointState(self._hand, outer, -angle / 3)

    def _angles(self) -> Array:
        return -np.array([pybullet.getJointState(self._hand, inner)[0] for inner, _ in self._fingers])

    def _drive(self, speed: float, seconds: float) -> Array:
        inner, outer = np.transpose(self._fingers).tolist()
        torque, stiff = [_TORQUE * _SCALE**2] * 3, [1e3 * _SCALE**2] * (3 + len(self._others))
        control = pybullet.setJointMotorControlArray
        control(self._hand, inner, pybullet.VELOCITY_CONTROL, targetVelocities=[-speed] * 3, forces=torque)
        for _ in range(round(seconds / _STEP)):
            targets = [*(-self._angles() / 3), *[0.0] * len(self._others)]
            gains = [0.8] * len(targets)
            control(
                self._hand,
                outer + self._others,
                pybullet.POSITION_CONTROL,
                targets,
                forces=stiff,
                positionGains=gains,
            )
            pybullet.stepSimulation()
        return self._angles()
