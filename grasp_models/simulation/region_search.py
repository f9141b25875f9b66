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
from grasp_models.simulation.simulator import Simulator
from grasp_models.simulation.support import Clearance, SupportPlane

# Three standard deviations of a camera's error, and room for a regrasp.
HALF_WIDTHS = np.array([0.04] * 3 + [np.radians(28)] * 3)
_CAMERA_ERROR = np.array([0.008] * 3 + [np.radians(5)] * 3)
_TRIES = 8192
_TOUCH = 1e-3  # what three touching fingers are worth without force closure, in units of stability
_CHECKS = 1024


def region_around(grasp: ArrayLike, pivot: ArrayLike = (0, 0, 0)) -> Region:
    """A region wide enough for a camera's error, about an object-in-palm pose [7]. See `Region.pivot`."""
    return Region(geometry.as_poses(grasp, "grasp").reshape(7), HALF_WIDTHS.copy(), np.array(pivot, float))


def default_region(simulator: Simulator, support: SupportPlane | None = None, seed: int = 0) -> Region:
    """The region around the grasp that best survives an error in the object's pose."""
    rng = np.random.default_rng(seed)
    judge = _Judge(simulator, support, rng)
    poses = judge.best(_candidates(simulator, rng), 192, errors=0)
    if not len(poses):
        plane = " clear of the support plane" if support else ""
        raise ConfigError(
            f"found no grasp of {simulator.object.name} by {simulator.hand.name}{plane}: check the object's "
            "size and that the ratios close the fingers, or give one with --grasp"
        )
    poses = judge.best(poses, 16, errors=16)
    for keep, step in ((12, 1.0), (8, 1.0), (6, 0.7), (4, 0.7), (4, 0.4), (4, 0.4)):
        moves = step * _CAMERA_ERROR * rng.normal(size=(len(poses), 96 // len(poses), 6))
        moves[:, 0] = 0
        families = geometry.perturb(poses[:, None], moves)
        scores = judge.scores(families.reshape(-1, 7), errors=32).reshape(len(poses), -1)
        poses = families[np.arange(len(poses)), scores.argmax(axis=1)]
        poses = poses[np.argsort(-scores.max(axis=1), kind="stable")[:keep]]
    return region_around(poses[judge.scores(poses, errors=256).argmax()])


def check_region(simulator: Simulator, region: Region, name: str = "the region") -> None:
    """Refuse a region from which nothing could be learned."""
    poses = region.from_unit(np.random.default_rng(0).uniform(-1, 1, (_CHECKS, 6)))
    table = simulator.run(poses, stability=False)
    if (table.angles < simulator.hand.closed_angle).any():
        return
    middle = _between_fingers(simulator, np.array([0.5]), np.full((1, 3), 1 / 3))[0]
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

    def scores(self, poses: Array, errors: int) -> Array:
        """Mean stability over as many pose errors, cut sharply by collisions. 0 if the pose itself fails."""
        # The same errors for every pose, in opposite pairs, from none up to a camera's.
        drawn = (
            self._rng.normal(size=(errors // 2, 6))
            * np.linspace(0.3, 1, errors // 2)[:, None]
            * _CAMERA_ERROR
        )
        tried = geometry.perturb(poses[:, None], np.concatenate([np.zeros((1, 6)), drawn, -drawn]))
        table = self._simulator.run(tried.reshape(-1, 7))
        free = table.valid if self._clearance is None else table.valid & (self._clearance(table) > 0)
        touching = (table.angles < self._simulator.hand.closed_angle).mean(axis=1)
        worth = np.where(free, table.stability + _TOUCH * touching**3, 0).reshape(len(poses), -1)
        return (worth[:, 0] > 0) * worth.mean(axis=1) * free.reshape(len(poses), -1).mean(axis=1) ** 3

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
    places = _between_fingers(simulator, rng.uniform(0.1, 0.9, _TRIES), rng.dirichlet([6] * 3, _TRIES))
    return geometry.join(places - geometry.rotate(turns, held), turns)


def _between_fingers(simulator: Simulator, closed: Array, weights: Array) -> Array:
    """Blends [N, 3], by weights [N, 3], of the three fingertips at shares [N] of their travel."""
    hand = simulator.hand
    frames = np.array(
        [hand.frames(np.full(len(hand.joints), angle)) for angle in np.linspace(0, hand.closed_angle, 21)]
    )
    tips = []
    for finger in range(3):
        links = [link for link in hand.links if link.joint >= 0 and hand.joints[link.joint].finger == finger]
        tip = max(reversed(links), key=lambda link: len(hand.path(link.joint)))
        middle = np.concatenate([part.bounds for part in tip.parts]).mean(axis=0)
        tips.append(frames[np.rint(20 * closed).astype(int), tip.joint, :3] @ [*middle, 1])
    return np.einsum("nf,fni->ni", weights, tips)
