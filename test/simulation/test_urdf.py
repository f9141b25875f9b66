"""URDF as urdfdom reads it, xacro without a ROS install, and the search for packages."""

import numpy as np
import pytest
import trimesh
from support.hands import joint

from grasp_models.descriptions.hands.urdf import JointLimit, Mimic, Urdf
from grasp_models.errors import ConfigError

XACRO = 'xmlns:xacro="http://www.ros.org/wiki/xacro"'
CUBE = '<box size="1 1 1"/>'


def link(shape=CUBE, origin=""):
    return f'<link name="a"><collision><origin {origin}/><geometry>{shape}</geometry></collision></link>'


def robot(folder, body, attributes=XACRO, before="", **options):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "hand.urdf").write_text(f'{before}<robot name="hand" {attributes}>{body}</robot>')
    return Urdf(folder / "hand.urdf", **options)


def size(urdf):
    return np.ptp(np.vstack(urdf.collision_points("a")), axis=0)


def package(folder, name, side):
    """With a cube of that side as its mesh. Without a name, it has no package.xml."""
    folder.mkdir(parents=True, exist_ok=True)
    trimesh.creation.box([side] * 3).export(folder / "pad.stl")
    if name:
        (folder / "package.xml").write_text(f'<package format="3"><name> {name} </name></package>')


PAD = link('<mesh filename="package://pads/pad.stl"/>')


@pytest.fixture(autouse=True)
def no_workspace(monkeypatch):
    monkeypatch.delenv("AMENT_PREFIX_PATH", raising=False)
    monkeypatch.delenv("ROS_PACKAGE_PATH", raising=False)


def test_a_capsule_is_longer_than_its_length_by_its_caps(tmp_path):
    body = link('<capsule radius="0.01" length="0.05"/>', 'quat_xyzw="0 2 0 2"')
    assert size(robot(tmp_path, body, 'version="1.1"')) == pytest.approx([0.07, 0.02, 0.02])


def test_a_shape_of_no_size_is_a_placeholder(tmp_path):
    assert robot(tmp_path, link('<sphere radius="0"/>')).collision_points("a") == []


def test_a_joint_has_urdfdoms_defaults(tmp_path):
    ends = '<parent link="a"/><child link="b"/><limit upper="2" effort="5"/><mimic joint="k" offset="0.1"/>'
    urdf = robot(tmp_path, f'<link name="b"/>{link()}<joint name="j" type="revolute">{ends}</joint>')
    found = urdf.joints["j"]
    assert (found.limit, found.mimic, urdf.root) == (JointLimit(0, 2, 5, None), Mimic("k", 1, 0.1), "a")
    assert found.axis.tolist() == [1, 0, 0] and np.array_equal(found.origin, np.eye(4))


def test_xml_that_only_urdfdom_allows_is_read(tmp_path):
    body = link() + '<!-- a -- b --><gazebo><sensor:camera name="R&D"/></gazebo>'
    assert size(
        robot(tmp_path, body, 'xmlns="urn:any"', '\n<!-- c -->\n<?xml version="1.0"?>')
    ) == pytest.approx(1)


@pytest.mark.parametrize(
    "unused",
    [
        "<gazebo><plugin><parameters>$(find gone)/control.yaml</parameters></plugin></gazebo>",
        '<gazebo><xacro:include filename="$(find gone)/plugin.xacro"/></gazebo>',
        '<ros2_control name="$(arg unset)"/>',
        '<xacro:arg name="control" default="$(find gone)/control.yaml"/>',
        link('<mesh filename="$(find gone)/a.stl"/>').replace('"a"', '"arm"'),
    ],
)
def test_what_does_not_shape_the_hand_cannot_stop_the_load(tmp_path, unused):
    (tmp_path / "more.xacro").write_text(f"<robot {XACRO}>{link()}</robot>")
    assert size(robot(tmp_path, unused + '<xacro:include filename="more.xacro"/>')) == pytest.approx(1)


@pytest.mark.parametrize(
    ("body", "version", "message"),
    [
        (link(origin='quat_xyzw="0 0 1 1"'), "1.0", 'quat_xyzw needs <robot version="1.1">'),
        (link(origin='quat_xyzw="0 0 1 1" rpy="0 0 0"'), "1.2", "both rpy and quat_xyzw"),
        (link(origin='ryp="0 0 0.5"'), "1.0", "unknown attribute ryp"),
        (link(), "2.0", "version 2.0"),
        (link("<cone/>"), "1.0", "a collision of a: the shape <cone>"),
        (link(CUBE + CUBE), "1.0", "<box> and <box>"),
        (link() + link(), "1.0", "two links are named a"),
        (
            link() + '<link name="b"/><link name="c"/>' + joint("j", "a", "c") + joint("k", "b", "c"),
            "1.0",
            "link c has two",
        ),
        (link() + '<link name="b"/>' + joint("j", "a", "b", kind="ball"), "1.0", "joint j: the type ball"),
        (link() + '<xacro:include filename="$(find gone)/*.xacro"/>', "1.0", "no package gone"),
        (link() + f'<xacro:macro name="tip">{link()}</xacro:macro><tip/>', "1.0", "write <xacro:tip>"),
        (link('<box size="$(arg side) 1 1"/>'), "1.0", "side.*`xacro_args`"),
        (f'<xacro:macro name="tip">{link()}</xacro:macro>', "1.0", "give the file that calls it"),
    ],
    ids=lambda value: "urdf" if "<link" in value else value,
)
def test_what_would_change_a_shape_is_refused_by_name(tmp_path, body, version, message):
    with pytest.raises(ConfigError, match=message):
        size(robot(tmp_path, body, f'{XACRO} version="{version}"'))


@pytest.mark.parametrize(
    "place", ["src/hand", "src/pads-main", "src/vendor/repo/any", "src/pads/pads", "opt/a/b"]
)
def test_a_package_is_known_by_its_package_xml(tmp_path, monkeypatch, place):
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path / "opt"))
    package(tmp_path / "src/hand", "hand", 3)
    package(tmp_path / "src/old", "pads", 2)
    (tmp_path / "src/old/COLCON_IGNORE").touch()
    package(tmp_path / place, "pads", 1)
    assert size(robot(tmp_path / "src/hand/urdf", PAD)) == pytest.approx(1)


@pytest.mark.parametrize(("folder", "name"), [("hand", "hand"), ("hand", None), ("pads", "hand")])
def test_another_packages_mesh_never_stands_in(tmp_path, folder, name):
    package(tmp_path / folder, name, 3)
    with pytest.raises(ConfigError, match="no package pads"):
        size(robot(tmp_path / folder / "urdf", PAD))


def test_two_packages_of_one_name_need_the_hand_files_word(tmp_path):
    for side in (1, 2):
        package(tmp_path / f"src/v{side}", "pads", side)
    with pytest.raises(ConfigError, match=r"v1 and .*v2 are the package pads"):
        size(robot(tmp_path / "src/hand", PAD))
    assert size(robot(tmp_path / "src/hand", PAD, packages={"pads": tmp_path / "src/v2"})) == pytest.approx(2)


def test_the_robotiq_xacro_as_shipped_equals_its_expanded_urdf(shared):
    folder = shared / "assets/hands/robotiq_2f_85"
    plain = Urdf(folder / "robotiq_2f_85.urdf")
    shipped = Urdf(folder / "robotiq_description/urdf/robotiq_2f_85_gripper.urdf.xacro")
    for name, each in plain.joints.items():
        assert shipped.joints[name].origin == pytest.approx(each.origin)
        assert np.allclose(shipped.collision_points(each.child), plain.collision_points(each.child))
