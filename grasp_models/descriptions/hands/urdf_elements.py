"""The elements of URDF 1.0 to 1.2 that shape a hand, with urdfdom's defaults. Faults raise `ValueError`."""

import re
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
import trimesh

from grasp_models import geometry
from grasp_models.geometry import Array

JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed", "floating", "planar")


class JointLimit(NamedTuple):
    """In rad, N m and rad/s, or m, N and m/s. None where the URDF gives no finite number."""

    lower: float | None
    upper: float | None
    effort: float | None
    velocity: float | None


class Mimic(NamedTuple):
    """Position = multiplier * that of `joint` + offset."""

    joint: str
    multiplier: float
    offset: float


@dataclass(frozen=True, eq=False)
class UrdfJoint:
    name: str
    type: str
    parent: str
    child: str
    origin: Array  # [4, 4] the child link in the parent link, at position 0
    axis: Array  # [3] in the child link, of any length
    limit: JointLimit | None
    mimic: Mimic | None


def read_version(robot: Element) -> float:
    if robot.tag != "robot":
        raise ValueError(f"its root is <{robot.tag}>, not <robot>")
    if (version := robot.get("version", "1.0").strip()) not in ("1", "1.0", "1.1", "1.2"):
        raise ValueError(f"URDF version {version} is not read; 1.0 to 1.2 are")
    return float(version)


def read_joint(joint: Element, version: float) -> UrdfJoint:
    if (kind := text(joint, "type")) not in JOINT_TYPES:
        raise ValueError(f"the type {kind} is not one of {', '.join(JOINT_TYPES)}")
    parent, child = (text(only(joint, tag), "link") for tag in ("parent", "child"))
    axis, mimic = np.array([1.0, 0.0, 0.0]), None
    if kind not in ("fixed", "floating"):
        if (found := joint.find("axis")) is not None:
            axis = vector(found, "xyz", 3, "1 0 0")
        if (found := joint.find("mimic")) is not None:
            factor, offset = (
                vector(found, "multiplier", 1, "1").item(),
                vector(found, "offset", 1, "0").item(),
            )
            mimic = Mimic(text(found, "joint"), factor, offset)
    limit = None if (found := joint.find("limit")) is None else _read_limit(found, kind, version)
    return UrdfJoint(
        text(joint, "name"), kind, parent, child, read_origin(joint, version), axis, limit, mimic
    )


def _read_limit(limit: Element, kind: str, version: float) -> JointLimit:
    """Limits shape nothing, so one that cannot be read counts as not given."""

    def number(name: str, default: str = "") -> float | None:
        try:
            return vector(limit, name, 1, default).item()
        except ValueError:
            return None

    ends = [
        None if kind == "continuous" else number(end, "0" * (version < 1.2)) for end in ("lower", "upper")
    ]
    return JointLimit(ends[0], ends[1], number("effort"), number("velocity"))


def read_origin(owner: Element, version: float) -> Array:
    """The matrix [4, 4] of an element's <origin>."""
    matrix = np.eye(4)
    if (origin := owner.find("origin")) is None:
        return matrix
    for name, value in origin.items():  # a misspelt rpy of all zeros changes nothing
        if name not in ("xyz", "rpy", "quat_xyzw") and ":" not in name and re.match(r"[-+.0\s]*[1-9]", value):
            raise ValueError(f"<origin> has the unknown attribute {name}; it takes xyz, and rpy or quat_xyzw")
    if "quat_xyzw" not in origin.attrib:
        turn = geometry.from_rpy(vector(origin, "rpy", 3, "0 0 0"))
    elif "rpy" in origin.attrib:
        raise ValueError("<origin> has both rpy and quat_xyzw; keep one")
    elif version < 1.1:
        raise ValueError('quat_xyzw needs <robot version="1.1">, without which ROS ignores it')
    elif not (turn := vector(origin, "quat_xyzw", 4)).any():
        raise ValueError("quat_xyzw is zero")
    matrix[:3, :3] = geometry.to_matrix(turn / np.linalg.norm(turn))
    matrix[:3, 3] = vector(origin, "xyz", 3, "0 0 0")
    return matrix


def primitive_points(shape: Element) -> Array:
    """Points [N, 3] whose hull is a box, cylinder, sphere or capsule."""
    kind = shape.tag.removeprefix("drake:")
    if kind == "box":
        return trimesh.creation.box().vertices * vector(shape, "size", 3)
    if kind not in ("cylinder", "sphere", "capsule"):
        raise ValueError(f"the shape <{shape.tag}> is not one of box, cylinder, sphere, capsule and mesh")
    radius = vector(shape, "radius", 1).item()
    length = 0.0 if kind == "sphere" else vector(shape, "length", 1).item()
    if min(radius, length) < 0:
        raise ValueError(f"<{shape.tag}> has a negative size")
    if kind == "cylinder":
        return trimesh.creation.cylinder(1.0, 1.0, sections=64).vertices * [radius, radius, length]
    ball = np.array(trimesh.creation.icosphere(4).vertices) * radius
    if kind == "sphere":
        return ball
    up = np.array([0, 0, length / 2])
    return np.vstack([ball[ball[:, 2] > -1e-12] + up, ball[ball[:, 2] < 1e-12] - up])


def only(owner: Element, tag: str) -> Element:
    """The child that must be there. Of several, ROS reads the first."""
    if (child := owner.find(tag)) is None:
        raise ValueError(f"<{owner.tag}> has no <{tag}>")
    return child


def text(element: Element, name: str) -> str:
    if not (value := element.get(name)):
        raise ValueError(f"<{element.tag}> has no {name}")
    return value


def vector(element: Element, name: str, count: int, default: str = "") -> Array:
    """An attribute's `count` finite numbers."""
    value = element.get(name, "").strip() or default or text(element, name)
    try:
        return np.asarray_chkfinite(value.split(), dtype=float).reshape(count)
    except ValueError:
        wanted = "a finite number" if count == 1 else f"{count} finite numbers"
        raise ValueError(
            f'<{element.tag} {name}="{value[:60]}"> needs {wanted}, with decimal points'
        ) from None
