"""Openings, boxes and near twins, with the shipped flange and two jaws."""

import numpy as np
import pytest
from support.toy_line import Line
from support.tracker_rig import shifted

from grasp_models import GraspModel, geometry
from grasp_models import simulation as sim
from grasp_models.estimation import Estimate, Plan, Settings, Tracker, Verdict

FLANGE = GraspModel("parallel_flange")
RESTING = shifted(geometry.IDENTITY, 0.5, z=-FLANGE.info.motion.support_plane[3])
CELL = {"support_plane": (0, 0, 1, 0), "prior_mm": 2, "prior_deg": 1}


def plan_among(gap):
    """With a wall `gap` metres from each side of the 54 × 38 mm flange."""
    tracker = Tracker([FLANGE], Settings(**CELL, flip_probability=0))
    middle = geometry.transform(
        RESTING, (FLANGE.info.object.corners.min(0) + FLANGE.info.object.corners.max(0)) / 2
    )
    halves, sides = (
        np.array([0.027, 0.019, 0]) + gap + 0.01,
        np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]]),
    )
    poses = geometry.join(middle + sides * halves, geometry.IDENTITY[3:])
    tracker.on_obstacles(0.0, "world", poses, np.where(sides, 0.02, [0.05, 0.05, 0.04]))
    tracker.on_object_pose(0.0, "world", RESTING)
    return [result for result in tracker.process() if isinstance(result, Plan)][-1]


def test_among_boxes_the_hand_opens_no_wider_than_it_must():
    plan = plan_among(0.035)
    contact = FLANGE.predict(geometry.relative(plan.palms[0], RESTING)).contact_angles[0, 0]
    assert 0.004 < contact - plan.openings[0] < 0.016


def test_a_part_that_is_walled_in_is_left_lying():
    plan = plan_among(0.008)
    assert not len(plan.palms) and "obstacles" in plan.reason


def test_a_part_is_not_lifted_if_the_hand_could_not_reach_its_place(tmp_path):
    line = Line(place_file=str(tmp_path / "nest.yaml"))
    assert line.pick() and line.teach().accepted and line.pick()
    line.tracker.on_obstacles(line.now, "world", [line.estimate.place_palm], [[0.1] * 3])
    line.rest(line.angles, 0.1)
    assert line.verdict.word != "lift" and "obstacles" in line.verdict.reason
    assert line.estimate.place_palm is None


@pytest.mark.parametrize("turn", [0, np.pi])
def test_a_flange_that_is_reported_half_a_turn_round_is_lifted_the_right_way(turn):
    hand, part = sim.load_hand("parallel"), sim.load_object("flange")
    physics = sim.PhysicsSimulator(hand, part, sim.SupportPlane.under(part, [0, 0, 1]))
    cell, tracker = (
        sim.Workcell(physics, sim.nominal_conditions(hand, 0.13)),
        Tracker([FLANGE], Settings(**CELL)),
    )
    tracker.on_object_pose(0.0, "world", geometry.perturb(cell.part, turn * np.eye(6)[5]))
    found = {type(result): result for result in tracker.process()}
    for stamp in range(1, 6):
        cell.open()
        cell.move(found[Plan].palms[0])
        tracker.on_palm_pose(stamp, "world", cell.palm)
        tracker.on_grasp(stamp, cell.close())
        found |= {type(result): result for result in tracker.process()}
        if found[Verdict].word == "lift":
            break
    assert found[Verdict].word == "lift"
    assert np.degrees(geometry.distance(found[Estimate].pose, cell.part)[1]) < 3
