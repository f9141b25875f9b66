"""A grasp simulator: from a hand and an object to a grasp table.

    simulator = Simulator(load_hand("barrett"), load_object("mug1"))
    table = simulator.run(sample_region(built_in_region("mug1"), 10_000))

Names are imported on first use, so that reading a hand does not load the compiler.
"""

from typing import TYPE_CHECKING

from grasp_models.lazy import lazy_names

if TYPE_CHECKING:
    from grasp_models.descriptions.hands.hand import Hand
    from grasp_models.descriptions.hands.loader import load_hand
    from grasp_models.descriptions.parts.built_in import BUILT_IN_OBJECTS, built_in_region
    from grasp_models.descriptions.parts.objects import GraspObject, load_object
    from grasp_models.simulation.physics.conditions import nominal_conditions
    from grasp_models.simulation.physics.grasps import PhysicsGrasps
    from grasp_models.simulation.physics.resting import resting_planes
    from grasp_models.simulation.physics.search import search_grasps
    from grasp_models.simulation.physics.simulator import PhysicsSimulator
    from grasp_models.simulation.physics.workcell import Workcell
    from grasp_models.simulation.region_search import check_region, default_region, region_around
    from grasp_models.simulation.sampling import grid_region, sample_region
    from grasp_models.simulation.simulator import Grasp, Simulator
    from grasp_models.simulation.support import SupportPlane

__all__ = [
    "BUILT_IN_OBJECTS",
    "Grasp",
    "GraspObject",
    "Hand",
    "PhysicsGrasps",
    "PhysicsSimulator",
    "Simulator",
    "SupportPlane",
    "Workcell",
    "built_in_region",
    "check_region",
    "default_region",
    "grid_region",
    "load_hand",
    "load_object",
    "nominal_conditions",
    "region_around",
    "resting_planes",
    "sample_region",
    "search_grasps",
]
_MODULES = {
    ".descriptions.parts.built_in": ("BUILT_IN_OBJECTS", "built_in_region"),
    ".descriptions.hands.hand": ("Hand",),
    ".descriptions.hands.loader": ("load_hand",),
    ".descriptions.parts.objects": ("GraspObject", "load_object"),
    "physics.conditions": ("nominal_conditions",),
    "physics.grasps": ("PhysicsGrasps",),
    "physics.resting": ("resting_planes",),
    "physics.search": ("search_grasps",),
    "physics.simulator": ("PhysicsSimulator",),
    "physics.workcell": ("Workcell",),
    "region_search": ("check_region", "default_region", "region_around"),
    "sampling": ("grid_region", "sample_region"),
    "simulator": ("Grasp", "Simulator"),
    "support": ("SupportPlane",),
}
__getattr__ = lazy_names(__name__, {name: module for module, names in _MODULES.items() for name in names})
