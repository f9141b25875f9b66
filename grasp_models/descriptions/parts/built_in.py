"""The built-in objects, each with a region for a built-in hand.

Twelve are of the kinds in Reunanen's thesis, which gives pictures but no meshes, so they have everyday sizes.
The machined `flange` is for the parallel gripper. Each origin is the centroid.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import trimesh
from manifold3d import Manifold

from grasp_models.descriptions.parts.shapes import bottle, car, flange, hammer, mug
from grasp_models.errors import ConfigError
from grasp_models.io.regions import read_region
from grasp_models.region import Region

# fmt: off
_SOLIDS: dict[str, Callable[[], Manifold]] = {
    "car1": lambda: car(  # a saloon
        [[(-80, 9), (80, 9), (80, 26), (70, 33), (-80, 35)], [(-58, 30), (42, 30), (18, 56), (-36, 56)]],
        64, (-48, 50), 14),
    "car2": lambda: car(  # a van
        [[(-72, 10), (72, 10), (72, 38), (56, 44), (38, 74), (-72, 74)]], 68, (-44, 44), 15),
    "car3": lambda: car(  # a pickup
        [[(-88, 18), (88, 18), (88, 40), (80, 45), (-88, 45)], [(-14, 40), (52, 40), (34, 72), (-12, 72)]],
        74, (-54, 56), 20),
    "mug1": lambda: mug([(38, 0), (41, 4), (41, 48), (41, 96)], 29, 50),  # straight
    "mug2": lambda: mug([(29, 0), (32, 4), (38.5, 66), (44, 120)], 32, 68),  # tall and tapered
    "mug3": lambda: mug([(28, 0), (39, 8), (47, 22), (51, 42), (51, 58), (49, 74)], 22, 43),  # a round cup
    "bottle1": lambda: bottle(  # for wine
        [(34, 0), (37, 4), (37, 170), (34, 186), (26, 201), (16, 213), (14, 226), (14, 280),
         (16, 281), (16, 292)]),
    "bottle2": lambda: bottle(  # with a waist
        [(26, 0), (32, 8), (33, 30), (28, 48), (27, 60), (32, 84), (32, 128), (27, 152), (17, 178),
         (13, 192), (15, 193), (15, 208)]),
    "bottle3": lambda: bottle(  # a flat flask
        [(42, 0), (47, 6), (49, 60), (46, 112), (38, 134), (19, 148), (19, 156), (22, 157), (22, 176)], 0.6),
    "hammer1": lambda: hammer(  # with a claw
        [(14, 0), (18, 8), (17, 110), (13, 170), (13, 280)], [(11, 10), (11, 36), (16, 42), (16, 58)],
        [(-72, -28), (-44, -10), (-18, -16), (18, -16), (18, 15), (-22, 15), (-50, 2)], 26),
    "hammer2": lambda: hammer(  # a mallet
        [(16, 0), (19, 10), (18, 90), (15, 230)], [(24, -50), (29, -44), (29, 44), (24, 50)],
        [(-18, -36), (18, -36), (18, 0), (-18, 0)], 30),
    "hammer3": lambda: hammer(  # with a cross peen
        [(13, 0), (17, 20), (18, 70), (14, 140), (12, 250)], [(14, 30), (14, 46), (12, 50)],
        [(-58, -2), (-18, -15), (42, -15), (42, 15), (-18, 15), (-58, 2)], 30),
    "flange": flange,
}
# fmt: on
BUILT_IN_OBJECTS = tuple(_SOLIDS)
BUILT_IN_HAND_FOR = dict.fromkeys(_SOLIDS, "barrett") | {"flange": "parallel"}
_REGIONS = Path(__file__).parents[2] / "data" / "regions"


def built_in_mesh(name: str) -> trimesh.Trimesh:
    solid = _SOLIDS[name]().to_mesh()
    mesh = trimesh.Trimesh(np.array(solid.vert_properties, float) / 1000, solid.tri_verts, process=False)
    return mesh.apply_translation(-mesh.center_mass)


def built_in_region(name: str) -> Region:
    """Where a built-in object is held by its hand in `BUILT_IN_HAND_FOR`."""
    if name not in BUILT_IN_OBJECTS:
        raise ConfigError(f"{name} is not a built-in object; those are: {', '.join(BUILT_IN_OBJECTS)}")
    return read_region(_REGIONS / f"{name}.yaml")
