"""What is wrong with the settings or the robot is said before a grasp fails for it."""

from dataclasses import replace

import numpy as np
import pytest
from support.tracker_rig import AIMS, GUESS, Rig

from grasp_models.errors import ConfigError


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"lift_margin": 0}, "set object_mass"),
        ({"object_mass": 5}, "set grip_force"),
        ({"lift_margin": 3}, "lower"),
    ],
)
def test_a_load_that_can_never_be_lifted_is_named_until_it_is_mended(settings, remedy):
    tracker = Rig(guess=None, **settings).tracker
    assert remedy in tracker.problems()["load"]
    tracker.configure(tracker.models, replace(tracker.settings, object_mass=0, lift_margin=0.05))
    assert "load" not in tracker.problems()


def test_learned_motion_is_refused_for_a_model_that_has_none():
    with pytest.raises(ConfigError, match="motion is learned, but box has none"):
        Rig(motion="learned", nudge_mm=-1, nudge_deg=-1)


def test_a_fingers_offset_is_named_across_resets_and_forgotten_with_new_settings():
    rig = Rig(max_particles=300, joint_bias=0.01)
    for _ in range(4):
        rig.see(rig.true, np.eye(6) * 1e-7)
        rig.grasp(AIMS[0], error=np.array([0, 0.045, 0]))
        rig.tracker.reset(rig.now)
    assert "finger_2" in rig.tracker.problems()["parts"]
    rig.tracker.configure(rig.tracker.models, replace(rig.tracker.settings, joint_offsets=(0, 0.045, 0)))
    rig.see(GUESS)
    assert "parts" not in rig.tracker.problems()
