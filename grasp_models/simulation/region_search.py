"""Regions without hand-written YAML: around a given grasp, or around a robust one that is searched for.

The search tries the object at random between the fingers, keeps the grasps that still hold when the object
is slightly elsewhere, and improves those by small random moves.
"""

import numpy as np
from numpy.typing import ArrayLike

from grasp_models import geometry
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.region import Region
from grasp_models.simulation.candidates import fingertip_paths
from grasp_models.simulation.simulator import Simulator
from grasp_models.simulation.support import Clearance, SupportPlane

# Three standard deviations of a camera's error, and room for a regrasp.
HALF_WIDTHS = np.array([0.04] * 3 + [np.radians(28)] * 3)
_CAMERA_ERROR = np.array([0.008] * 3 + [np.radians(5)] * 3)
_TRIES = 8192
_TOUCH = 1e-3  # what touching fingers are worth without force closure, in units of stability
_CHECKS = 1024


def region_around(grasp: ArrayLike, pivot: ArrayLike = (0, 0, 0)) -> Region:
    """A region wide enough for a camera's error, about an object-in-palm pose [7]. See `Region.pivot`."""
    return Region(geometry.as_poses(grasp, "grasp").reshape(7), HALF_WIDTHS.copy(), np.array(pivot, float))


def default_region(simulator: Simulator, support: SupportPlane | None = None, seed: int = 0) -> Region:
    """The region around the grasp that best survives an error in the pose of a fixed object.

    Raises `ConfigError` with the reason if no grasp has force closure.
    """
    rng = np.random.default_rng(seed)
    judge = _Judge(simulator, support, rng)
    poses = judge.best(_candidates(simulator, rng), 192, errors=0)
    plane = " clear of the support plane" if support else ""
    none = f"found no grasp of {simulator.object.name} by {simulator.hand.name}{plane}"
    if not len(poses):
        raise ConfigError(
            f"{none}: check the object's size and that the ratios close the fingers, or give one with --grasp"
        )
    poses = judge.best(poses, 16, errors=16)
    for keep, step in ((12, 1.0), (8, 1.0), (6, 0.7), (4, 0.7), (4, 0.4), (4, 0.4)):
        moves = step * _CAMERA_ERROR * rng.normal(size=(len(poses), 96 // len(poses), 6))
        moves[:, 0] = 0
        families = judge.moved(poses[:, None], moves)
        scores = judge.scores(families.reshape(-1, 7), errors=32).reshape(len(poses), -1)
        poses = families[np.arange(len(poses)), scores.argmax(axis=1)]
        poses = poses[np.argsort(-scores.max(axis=1), kind="stable")[:keep]]
    if not len(poses := poses[simulator.run(poses).stability > 0]):
        raise ConfigError(
            f"{none} with force closure at a friction of {simulator.hand.friction:g}: check --friction and "
            "the object's size, or give a grasp with --grasp"
        )
    return region_around(poses[judge.scores(poses, errors=256).argmax()], simulator.object.pivot)


def check_region(simulator: Simulator, region: Region, name: str = "the region") -> None:
    """Refuse a region from which nothing could be learned."""
    poses = region.from_unit(np.random.default_rng(0).uniform(-1, 1, (_CHECKS, 6)))
    table = simulator.run(poses, stability=False)
    if (table.angles < simulator.hand.closed_angle).any():
        return
    middle = fingertip_paths(simulator.hand, 3)[:, 1].mean(axis=0)
    here = geometry.transform(region.centre, simulator.object.centre)
    where = (
        f"The object's centre is at {here.round(3).tolist()} in the frame of {simulator.hand.palm}, and the "
        f"half-closed fingers surround {middle.round(3).tolist()}; --picture shows both"
    )
    if not table.valid.any():
        raise ConfigError(
            f"{name}: the open hand always collides with the object: move `position` away from the palm, or "
            f"check the scale. {where}"
        )
    raise ConfigError(
        f"{name}: no finger ever touches the object: move `position` between the fingers, or check the signs "
        f"of the ratios. {where}"
    )


class _Judge:
    def __init__(self, simulator: Simulator, support: SupportPlane | None, rng: np.random.Generator) -> None:
        self._simulator, self._rng = simulator, rng
        self._clearance = Clearance(simulator.hand, support) if support else None

    def moved(self, poses: Array, deviations: Array) -> Array:
        """As `geometry.perturb`, but turned about the object's pivot."""
        pivot = geometry.join(self._simulator.object.pivot, geometry.IDENTITY[3:])
        return geometry.compose(
            geometry.perturb(geometry.compose(poses, pivot), deviations), geometry.invert(pivot)
        )

    def scores(self, poses: Array, errors: int) -> Array:
        """Mean stability over as many pose errors, cut sharply by collisions. 0 if the pose itself fails."""
        # The same errors for every pose, in opposite pairs, from none up to a camera's.
        drawn = (
            self._rng.normal(size=(errors // 2, 6))
            * np.linspace(0.3, 1, errors // 2)[:, None]
            * _CAMERA_ERROR
        )
        tried = self.moved(poses[:, None], np.concatenate([np.zeros((1, 6)), drawn, -drawn]))
        table = self._simulator.run(tried.reshape(-1, 7))
        free = table.valid if self._clearance is None else table.valid & (self._clearance(table) > 0)
        touching = (table.angles < self._simulator.hand.closed_angle).mean(axis=1)
        worth = np.where(free, table.stability + _TOUCH * touching**3, 0).reshape(len(poses), -1)
        # A grasp without force closure only serves as a step toward one with it.
        own = np.select([worth[:, 0] > _TOUCH, worth[:, 0] > 0], [1.0, _TOUCH])
        return own * worth.mean(axis=1) * free.reshape(len(poses), -1).mean(axis=1) ** 3

    def best(self, poses: Array, count: int, errors: int) -> Array:
        scores = self.scores(poses, errors)
        return poses[np.argsort(-scores, kind="stable")[: min(count, np.count_nonzero(scores))]]


def _candidates(simulator: Simulator, rng: np.random.Generator) -> Array:
    """A point of the object, anywhere from its centre to its surface, put at a point between the fingers."""
    mesh, centre = simulator.object.mesh, simulator.object.centre
    surface = mesh.triangles_center[rng.choice(len(mesh.faces), _TRIES, p=mesh.area_faces / mesh.area)]
    held = centre + rng.uniform(size=(_TRIES, 1)) * (surface - centre)
    turns = rng.normal(size=(_TRIES, 4))
    turns /= np.linalg.norm(turns, axis=1, keepdims=True)
    paths = fingertip_paths(simulator.hand)
    tips = paths[:, rng.integers(2, paths.shape[1] - 2, _TRIES)]
    places = np.einsum("nt,tni->ni", rng.dirichlet([6] * len(paths), _TRIES), tips)
    return geometry.join(places - geometry.rotate(turns, held), turns)
