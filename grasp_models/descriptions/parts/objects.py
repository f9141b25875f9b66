"""The object: a fixed triangle surface, which may be concave and may have holes."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import trimesh
from numpy.typing import ArrayLike

from grasp_models.descriptions.bodies import is_sheet
from grasp_models.descriptions.meshes import (
    CAD_FORMATS,
    bodies_of_file,
    fitting_in_memory,
    read_meshes,
    to_shape,
)
from grasp_models.descriptions.parts.built_in import BUILT_IN_OBJECTS, built_in_mesh
from grasp_models.descriptions.parts.material import material, separate_objects
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.io.files import PathArg
from grasp_models.io.yaml_file import numbers
from grasp_models.metadata import ObjectInfo
from grasp_models.region import MAX_PIVOT

log = logging.getLogger(__name__)

SIZES = (0.004, 1.5)  # m, of the longest side
_NEAR = 0.05  # m outside the bounds: turns about such an origin move the object less than a region is wide
_DRAWN_FACES = 1000


@dataclass(frozen=True, eq=False)
class GraspObject:
    """Made by `load_object` or `from_mesh`."""

    name: str
    mesh: trimesh.Trimesh  # m, in the frame that poses refer to
    centre: Array  # [3] that torques are taken about

    @classmethod
    def from_mesh(
        cls, mesh: trimesh.Trimesh, name: str = "object", centre_of_mass: ArrayLike | None = None
    ) -> "GraspObject":
        """From a mesh in metres. Faces are wound one way, and bodies that overlap are united."""
        return _from_parts(name, [mesh], centre_of_mass)

    @cached_property
    def radius(self) -> float:
        """From the centre to the furthest vertex."""
        return float(np.linalg.norm(self.mesh.vertices - self.centre, axis=1).max())

    @cached_property
    def pivot(self) -> Array:
        """The point [3] that regions turn about: the origin if in or near the object, else its middle."""
        near = np.linalg.norm(np.clip(0, *self.mesh.bounds)) <= _NEAR
        return np.zeros(3) if near else self.mesh.bounds.mean(axis=0).round(6)

    @cached_property
    def info(self) -> ObjectInfo:
        """What a model file keeps of the object."""
        return ObjectInfo(self.name, self.radius, to_shape(self.mesh, _DRAWN_FACES))


def load_object(
    name_or_path: PathArg, scale: float = 1.0, centre_of_mass: ArrayLike | None = None
) -> GraspObject:
    """A built-in object, or a mesh or CAD file.

    Args:
        name_or_path: A name of `BUILT_IN_OBJECTS`, or a file of one of the formats in docs/guides/meshes.md.
        scale: Multiplies the mesh: 0.001 for millimetres. STEP, 3MF and COLLADA files are in metres already.
        centre_of_mass: [3] in metres, in the mesh's frame. The default is the centroid.
    """
    name = str(name_or_path)
    if not 0 < scale < np.inf:
        raise ConfigError(f"{name}: the scale must be above 0, not {scale}")
    if name not in BUILT_IN_OBJECTS and not Path(name).is_file():
        raise ConfigError(
            f"{name}: no such mesh file; the built-in objects are: {', '.join(BUILT_IN_OBJECTS)}"
        )
    with fitting_in_memory(name):
        parts = [built_in_mesh(name)] if name in BUILT_IN_OBJECTS else read_meshes(name)
        parts = [trimesh.Trimesh(part.vertices * scale, part.faces, process=False) for part in parts]
        obj = _from_parts(name, parts, centre_of_mass, scale)
        count = separate_objects(obj.mesh)
    if count > 1 and Path(name).suffix.lower() in CAD_FORMATS:
        raise ConfigError(
            f"{name}: holds {count} separate objects, which do not touch. Export one alone; or, if they are "
            "one rigid part, export them as STL"
        )
    if count > 1:
        log.warning("%s: holds %d separate objects, which are taken as one rigid part", name, count)
    return obj


def _from_parts(
    name: str, parts: list[trimesh.Trimesh], centre_of_mass: ArrayLike | None, scale: float = 1.0
) -> GraspObject:
    bodies = bodies_of_file(name, parts)
    _check_size(name, [*bodies.closed, bodies.rest] if bodies.closed else parts, scale)
    if not bodies.closed and not bodies.rest.area > 0:
        raise ConfigError(f"{name}: no triangle has any area")
    mesh = material(bodies)
    if centre_of_mass is None:
        return GraspObject(Path(name).stem, mesh, _centroid(mesh))
    centre = numbers(name, "the centre of mass", centre_of_mass, 3)
    if (np.abs(centre - mesh.bounds.mean(axis=0)) > mesh.extents / 2 + 1e-3).any():
        raise ConfigError(
            f"{name}: the centre of mass {centre.tolist()} is outside the mesh's bounds "
            f"{mesh.bounds.round(4).tolist()}; give it in metres"
        )
    return GraspObject(Path(name).stem, mesh, centre)


def _check_size(name: str, meshes: list[trimesh.Trimesh], scale: float) -> None:
    corners = np.vstack([mesh.bounds for mesh in meshes if len(mesh.faces)])
    size, middle = np.ptp(corners, axis=0).max(), (corners.min(axis=0) + corners.max(axis=0)) / 2
    if not SIZES[0] <= size <= SIZES[1] and Path(name).suffix.lower() in CAD_FORMATS:
        fix = "leave out --scale" if scale != 1 else "export the part alone, and check that unit"
        raise ConfigError(
            f"{name}: the object is {1000 * size:.4g} mm long, not {1000 * SIZES[0]:g} to "
            f"{1000 * SIZES[1]:g}. The file states its unit, so {fix}"
        )
    if size > SIZES[1]:
        raise ConfigError(
            f"{name}: the object is {size:.4g} m long at scale {scale:g}: millimetres? "
            "Set --scale to 0.001 (0.01 for centimetres, 0.0254 for inches)"
        )
    if size < SIZES[0]:
        raise ConfigError(
            f"{name}: the object is only {1000 * size:.3g} mm long at scale {scale:g}; raise --scale"
        )
    if (offset := np.linalg.norm(middle)) >= MAX_PIVOT:
        raise ConfigError(
            f"{name}: the object lies {offset:.3g} m from the mesh's origin, over the limit of "
            f"{MAX_PIVOT:g} m; move the origin nearer"
        )


def _centroid(mesh: trimesh.Trimesh) -> Array:
    """Of the volume; of the surface for a sheet, or a mesh whose faces cannot be wound one way.

    The volume is summed over cones from the surface's centroid, which also closes a scan's holes.
    """
    apex = np.array(mesh.centroid)
    if is_sheet(mesh) or not mesh.is_winding_consistent:
        return apex
    a, b, c = (mesh.triangles - apex).transpose(1, 0, 2)
    volumes = np.einsum("ti,ti->t", a, np.cross(b, c)) / 6
    return np.clip(apex + volumes @ (a + b + c) / 4 / volumes.sum(), *mesh.bounds)
