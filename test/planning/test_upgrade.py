"""The changelog's upgrade steps, as they are written, with the shipped mug."""

import re
from pathlib import Path

import pytest
import yaml

from grasp_models import GraspModel, geometry
from grasp_models import simulation as sim
from grasp_models.estimation import Plan, Settings, Tracker, Verdict

CHANGELOG = (Path(__file__).parents[2] / "CHANGELOG.md").read_text()
STEPS = sorted(set(re.findall(r"`(\{[^`]*\})`", CHANGELOG)))


@pytest.mark.parametrize("step", STEPS)
def test_each_step_that_names_settings_ends_in_a_lift(step):
    hand, part, given = sim.load_hand("barrett"), sim.load_object("mug1"), yaml.safe_load(step)
    physics = sim.PhysicsSimulator(hand, part, sim.SupportPlane.under(part, [0, 0, 1]))
    cell, settings = (
        sim.Workcell(physics, sim.nominal_conditions(hand, 0.3)),
        Settings(**{"support_plane": (0, 0, 1, 0)} | given),
    )
    tracker = Tracker([GraspModel("barrett_mug1")], settings)
    tracker.on_object_pose(0.0, "world", cell.part)
    found = {type(result): result for result in tracker.process()}
    for stamp in (1, 2, 3, 4):
        cell.open()
        cell.move(found[Plan].palms[0])
        fixed = physics.fixed.run(geometry.relative(cell.palm, cell.part)).angles[0]
        tracker.on_palm_pose(stamp, "world", cell.palm)
        tracker.on_grasp(stamp, fixed if settings.fixtured else cell.close())
        found |= {type(result): result for result in tracker.process()}
        if found[Verdict].word == "lift":
            break
    assert found[Verdict].word == "lift"
