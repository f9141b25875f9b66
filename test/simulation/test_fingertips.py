"""Concave fingers, custom tips, and gripping a bore."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh
import yaml
from manifold3d import Manifold
from support.hands import GAP, at, simulator_for

from grasp_models import geometry
from grasp_models.descriptions.hands.loader import built_in_hands
from grasp_models.errors import ConfigError
from grasp_models.settings import Settings
from grasp_models.simulation import (
    GraspObject,
    PhysicsSimulator,
    Simulator,
    SupportPlane,
    Workcell,
    default_region,
    load_hand,
    load_object,
    nominal_conditions,
)
from grasp_models.tracking.joints import JointReader

DATA = Path(__file__).parents[1] / "data"
BLOCK_STEP = Path(__file__).parents[2] / "examples/part.step"
L_SHAPED = DATA / "cases/l_shaped_fingers"
PADS = 0.122  # m from the parallel gripper's wrist
OPEN = 0.05  # m from its middle to either pad
# In millimetres, in the frame of the parallel gripper's left jaw, whose face at y = 0 closes along -y.
JAW = Manifold.cube((24, 12, 70)).translate((-12, 0, 0))
VEE = JAW - Manifold.cylinder(80, 8, 8, 4)  # a right-angled groove along z, 8 mm deep
ROD = trimesh.creation.cylinder(0.008, 0.03, sections=128)
RING = trimesh.creation.annulus(0.02, 0.03, 0.016, sections=128)


def to_mesh(solid):
    mesh = solid.to_mesh64()
    return trimesh.Trimesh(mesh.vert_properties[:, :3], mesh.tri_verts)


def parallel(folder, solid=None, file="tip.stl", **keys):
    """The built-in gripper's hand file, with a solid in place of each jaw."""
    source = built_in_hands()["parallel"]
    document = yaml.safe_load(source.read_text()) | {"urdf": str(source.with_suffix(".urdf.xacro"))}
    if solid:
        (solid if isinstance(solid, trimesh.Scene) else to_mesh(solid)).export(folder / file)
        tip = {"mesh": file, "scale": 0.001, "replace": True}
        document["tips"] = {"left_jaw": tip, "right_jaw": tip | {"rpy": [0, 0, np.pi]}}
    (folder / "hand.yaml").write_text(yaml.safe_dump(document | keys))
    return folder / "hand.yaml"


def gripped_from_above(hand_file, mesh, x, y, depth):
    """The reading under physics, and where the part then is in the palm."""
    hand, part = load_hand(hand_file), GraspObject.from_mesh(mesh)
    physics = PhysicsSimulator(hand, part, SupportPlane.under(part, [0, 0, 1]))
    cell = Workcell(physics, nominal_conditions(hand, mass=0.05))
    cell.move(geometry.compose(cell.part, geometry.invert(np.array([x, y, depth, 1, 0, 0, 0]))))
    (reading,) = cell.close()
    assert cell.holding
    return reading, geometry.relative(cell.palm, cell.part)[:2]


def test_an_l_shaped_finger_touches_with_its_pad_at_any_height():
    simulator = Simulator(load_hand(L_SHAPED / "hand.yaml"), load_object(L_SHAPED / "part.obj"))
    table = simulator.run([at(0, 0, 0.07), at(0, 0, 0.05)])
    assert table.angles[:, 0] == pytest.approx([0.02 - GAP] * 2, abs=2e-6)
    assert len(simulator.grasp(at(0, 0, 0.05)).points) == 10 and table.stability.min() > 0.05


def test_the_model_s_outline_of_an_l_shaped_finger_is_its_true_shape():
    shape = load_hand(L_SHAPED / "hand.yaml").info.links[0].shape
    volume = trimesh.Trimesh(shape.vertices, shape.faces, process=False).volume
    assert volume == pytest.approx(0.02 * (0.008 * 0.06 + 0.015 * 0.008))


@pytest.mark.parametrize("file", ["tip.stl", "tip.obj", "tip.glb"])
def test_a_rod_lies_against_both_flanks_of_a_groove(tmp_path, file):
    grasp = simulator_for(parallel(tmp_path, VEE, file), ROD).grasp(at(0, 0, PADS))
    assert grasp.angles == pytest.approx([OPEN + 0.008 - (0.008 + GAP) * np.sqrt(2)], abs=1e-5)
    assert {tuple(signs) for signs in np.sign(grasp.normals[:, :2])} == {(1, 1), (1, -1), (-1, 1), (-1, -1)}
    assert grasp.stability > 0.05


def test_a_groove_whose_faces_are_a_group_of_their_own_stays_open(tmp_path):
    mesh = to_mesh(VEE)
    flanks = np.isclose(np.abs(mesh.face_normals[:, 0]), np.sqrt(0.5))
    scene = trimesh.Scene(mesh.submesh([flanks, ~flanks]))
    table = simulator_for(parallel(tmp_path, scene, "tip.obj"), ROD).run(at(0, 0, PADS))
    assert table.angles[0] == pytest.approx([OPEN + 0.008 - (0.008 + GAP) * np.sqrt(2)], abs=1e-5)


def test_a_round_groove_beside_screw_holes_is_true_to_a_fifth_of_a_millimetre(tmp_path):
    holes = [
        Manifold.cylinder(40, 2.2, 2.2, 32, True).rotate((0, 90, 0)).translate((0, 8, z)) for z in (8, 18)
    ]
    tip = JAW - Manifold.cylinder(40, 11, 11, 96).translate((0, -5, 35)) - holes[0] - holes[1]
    shifts = np.linspace(-0.002, 0.002, 9)
    table = simulator_for(parallel(tmp_path, tip), ROD).run([at(x, 0, PADS + 0.005) for x in shifts])
    assert table.angles[:, 0] == pytest.approx(
        OPEN - 0.005 + np.sqrt((0.003 - GAP) ** 2 - shifts**2), abs=2e-4
    )


def test_a_bowl_is_not_bridged(tmp_path):
    tip, ball = JAW - Manifold.sphere(11, 64).translate((0, -5, 52)), trimesh.creation.icosphere(4, 0.007)
    table = simulator_for(parallel(tmp_path, tip), ball).run(at(0, 0, PADS))
    assert table.angles[0] == pytest.approx([OPEN + 0.006 - 0.007 - GAP], abs=5e-4)


def test_screw_holes_cost_no_pieces_but_a_slot_stays_open(tmp_path):
    drilled = JAW - Manifold.cylinder(40, 2.2, 2.2, 32, True).rotate((90, 0, 0)).translate((0, 0, 10))
    assert len(load_hand(parallel(tmp_path, drilled)).links) == 3
    forked = JAW - Manifold.cube((4, 40, 80), True).translate((0, 0, 70))
    sheet = trimesh.creation.box([0.002, 0.05, 0.02])
    assert simulator_for(parallel(tmp_path, forked), sheet).run(at(0, 0, PADS)).angles[0] == [OPEN]


def test_under_physics_a_groove_centres_a_rod(tmp_path):
    reading, place = gripped_from_above(parallel(tmp_path, VEE, friction=0.4), ROD, 0.002, 0.001, 0.13)
    assert reading == pytest.approx(OPEN + 0.008 - 0.008 * np.sqrt(2), abs=2e-4)
    assert place == pytest.approx([0, 0], abs=2e-4)


def test_a_decimated_hull_is_not_cut(shared):
    assert [len(link.parts) for link in load_hand(shared / "reference/hands/robotiq_2f_85.yaml").links] == [
        1
    ] * 9


def test_step_tips_are_added_to_the_maker_s_jaws_and_shorten_the_travel(tmp_path, caplog):
    shutil.copy(BLOCK_STEP, tmp_path)  # 40 x 40 x 20 mm about its origin
    tips = {
        f"{name}_jaw": {"mesh": BLOCK_STEP.name, "xyz": f"0 {y} 0.052"}
        for name, y in (("left", 0.015), ("right", -0.015))
    }
    simulator = simulator_for(parallel(tmp_path, tips=tips), ROD)
    assert simulator.run(at(0, 0, PADS)).angles[0] == pytest.approx([OPEN - 0.005 - 0.008 - GAP], abs=1e-5)
    assert simulator.hand.closed_angle == pytest.approx(OPEN - 0.005) and "tips meet at 0.045" in caplog.text
    assert len(simulator.hand.links) == 5


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tips": {"thumb": "tip.stl"}}, "thumb, which is no link of the hand; those are palm, left_jaw"),
        ({"tips": {"left_jaw": "tip.stl"}}, "reaches 70 m: millimetres. Give scale: 0.001"),
        ({"tips": {"left_jaw": "other.stl"}}, "tips: left_jaw: no mesh at .*other.stl"),
        ({"tips": {"left_jaw": {"mesh": "tip.stl", "rpy": [0, 0, 180]}}}, "use radians"),
        ({"tips": {"left_jaw": {"mesh": "tip.stl", "xyz": [0, 0, 12]}}}, "use metres"),
        ({"tips": {"left_jaw": {"mesh": "tip.stl", "scale": 0}}}, "flattens"),
        ({"tips": {"left_jaw": {"mesh": "tip.stl", "origin": 0}}}, "unknown key origin"),
        (
            {"tips": {"left_jaw": {"mesh": str(BLOCK_STEP), "scale": 0.001}}},
            "leave out the scale",
        ),
        ({"tips": {"left_jaw": {"mesh": "tip.stl", "scale": 0.001, "xyz": [0, -0.11, 0]}}}, "touch while"),
        ({"grip": "bore"}, "grip must be outside or inside"),
    ],
)
def test_a_bad_tip_says_what_to_change(tmp_path, keys, message):
    with pytest.raises(ConfigError, match=message):
        load_hand(parallel(tmp_path, JAW, **keys))


def in_the_bore():
    """How far each jaw opens until the two corners of its back, 20 mm apart, meet a bore of 40 mm."""
    return np.sqrt(0.02**2 - 0.01**2) - 0.012


def test_a_bore_is_gripped_by_opening_in_both_simulators(tmp_path):
    hand = parallel(tmp_path, grip="inside")
    grasp = simulator_for(hand, RING).grasp(at(0, 0, 0.133))
    assert grasp.angles == pytest.approx([in_the_bore()], abs=1.5e-4) and grasp.stability > 0
    reading, place = gripped_from_above(hand, RING, 0.001, 0.002, 0.133)
    assert reading == pytest.approx(in_the_bore(), abs=5e-4) and abs(place[1]) < 5e-4


def test_the_search_finds_the_bore(tmp_path):
    pose = default_region(simulator_for(parallel(tmp_path, grip="inside"), RING)).centre
    assert np.hypot(*pose[:2]) < 0.008 and abs(geometry.to_matrix(pose[3:])[2, 2]) > 0.9


@pytest.mark.parametrize(
    ("driver", "positions"),
    [({}, [0, 0.01, 0.05]), ({"joint_signs": (2.0,), "joint_offsets": (0.0,)}, [0.1, 0.08, 0])],
    ids=["as the URDF", "a preset that counts from open"],
)
def test_a_driver_s_preset_also_serves_a_grip_from_inside(tmp_path, driver, positions):
    reader = JointReader(load_hand(parallel(tmp_path, grip="inside")).info, Settings(**driver))
    angles = [reader.read(["left_jaw_joint"], [position])[0] for position in positions]
    assert angles == pytest.approx([0, 0.01, 0.05])
    assert reader.to_positions(np.array(angles)[:, None])[:, 0] == pytest.approx(positions)
