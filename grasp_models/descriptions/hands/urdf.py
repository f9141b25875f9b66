"""URDF and xacro files, read into links, joints and collision geometry."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import trimesh

from grasp_models.descriptions.hands import urdf_elements as elements
from grasp_models.descriptions.hands.packages import Packages
from grasp_models.descriptions.hands.solids import Solid, read_solids
from grasp_models.descriptions.hands.urdf_elements import JointLimit, Mimic, UrdfJoint
from grasp_models.descriptions.hands.xacro_file import expand
from grasp_models.errors import ConfigError
from grasp_models.geometry import Array

__all__ = ["JointLimit", "Mimic", "Urdf", "UrdfJoint"]

MAX_FILE_BYTES = 16 << 20
_CENTRED = 0.1  # of its radius: a shape whose middle is nearer to its joint's axis is a wheel


class Urdf:
    """A robot description. Collisions are read on demand, so an arm's meshes need not exist.

    Args:
        path: A URDF or xacro file.
        packages: Folders for `package://` and `$(find)`, by name. Other packages are searched for.
        xacro_args: Values for `$(arg)`.
    """

    def __init__(
        self,
        path: Path,
        packages: Mapping[str, Path] | None = None,
        xacro_args: Mapping[str, str] | None = None,
    ) -> None:
        self.path, self._packages = path, Packages(path, packages or {})
        self._meshes: dict[tuple, list[Solid]] = {}  # by file and scale
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MB for a URDF")
        robot = expand(path, self._packages, xacro_args or {})
        with self._reading("not valid URDF"):
            self._version = elements.read_version(robot)
            self.links = _by_name(robot, "link")
            joints = _by_name(robot, "joint")
        if not self.links:
            raise ConfigError(
                f"{path}: has no <link>. If it only defines a macro, give the file that calls it"
            )
        self.joints: dict[str, UrdfJoint] = {}
        self.parent_joint: dict[str, UrdfJoint] = {}
        self.children: dict[str, list[UrdfJoint]] = {link: [] for link in self.links}
        for name, element in joints.items():
            with self._reading(f"the joint {name}"):
                self._add(elements.read_joint(element, self._version))
        self._check_no_loop()
        self.root = next(link for link in self.links if link not in self.parent_joint)

    def has_collision(self, link: str) -> bool:
        return self.links[link].find("collision") is not None

    def below(self, link: str) -> list[UrdfJoint]:
        """Parents first."""
        joints = list(self.children[link])
        for joint in joints:
            joints.extend(self.children[joint.child])
        return joints

    def moves_shape(self, joint: UrdfJoint) -> bool:
        """Whether a joint carries a collision shape, other than a wheel or a pinion that only spins."""
        below = self.below(joint.child)
        if not any(self.has_collision(each.child) for each in (joint, *below)):
            return False
        if joint.type == "prismatic" or not joint.axis.any() or any(each.type != "fixed" for each in below):
            return True
        frames = {
            joint.child: trimesh.geometry.align_vectors(joint.axis / np.linalg.norm(joint.axis), [0, 0, 1])
        }
        for each in below:
            frames[each.child] = frames[each.parent] @ each.origin
        try:
            shapes = [
                solid.placed(frame).points for link, frame in frames.items() for solid in self.solids(link)
            ]
        except ConfigError:  # a mesh outside the hand need not exist
            return joint.type != "continuous"
        if not shapes:
            return False
        across = np.vstack(shapes)[:, :2]
        return bool(
            np.linalg.norm(across.min(axis=0) + across.max(axis=0)) > _CENTRED * np.ptp(across, axis=0).max()
        )

    def solids(self, link: str) -> list[Solid]:
        """A link's collision shapes, in its frame."""
        with self._reading(f"a collision of {link}"):
            return [
                solid.placed(elements.read_origin(collision, self._version))
                for collision in self.links[link].findall("collision")
                for solid in self._solids(elements.only(collision, "geometry"))
                if np.ptp(solid.vertices, axis=0).any()  # a shape of size 0 is a placeholder
            ]

    def collision_points(self, link: str) -> list[Array]:
        """The vertices [N, 3] of each of a link's shapes, in its frame."""
        return [solid.points for solid in self.solids(link)]

    def _solids(self, geometry: Element) -> list[Solid]:
        if len(geometry) != 1:
            found = " and ".join(f"<{shape.tag}>" for shape in geometry) or "nothing"
            raise ValueError(f"<geometry> holds {found}; give each <collision> one shape")
        if (shape := geometry[0]).tag != "mesh":
            return [Solid(elements.primitive_points(shape))]
        scale = elements.vector(shape, "scale", 1 if len(shape.get("scale", "").split()) < 2 else 3, "1")
        if not scale.all():
            raise ValueError(f'scale="{shape.get("scale")}" flattens the mesh')
        file = self._packages.mesh(elements.text(shape, "filename"))
        if (key := (file, *scale)) not in self._meshes:
            self._meshes[key] = read_solids(file, scale)
        return self._meshes[key]

    def _add(self, joint: UrdfJoint) -> None:
        for link in (joint.parent, joint.child):
            if link not in self.links:
                raise ValueError(f"it names the unknown link {link}; the links are {', '.join(self.links)}")
        if other := self.parent_joint.get(joint.child):
            raise ValueError(
                f"the link {joint.child} has two parents, {joint.parent} and, by {other.name}, "
                f"{other.parent}. A URDF is a tree: leave out one joint of a closed linkage"
            )
        self.joints[joint.name] = self.parent_joint[joint.child] = joint
        self.children[joint.parent].append(joint)

    def _check_no_loop(self) -> None:
        reached_from: dict[str, str] = {}
        for start in self.links:
            link = start
            while link not in reached_from and link in self.parent_joint:
                reached_from[link], link = start, self.parent_joint[link].parent
            if reached_from.get(link) == start:
                raise ConfigError(
                    f"{self.path}: the joints form a loop through {self.parent_joint[link].name}"
                )

    @contextmanager
    def _reading(self, subject: str) -> Iterator[None]:
        try:
            yield
        except ConfigError:
            raise
        except ValueError as error:
            raise ConfigError(f"{self.path}: {subject}: {error}") from None


def _by_name(robot: Element, tag: str) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for element in robot.findall(tag):
        if found.setdefault(name := elements.text(element, "name"), element) is not element:
            raise ValueError(f"two {tag}s are named {name}")
    return found
