"""The grasps that a loose part's motion is learned from: poses and masses as a robot will meet them."""

import numpy as np

from grasp_models import geometry
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.region import Region
from grasp_models.settings import Settings, per_axis
from grasp_models.simulation import PhysicsSimulator
from grasp_models.simulation.physics.cell_errors import CellErrors
from grasp_models.simulation.physics.conditions import MASSES
from grasp_models.simulation.physics.search import FaceGrasps
from grasp_models.simulation.physics.world import GRAVITY

MASS_ERROR = 0.2  # a part's mass is within this share of the stated one
_ROBOT = per_axis(1.2 * Settings.mount_mm, 1.2 * Settings.mount_deg)  # its mounting's and its table's errors
_ANYWHERE = 0.15  # the share of the poses that are aimed anywhere in the region
_STATED_SHARE = 0.65  # of the masses, which are near the given one
_DRAWS = 8  # rounds of drawing poses, before a region is taken to be nearly all collisions


def region_shares(face: FaceGrasps) -> Array:
    """Of the work, for each region. One of a near twin counts a third."""
    shares = np.where(np.arange(len(face.regions)) < face.planned, 3.0, 1.0)
    return shares / shares.sum()


def draw_poses(face: FaceGrasps, cell: CellErrors, count: int, rng: np.random.Generator) -> Array:
    """Up to `count` resting poses that the open hand is clear of, in a random order."""
    found, physics = [], face.simulator
    for index, (region, share) in enumerate(zip(face.regions, region_shares(face), strict=True)):
        wanted, poses = int(np.ceil(share * count)), np.empty((0, 7))
        for _ in range(_DRAWS):
            if len(poses) < wanted:
                tried = _draw_in(region, physics, cell, wanted, rng)
                poses = np.concatenate([poses, tried[~np.isnan(physics.starts(tried))]])
        if len(poses) < wanted / 10 and index < face.planned:
            raise ConfigError(
                f"the open hand nearly always hits the part or the table in the region ({region}): check "
                "that --support-plane points up in the mesh's frame, and move the grasp away from the table"
            )
        found.append(poses[:wanted])
    return rng.permutation(np.concatenate(found))[:count]


def _draw_in(
    region: Region, physics: PhysicsSimulator, cell: CellErrors, count: int, rng: np.random.Generator
) -> Array:
    """An aim at the region's centre or now and then anywhere in it, and then an error in the part's pose.

    Half of the errors are the camera's. In the others, earlier squeezes have taken most of some axes away.
    """
    reach = np.where(rng.random(count) < _ANYWHERE, rng.uniform(0.2, 1.2, count).clip(max=1), 0)
    aims = region.from_unit(reach[:, None] * rng.uniform(-1, 1, (count, 6)))
    left = np.where(rng.random((count, 1)) < 1 / 2, 1, np.where(rng.random((count, 6)) < 1 / 3, 1, 0.1))
    camera = rng.uniform(0.5, 1.5, (count, 1)) * left * cell.camera * [1, 1, 0, 0, 0, 1]
    errors = np.hypot(camera, rng.uniform(0.3, 1.5, (count, 1)) * _ROBOT) * rng.standard_normal((count, 6))
    errors = (errors.reshape(-1, 3) @ geometry.to_matrix(physics.table[3:]).T).reshape(-1, 6)
    centre = geometry.join(physics.object.centre, geometry.IDENTITY[3:])
    moves = geometry.compose(geometry.perturb(centre, errors), geometry.invert(centre))
    return rng.permutation(geometry.compose(aims, moves))


def mass_range(physics: PhysicsSimulator, mass: float | None) -> tuple[float, float]:
    """In kg. It ends at twice what the fingers could hold by friction, with a coefficient of 1."""
    most = max(2 * len(physics.hand.measured) * physics.force / GRAVITY, 4 * (mass or 0))
    most = min(most, MASSES[1])
    return float(f"{min(mass / 4, most / 30) if mass else most / 500:.2g}"), float(f"{most:.2g}")


def draw_masses(
    mass: float | None, span: tuple[float, float], count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Masses [N] as a user would state them, and as they are.

    Of those that are not near `mass`, half lie at the heavy end, where the grasp stops holding.
    """
    least = np.where(rng.random(count) < 0.5, span[0], span[1] / 16)
    stated = np.exp(rng.uniform(np.log(least), np.log(span[1])))
    if mass:
        stated = np.where(rng.random(count) < _STATED_SHARE, mass * rng.lognormal(0, 0.1, count), stated)
    return stated, np.clip(stated * rng.uniform(1 - MASS_ERROR, 1 + MASS_ERROR, count), *MASSES)
