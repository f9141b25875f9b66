"""A taught place cancels the robot's constant errors. The toy box is found by one squeeze and one touch."""

import re
from dataclasses import replace

import numpy as np
import pytest
import yaml
from support.toy_cell import cell_model_bytes
from support.toy_line import NEST, Line
from support.toy_motion import with_info

from grasp_models import GraspModel, geometry
from grasp_models.errors import ConfigError
from grasp_models.filter.errors import BIAS, ConstantErrors
from grasp_models.metadata import ObjectInfo, Shape
from grasp_models.placing.nest import Lesson, Nest, shifted
from grasp_models.settings import Settings, per_axis
from grasp_models.symmetry import parse_symmetries
from grasp_models.twins import Twins

ROBOT = {"mount": (0.0015, -0.001, 0.001), "table": 0.0004}
JOB = {"tolerance_mm": 0.7, "touch": True}


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """A place file's content after three parts."""
    path = tmp_path_factory.mktemp("place") / "nest.yaml"
    line = Line(**ROBOT, **JOB, place_file=str(path))
    for number, shift in enumerate([(0.002, -0.003, 0), (0, 0.001, 0.002), (-0.003, 0, 0)], 1):
        assert line.pick(shift)
        assert (line.estimate.place_palm is None) == (number == 1)
        reply = line.teach()
        assert (reply.accepted, reply.parts) == (True, number)
    return path.read_text()


@pytest.fixture
def place_file(taught, tmp_path):
    (tmp_path / "nest.yaml").write_text(taught)
    return str(tmp_path / "nest.yaml")


def test_without_teaching_the_robots_errors_are_named_as_the_cause():
    line = Line(**ROBOT, **JOB)
    assert not line.pick()
    assert "the robot's own errors" in line.plan.reason and "place_file" in line.plan.reason


def test_after_a_restart_a_part_is_placed_far_better_than_the_robot_is_mounted(place_file):
    line = Line(**ROBOT, **JOB, place_file=place_file)
    for shift in [(0.004, 0.004, 0), (-0.002, -0.005, 0.003)]:
        assert line.pick(shift)
        assert line.miss() < 0.3


def test_a_part_that_disagrees_is_reported_and_moves_nothing(place_file):
    line = Line(**ROBOT, **JOB, place_file=place_file)
    assert line.pick()
    reply = line.teach(NEST + 0.004 * np.eye(7)[0])
    assert (reply.accepted, reply.parts) == (False, 3)
    assert float(
        re.search(r"disagrees with the taught place by (\S+) mm", reply.message)[1]
    ) == pytest.approx(4, abs=0.3)
    assert line.pick() and line.miss() < 0.3


def test_a_part_without_lift_is_not_taught(tmp_path):
    line = Line(**JOB, place_file=str(tmp_path / "nest.yaml"))
    line.start()
    line.squeeze(line.plan.palms[0])
    assert line.verdict.word == "touch" and line.estimate.place_palm is None
    assert not line.teach().accepted and not (tmp_path / "nest.yaml").exists()


def test_a_height_that_the_nest_ignores_needs_no_touch(tmp_path):
    line = Line(**ROBOT, tolerance_axes_mm=(0.5, 0, 0), touch=True, place_file=str(tmp_path / "nest.yaml"))
    assert line.pick()
    assert (line.verdict.grasp, line.estimate.cause) == (1, "grasp")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"hand": {"name": "other"}}, "another hand"),
        ({"object": {"shape": Shape([[0, 0, 0.01]] * 3, [[0, 1, 2]])}}, "another part"),
        ({"support_plane": (0, 0, 1, 0.002)}, "taught with support_plane"),
        ({"fixed_frame": "base"}, "taught with fixed_frame"),
    ],
)
def test_the_file_is_refused_for_another_hand_part_or_cell(place_file, change, cause):
    info = GraspModel(cell_model_bytes()).info
    parts = {
        name: replace(getattr(info, name), **change.pop(name))
        for name in ("hand", "object")
        if name in change
    }
    with pytest.raises(ConfigError, match=cause):
        Line(model=with_info(cell_model_bytes(), **parts), **JOB, place_file=place_file, **change)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("format_version", 2, "upgrade"),
        ("lessons", 3, "must be a list"),
        ("lessons", [{"part": "x"}], "palm"),
    ],
)
def test_a_damaged_file_is_refused_by_name_and_kept(taught, tmp_path, key, value, cause):
    (path := tmp_path / "nest.yaml").write_text(text := yaml.safe_dump(yaml.safe_load(taught) | {key: value}))
    with pytest.raises(ConfigError, match=cause):
        Line(**JOB, place_file=str(path))
    assert path.read_text() == text


def test_lessons_are_averaged_and_two_ways_of_holding_show_the_mounting():
    """Each lesson sees the place off by the mounting's x, with opposite signs: 1 mm either way."""
    errors = ConstantErrors.of(Settings(mount_mm=10, joint_bias=0), 1)
    slopes, noise = np.outer(np.eye(6)[0], np.eye(BIAS.start + 1)[0]), np.diag(per_axis(0.1, 0.1) ** 2)
    lessons = [
        Lesson(
            NEST, shifted(NEST, -sign * 0.001 * np.eye(6)[0]), np.zeros(BIAS.start + 1), sign * slopes, noise
        )
        for sign in (1, -1)
    ]
    nest = Nest.of(lessons, errors, Twins.of(ObjectInfo()))
    assert nest.pose == pytest.approx(NEST, abs=1e-9)
    assert nest.covariance == pytest.approx(noise / 2)
    assert nest.errors.mean[0, 0] == pytest.approx(0.001, rel=1e-3)
    assert not nest.is_surprising


@pytest.mark.parametrize("symmetry", [["z:6", "x:2"], ["z:round"]])
def test_of_equivalent_poses_the_one_that_turns_least_is_chosen(symmetry):
    twins = Twins.of(ObjectInfo(symmetries=parse_symmetries(symmetry)))
    turn = geometry.perturb(geometry.IDENTITY, 0.1 * np.eye(6)[5])
    for named in geometry.compose(geometry.compose(NEST, turn), twins.turns):
        left = geometry.distance(twins.nearest(named, NEST), NEST)[1]
        assert left == pytest.approx(0 if len(symmetry) == 1 else 0.1, abs=1e-6)
