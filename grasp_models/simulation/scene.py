"""The bridge to the kernels: all that a worker needs to simulate, as arrays."""

import threading
from dataclasses import dataclass

import numpy as np

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.simulation.arrays import LANES, BoxTree, HandArrays
from grasp_models.simulation.kernels.batch import close_all, score_all
from grasp_models.simulation.kernels.epsilon import CONE_EDGES
from grasp_models.simulation.kernels.grasp import CLOSED, RETRY
from grasp_models.simulation.kernels.hull import Polytope
from grasp_models.simulation.kernels.patch import PATCH_POINTS
from grasp_models.simulation.kernels.queue import Queue
from grasp_models.simulation.kernels.search import Scratch

_QUEUE = 1 << 15  # pairs; a finger that lands flat on a fine mesh needs more, and gets it
_per_thread = threading.local()


@dataclass(frozen=True, eq=False)
class KernelScene:
    hand: HandArrays
    tree: BoxTree
    friction: float
    centre: Array
    radius: float

    def __sizeof__(self) -> int:
        """Dask sends an argument that it sees to be large just once to each worker, not with every job."""
        return sum(array.nbytes for array in self.tree)

    def simulate(self, poses: Array, stability: bool, with_touches: bool) -> tuple[Array, Array]:
        """The angles and the stability [N, F + 1], and `GraspTable.touches` [N, K or 0, 6]. Both hold NaN."""
        angles, _, contacts, counts, touches = self.close(poses, stability, with_touches=with_touches)
        scores = self.score(contacts, counts) if stability else np.nan
        touches[..., :3] = (touches[..., :3] - self.centre) / self.radius
        in_palm = geometry.rotate(
            poses[:, None, None, 3:], touches.reshape(len(poses), touches.shape[1], 2, 3)
        )
        values = np.column_stack([angles, np.where(np.isnan(angles[:, 0]), np.nan, scores)])
        return values, in_palm.reshape(touches.shape).astype(np.float32)

    def close(
        self, poses: Array, with_contacts: bool, queue: int = _QUEUE, *, with_touches: bool = False
    ) -> tuple[Array, Array, Array, np.ndarray, Array]:
        """Angles [N, F]. On request: joint stops [N, J], contacts [N, C, 6] and how many those are [N], and
        each jaw's first contact [N, K, 6].
        """
        count, joints = len(poses), len(self.hand.ratio)
        palms = np.empty((count, 4, 3))
        palms[:, :3] = _matrices(poses[:, 3:])
        palms[:, 3] = -(poses[:, :3, None] * palms[:, :3]).sum(axis=1)
        outcomes, counts = np.zeros((2, count), np.int64)
        angles, stops = np.empty((count, self.hand.reading.max() + 1)), np.zeros((count, joints))
        most = len(self.hand.jaw) * (PATCH_POINTS if self.hand.patches else 1)
        contacts = np.zeros((count, most if with_contacts else 0, 6))
        touches = np.full((count, len(self.hand.reading) if with_touches else 0, 6), np.nan)
        scratch = Scratch(
            Queue.allocate(queue + 4 * LANES * len(self.hand.link)), np.empty(2 * LANES), np.empty(joints)
        )
        close_all(self.hand, self.tree, palms, scratch, outcomes, angles, stops, contacts, counts, touches)
        angles[outcomes != CLOSED] = touches[outcomes != CLOSED] = np.nan
        if (again := outcomes == RETRY).any():
            angles[again], stops[again], contacts[again], counts[again], touches[again] = self.close(
                poses[again], with_contacts, 16 * queue, with_touches=with_touches
            )
        return angles, stops, contacts, counts, touches

    def score(self, contacts: Array, counts: np.ndarray) -> Array:
        levers = (contacts[..., :3] - self.centre) / self.radius
        return epsilons(np.concatenate([levers, contacts[..., 3:]], axis=-1), counts, self.friction)


def epsilons(contacts: Array, counts: np.ndarray, friction: float) -> Array:
    """Of the first `counts` [N] of contacts [N, C, 6]: levers in object radii, and unit inward normals."""
    if not hasattr(_per_thread, "hull"):
        _per_thread.hull = Polytope.allocate()
    scores, wrenches = np.empty(len(counts)), np.empty((CONE_EDGES * contacts.shape[1], 6))
    score_all(contacts, counts, float(friction), wrenches, _per_thread.hull, scores)
    return scores


def _matrices(quaternions: Array) -> Array:
    """Without BLAS, whose rounding depends on a batch's size, and so on the number of cores."""
    return np.einsum(
        "na,nb,abk->nk", quaternions, quaternions, geometry.MATRIX_TABLE.reshape(4, 4, 9)
    ).reshape(-1, 3, 3)
