"""A touch as an action and as evidence, on the toy box whose y the fingers hardly feel."""

from dataclasses import replace

import numpy as np
import pytest
from support.toy_cell import cell_model_bytes
from support.toy_line import Line
from support.toy_model import BOX, CENTRE
from support.toy_motion import FINGER, with_info

from grasp_models import GraspModel, geometry
from grasp_models.errors import ConfigError
from grasp_models.metadata import MotionInfo, Squeeze

EXACT = {"mount_mm": 0, "mount_deg": 0, "support_mm": 0, "overshoot_mm": 0, "tolerance_mm": 0.7}


def squeezed(**settings):
    line = Line(**EXACT | {"touch": True} | settings)
    line.start((0, 0.005, 0))
    if len(line.plan.palms):
        line.squeeze(line.plan.palms[0])
    return line


def test_a_leaning_touch_finds_what_the_squeeze_cannot():
    line = squeezed()
    assert line.verdict.word == "touch"
    assert line.plan.directions[0].tolist() == [0, 0, -1]
    line.touch(line.plan.palms[0])
    assert line.verdict.word == "lift"
    assert geometry.distance(line.estimate.pose, line.part)[0] < 0.0003


def test_without_touch_the_refusal_says_to_set_it():
    assert "set touch" in squeezed(touch=False).plan.reason


def test_the_lean_keeps_to_its_limit():
    line = squeezed(touch_lean_deg=20, tolerance_mm=1.5)
    leans = np.degrees(geometry.distance(line.plan.palms, line.palm)[1])
    assert leans[0] == pytest.approx(20) and leans.max() < 20.001


def test_no_touch_is_planned_that_would_turn_the_part_in_the_jaws():
    weak = MotionInfo(
        [0, 0, -1, -0.04], [0.05, 5.0], squeezes=[Squeeze(CENTRE.tolist(), [0, 0, 0.1], twist=0.01)]
    )
    assert "cannot be reached" in squeezed(model=with_info(cell_model_bytes(), motion=weak)).plan.reason


@pytest.mark.parametrize("early", [0.02, 0.012])
def test_a_touch_far_too_early_is_lost_and_gives_no_pose(early):
    line = squeezed()
    before = line.estimate.in_hand[0]
    line.touch(line.plan.palms[0], early)
    assert line.verdict.word == "lost"
    assert geometry.distance(line.estimate.in_hand[0], before)[0] < 0.001


def test_a_wall_is_touched_along_its_normal():
    small = replace(FINGER, shape=replace(BOX, vertices=(np.array(BOX.vertices) / 4).tolist()))
    hand = replace(GraspModel(cell_model_bytes()).info.hand, links=[small])
    line = squeezed(
        model=with_info(cell_model_bytes(), hand=hand), touch_lean_deg=0, touch_planes=(-1, 0, 0, -0.7)
    )
    assert line.verdict.word == "touch"
    assert line.plan.directions[0].tolist() == [1, 0, 0]
    corners = geometry.transform(
        geometry.compose(line.plan.palms[0], line.in_hand), line.estimate.model.info.object.corners
    )
    assert 0.7 - line.plan.travels[0] < corners[:, 0].max() < 0.7


def test_a_model_without_the_parts_hull_cannot_touch(request):
    with pytest.raises(ConfigError, match="true hull"):
        Line(model=GraspModel(request.config.rootpath / "test/data/model_v2.onnx"), touch=True)
