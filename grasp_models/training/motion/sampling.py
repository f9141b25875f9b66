"""The grasps that a loose part's motion is learned from: poses and masses as a robot will meet them."""

from collections.abc import Sequence

import numpy as np

from grasp_models import geometry
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.region import Region
from grasp_models.simulation import PhysicsSimulator
from grasp_models.simulation.physics.conditions import MASSES
from grasp_models.simulation.physics.world import GRAVITY

CAMERA_ERROR = np.repeat([0.008, np.radians(5)], 3)  # standard deviations
MASS_ERROR = 0.2  # a part's mass is within this share of the stated one
UPRIGHT = np.cos(np.radians(2))  # the least cosine of a resting part's lean
_NEAR_SHARE = 0.5  # of the poses, which are a region's best grasp as a camera would aim it
_STATED_SHARE = 0.65  # of the masses, which are near the given one
_DRAWS = 8  # rounds of drawing poses, before a region is taken to be nearly all collisions


def region_shares(count: int) -> Array:
    """Of the work, for each region. The first holds the first grasp, and counts twice."""
    return np.r_[2.0, np.ones(count - 1)] / (count + 1)


def draw_poses(
    physics: PhysicsSimulator, regions: Sequence[Region], count: int, rng: np.random.Generator
) -> Array:
    """Up to `count` resting poses that the open hand is clear of, in a random order."""
    found = []
    for region, share in zip(regions, region_shares(len(regions)), strict=True):
        wanted, poses = int(np.ceil(share * count)), np.empty((0, 7))
        for _ in range(_DRAWS):
            if len(poses) < wanted:
                tried = _draw_in(region, physics, wanted, rng)
                poses = np.concatenate([poses, tried[~np.isnan(physics.starts(tried))]])
        if len(poses) < wanted / 10:
            raise ConfigError(
                f"the open hand nearly always hits the part or the table in the region ({region}): check "
                "that --support-plane points up in the mesh's frame, and move the grasp away from the table"
            )
        found.append(poses[:wanted])
    return rng.permutation(np.concatenate(found))[:count]


def _draw_in(region: Region, physics: PhysicsSimulator, count: int, rng: np.random.Generator) -> Array:
    """An aim anywhere in the region, mostly near its centre, and then an error in the part's pose."""
    reach = np.where(rng.random(count) < _NEAR_SHARE, 0, rng.uniform(0.2, 1.4, count).clip(max=1))
    aims = region.from_unit(reach[:, None] * rng.uniform(-1, 1, (count, 6)))
    errors = rng.uniform(0.1, 1.5, (count, 1)) * CAMERA_ERROR * rng.standard_normal((count, 6))
    errors[: count // 2, 2:5] *= 0.2  # where the table is known, it fixes the height and the tilt
    in_table = geometry.to_matrix(physics.table[3:])
    errors = (errors.reshape(-1, 3) @ in_table.T).reshape(-1, 6)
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
