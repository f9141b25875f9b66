"""`grasp-models hand`."""

import re
from pathlib import Path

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

CASES = Path(__file__).parents[1] / "data/cases"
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


def case(name):
    return (CASES / name / "robot.urdf").read_text()


def with_limits(urdf, attributes):
    return re.sub(r"<limit [^>]*>", f"<limit {attributes}/>", urdf)


def wheel(name, parent, extra=""):
    shape = '<collision><geometry><cylinder radius="0.03" length="0.01"/></geometry></collision>'
    return f'<link name="{name}">{shape}</link>' + joint(
        name, parent, name, "0 0.1 0", axis="0 0 1", kind="continuous", extra=extra
    )


def adding(urdf, text):
    return urdf.replace("</robot>", text + "</robot>")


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


@pytest.mark.parametrize("limits", [(0, 2.6), (0, 0), (-6.28, 6.28), (0, 3.1416)])
def test_fingers_are_closed_where_their_tips_meet(tmp_path, limits):
    def gap(angle):  # the bars' inner corners meet on the planes between them
        radius = REACH + LENGTH * np.cos(angle) - HALF_THICKNESS * np.sin(angle)
        return radius - HALF_WIDTH / np.tan(np.pi / 3)

    keys = draft(tmp_path, limited(bar_urdf(), *limits))
    assert "open_positions" not in keys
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
        (bar_urdf().replace("revolute", "prismatic"), {}, "j1 slides, but has no <limit>.*--travel"),
        (limited(bar_urdf(), 1, 1), {}, "<limit> of j. leaves it no travel"),
        (bar_urdf(), {"fingers": ["j9"]}, "j9 moves no finger of palm; j1, j2, j3 do"),
        (bar_urdf(), {"travel": [1, 1]}, "two different positions"),
        (bar_urdf(), {"palm": "hand"}, "no link hand; it has palm"),
        (
            bar_urdf(extra="".join(f'<link name="{n}">{BAR}</link>' + joint(n, "palm", n) for n in "abc")),
            {},
            "6 fingers branch from palm",
        ),
    ],
    ids=range(8),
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


@pytest.mark.parametrize("arm_joints", ["revolute", "fixed"])
def test_a_robot_with_two_hands_asks_which(tmp_path, arm_joints):
    urdf = case("two_arm_robot").replace("revolute", arm_joints)
    with pytest.raises(ConfigError, match="has 2 hands; name one with --palm: a_palm, b_palm"):
        draft(tmp_path, urdf)
    assert draft(tmp_path, urdf, palm="b_palm")["fingers"] == {"finger_1": {"b_left_slide": -1}}


def test_a_second_limb_without_a_hand_is_no_finger(tmp_path):
    keys = draft(tmp_path, re.sub(r'<(link|joint) name="b_(left|right).*', "", case("two_arm_robot")))
    assert (keys["palm"], keys["fingers"]) == ("a_palm", {"finger_1": {"a_left_slide": -1}})


def test_two_arms_with_one_moving_jaw_each_ask_for_the_palm(tmp_path):
    with pytest.raises(ConfigError, match=r"starts an arm, not a finger.*--palm, such as a_palm"):
        draft(tmp_path, re.sub(r'<(link|joint) name="._right.*', "", case("two_arm_robot")))


def test_a_mobile_base_s_wheels_are_no_fingers(tmp_path):
    base = '<link name="base"/>' + joint("lift", "base", "palm") + wheel("w1", "base") + wheel("w2", "base")
    assert draft(tmp_path, adding(jaws(), base))["palm"] == "palm"


def test_a_wheel_on_the_palm_is_neither_finger_nor_preshape(tmp_path):
    keys = draft(tmp_path, adding(jaws(mimic='<mimic joint="left"/>'), wheel("roller", "palm")))
    (tmp_path / "hand.yaml").write_text(yaml.safe_dump(keys))
    assert keys["fingers"] == {"finger_1": {"left": -1}} and "preshape" not in keys
    assert load_hand(tmp_path / "hand.yaml").preshape == {}


def test_a_pinion_that_drives_the_jaws_is_measured_over_their_travel(tmp_path):
    follows = '<mimic joint="pinion" multiplier="0.01"/></joint>'
    keys = draft(tmp_path, adding(jaws("-1 0 0", 0.02).replace("</joint>", follows), wheel("pinion", "palm")))
    assert keys["fingers"] == {"finger_1": {"pinion": 1}}
    assert keys["closed_angle"] == pytest.approx(2, abs=0.002)


@pytest.mark.parametrize("listed", [{}, {"preshape": {"opening": 0}}])
def test_a_joint_that_moves_no_shape_is_no_preshape(tmp_path, listed):
    keys = draft(tmp_path, case("aperture_joint"))
    (tmp_path / "hand.yaml").write_text(yaml.safe_dump(keys | listed))
    assert "preshape" not in keys and load_hand(tmp_path / "hand.yaml").info.preshape == {}


@pytest.mark.parametrize(
    "limits",
    [
        'lower="-6.2832" upper="6.2832"',
        'lower="-2.6" upper="2.6"',
        'lower="0" upper="0"',
        'lower="" upper=""',
        "",
    ],
)
def test_a_pincer_without_true_limits_closes_where_its_jaws_meet(tmp_path, limits):
    keys = draft(tmp_path, with_limits(case("full_turn_limits"), limits))
    opened = keys["open_positions"]["left_hinge"]
    meeting = brentq(lambda angle: 0.01 - 0.009 * np.cos(angle) + 0.07 * np.sin(angle), -1, 1)
    assert keys["fingers"] == {"finger_1": {"left_hinge": -1}} and 1 < opened < 1.6
    assert opened - keys["closed_angle"] == pytest.approx(meeting, abs=0.002)


@pytest.mark.parametrize("limits", ['lower="0" upper="0"', 'lower="-1" upper="1"', 'lower="0" upper="0.1"'])
def test_sliding_jaws_that_are_drawn_open_travel_until_they_meet(tmp_path, limits):
    keys = draft(tmp_path, with_limits(jaws("-1 0 0", 0.03), limits))
    assert (keys["closed_angle"], keys["fingers"]) == (0.03, {"finger_1": {"left": 1, "right": 1}})


def test_sliding_jaws_that_are_drawn_closed_open_to_the_side_of_the_palm(tmp_path):
    keys = draft(tmp_path, with_limits(case("aperture_joint"), 'lower="0" upper="0"'))
    assert (keys["closed_angle"], keys["open_positions"]) == (0.05, {"left_slide": 0.05})


def test_the_options_settle_the_fingers_and_their_travel(tmp_path):
    (tmp_path / "hand.urdf").write_text(bar_urdf())
    options = [
        "--finger",
        "j1",
        "--finger",
        "j3",
        "--travel",
        "0.5",
        "1.75",
        "-o",
        str(tmp_path / "hand.yaml"),
    ]
    assert main(["hand", str(tmp_path / "hand.urdf"), *options]) == 0
    hand = load_hand(tmp_path / "hand.yaml").info
    assert (hand.joint_names, hand.open_positions, hand.ratios) == (["j1", "j3"], [0.5, 0.5], [1, 1])
    assert (hand.closed_angle, hand.preshape) == (1.25, {"j2": 0})


@pytest.mark.parametrize(
    ("name", "urdf"), [("robotiq_3f", "robotiq_3f.urdf"), ("robotiq_2f_85", "robotiq_2f_85.urdf")]
)
def test_a_robotiq_without_limits_opens_and_closes_as_the_reference_does(shared, tmp_path, name, urdf):
    source = shared / "assets/hands" / name
    for each in source.iterdir():
        (tmp_path / each.name).symlink_to(each)
    (tmp_path / "empty.urdf").write_text(with_limits((source / urdf).read_text(), 'lower="0" upper="0"'))
    hand = draft_hand_file(tmp_path / "empty.urdf", tmp_path / "hand.yaml")[1].info
    reference = load_hand(shared / f"reference/hands/{name}.yaml").info
    assert (hand.ratios, hand.open_positions) == (reference.ratios, reference.open_positions)
    assert 0.5 < hand.closed_angle < reference.closed_angle + 0.02
