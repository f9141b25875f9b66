"""URDF and xacro files, read into links, joints and collision geometry."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import trimesh
import xacro
import yourdfpy
from lxml import etree
from xacro import substitution_args

from grasp_models.errors import ConfigError
from grasp_models.geometry import Array
from grasp_models.simulation.meshes import read_meshes
from grasp_models.simulation.packages import find_mesh, find_package

MAX_FILE_BYTES = 16 << 20
_UNUSED = ("visual", "inertial", "material", "limit", "dynamics", "calibration", "safety_controller")


class Urdf:
    """A robot description. Meshes are read on demand, so an arm's need not exist."""

    def __init__(self, path: Path, packages: Mapping[str, Path], xacro_args: Mapping[str, str]) -> None:
        self.path, self._packages = path, packages
        self._meshes: dict[Path, list[Array]] = {}
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MB for a URDF")
        robot = self._parse(self._expand(xacro_args))
        self.links = {link.name: link for link in robot.links}
        self.joints = {joint.name: joint for joint in robot.joints}
        self.parent_joint = {joint.child: joint for joint in robot.joints}
        if len(self.links) < len(robot.links) or len(self.joints) < len(robot.joints):
            raise ConfigError(f"{path}: two links, or two joints, have the same name")
        if len(self.parent_joint) < len(robot.joints):
            raise ConfigError(f"{path}: a link is the child of two joints")
        for joint in robot.joints:
            for link in (joint.parent, joint.child):
                if link not in self.links:
                    raise ConfigError(
                        f"{path}: {joint.name} names the unknown link {link}; the links are "
                        f"{', '.join(self.links)}"
                    )
            if joint.axis.shape != (3,) or not np.isfinite([*joint.axis, *origin_of(joint).flat]).all():
                raise ConfigError(
                    f"{path}: the axis and origin of {joint.name} need three finite numbers each"
                )

    def collision_points(self, link: str) -> list[Array]:
        """For each convex part of a link, points [N, 3] in the link's frame whose hull it is."""
        parts: list[Array] = [
            trimesh.transform_points(points, origin_of(collision))
            for collision in self.links[link].collisions
            for points in self._points(link, collision.geometry)
        ]
        if not all(np.isfinite(part).all() for part in parts):
            raise ConfigError(f"{self.path}: a collision of {link} has a number that is not finite")
        return parts

    def _points(self, link: str, shape: yourdfpy.Geometry | None) -> list[Array]:
        if shape is None:
            raise ConfigError(f"{self.path}: a collision of {link} has no geometry")
        if shape.mesh:
            file = find_mesh(shape.mesh.filename or "", self.path, self._packages)
            if file not in self._meshes:
                self._meshes[file] = [np.array(part.vertices) for part in read_meshes(file)]
            parts, scale = self._meshes[file], 1.0 if shape.mesh.scale is None else shape.mesh.scale
        elif shape.box:
            parts, scale = [trimesh.creation.box().vertices], shape.box.size
        elif shape.cylinder:
            radius, length = shape.cylinder.radius, shape.cylinder.length
            parts, scale = (
                [trimesh.creation.cylinder(1.0, 1.0, sections=64).vertices],
                [radius, radius, length],
            )
        else:
            parts, scale = [trimesh.creation.icosphere(4).vertices], shape.sphere.radius
        if np.shape(scale) not in ((), (3,)) or not np.all(scale):
            raise ConfigError(
                f"{self.path}: a collision of {link} has the size or scale {scale}; it needs three numbers, "
                "none 0, with decimal points"
            )
        return [points * scale for points in parts]

    def _expand(self, arguments: Mapping[str, str]) -> bytes:
        """Plain URDF passes through xacro unchanged."""
        # xacro has no hook for $(find), and its own look-up needs a built and sourced workspace.
        own = substitution_args._eval_find
        substitution_args._eval_find = lambda name: str(find_package(name, self.path, self._packages))
        try:
            with self.path.open("rb") as file:  # as bytes, so that the file's own encoding counts
                xacro.init_stacks(str(self.path))
                document = xacro.parse(file)
            xacro.process_doc(document, mappings=dict(arguments))
            return document.toxml("utf-8")
        except Exception as error:  # a xacro expression can raise anything
            cause = " ".join(str(error).replace(f"{ConfigError}: ", "").split())
            raise ConfigError(f"{self.path}: not valid URDF or xacro: {cause}") from None
        finally:
            substitution_args._eval_find = own

    def _parse(self, text: bytes) -> yourdfpy.Robot:
        try:
            root = etree.fromstring(text)
            etree.strip_elements(root, *_UNUSED)
            plain = io.BytesIO(etree.tostring(root))
            return yourdfpy.URDF.load(plain, build_scene_graph=False, load_meshes=False).robot
        except (etree.LxmlError, AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
            raise ConfigError(f"{self.path}: not valid URDF ({type(error).__name__}: {error})") from None


def origin_of(element: yourdfpy.Joint | yourdfpy.Collision) -> Array:
    return np.eye(4) if element.origin is None else element.origin
