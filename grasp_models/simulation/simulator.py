"""Close a hand on an object, at many poses."""

from collections.abc import Callable
from dataclasses import dataclass

import joblib
import numpy as np
from numpy.typing import ArrayLike

from grasp_models import geometry
from grasp_models.descriptions.hands.hand import Hand
from grasp_models.descriptions.parts.objects import GraspObject
from grasp_models.errors import PoseError
from grasp_models.geometry import Array
from grasp_models.io.tables import GraspTable
from grasp_models.parallel import in_threads
from grasp_models.simulation.box_tree import build_tree
from grasp_models.simulation.hand_arrays import pack_hand
from grasp_models.simulation.scene import KernelScene

_CHUNKS = (256, 8192)  # poses in one job: worth a thread, and short enough for Ctrl-C


@dataclass(frozen=True, eq=False)
class Grasp:
    """One grasp in full. If the open hand collides it is not valid, and stays open."""

    pose: Array  # [7] object in palm
    valid: bool
    angles: Array  # [F]
    stability: float
    stops: Array  # [J] the closing angle at which each of `Hand.joints` stopped
    points: Array  # [C, 3] contacts in the object's frame
    normals: Array  # [C, 3] into the object


class Simulator:
    """One hand and one fixed object. It can be pickled, and shared by threads."""

    def __init__(self, hand: Hand, obj: GraspObject) -> None:
        self.hand, self.object = hand, obj
        triangles = np.asarray(obj.mesh.vertices)[obj.mesh.faces]
        self._scene = KernelScene(
            pack_hand(hand), build_tree(triangles), hand.friction, obj.centre, obj.radius
        )

    def run(
        self,
        poses: ArrayLike,
        *,
        stability: bool = True,
        touches: bool = False,
        progress: Callable[[int], object] | None = None,
    ) -> GraspTable:
        """One row for each object-in-palm pose, [7] or [N, 7]. Without `stability` that column is NaN.

        `touches` adds `GraspTable.touches`, for a hand that has three or more motors with one jaw each.
        `parallel.workers` sets the cores in use, which never changes a result. `progress` is called with
        the number of rows that each job adds.
        """
        rows = _as_rows(poses)
        fingers, arrays = len(self.hand.measured), self._scene.hand
        touches = touches and not arrays.patches and np.array_equal(np.sort(arrays.reading), range(fingers))
        if len(rows) <= _CHUNKS[0]:
            results = iter([self._scene.simulate(rows, stability, touches)])
        else:
            size = int(np.clip(len(rows) // (4 * joblib.effective_n_jobs(None)), *_CHUNKS))
            chunks = (rows[start : start + size] for start in range(0, len(rows), size))
            results = in_threads(
                KernelScene.simulate, ((self._scene, chunk, stability, touches) for chunk in chunks)
            )
        values, done = np.empty((len(rows), fingers + 1)), 0
        first = np.empty((len(rows), fingers if touches else 0, 6), np.float32)
        for result, touched in results:
            first[done : done + len(result)] = touched
            values[done : (done := done + len(result))] = result
            if progress:
                progress(len(result))
        by_finger = first[:, np.argsort(arrays.reading)] if touches else None
        return GraspTable(rows, values[:, :-1], values[:, -1], ~np.isnan(values[:, 0]), by_finger)

    def grasp(self, pose: ArrayLike) -> Grasp:
        """The joints and contacts of one grasp."""
        rows = _as_rows(pose)
        if len(rows) != 1:
            raise PoseError(f"expected one pose, got {len(rows)}")
        angles, stops, contacts, counts, _ = self._scene.close(rows, True)
        found, valid = contacts[0, : counts[0]], not np.isnan(angles[0, 0])
        stability = float(self._scene.score(contacts, counts)[0]) if valid else np.nan
        return Grasp(rows[0], valid, angles[0], stability, stops[0], found[:, :3], found[:, 3:])


def _as_rows(poses: ArrayLike) -> Array:
    """Always through the batch path, so that one pose is rounded as it would be among many."""
    return geometry.as_poses(geometry.check_poses(poses).reshape(-1, 7))
