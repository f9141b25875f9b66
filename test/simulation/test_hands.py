import numpy as np
import pytest
import trimesh
from support.hands import BAR, GAP, LENGTH, REACH, at, bar_urdf, joint, simulator_for, write_hand

from grasp_models import geometry
from grasp_models.errors import ConfigError
from grasp_models.simulation import load_hand

SLAB = trimesh.creation.box([0.6, 0.6, 0.02])
TWO = {"a": {"j1": 1}, "b": {"j2": 1}}


def mesh_bar(filename, scale="1 1 1"):
    return f'<collision><geometry><mesh filename="{filename}" scale="{scale}"/></geometry></collision>'


def bar_mesh(unit=1.0):
    return trimesh.creation.box([LENGTH, 0.02, 0.01]).apply_translation([LENGTH / 2, 0, 0]).apply_scale(unit)


def angles(hand_file, height=0.06):
    return simulator_for(hand_file, SLAB).run(at(0, 0, height + 0.01)).angles[0]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return angles(write_hand(tmp_path_factory.mktemp("plain")))


def test_the_built_in_barrett_has_the_published_dimensions():
    hand = load_hand("barrett")
    frames = hand.frames(np.full(6, 1.2))
    knuckles, middles = frames[hand.measured, :3, 3], frames[np.add(hand.measured, 1), :3, 3]
    assert knuckles[:, :2] == pytest.approx(np.array([[0.025, 0.05], [-0.025, 0.05], [0, -0.05]]))
    assert np.linalg.norm(middles - knuckles, axis=1) == pytest.approx(0.07)
    corners = (
        trimesh.transform_points(hand.links[-1].parts[-1].vertices, frames[hand.links[-1].joint]) - middles[2]
    )
    elevation = 1.2 + 1.2 / 3 + np.radians(40)
    assert (corners @ [0, -np.cos(elevation), np.sin(elevation)]).max() == pytest.approx(0.055)
    assert (hand.closed_angle, hand.breakaway) == (2.44, True)


def test_the_drawn_links_move_as_the_simulated_ones():
    hand, closing = load_hand("barrett"), np.array([0.3, 1.0, 2.0])
    frames = hand.frames(closing[[joint.finger for joint in hand.joints]])
    poses = hand.info.link_poses(closing)
    assert poses[:, :3] == pytest.approx(frames[:, :3, 3], abs=1e-8)
    assert geometry.to_matrix(poses[:, 3:]) == pytest.approx(frames[:, :3, :3], abs=1e-8)


@pytest.mark.parametrize(
    "shape",
    [
        '<geometry><sphere radius="0.02"/></geometry>',
        '<geometry><cylinder radius="0.02" length="0.01"/></geometry>',
    ],
)
def test_round_primitives_touch_at_their_radius(tmp_path, shape):
    urdf = bar_urdf(f'<collision><origin xyz="{LENGTH} 0 0" rpy="{np.pi / 2} 0 0"/>{shape}</collision>')
    assert angles(write_hand(tmp_path, urdf)) == pytest.approx(
        np.arcsin((0.06 - 0.02 - GAP) / LENGTH), abs=4e-4
    )


@pytest.mark.parametrize("suffix", ["stl", "obj", "dae", "glb"])
def test_a_scaled_mesh_acts_as_the_same_box(tmp_path, plain, suffix):
    bar_mesh(1000).export(tmp_path / f"bar.{suffix}")
    urdf = bar_urdf(mesh_bar(f"bar.{suffix}", "0.001 0.001 0.001"))
    assert angles(write_hand(tmp_path, urdf)) == pytest.approx(plain, abs=2e-5)


def test_each_object_of_an_obj_is_its_own_convex_part(tmp_path):
    trimesh.Scene({"a": bar_mesh(), "b": bar_mesh().apply_translation([0, 0.05, 0])}).export(
        tmp_path / "bar.obj"
    )
    parts = load_hand(write_hand(tmp_path, bar_urdf(mesh_bar("bar.obj")))).links[1].parts
    assert [part.volume for part in parts] == pytest.approx([bar_mesh().volume] * 2)


@pytest.mark.parametrize("way", ["source tree", "hand file", "workspace", "xacro find"])
def test_package_paths_are_found(tmp_path, monkeypatch, plain, way):
    package = tmp_path / ("my_hand" if way in ("source tree", "xacro find") else "install/share/my_hand")
    (package / "meshes").mkdir(parents=True)
    (folder := tmp_path / "my_hand_config/urdf").mkdir(parents=True)
    bar_mesh().export(package / "meshes/bar.stl")
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install") if way == "workspace" else "")
    name = f"{'file://$(find my_hand)' if way == 'xacro find' else 'package://my_hand'}/meshes/bar.stl"
    packages = {"my_hand": str(package)} if way == "hand file" else None
    assert angles(write_hand(folder, bar_urdf(mesh_bar(name)), packages=packages)) == pytest.approx(
        plain, abs=2e-5
    )


def test_xacro_includes_and_arguments_are_expanded(tmp_path, plain):
    start = '<robot xmlns:xacro="http://www.ros.org/wiki/xacro">'
    bar = BAR.replace(f'size="{LENGTH}', 'size="$(arg length)')
    (tmp_path / "bar.xacro").write_text(f'{start}<xacro:macro name="bar">{bar}</xacro:macro></robot>')
    urdf = bar_urdf('<xacro:include filename="bar.xacro"/><xacro:bar/>')
    assert angles(write_hand(tmp_path, urdf, xacro_args={"length": LENGTH})) == pytest.approx(plain)


def test_a_mimic_joint_follows_with_its_multiplier_and_offset(tmp_path):
    urdf = bar_urdf(tip=BAR, mimic='<mimic joint="j{n}" multiplier="0.5" offset="0.2"/>')
    angle = angles(write_hand(tmp_path, urdf), height=0.15)
    tip = 1.5 * angle + 0.2
    assert LENGTH * (np.sin(angle) + np.sin(tip)) + 0.005 * np.cos(tip) == pytest.approx(0.15 - GAP, abs=2e-6)


def test_a_preshape_sets_the_other_joints(tmp_path):
    angle = angles(write_hand(tmp_path, bar_urdf(tip=BAR), preshape={"t1": np.pi / 2}), height=0.125)
    assert LENGTH * (np.sin(angle[0]) + np.cos(angle[0])) + 0.005 * np.sin(angle[0]) == pytest.approx(
        0.125 - GAP, abs=2e-6
    )
    assert load_hand(tmp_path / "bars.yaml").info.preshape == {"t1": np.pi / 2, "t2": 0, "t3": 0}


def test_a_negative_ratio_closes_a_joint_that_counts_the_other_way(tmp_path, plain):
    hand = write_hand(
        tmp_path, bar_urdf().replace("0 -1 0", "0 1 0"), fingers={n: {f"j{n}": -1} for n in (3, 1, 2)}
    )
    assert angles(hand) == pytest.approx(plain)
    assert (load_hand(hand).info.joint_names, load_hand(hand).info.ratios) == (["j1", "j2", "j3"], [-1] * 3)


def test_the_palm_may_be_a_bare_frame_and_the_arm_is_left_out(tmp_path, plain):
    extra = f'<link name="tool"/><link name="arm">{mesh_bar("absent.stl")}</link>'
    extra += joint("wrist", "arm", "palm") + joint("mount", "palm", "tool", "0 0 0.02", kind="fixed")
    assert angles(write_hand(tmp_path, bar_urdf(extra=extra), palm="tool"), height=0.04) == pytest.approx(
        plain
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"fingers": {}}, "lists 0; a hand has 1 to 5"),
        ({"fingers": {name: {"j1": 1} for name in "abcdef"}}, "lists 6; a hand has 1 to 5"),
        ({"fingers": {"a": {"j1": 57.3}}}, "ratio of j1 is 57.3"),
        ({"closing_speed": 0}, "closing_speed is 0"),
        ({"closing_speed": 90}, "closing_speed is 90.*degrees"),
        ({"stall_effort": -2}, "stall_effort is -2"),
        ({"stall_effort": float("inf")}, "stall_effort must be"),
        ({"stall_effort": 1e6}, "stall_effort is 1e.*N m"),
        ({"back_drivable": 1}, "back_drivable must be true or false"),
        ({"open_positions": {"j1": -35}}, "open_positions: j1 is -35.*degrees"),
        ({"open_positions": {"j9": 0.1}}, "open_positions names j9"),
        ({"fingers": {**TWO, "c": {"j4": 1}}}, "no movable joint j4; it has j1, j2, j3"),
        ({"fingers": {**TWO, "c": {"j2": 1}}}, "j2 is listed twice"),
        ({"fingers": {**TWO, "c": ["j3"]}}, "c must hold `name: value` pairs"),
        ({"fingers": {**TWO, "c": {"j3": "0,5"}}}, "c: j3 must be a number"),
        ({"palm": "hand"}, "no link hand; it has palm, bar1, bar2, bar3"),
        ({"palm": "bar1"}, "not part of the hand below bar1"),
        ({"closed_angle": 140}, "degrees"),
        ({"fingers": TWO, "preshape": {"j3": 90}}, "degrees"),
        ({"friction": -1}, "friction is -1"),
        ({"breakaway": "no"}, "true or false"),
        ({"frition": 1}, "unknown key frition"),
    ],
)
def test_a_bad_hand_file_says_what_to_change(tmp_path, keys, message):
    with pytest.raises(ConfigError, match=message):
        load_hand(write_hand(tmp_path, **keys))


@pytest.mark.parametrize(
    ("urdf", "message"),
    [
        (bar_urdf(mesh_bar("package://gone/bar.stl")), r"is missing; .*`packages`.* Tried: .*gone/bar.stl"),
        (bar_urdf(mesh_bar("$(find gone)/bar.stl")), "no package gone.* Tried: "),
        (bar_urdf().replace(f'xyz="{REACH} ', 'xyz="50 '), "millimetres"),
        (bar_urdf().replace(f'size="{LENGTH}', 'size="0,1'), "decimal points"),
        (bar_urdf(""), "have no <collision>"),
        (bar_urdf()[:-30], "not valid URDF.* line"),
        (bar_urdf().replace("revolute", "prismatic"), "closed_angle is 2.*metres"),
        (bar_urdf().replace("revolute", "prismatic", 1), "some slide and some turn"),
        (bar_urdf().replace('child link="bar1"', 'child link="bar9"'), "unknown link bar9"),
        (bar_urdf(extra=joint("back", "bar1", "palm")), "loop"),
        (bar_urdf(tip=BAR, mimic='<mimic joint="t{n}"/>'), "t1 mimics t1"),
    ],
    ids=lambda value: "urdf" if "<robot" in value else value,
)
def test_a_bad_urdf_says_what_to_change(tmp_path, urdf, message):
    with pytest.raises(ConfigError, match=message) as caught:
        load_hand(write_hand(tmp_path, urdf))
    assert "\n" not in str(caught.value)


def test_a_urdf_saved_on_windows_gives_the_same_hand(tmp_path, plain):
    hand = write_hand(tmp_path)
    for file in (hand, tmp_path / "bars.urdf"):
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert angles(hand) == pytest.approx(plain)
