"""`grasp-models hand`."""

import numpy as np
import pytest
import yaml
from scipy.optimize import brentq
from support.hands import BAR, HALF_THICKNESS, HALF_WIDTH, LENGTH, PALM, REACH, bar_urdf, joint

from grasp_models.cli import main
from grasp_models.descriptions.hands.draft_file import draft_hand_file
from grasp_models.descriptions.hands.loader import built_in_hands
from grasp_models.errors import ConfigError
from grasp_models.simulation import load_hand

LIMIT = '<limit lower="{}" upper="{}" effort="7" velocity="0.5"/>'
JAW = '<collision><origin xyz="0.005 0 0.03"/><geometry><box size="0.01 0.02 0.06"/></geometry></collision>'


def limited(urdf, lower, upper):
    return urdf.replace("</joint>", LIMIT.format(lower, upper) + "</joint>")


def jaws(axis="1 0 0", x=0.0, mimic="", count=2):
    text = f'<robot name="jaws"><link name="palm">{PALM}</link>'
    for name, side, extra in [("left", 1, ""), ("right", -1, mimic)][:count]:
        text += f'<link name="{name}_jaw">{JAW}</link>'
        place = f"{side * x} 0 0.01", f"0 0 {(side < 0) * np.pi}"
        text += joint(name, "palm", f"{name}_jaw", *place, axis, "prismatic", extra)
    return limited(text + "</robot>", 0, 0.04)


def draft(folder, urdf, **options):
    (folder / "hand.urdf").write_text(urdf)
    return yaml.safe_load(draft_hand_file(folder / "hand.urdf", folder / "hand.yaml", **options)[0])


@pytest.mark.parametrize(
    ("urdf", "finger", "opened"),
    [
        (jaws(mimic='<mimic joint="left"/>'), {"left": -1}, {"left": 0.04}),
        (jaws("-1 0 0", 0.04, '<mimic joint="left"/>'), {"left": 1}, None),
        (jaws(), {"left": -1, "right": -1}, {"left": 0.04, "right": 0.04}),
        (jaws(count=1), {"left": -1}, {"left": 0.04}),
    ],
    ids=["open at the limit", "open at 0", "no mimic tag", "one moving jaw"],
)
def test_sliding_jaws_close_towards_each_other_on_one_motor(tmp_path, urdf, finger, opened):
    keys = draft(tmp_path, urdf)
    assert (keys["palm"], keys["closed_angle"], keys["fingers"]) == ("palm", 0.04, {"finger_1": finger})
    assert keys.get("open_positions") == opened


@pytest.mark.parametrize("way", [1, -1])
def test_fingers_close_inwards_whichever_way_their_joints_count(tmp_path, way):
    urdf = bar_urdf(tip=BAR, tip_axis="0 -1 0").replace(
        'rpy="0 0 0.0"/><axis xyz="0 -1 0"', f'rpy="0 0 0"/><axis xyz="0 {-way} 0"'
    )
    wrist = urdf.replace("<collision><geometry>", '<collision><origin xyz="0 0 -0.01"/><geometry>')
    keys = draft(tmp_path, limited(wrist, -1, 1))
    assert keys["fingers"]["finger_1"] == {"j1": way, "t1": 0.5}
    assert keys["open_positions"] == {"j1": -way, "j2": -1, "j3": -1}


def test_fingers_are_closed_where_their_tips_meet(tmp_path):
    def gap(angle):  # the bars' inner corners meet on the planes between them
        radius = REACH + LENGTH * np.cos(angle) - HALF_THICKNESS * np.sin(angle)
        return radius - HALF_WIDTH / np.tan(np.pi / 3)

    keys = draft(tmp_path, limited(bar_urdf(), 0, 2.6))
    assert keys["closed_angle"] == pytest.approx(brentq(gap, 1.5, 2.5), abs=0.002)


def test_an_arm_is_left_out_and_a_spread_joint_is_preshape(tmp_path):
    arm = '<link name="base"/>' + joint("wrist", "base", "palm") + "</robot>"
    source = built_in_hands()["barrett"].with_suffix(".urdf.xacro").read_text()
    keys = draft(tmp_path, source.replace("</robot>", arm))
    assert keys["palm"] == "palm"
    assert keys["fingers"] == {f"finger_{n}": {f"finger_{n}_joint": 1} for n in (1, 2, 3)}
    assert (keys["preshape"], keys["closed_angle"]) == ({"spread_joint": 0}, 2.44)


def test_the_command_writes_a_hand_that_loads_and_never_trusts_the_urdfs_effort(tmp_path, capsys):
    (tmp_path / "my hand: 1.urdf").write_text(jaws())
    arguments = ["hand", str(tmp_path / "my hand: 1.urdf"), "-o", str(output := tmp_path / "hand.yaml")]
    assert main(arguments) == 0
    assert "1 reading (left)" in capsys.readouterr().out
    assert (tmp_path / "hand.png").read_bytes().startswith(b"\x89PNG")
    assert (load_hand(output).stall_effort, load_hand(output).closing_speed) == (0, 0)
    output.write_text(edited := output.read_text().replace("# stall_effort", "stall_effort"))
    assert load_hand(output).stall_effort == 7
    assert main(arguments) == 0
    assert (tmp_path / "hand.yaml.old").read_text() == edited


def test_the_command_does_not_replace_the_urdf(tmp_path, capsys):
    (urdf := tmp_path / "hand.urdf").write_text(jaws())
    assert main(["hand", str(urdf), "-o", str(urdf)]) == 1
    assert urdf.read_text() == jaws()
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize(
    ("urdf", "options", "message"),
    [
        (bar_urdf(""), {}, "no joint below palm moves a link with a <collision>"),
        (bar_urdf().replace("revolute", "fixed"), {}, "no joint below palm moves"),
        (bar_urdf().replace("revolute", "prismatic"), {}, "j1 slides, but has no <limit>"),
        (limited(bar_urdf(), 0, 0), {}, "<limit> of j. leaves it no travel"),
        (bar_urdf(), {"palm": "hand"}, "no link hand; it has palm"),
        (
            bar_urdf(extra="".join(f'<link name="{n}">{BAR}</link>' + joint(n, "palm", n) for n in "abc")),
            {},
            "6 fingers branch from palm",
        ),
    ],
    ids=range(6),
)
def test_a_urdf_that_is_no_hand_is_refused_with_the_cause(tmp_path, urdf, options, message):
    with pytest.raises(ConfigError, match=message):
        draft(tmp_path, urdf, **options)


def test_the_robotiq_2f_85s_own_xacro_gives_the_reference_hand(shared, tmp_path):
    folder = shared / "assets/hands/robotiq_2f_85/robotiq_description/urdf"
    hand = draft_hand_file(folder / "robotiq_2f_85_gripper.urdf.xacro", tmp_path / "hand.yaml")[1]
    reference = load_hand(shared / "reference/hands/robotiq_2f_85.yaml")
    assert (hand.palm, hand.joint_names) == (reference.palm, reference.joint_names)
    assert {j.name: j.ratio for j in hand.joints} == {j.name: j.ratio for j in reference.joints}
    assert hand.closed_angle == pytest.approx(reference.closed_angle, abs=0.01)
