"""The commands and examples of the README and the tutorial, read from their pages and run at low effort."""

import os
import re
import runpy
import shlex
import shutil
import sys

import pytest
import yaml
from support.ros import ROOT, Process

from grasp_models.cli import main
from grasp_models.demo.processes import FILTER, node_command
from grasp_models.demo.robot import SimulatedRobot
from grasp_models.demo.scene import DemoScene
from grasp_models.ros.client import FilterClient, spinning_node

EFFORT = os.environ.get("EFFORT", "0.03")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def commands(page, *start):
    lines = (shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines())
    return [words for words in lines if tuple(words[: len(start)]) == start]


def test_the_tracker_s_example_earns_a_lift(capsys):
    (example,) = blocks("docs/reference/estimation.md", "python")
    exec(example, {})
    assert capsys.readouterr().out.startswith("lift")


def test_the_readme_s_commands_are_the_tutorial_s_and_the_makefile_s():
    for program in ("grasp-models", "ros2"):
        shown = commands("README.md", program)
        assert shown and all(each in commands("docs/guides/tutorial.md", program) for each in shown)
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert {words[1] for words in commands("README.md", "make")} <= set(targets)


def test_the_manual_stays_short():
    def words(*pages):
        return sum(len(page.read_text().split()) for page in pages)

    assert (
        words(*(ROOT / page for page in ("README.md", "docs/guides/tutorial.md", "docs/guides/robot.md")))
        < 2500
    )
    assert words(*ROOT.glob("docs/**/*.md")) < 20_000


def test_every_link_of_the_manual_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles)}

    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, file, anchor)


@pytest.fixture
def folder(shared, tmp_path, monkeypatch):
    """After steps 1 and 2: the 2F-85's own xacro and a STEP file have become `part.onnx`."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(shared / "assets/hands/robotiq_2f_85/robotiq_description", "robotiq_description")
    shutil.copytree(ROOT / "examples", "examples")
    draft, build = commands("docs/guides/tutorial.md", "grasp-models")
    assert main(draft[1:]) == 0
    hand = tmp_path / "hand.yaml"
    edits = yaml.safe_load(blocks("docs/guides/tutorial.md", "yaml")[0])
    hand.write_text(yaml.safe_dump(yaml.safe_load(hand.read_text()) | edits, sort_keys=False))
    assert main([*build[1:], "--effort", EFFORT]) == 0
    assert (tmp_path / "hand.png").exists() and (tmp_path / "grasp.png").exists()
    return tmp_path


def test_the_tutorial_goes_from_a_xacro_and_a_step_file_to_a_placed_part(folder, monkeypatch):
    """The node gets the files that the launch command names. test_launch.py covers the launch file itself."""
    (launch,) = commands("docs/guides/tutorial.md", "ros2", "launch")
    given = dict(word.split(":=") for word in launch[4:])
    written = yaml.safe_load((folder / given["params_file"]).read_text())
    parameters = {name: value for node in written.values() for name, value in node["ros__parameters"].items()}
    assert yaml.safe_load(blocks("docs/guides/tutorial.md", "yaml")[1]).items() <= parameters.items()
    files = [ROOT / f"config/driver_{given['driver']}.yaml", folder / given["params_file"]]
    options = ["-r", f"__ns:=/manual_{os.getpid()}", "-r", f"object_pose:={given['object_pose']}"]
    node = node_command(FILTER, {}, *options, *(word for file in files for word in ("--params-file", file)))
    monkeypatch.setattr(sys, "argv", ["pick_client", "--ros-args", *options])
    example = runpy.run_path(str(ROOT / "examples/pick_client.py"))
    scene = DemoScene("hand.yaml", "examples/part.step", "The tutorial's block", mass=0.086)
    with Process(node), spinning_node("pick_client") as client:
        robot, pose_filter = SimulatedRobot(client, scene=scene), FilterClient(client, timeout=90)
        robot.start()
        assert example["place_one"](robot, pose_filter)
    assert scene.miss(robot.truth) < min(0.002, parameters["tolerance_mm"] / 1000)
    assert (folder / "part.place.yaml").exists()
